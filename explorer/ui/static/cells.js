// Draw one block of tokens as text, ids or table rows. Each cell knows which of the block's tokens it holds.

import { element } from "./dom.js";

const COLOURS = 5;
const HEADINGS = {
  index: "#",
  id: "Id",
  token: "Token",
  text: "Text",
  char_start: "Characters",
  byte_start: "Bytes",
  special_tokens_mask: "Special",
  kind: "Kind",
  word_id: "Word",
  type_id: "Type",
  attention_mask: "Attention",
};

export function row(block, at) {
  const values = Object.entries(block.columns).map(([name, column]) => [name, column[at]]);
  return { ...Object.fromEntries(values), bytes: block.bytes[at] };
}

// What decides a block's drawing, so that an unchanged one is kept.
export function signature(block, mode) {
  const content = { text: block.cells, ids: [block.columns.id, block.columns.kind], table: block.columns }[mode];
  return JSON.stringify([mode, block.first % COLOURS, block.shades, block.badges, content]);
}

const columnsOf = (block) => Object.keys(HEADINGS).filter((name) => name in block.columns);

export const headings = (block) => columnsOf(block).map((name) => element("span", "", HEADINGS[name]));

export function draw(block, mode) {
  const host = element("div", "cells");
  const add = (cell, at, count) => {
    const badge = block.badges?.slice(at, at + count).reduce((sum, each) => sum + each, 0);
    if (badge) cell.dataset.badge = badge;
    host.append(Object.assign(cell, { at, count }));
  };
  // A cell of several tokens is faint only if all of them are.
  const shade = (at, count) => block.shades?.slice(at, at + count).find((each) => !each.includes("faint"));
  const colour = (at, count = 1) => (shade(at, count) ?? block.shades?.[at]) || `colour-${(block.first + at) % COLOURS}`;
  const { id, kind } = block.columns;
  if (mode === "text") {
    for (const [at, count, text, look] of block.cells) {
      const cell = element("span", count ? `token ${look} ${colour(at, count)}` : look, text);
      // A line break has no width of its own to colour or to point at.
      if (count && /^\n/.test(text)) cell.classList.add("break");
      if (count > 1) cell.dataset.count = count;
      if (look === "dropped" || look === "cut") cell.title = look === "cut" ? "Cut by truncation" : "Dropped";
      add(cell, at, count);
    }
  } else if (mode === "ids") {
    id.forEach((value, at) => {
      add(element("span", `token ${kind[at]} ${colour(at)}`, value), at, 1);
      host.append(" ");
    });
  } else {
    const names = columnsOf(block);
    id.forEach((_, at) => {
      const values = row(block, at);
      values.char_start += `–${values.char_end}`;
      values.byte_start += `–${values.byte_end}`;
      const line = element("div", "line");
      const look = (name) => (name === "token" ? `token ${kind[at]} ${colour(at)}` : "");
      line.append(...names.map((name) => element("bdi", look(name), values[name] ?? "")));
      add(line, at, 1);
    });
  }
  return host;
}
