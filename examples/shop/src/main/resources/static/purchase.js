// Places one order, however often it is sent. Copy this file into your own page.
//
// A token belongs to a purchase, and not to a click. Every click, retry, reload and tab of one purchase sends the same
// token, so the server can tell them from a second purchase.
//
// The controller method must be @Idempotent and @Transactional, and answer with JSON. A failed request then rolls back and
// leaves the token unused, so "duplicate" proves that the order exists.

const TOKEN_URL = '/idempotent-token';
const TRIES = 5;
const TIMEOUT_MS = 15_000;
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 10_000;

export class Purchase {
  #storageKey;
  #url;
  #headers;
  #token = null;
  #tokenRequest = null;
  #expiredToken = null;

  /** False if the browser would not store the token. A reload then forgets the purchase, so warn the user. */
  survivesReload = true;

  /**
   * `id` names what the user means to buy once, such as the id of the cart or of the checkout. It must stay the same over a
   * reload and when the cart is edited, and be new for the next purchase. `headers` is for your login or CSRF header.
   */
  constructor(id, url, headers = {}) {
    this.#storageKey = `purchase:${url}:${id}`;
    this.#url = url;
    this.#headers = headers;
  }

  /**
   * Sends the order, and tries again while that can help. It is always safe to call this again. It resolves to
   * `{ outcome, order, detail }`, where the outcome is one of these:
   *
   *   ordered          This call placed the order, which is in `order`.
   *   already-ordered  An earlier request placed the order. Its response may have been lost.
   *   cart-changed     An earlier request ordered a different cart. The changes were not ordered.
   *   rejected         The server said no, and `detail` may say why. The user can edit the cart and submit it again.
   *   not-sent         No token could be fetched, so this call sent nothing.
   *   no-answer        No try got a clear answer, so the order may exist. Submit it again to find out.
   *   in-doubt         The server cannot tell whether the order exists. An operator has to settle that.
   *   expired          The server no longer knows the token. See `renew`.
   *
   * `onRetry` is called before each pause, with 'in-progress' or 'no-answer'. `send` replaces `fetch` for the order.
   */
  async submit(cart, { onRetry = () => {}, send = fetch } = {}) {
    const body = JSON.stringify(cart);
    let token = null;
    for (let tries = 1; ; tries++) {
      let reply = {};
      try {
        token ??= await this.#currentToken();
        const headers = { ...this.#headers, 'Content-Type': 'application/json', 'X-Idempotent-Token': token };
        reply = await request(send, this.#url, { method: 'POST', headers, body });
      } catch {
        // The connection failed or timed out. The order may exist, so the next try carries the same token.
      }

      const result = resultOf(reply);
      if (result?.outcome === 'expired') this.#expiredToken = token;
      if (result) return result;

      const pause = Math.max(FIRST_PAUSE_MS * 2 ** (tries - 1), reply.retryAfterMs ?? 0);
      if (tries === TRIES || pause > LONGEST_PAUSE_MS) return { outcome: token ? 'no-answer' : 'not-sent' };
      onRetry(reply.json?.code === 'in-progress' ? 'in-progress' : 'no-answer');
      await new Promise((resume) => setTimeout(resume, pause));
    }
  }

  /**
   * Drops an expired token, so that the next `submit` takes a new one. Never call this without asking the user. The server
   * also forgets a used token after a day, so the order may exist: show the user their orders first.
   */
  renew() {
    // Another tab may have renewed the token already, and ordered with the new one.
    if (this.#knownToken() === this.#expiredToken) this.#remember(null);
  }

  // The token is fetched at the first click, so it does not expire while the page is only open. Clicks that come meanwhile
  // share that request. A request that fails is forgotten, so that the next try asks again.
  async #currentToken() {
    return this.#knownToken() ?? (this.#tokenRequest ??= this.#fetchToken().finally(() => (this.#tokenRequest = null)));
  }

  async #fetchToken() {
    const { json } = await request(fetch, TOKEN_URL, { headers: this.#headers, cache: 'no-store' });
    if (!json?.token) throw new Error('No token was issued');
    // Another tab may have stored a token while this one was waiting.
    this.#remember(this.#knownToken() ?? json.token);
    return this.#token;
  }

  #knownToken() {
    try {
      this.#token = localStorage.getItem(this.#storageKey) ?? this.#token;
    } catch {
      // Storage is blocked, so the token is only in memory.
    }
    return this.#token;
  }

  // The token stays stored after the order is placed, since an old tab or the Back button can still submit this purchase.
  #remember(token) {
    this.#token = token;
    try {
      if (token) localStorage.setItem(this.#storageKey, token);
      else localStorage.removeItem(this.#storageKey);
    } catch {
      this.survivesReload = false;
    }
  }
}

async function request(send, url, options) {
  const response = await send(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return {
    status: response.status,
    // A gateway or a login page answers with HTML, and a body can break off.
    json: await response.json().catch(() => null),
    retryAfterMs: 1000 * (Number(response.headers.get('Retry-After')) || 0),
  };
}

// Returns null if the reply decides nothing, so that the request should be sent again.
function resultOf({ status, json }) {
  switch (json?.code) {
    case 'duplicate':
      return { outcome: 'already-ordered' };
    case 'key-reused':
      return { outcome: 'cart-changed' };
    case 'outcome-unknown':
      return { outcome: 'in-doubt' };
    case 'token-invalid':
      return { outcome: 'expired' };
    case 'in-progress':
    case 'locked':
      return null;
  }
  if (status >= 200 && status < 300 && json) return { outcome: 'ordered', order: json };
  // A 409 whose body broke off may have been "duplicate".
  const temporary = status === 408 || status === 429 || (status === 409 && !json);
  if (status >= 400 && status < 500 && !temporary) return { outcome: 'rejected', detail: json?.detail };
  return null;
}
