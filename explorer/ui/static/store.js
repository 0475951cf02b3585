// The page's fields, and the exchange that keeps the server's copy of them in step.
// One request is under way at a time, and the next carries whatever changed meanwhile, so the last keystroke wins.

const STORAGE = `tokenizer-explorer ${location.pathname}`;
const POLL_MS = 150;
const RETRY_MS = 700;
const PRESENCE_MS = 60_000;

const saved = restore();
const fields = saved.fields ?? {};
let declared = {};
let lost = saved.lost ?? [];
let sent = {};
let version = null;
let actions = [];
let sending = false;
let again = false;
let pollTimer;
let saveTimer;

export const link = { session: saved.session ?? null, tab: saved.tab ?? null, views: () => ({}), onAnswer() {} };
export const address = (path) => new URL(`../${path}`, import.meta.url);
export const get = (name) => (name in fields ? fields[name] : declared[name]?.default);
export const isSettled = () => !again && !actions.length;

export function set(name, value) {
  fields[name] = value;
  update();
}

export function act(call, { replaces = false } = {}) {
  const target = (each) => JSON.stringify(each.slice(0, -1));
  if (replaces && actions.length && target(actions.at(-1)) === target(call)) actions.pop();
  actions.push(call);
  update();
}

export async function post(path, body) {
  const response = await fetch(address(path), { method: "POST", body: JSON.stringify(body) });
  return response.json();
}

export function update() {
  again = true;
  document.documentElement.dataset.busy = "true";
  if (!sending && link.tab) {
    sending = true;
    queueMicrotask(exchange);
  }
}

async function exchange() {
  while (again) {
    again = false;
    clearTimeout(pollTimer);
    const taken = actions.splice(0);
    const request = { session: link.session, tab: link.tab, views: link.views(), actions: taken, ...changes() };
    const byUser = taken.length > 0 || Object.keys({ ...request.set, ...request.edits }).length > 0;
    let answer;
    try {
      answer = await post("update", request);
    } catch {
      link.onAnswer({ refused: "The server can't be reached. Your text is safe here, and the page keeps trying." });
      answer = { resend: true, wait: true };
    }
    if (answer.wait) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    link.session = answer.session ?? link.session;
    version = answer.version ?? null;
    if (answer.resend) {
      actions.unshift(...taken);
      again = true;
      continue;
    }
    if (version) lost = [];
    declared = answer.declared ?? declared;
    const applied = ([name, [start, end, inserted]]) => [name, sent[name].slice(0, start) + inserted + sent[name].slice(end)];
    for (const [name, value] of [...Object.entries(answer.set ?? {}), ...Object.entries(answer.edits ?? {}).map(applied)]) {
      if (fields[name] === sent[name]) fields[name] = value;
      sent[name] = value;
    }
    try {
      link.onAnswer(answer, byUser);
    } catch (error) {
      reportError(error);
    }
    if (answer.poll) pollTimer = setTimeout(update, POLL_MS);
    document.documentElement.dataset.busy = String(again || Boolean(answer.poll));
  }
  sending = false;
  clearTimeout(saveTimer);
  saveTimer = setTimeout(save, 1000);
}

function changes() {
  const before = sent;
  sent = { ...fields };
  if (!version) return { set: sent, lost };
  const result = { version, set: {}, edits: {} };
  for (const [name, value] of Object.entries(fields)) {
    if (value === before[name]) continue;
    if (typeof value === "string" && before[name]?.length > 1000) result.edits[name] = edit(before[name], value);
    else result.set[name] = value;
  }
  return result;
}

// [start, end, inserted]: the one replacement that turns `before` into `after`.
export function edit(before, after) {
  const common = (most, same) => {
    let length = 0;
    for (let step = 65536; step >= 1; step >>= 4) {
      while (length + step <= most && same(length, length + step)) length += step;
    }
    return length;
  };
  const shorter = Math.min(before.length, after.length);
  const fromEnd = (text, a, b) => text.slice(text.length - b, text.length - a);
  const start = common(shorter, (a, b) => before.slice(a, b) === after.slice(a, b));
  const tail = common(shorter - start, (a, b) => fromEnd(before, a, b) === fromEnd(after, a, b));
  return [start, before.length - tail, after.slice(start, after.length - tail)];
}

function restore() {
  try {
    const state = JSON.parse(sessionStorage.getItem(STORAGE)) ?? {};
    // The session's id is stored only while the page is away, so that a duplicated tab gets a session of its own.
    sessionStorage.setItem(STORAGE, JSON.stringify({ ...state, session: null }));
    return state;
  } catch {
    return {};
  }
}

// A field too large for the browser's storage is listed as lost, and the server's session gives it back.
function save(session = null) {
  const kept = Object.entries(fields).filter(([name]) => declared[name]?.keep !== "never");
  for (const longest of session ? [2_000_000, 100_000] : [100_000]) {
    const fits = ([, value]) => !(value?.length > longest);
    const missing = [...lost, ...kept.filter((entry) => !fits(entry)).map(([name]) => name)];
    try {
      const state = { session, tab: link.tab, fields: Object.fromEntries(kept.filter(fits)), lost: missing };
      return sessionStorage.setItem(STORAGE, JSON.stringify(state));
    } catch {
      // Storage is full, or an embedding page forbids it.
    }
  }
}

addEventListener("pagehide", () => {
  save(link.session ?? "none");
  navigator.sendBeacon(address("presence"), JSON.stringify({ session: link.session ?? "", leaving: true }));
});
setInterval(() => link.session && post("presence", { session: link.session }).catch(() => {}), PRESENCE_MS);
