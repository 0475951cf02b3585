// Make the page match a tree from the server. Strings become text nodes, never markup.

import { asTextarea } from "./line_ends.js";
import * as store from "./store.js";

export const widgets = {};

export function element(tag, className, text) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (text !== undefined) made.textContent = text;
  return made;
}

export function morph(parent, children) {
  const keyed = new Map();
  const plain = [];
  for (const node of parent.childNodes) {
    if (node.given?.key === undefined) plain.push(node);
    else keyed.set(`${node.localName} ${node.given.key}`, node);
  }
  const nodes = children.map((child) => {
    const isText = typeof child === "string";
    if (!isText && child[1].key !== undefined) return keyed.get(`${child[0]} ${child[1].key}`) ?? element(child[0]);
    const fits = (node) => (isText ? node instanceof Text : node.localName === child[0] && node.role0 === role(child));
    const at = plain.findIndex(fits);
    return at >= 0 ? plain.splice(at, 1)[0] : isText ? new Text() : element(child[0]);
  });
  const staying = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) remove(node);
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (node instanceof Text) {
      if (node.data !== children[index]) node.data = children[index];
    } else patch(node, children[index]);
  });
}

// An element is reused only for one that has the same role.
const role = ([, given]) => `${given.class?.split(" ")[0]} ${given.type} ${given["data-field"]}`;

function remove(node) {
  for (const each of [node, ...(node.querySelectorAll?.("[data-widget]") ?? [])]) each.widget?.destroy?.();
  node.remove();
}

function patch(node, tree) {
  const [tag, given, children] = tree;
  const before = node.given ?? {};
  const isBox = tag === "input" || tag === "textarea";
  node.given = given;
  node.role0 = role(tree);
  for (const name in before) if (!(name in given)) node.removeAttribute(name);
  for (const [name, value] of Object.entries(given)) {
    if (value === before[name] || name === "key" || name === "props" || (isBox && name === "value")) continue;
    node.setAttribute(name === "widget" ? "data-widget" : name, value === true ? "" : value);
  }
  if (given.widget) {
    node.widget ??= new widgets[given.widget](node);
    return node.widget.update(given.props);
  }
  morph(node, children);
  if (given["data-field"]) {
    const value = store.get(given["data-field"]);
    if (node.type === "checkbox") node.checked = value;
    else fill(node, value);
  } else if ((isBox || tag === "select") && "value" in given) {
    // What the user is typing is newer than this answer.
    const typing = node === document.activeElement && given.value === before.value;
    if (!("value" in before) || (store.isSettled() && !typing)) fill(node, given.value);
  }
}

function fill(control, value) {
  const isTextarea = control.localName === "textarea";
  if (isTextarea) control.exact = value;
  if (control.value !== (isTextarea ? asTextarea(value) : value)) control.value = value;
}
