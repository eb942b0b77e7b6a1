// The two panels, and the three ways to repeat a request.
import { Purchase } from './purchase.js';

const CART = { sku: 'book', quantity: 1 };

function item(text, kind) {
  return Object.assign(document.createElement('li'), { textContent: text, className: kind });
}

// One purchase by a customer of its own, so that the orders shown are its alone.
class Panel {
  constructor(id, path) {
    this.user = `visitor-${Math.random().toString(36).slice(2)}`;
    this.purchase = new Purchase(this.user, path, CART);
    // A copy, so that late answers to an earlier purchase land nowhere.
    const earlier = document.getElementById(id);
    this.view = earlier.cloneNode(true);
    earlier.replaceWith(this.view);
    this.part('requests').replaceChildren();
    this.showOrders([]);
    this.pending = 0;
  }

  part(name) {
    return this.view.querySelector(`.${name}`);
  }

  async buy(loseFirstResponse) {
    let lose = loseFirstResponse;
    this.view.ariaBusy = ++this.pending > 0;
    await this.purchase.submit(async (path, request) => {
      const response = await fetch(path, request);
      if (lose) {
        lose = false;
        this.part('requests').append(item('response lost', 'lost'));
        throw new TypeError('The response was lost');
      }
      const code = response.ok ? 'created' : (await response.clone().json()).code ?? 'failed';
      this.part('requests').append(item(`${response.status} ${code}`, response.ok ? 'created' : 'refused'));
      return response;
    });
    if (--this.pending === 0) {
      this.showOrders(await (await fetch('orders', { headers: { 'User-Id': this.user } })).json());
      this.view.ariaBusy = this.pending > 0;
    }
  }

  showOrders(orders) {
    this.part('total').textContent = `${orders.length} ${orders.length === 1 ? 'order' : 'orders'}`;
    this.view.dataset.orders = Math.min(orders.length, 2);
    this.part('orders').replaceChildren(...orders.map((order) => item(`#${order.id}`, 'order')));
  }
}

let panels;

function begin() {
  document.getElementById('trouble').textContent = '';
  panels = [new Panel('unguarded', 'unguarded/orders'), new Panel('guarded', 'orders')];
}

function buy(times, loseFirstResponse = false) {
  for (let i = 0; i < times; i++) panels.forEach((panel) => panel.buy(loseFirstResponse));
}

document.getElementById('buy').onclick = () => buy(1);
document.getElementById('fifty').onclick = () => { begin(); buy(50); };
document.getElementById('lose').onclick = () => { begin(); buy(1, true); };
document.getElementById('again').onclick = begin;
addEventListener('unhandledrejection', (event) => {
  document.getElementById('trouble').textContent = `The shop did not answer: ${event.reason.message}`;
});
begin();
