// An editor for one field. It draws only the lines on screen.

import { codemirror } from "./codemirror.js";
import { listeners } from "./marks.js";
import * as store from "./store.js";

const highlights = {};
for (const name of CSS.highlights ? ["hover", "selected"] : []) {
  CSS.highlights.set(`token-${name}`, (highlights[name] = new Highlight()));
}

export class Editor {
  marks = {};
  ranges = {};

  constructor(host) {
    this.host = host;
    listeners.add(this);
    codemirror.then((parts) => host.isConnected && this.start(parts));
  }

  start({ EditorView, extensions }) {
    this.text = store.get(this.props.field);
    this.EditorView = EditorView;
    this.view = new EditorView({
      doc: this.text,
      parent: this.host,
      extensions: [
        extensions,
        EditorView.contentAttributes.of({ "aria-label": this.props.label, tabindex: "0" }),
        EditorView.updateListener.of((change) => this.changed(change)),
      ],
    });
  }

  update(props) {
    this.props = props;
    const text = store.get(props.field);
    this.host.dataset.placeholder = text ? "" : props.placeholder;
    if (!this.view || text === this.text) return;
    const [from, to, insert] = store.edit(this.text, text);
    this.text = text;
    this.taking = true;
    this.view.dispatch({ changes: { from, to, insert } });
    this.taking = false;
  }

  changed({ docChanged, selectionSet, viewportChanged, state }) {
    if (docChanged) this.marks = {};
    if (docChanged || viewportChanged) this.paint();
    if (this.taking) return;
    if (docChanged) store.set(this.props.field, (this.text = state.doc.toString()));
    const { from, to } = state.selection.main;
    if (this.props.caret && (docChanged || selectionSet)) store.set(this.props.caret, [from, to]);
  }

  mark({ link, look, units, scroll }) {
    if (link !== this.props.field || !this.view) return;
    this.marks[look] = units;
    if (scroll && units && units[0] <= this.text.length) {
      this.view.dispatch({ effects: this.EditorView.scrollIntoView(units[0], { yMargin: 40 }) });
    }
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
