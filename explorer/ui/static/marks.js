// The token under the pointer, and the selected one: marked in every editor and view of a text, and described.

import { element } from "./dom.js";

const MOST_DESCRIBED = 6;
export const listeners = new Set();

// `look` is "hover" or "selected"; `units` is a range of the linked text; `rows` are the tokens' table rows.
export function announce(mark) {
  const panel = mark.view.host.closest(".panel");
  for (const listener of listeners) if (panel?.contains(listener.host)) listener.mark(mark);
}

export class Details {
  rows = {};

  constructor(host) {
    this.host = host;
    listeners.add(this);
    this.mark({});
  }

  update() {}

  mark({ view, look, rows }) {
    // Where two views each have a selection, the one that the user is in is described.
    if (look === "selected" && document.activeElement.widget?.props.scrollWith === view.props.name) return;
    this.rows[look] = rows;
    const shown = [this.rows.hover, this.rows.selected].find((each) => each?.length) ?? [];
    const signature = JSON.stringify(shown.slice(0, MOST_DESCRIBED + 1)) + shown.length;
    if (signature === this.signature) return;
    this.signature = signature;
    const parts = shown.length === 1 ? describeOne(shown[0]) : describeSeveral(shown);
    this.host.replaceChildren(...parts.flatMap((part) => [part, " "]));
  }

  destroy() {
    listeners.delete(this);
  }
}

function fact(label, value, look = "") {
  const part = element("span", "", label && `${label} `);
  part.append(element("bdi", `value ${look}`, value));
  return part;
}

function describeOne(row) {
  const parts = [fact("", `#${row.index}`)];
  if ("id" in row) parts.push(fact("id", row.id));
  if (row.token) parts.push(fact("token", row.token, "literal"));
  if (row.char_start < row.char_end) {
    parts.push(fact("text", row.text, "literal"), fact("characters", `${row.char_start}–${row.char_end}`));
  }
  if (row.bytes) parts.push(fact("bytes", row.bytes));
  if ("streamed" in row) parts.push(fact("a client receives", row.streamed || "nothing", row.streamed && "literal"));
  return [...parts, ...[row.kind, row.mark?.replace("-", " ")].filter(Boolean).map((word) => fact("", word))];
}

function describeSeveral(rows) {
  if (!rows.length) return [element("span", "", "Point at a token to see its id and bytes.")];
  const first = rows.slice(0, MOST_DESCRIBED);
  const parts = first.map((row) => fact("id" in row ? `id ${row.id}` : "", row.text || row.token, "literal"));
  const range = fact("", `#${rows[0].index}–${rows.at(-1).index}`);
  return [range, ...parts, ...(rows.length > first.length ? [fact("", "…")] : [])];
}
