// Draw one block of tokens as text, ids or table rows. Each cell knows which of the block's rows it holds.

import { element } from "./dom.js";

const COLOURS = 5;
const RANGE_ENDS = { char_start: "char_end", byte_start: "byte_end" };
const WIDENING = ["token", "text", "streamed"];

export function row(block, at) {
  return Object.fromEntries(Object.entries(block.columns).map(([name, column]) => [name, column[at]]));
}

// What decides a block's drawing, so that an unchanged one is kept.
export function signature({ first, cells, columns }, { mode, table }) {
  const { id, token, kind, shade, badge, mark, number } = columns;
  const content = { text: [cells, number.at(-1) - first], ids: [id ?? token, kind], table: [table, columns] }[mode];
  return JSON.stringify([mode, first % COLOURS, shade, badge, mark, columns.row && columns.index, columns.row, content]);
}

export const headings = (table) => table.map(([, heading]) => element("span", "", heading));

// The table's grid-template-columns.
export function widths(table) {
  const least = (heading, width) => `${Math.max(heading.length, width) + 0.5}ch`;
  return table.map(([name, ...sizes]) => (WIDENING.includes(name) ? `minmax(${least(...sizes)}, 1fr)` : least(...sizes))).join(" ");
}

export function draw(block, { mode, table }) {
  const { columns } = block;
  const host = element("div", "cells");
  const add = (cell, at, count) => {
    const badge = columns.badge?.slice(at, at + count).reduce((sum, each) => sum + each, 0);
    if (badge) cell.dataset.badge = badge;
    const startsRowOfBatch = columns.row && columns.index[at] === 0 && mode !== "table";
    if (startsRowOfBatch) host.append(element("div", "batch-row", `Row ${columns.row[at]}`));
    host.append(Object.assign(cell, { at, count }));
  };
  const classes = (look, at, count = 1) => {
    // A cell of several tokens is faint only if all of them are.
    const shades = columns.shade?.slice(at, at + count) ?? [];
    const shade = shades.find((each) => !each.includes("faint")) ?? shades[0];
    return `token ${look ?? ""} ${columns.mark?.[at] ?? ""} ${shade || `colour-${columns.number[at] % COLOURS}`}`;
  };
  if (mode === "text") {
    for (const [at, count, text, look] of block.cells) {
      const cell = element("span", count ? classes(look, at, count) : look, text);
      // A line break has no width of its own to colour or to point at.
      if (count && /^\n/.test(text)) cell.classList.add("break");
      if (count > 1) cell.dataset.count = (columns.number[at + count - 1] - columns.number[at] + 1).toLocaleString("en");
      if (look === "dropped" || look === "cut") cell.title = look === "cut" ? "Cut by truncation" : "Dropped";
      add(cell, at, count);
    }
  } else if (mode === "ids") {
    (columns.id ?? columns.token).forEach((value, at) => {
      add(element("span", classes(columns.kind[at], at), value), at, 1);
      host.append(" ");
    });
  } else {
    columns.number.forEach((_, at) => {
      const values = row(block, at);
      const text = (name) => (name in RANGE_ENDS ? `${values[name]}–${values[RANGE_ENDS[name]]}` : (values[name] ?? ""));
      const look = (name) => (name === "token" && values.token ? classes(values.kind, at) : "");
      const line = element("div", "line");
      line.append(...table.map(([name]) => element("bdi", look(name), text(name))));
      add(line, at, 1);
    });
  }
  return host;
}
