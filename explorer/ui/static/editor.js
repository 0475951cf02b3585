// An editor for one field. It draws only the lines on screen.

import { foldedBase64 } from "./base64.js";
import { codemirror } from "./codemirror.js";
import { element } from "./dom.js";
import { Find } from "./find.js";
import { lineEnds } from "./line_ends.js";
import { listeners } from "./marks.js";
import * as store from "./store.js";

// Room above a revealed place for the search box, in pixels.
const MARGIN = 40;
const highlights = {};
for (const name of CSS.highlights ? ["hover", "selected", "found"] : []) {
  CSS.highlights.set(`token-${name}`, (highlights[name] = new Highlight()));
}

// Many times quicker than joining all of a long document's lines again.
function applied(changes, text) {
  let [result, position] = ["", 0];
  changes.iterChanges((from, to, _from, _to, inserted) => {
    result += text.slice(position, from) + inserted.toString();
    position = to;
  });
  return result + text.slice(position);
}

export class Editor {
  marks = {};
  ranges = {};

  constructor(host) {
    this.host = host;
    listeners.add(this);
    codemirror.then((parts) => host.isConnected && this.start(parts)).catch((error) => this.fail(error));
  }

  start(parts) {
    const { EditorView } = parts;
    this.text = store.get(this.props.field);
    this.EditorView = EditorView;
    this.view = new EditorView({
      doc: this.text,
      parent: this.host,
      extensions: [
        parts.specialCharacters,
        parts.history,
        lineEnds(parts),
        parts.keymap.of(parts.keys),
        this.props.code ? [parts.lineNumbers, foldedBase64(parts)] : [],
        EditorView.lineWrapping,
        EditorView.perLineTextDirection.of(true),
        EditorView.scrollHandler.of((view, range, { y }) => y === "center" && this.scrollInside(range.head)),
        EditorView.contentAttributes.of({ "aria-label": this.props.label, tabindex: "0" }),
        EditorView.updateListener.of((change) => this.changed(change)),
      ],
    });
    this.update(this.props);
  }

  fail(error) {
    this.host.replaceChildren(Object.assign(element("div", "notice error", error.message), { role: "alert" }));
    reportError(error);
  }

  // Take over a text or a selection that was set elsewhere.
  update(props) {
    this.props = props;
    const text = store.get(props.field);
    this.host.dataset.placeholder = text ? "" : props.placeholder;
    if (!this.view) return;
    this.taking = true;
    if (text !== this.text) {
      const [from, to, insert] = store.edit(this.text, text);
      this.text = text;
      this.view.dispatch({ changes: { from, to, insert } });
    }
    const caret = props.caret && store.get(props.caret);
    if (caret?.length === 2 && String(caret) !== String(this.caret)) this.select(caret);
    this.caret = caret;
    this.taking = false;
  }

  changed({ changes, docChanged, selectionSet, viewportChanged, state }) {
    if (docChanged) this.marks = {};
    if (docChanged || viewportChanged) this.paint();
    if (this.taking) return;
    if (docChanged) store.set(this.props.field, (this.text = applied(changes, this.text)));
    const { from, to } = state.selection.main;
    if (this.props.caret && (docChanged || selectionSet)) store.set(this.props.caret, (this.caret = [from, to]));
  }

  select(range) {
    const [anchor, head] = range.map((at) => Math.min(Math.max(Math.trunc(at) || 0, 0), this.text.length));
    this.view.dispatch({ selection: { anchor, head } });
    this.reveal(anchor);
  }

  reveal(unit) {
    this.view.dispatch({ effects: this.EditorView.scrollIntoView(unit, { y: "center" }) });
  }

  // CodeMirror would scroll the page too, and on a phone take the button that was pressed out of view.
  scrollInside(unit) {
    const { scrollDOM } = this.view;
    const { node, offset } = this.view.domAtPos(unit);
    const range = new Range();
    range.setStart(node, offset);
    const place = range.getClientRects()[0] ?? (node.getBoundingClientRect ? node : node.parentNode).getBoundingClientRect();
    const frame = scrollDOM.getBoundingClientRect();
    const isHidden = place.top < frame.top + MARGIN || place.top + 24 > frame.bottom;
    if (isHidden) scrollDOM.scrollTop += place.top - frame.top - Math.max(frame.height / 3, MARGIN);
    return true;
  }

  mark({ link, look, units, scroll }) {
    if (link !== this.props.field || !this.view) return;
    if (scroll && units && units[0] <= this.text.length) this.reveal(units[0]);
    this.highlight(look, units);
  }

  highlight(look, units) {
    this.marks[look] = units;
    this.paint();
  }

  paint() {
    for (const [look, highlight] of Object.entries(highlights)) {
      if (this.ranges[look]) highlight.delete(this.ranges[look]);
      const { from, to } = this.view.viewport;
      const [start, end] = [Math.max(this.marks[look]?.[0], from), Math.min(this.marks[look]?.[1], to)];
      if (!(start < end)) continue;
      const [first, last] = [this.view.domAtPos(start), this.view.domAtPos(end)];
      const ends = { startContainer: first.node, startOffset: first.offset, endContainer: last.node, endOffset: last.offset };
      highlight.add((this.ranges[look] = new StaticRange(ends)));
    }
  }

  destroy() {
    listeners.delete(this);
    this.view?.destroy();
  }
}

// Ctrl+F searches the editor that has the focus, or else one that isn't drawn whole. A second press is the browser's.
addEventListener("keydown", (event) => {
  const isFind = event.key === "f" && (event.ctrlKey || event.metaKey) && !event.altKey;
  if (!isFind || event.target.closest?.(".find")) return;
  const shown = [...listeners].filter((each) => each instanceof Editor && each.view && each.host.offsetWidth);
  const isLong = ({ view, text }) => view.visibleRanges.reduce((sum, { from, to }) => sum + to - from, 0) < text.length;
  const editor = shown.find(({ view }) => view.hasFocus) ?? shown.find(isLong);
  if (!editor) return;
  event.preventDefault();
  (editor.find ??= new Find(editor)).open();
});
