// What both scenes need.

/** Makes an element. Strings among its children become text, and are never read as HTML. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function counted(number, noun) {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** Shows a total, in green if it is one and in red if it is more. */
export function showTotal(view, number, noun) {
  view.textContent = counted(number, noun);
  view.className = `total ${number > 1 ? 'bad' : number === 1 ? 'good' : ''}`;
}

/** Throws unless the shop answers in time, with a success and JSON. */
export async function fetchJson(url, options = {}) {
  const response = await fetch(url, { ...options, cache: 'no-store', signal: AbortSignal.timeout(15_000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.json();
}
