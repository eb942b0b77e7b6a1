// The second scene. The shop runs it and records its events; this file only draws them.
import { counted, element, fetchJson, showTotal } from './page.js';

const LANES = { UNGUARDED: 'Without a guard', GUARDED: 'With @Idempotent' };

const scene = document.getElementById('crash');
const button = document.getElementById('kill');
const status = document.getElementById('crash-status');
let watching = false;

function line(tag, { millis, kind, text }) {
  return element(tag, `event ${kind.toLowerCase()}`, element('span', 'time', `${(millis / 1000).toFixed(1)} s`), ' ', text);
}

// An event of both payments is a row across the timeline. The events between two such rows stand side by side.
function rowsOf(entries) {
  const rows = [];
  let lanes = null;
  for (const entry of entries.filter(({ kind }) => kind !== 'CHARGES')) {
    if (entry.lane === 'BOTH') {
      rows.push(element('li', 'both', line('p', entry)));
      lanes = null;
      continue;
    }
    if (!lanes) {
      lanes = {};
      for (const [lane, label] of Object.entries(LANES)) {
        lanes[lane] = Object.assign(element('ol', lane.toLowerCase()), { ariaLabel: label });
      }
      rows.push(element('li', 'pair', ...Object.values(lanes)));
    }
    lanes[entry.lane].append(line('li', entry));
  }
  return rows;
}

function draw({ state, entries }) {
  scene.querySelector('.timeline').replaceChildren(...rowsOf(entries));
  const totals = Object.entries(LANES).map(([lane, label]) => {
    const view = scene.querySelector(`[data-lane=${lane}] .total`);
    const charges = entries.find((entry) => entry.lane === lane && entry.kind === 'CHARGES');
    showTotal(view, Number(charges?.text ?? 0), 'charge');
    if (!charges && state !== 'NOT_STARTED') view.textContent = state === 'RUNNING' ? '…' : 'Unknown';
    return `${label}: ${counted(Number(charges?.text), 'charge')}.`;
  });
  say({
    NOT_STARTED: '',
    RUNNING: 'Running. Two servers have to start, which takes some seconds.',
    FINISHED: `Finished. ${totals.join(' ')}`,
    FAILED: 'The scene did not finish. The log of the shop says why.',
  }[state]);
}

// Writing the same text again would make a screen reader repeat it.
function say(text) {
  if (status.textContent !== text) status.textContent = text;
}

async function watch(method) {
  if (watching) return;
  // A disabled button would lose the keyboard's focus.
  watching = button.ariaDisabled = true;
  try {
    let timeline = await fetchJson('crash', { method });
    let drawn = '';
    for (;;) {
      if (drawn !== JSON.stringify(timeline)) draw(timeline);
      drawn = JSON.stringify(timeline);
      if (timeline.state !== 'RUNNING') break;
      await new Promise((resume) => setTimeout(resume, 250));
      timeline = await fetchJson('crash');
    }
  } catch {
    say('The shop did not answer. Press the button to try again.');
  } finally {
    watching = button.ariaDisabled = false;
  }
}

button.onclick = () => watch('POST');
watch('GET');
