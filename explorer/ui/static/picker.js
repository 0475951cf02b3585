// The list under a tokenizer's box, which the server draws for what is typed; and dropping a folder on the box.

import { morph } from "./dom.js";
import * as store from "./store.js";

const PAUSE_MS = 350;
const HISTORY = `tokenizer-explorer history ${location.pathname}`;
const HISTORY_KEPT = 20;
const FOLDERS_DEEP = 4;

export class Picker {
  constructor(popup) {
    this.popup = popup;
    this.combo = popup.closest(".combo");
    this.box = this.combo.querySelector("input");
    this.asked = 0;
    this.ready = Promise.resolve();
    this.box.addEventListener("focus", () => this.search(""));
    this.box.addEventListener("input", () => this.search(this.box.value));
    this.box.addEventListener("keydown", (event) => this.onKey(event));
    this.box.addEventListener("blur", () => {
      clearTimeout(this.pause);
      this.box.setAttribute("aria-expanded", "false");
      // A search that was left unfinished would otherwise stand as the name of the tokenizer in use.
      store.update();
    });
    popup.addEventListener("change", () => document.activeElement.blur());
    this.acceptDrops(popup.closest("[data-panel=header]") ?? popup.closest(".picker"));
  }

  update({ field, opened }) {
    this.field = field;
    if (opened && opened !== this.opened) remember(opened);
    this.opened = opened;
  }

  search(query) {
    this.activate(null);
    this.box.setAttribute("aria-expanded", "true");
    clearTimeout(this.pause);
    // Keys wait for this, so that Down and Enter act on the list for what was typed, however quickly.
    this.ready = this.ask(query, false);
    const withHub = () => this.ready.then(() => this.box.value === query && this.ask(query, true));
    if (query.trim()) this.pause = setTimeout(withHub, PAUSE_MS);
  }

  async ask(query, hub) {
    const asked = ++this.asked;
    const request = { session: store.link.session, field: this.field, query, history: recall() };
    const answer = await store.post(hub ? "hub-choices" : "choices", request).catch(() => ({}));
    if (asked === this.asked) morph(this.popup, answer.list ?? []);
  }

  onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const isChoosing = event.key === "Enter" && this.hasMoved;
    if (event.isComposing || !(step || isChoosing)) return;
    event.preventDefault();
    event.stopPropagation();
    this.hasMoved = true;
    this.ready = this.ready.then(() => (step ? this.move(step) : this.choose()));
  }

  move(step) {
    const options = [...this.popup.querySelectorAll("[role=option]")];
    this.activate(options[Math.min(options.indexOf(this.active) + step, options.length - 1)]);
    this.hasMoved = true;
  }

  choose() {
    if (this.active?.isConnected) return this.active.click();
    store.act([...JSON.parse(this.box.dataset.enter), this.box.value]);
    this.box.blur();
  }

  activate(option) {
    this.hasMoved = false;
    this.active?.removeAttribute("aria-selected");
    this.active = option;
    option?.setAttribute("aria-selected", "true");
    option?.scrollIntoView({ block: "nearest" });
    if (option) this.box.setAttribute("aria-activedescendant", option.id);
    else this.box.removeAttribute("aria-activedescendant");
  }

  acceptDrops(zone) {
    const picker = this.popup.closest(".picker");
    zone.addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      picker.classList.add("dropping");
    });
    zone.addEventListener("dragleave", () => picker.classList.remove("dropping"));
    zone.addEventListener("drop", async (event) => {
      picker.classList.remove("dropping");
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
      const files = entries.length ? await filesUnder(entries, FOLDERS_DEEP) : [...event.dataTransfer.files];
      // From here on it is as if the files had been chosen.
      const chosen = new DataTransfer();
      for (const file of files) chosen.items.add(file);
      const chooser = picker.querySelector(":scope > label > input[type=file]");
      chooser.files = chosen.files;
      chooser.dispatchEvent(new Event("change", { bubbles: true }));
    });
  }
}

// Each file is named by its path. None is read.
async function filesUnder(entries, depth) {
  const files = [];
  for (const entry of entries) {
    if (entry.isFile) {
      const file = await new Promise((resolve) => entry.file(resolve, () => resolve(null)));
      if (file) files.push(new File([file], entry.fullPath.slice(1)));
    } else if (depth > 0 && !entry.name.startsWith(".")) {
      const reader = entry.createReader();
      const next = () => new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
      for (let some = await next(); some.length; some = await next()) files.push(...(await filesUnder(some, depth - 1)));
    }
  }
  return files;
}

function recall() {
  try {
    return JSON.parse(localStorage.getItem(HISTORY)) ?? [];
  } catch {
    return [];
  }
}

function remember(source) {
  try {
    localStorage.setItem(HISTORY, JSON.stringify([...new Set([source, ...recall()])].slice(0, HISTORY_KEPT)));
  } catch {
    // An embedding page may forbid storage.
  }
}
