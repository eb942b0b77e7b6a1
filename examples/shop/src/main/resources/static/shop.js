// The first scene: one purchase, sent to an unguarded and to a guarded controller method.
import { counted, element, fetchJson, showTotal } from './page.js';
import { Purchase } from './purchase.js';

const CART = { sku: 'book', quantity: 1 };

const RETRYING = {
  'in-progress': 'found the order still in progress, and will ask again…',
  'no-answer': 'has no clear answer yet, and is trying again…',
};
const RETRIED = {
  'in-progress': 'waited for the order in progress, and ',
  'no-answer': 'got no answer at first. Its retry ',
  lost: 'placed an order, but the response was lost. Its retry ',
};

// Returns the end of a sentence that begins with "Click 2", and its colour.
function describe({ outcome, order, detail }, retried) {
  const first = RETRIED[retried] ?? '';
  switch (outcome) {
    case 'ordered':
      if (retried === 'lost') return [`${first}placed another, order #${order.id}.`, 'doubled'];
      return [`${first}placed order #${order.id}.`, 'ordered'];
    case 'already-ordered':
      return [`${first}${retried ? 'found it already placed' : 'was a repeat, and ordered nothing'}.`, 'repeat'];
    case 'cart-changed':
      return ['ordered nothing, because this purchase was already ordered with another cart.', 'problem'];
    case 'rejected':
      return [`was rejected by the shop${detail ? `: ${String(detail).replace(/\.$/, '')}` : ''}.`, 'problem'];
    case 'not-sent':
      return ['sent nothing, because the shop gave it no token. Press Buy to try again.', 'problem'];
    case 'in-doubt':
      return ['may have placed an order. The shop cannot tell, so an operator has to check.', 'problem'];
    case 'expired':
      return ['was rejected, because its token has expired.', 'problem'];
    default:
      return ['got no clear answer from the shop, so the order may exist. Press Buy to try again.', 'problem'];
  }
}

// One side of the scene. Each purchase has a customer of its own, so that the orders shown are its alone.
class Panel {
  #headers;
  #purchase;
  #view;
  #sent = 0;
  #pending = 0;
  #counts = 0;

  summary = '';

  constructor(side, url, purchaseId) {
    this.#headers = { 'User-Id': `${side}-${purchaseId}` };
    this.#purchase = new Purchase(purchaseId, url, this.#headers);
    // The panel draws on a copy, so that late answers to an earlier purchase are not shown.
    const earlier = document.getElementById(side);
    this.#view = earlier.cloneNode(true);
    earlier.replaceWith(this.#view);
    this.#part('requests').replaceChildren();
    this.#part('renew').hidden = true;
    this.#part('renew').querySelector('button').onclick = () => this.#renew();
    this.#showOrders([]);
  }

  async buy(noun, loseFirstResponse = false) {
    const name = `${noun} ${++this.#sent}`;
    // The line takes its place now, so that the list is in the order of the clicks and not of the answers.
    const line = element('li', 'waiting', `${name} is on its way…`);
    this.#part('requests').append(line);
    this.#pending++;
    this.#view.ariaBusy = true;

    let retried;
    const onRetry = (reason) => {
      if (retried !== 'lost') retried = reason;
      line.textContent = `${name} ${RETRYING[reason]}`;
    };
    const send = async (url, options) => {
      const response = await fetch(url, options);
      if (loseFirstResponse && response.ok && retried !== 'lost') {
        retried = 'lost';
        throw new TypeError('The response was lost');
      }
      return response;
    };
    const result = await this.#purchase.submit(CART, { onRetry, send });
    const [text, kind] = describe(result, retried);
    line.textContent = `${name} ${text}`;
    line.className = kind;
    if (noun === 'Click') this.#part('requests').scrollTop = this.#part('requests').scrollHeight;
    this.#part('renew').hidden = result.outcome !== 'expired';
    if (!this.#purchase.survivesReload) document.getElementById('no-storage').hidden = false;
    if (--this.#pending === 0) await this.count();
  }

  async count() {
    const mine = ++this.#counts;
    this.#view.ariaBusy = true;
    const orders = await fetchJson('orders', { headers: this.#headers }).catch(() => null);
    if (mine !== this.#counts) return;
    this.#showOrders(orders);
    this.#view.ariaBusy = this.#pending > 0;
    const last = this.#part('requests').lastChild?.textContent ?? '';
    const total = orders ? counted(orders.length, 'order') : 'the orders could not be counted';
    this.summary = `${this.#view.querySelector('h3').textContent}: ${total}. ${last}`;
    announce();
  }

  #renew() {
    this.#purchase.renew();
    this.#part('renew').hidden = true;
    document.getElementById('buy').focus();
    this.buy('Click');
  }

  #showOrders(orders) {
    showTotal(this.#part('total'), orders?.length ?? 0, 'order');
    if (!orders) this.#part('total').textContent = 'Unknown';
    this.#part('caption').textContent = orders ? 'in the database' : 'The shop did not list the orders.';
    this.#part('books').replaceChildren(...(orders ?? []).map(() => element('i', '')));
  }

  #part(name) {
    return this.#view.querySelector(`.${name}`);
  }
}

let panels;

// A screen reader hears one summary, and not each of 100 lines.
function announce() {
  if (document.querySelector('#repeat [aria-busy=true]')) return;
  document.getElementById('repeat-status').textContent = panels.map((panel) => panel.summary).join(' ');
}

// The id of the purchase is in the address, so a reload or a copied tab goes on with the same purchase.
function show(purchaseId) {
  history.replaceState(null, '', `?purchase=${purchaseId}`);
  panels = [new Panel('unguarded', 'unguarded/orders', purchaseId), new Panel('guarded', 'orders', purchaseId)];
}

function beginPurchase() {
  show(crypto.getRandomValues(new BigUint64Array(1))[0].toString(36));
  for (const view of document.querySelectorAll('#repeat .panel')) view.ariaBusy = false;
  document.getElementById('repeat-status').textContent = 'A new purchase has begun.';
}

document.getElementById('buy').onclick = () => panels.forEach((panel) => panel.buy('Click'));
document.getElementById('fifty').onclick = () => {
  beginPurchase();
  for (let i = 0; i < 50; i++) panels.forEach((panel) => panel.buy('Request'));
};
document.getElementById('lose').onclick = () => {
  beginPurchase();
  panels.forEach((panel) => panel.buy('Click', true));
};
document.getElementById('again').onclick = beginPurchase;

const earlierPurchase = new URLSearchParams(location.search).get('purchase') ?? '';
if (/^\w{1,32}$/.test(earlierPurchase)) {
  show(earlierPurchase);
  panels.forEach((panel) => panel.count());
} else {
  beginPurchase();
}
