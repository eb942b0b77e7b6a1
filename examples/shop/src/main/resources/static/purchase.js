// How a page keeps its token: one for each purchase, however often that is sent.

const TRIES = 4;

export class Purchase {
  // The token belongs to the purchase, not to the click. Taking a new one after a response would make the second half
  // of a double click a new purchase.
  constructor(user, path, cart) {
    this.path = path;
    this.body = JSON.stringify(cart);
    this.user = { 'User-Id': user };
    this.token = fetch('idempotent-token', { headers: this.user }).then(async (response) => {
      if (!response.ok) throw new Error(`No token was issued (${response.status})`);
      return (await response.json()).token;
    });
  }

  // Resolves to 'created', or to the code of a refusal. 'duplicate' means that the order exists.
  async submit(send = fetch) {
    const headers = { ...this.user, 'Content-Type': 'application/json', 'X-Idempotent-Token': await this.token };
    for (let tries = 1; ; tries++) {
      try {
        const response = await send(this.path, { method: 'POST', headers, body: this.body });
        if (response.status !== 503 || tries === TRIES) return response.ok ? 'created' : (await response.json()).code;
      } catch (noAnswer) {
        // The order may exist, so the retry must carry the same token.
        if (tries === TRIES) throw noAnswer;
      }
      await new Promise((resume) => setTimeout(resume, 300 * tries));
    }
  }
}
