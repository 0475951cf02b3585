// An editor's search box. The browser's own search sees only the lines that are drawn.

import { element } from "./dom.js";

export class Find {
  constructor(editor) {
    this.editor = editor;
    this.box = Object.assign(element("input"), { type: "text", ariaLabel: "Find", placeholder: "Find", size: 16 });
    this.status = Object.assign(element("span", "quiet"), { role: "status" });
    const button = (text, ariaLabel, onclick) =>
      Object.assign(element("button", "plain", text), { type: "button", ariaLabel, title: ariaLabel, onclick });
    this.bar = element("div", "find");
    this.bar.append(
      this.box,
      this.status,
      button("↑", "Previous match", () => this.go(-1)),
      button("↓", "Next match", () => this.go(1)),
      button("×", "Close the search", () => this.close()),
    );
    this.box.addEventListener("input", () => this.go(0));
    this.bar.addEventListener("keydown", ({ key, shiftKey, target }) => {
      if (key === "Enter" && target === this.box) this.go(shiftKey ? -1 : 1);
      if (key === "Escape") this.close();
    });
  }

  open() {
    this.editor.host.append(this.bar);
    this.box.focus();
    this.box.select();
  }

  close() {
    this.bar.remove();
    this.editor.highlight("found", null);
    this.editor.view.focus();
  }

  // `step` is 1 for the match after the selection, -1 for the one before, and 0 to stay if it still matches.
  go(step) {
    const query = this.box.value;
    const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
    const starts = query ? Array.from(this.editor.text.matchAll(pattern), (match) => match.index) : [];
    this.editor.highlight("found", null);
    this.status.textContent = query && "No match";
    if (!starts.length) return;
    const { from, empty } = this.editor.view.state.selection.main;
    const skips = step > 0 && !empty;
    const next = Math.max(starts.findIndex((start) => (skips ? start > from : start >= from)), 0);
    const number = (next + Math.min(step, 0) + starts.length) % starts.length;
    const range = [starts[number], starts[number] + query.length];
    this.status.textContent = `${(number + 1).toLocaleString("en")} of ${starts.length.toLocaleString("en")}`;
    this.editor.select(range);
    this.editor.highlight("found", range);
  }
}
