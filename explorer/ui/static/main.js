// Connects the panels to the store: draws each answer, and reports each event.

import { Chart } from "./chart.js";
import { element, morph, widgets } from "./dom.js";
import { Editor } from "./editor.js";
import { sendMore, upload } from "./files.js";
import { editedExactly } from "./line_ends.js";
import { Details } from "./marks.js";
import { Picker } from "./picker.js";
import * as store from "./store.js";
import { Tokens } from "./tokens.js";

Object.assign(widgets, { chart: Chart, editor: Editor, picker: Picker, tokens: Tokens, details: Details });

const TOAST_MS = 4000;
const root = document.getElementById("explorer");
const banner = element("div");
const toastBox = Object.assign(element("div", "toast"), { role: "status" });
const panels = {};
// The tab of the last visit or of a link. Until it shows, no other asks for work.
let wanted = store.link.tab;
let unreachable = false;
let toastTimer;
store.link.tab = null;

export function mount(host, name) {
  const [panel, blocked, content] = ["panel", "stack", "stack"].map((look) => element("div", look));
  panel.dataset.panel = name;
  panel.append(blocked, content, ...(name === "header" ? [banner, toastBox] : []));
  host.replaceChildren(panel);
  panels[name] = { panel, blocked, content };
  if (name === "header") {
    new ResizeObserver(() => root.style.setProperty("--header", `${panel.offsetHeight}px`)).observe(panel);
    return store.update();
  }
  // A tab that isn't showing has no width.
  new ResizeObserver(() => {
    if (!panel.offsetWidth || store.link.tab === name) return;
    if (wanted && wanted !== name && openTab(wanted)) return;
    wanted = null;
    store.link.tab = name;
    store.update();
  }).observe(panel);
}

function openTab(name) {
  // Gradio has no API for this. On a narrow screen it moves tabs into a menu.
  const button = root.querySelector(`button[role=tab][data-tab-id="${CSS.escape(name)}"]`);
  const inMenu = [...root.querySelectorAll(".overflow-dropdown button")];
  const target = button ?? inMenu.find((each) => each.textContent.trim().toLowerCase() === name);
  target?.click();
  // On a phone the last tab may have been scrolled far down, past where this one starts.
  if (target?.getBoundingClientRect().top < 0) root.scrollIntoView();
  return Boolean(target);
}

// Not scrollIntoView, which on a phone would scroll the page away from the button that was pressed.
function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  const pane = target.parentNode;
  const offset = target.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (offset < 0 || offset > pane.clientHeight - 30) pane.scrollTop += offset - 8;
}

function complain(message) {
  morph(banner, message ? [["div", { class: "notice error", role: "alert" }, [message]]] : []);
}

function toast(message) {
  toastBox.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toastBox.replaceChildren(), TOAST_MS);
}

async function copy({ text, fragment, message }) {
  text ??= `${location.href.split("#")[0]}#${fragment}`;
  try {
    await navigator.clipboard.writeText(text);
    toast(message);
  } catch {
    // Plain HTTP, and some frames, have no clipboard.
    const box = ["textarea", { readonly: true, value: text, "aria-label": "Text to copy", rows: 2 }, []];
    morph(banner, [["div", { class: "notice quiet" }, [["p", {}, ["Copy this:"]], box]]]);
    banner.querySelector("textarea").select();
  }
}

async function download({ name, ticket }) {
  const body = JSON.stringify({ session: store.link.session, ticket });
  const response = await fetch(store.address("download"), { method: "POST", body });
  if (response.headers.get("content-type").includes("json")) throw new Error((await response.json()).refused);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

store.link.views = () => {
  const views = [...(panels[store.link.tab]?.content.querySelectorAll("[data-widget=tokens]") ?? [])];
  return Object.fromEntries(views.map(({ widget }) => [widget.props.name, widget.shown()]));
};

store.link.onAnswer = (answer, byUser) => {
  if (answer.refused) panels[store.link.tab].content.classList.add("stale");
  if (answer.refused || answer.error || byUser || unreachable) complain(answer.refused ?? answer.error);
  unreachable = Boolean(answer.refused);
  for (const [name, { tree, blocked }] of Object.entries(answer.trees ?? {})) {
    if (!panels[name]) continue;
    morph(panels[name].blocked, blocked?.[2] ?? []);
    panels[name].content.classList.toggle("stale", !tree);
    if (tree) morph(panels[name].content, tree[2]);
  }
  if (answer.tab && answer.tab !== store.link.tab && !openTab(answer.tab)) {
    complain("The tab can't be opened, as this Gradio's tab bar has changed. Install the version in pyproject.toml.");
  }
  if (answer.reveal) reveal(answer.reveal);
  if (answer.toast) toast(answer.toast);
  if (answer.copy) copy(answer.copy);
  for (const each of answer.downloads ?? []) download(each).catch((error) => complain(error.message));
  if (answer.more) sendMore(answer.more, toast).catch((error) => complain(error.message));
};

root.addEventListener("input", ({ target }) => {
  if ("exact" in target) target.exact = editedExactly(target.exact, target.value);
  const value = target.type === "checkbox" ? target.checked : (target.exact ?? target.value);
  if (target.dataset.field) store.set(target.dataset.field, value);
  if (target.dataset.input) store.act([...JSON.parse(target.dataset.input), value], { replaces: true });
});

root.addEventListener("change", ({ target }) => {
  if (!target.dataset.upload || !target.files.length) return;
  const { files, dataset, multiple } = target;
  const chosen = { files: [...files], call: dataset.upload, headerOnly: "headerOnly" in dataset, isText: !multiple };
  upload(chosen, toast).catch((error) => complain(error.message));
  target.value = "";
});

root.addEventListener("click", ({ target, detail: clicks }) => {
  const button = target.closest("[data-click]");
  for (const menu of root.querySelectorAll("details.menu[open]")) {
    if (button || !menu.contains(target)) menu.open = false;
  }
  if (!button || (clicks > 1 && "once" in button.dataset)) return;
  if (button.closest(".combo")) document.activeElement.blur();
  store.act(JSON.parse(button.dataset.click));
});

root.addEventListener("focusin", ({ target }) => target.matches(".combo input") && target.select());
// Safari doesn't focus a clicked button, so the list would close before the click.
root.addEventListener("mousedown", (event) => event.target.closest(".combo .popup") && event.preventDefault());

root.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const holder = target.closest(".combo, .menu");
  if (key === "Enter" && target.dataset.enter && !event.isComposing) {
    store.act([...JSON.parse(target.dataset.enter), target.value]);
    if (!holder) return;
    holder.open = false;
    target.blur();
  } else if (key === "Escape" && holder) {
    holder.open = false;
    target.blur();
    holder.querySelector("summary")?.focus();
    store.update();
  } else if ((key === "ArrowDown" || key === "ArrowUp") && holder) {
    const stops = [...holder.querySelectorAll("input, summary, button")];
    stops[stops.indexOf(target) + (key === "ArrowDown" ? 1 : -1)]?.focus();
    event.preventDefault();
  }
});

function openLink() {
  if (!/^#v\d+\./.test(location.hash)) return;
  store.act(["widgets.header.open_link", location.hash.slice(1)]);
  // From here on the work is the user's own, and a reload must not undo it.
  history.replaceState(null, "", location.href.split("#")[0]);
  wanted = null;
}
addEventListener("hashchange", openLink);
openLink();
