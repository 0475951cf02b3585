// CRLF is kept exactly, and edited as one line end.

import { edit } from "./store.js";

const splitsPair = (doc, at) => at > 0 && doc.sliceString(at - 1, at + 1) === "\r\n";

// Enter ends a line as that line ends, or on the last line as the one before it does.
function newline(view) {
  const { doc, selection } = view.state;
  const line = doc.lineAt(selection.main.from);
  const ending = splitsPair(doc, line.to < doc.length ? line.to : line.from - 1) ? "\r\n" : "\n";
  view.dispatch(view.state.replaceSelection(ending), { scrollIntoView: true, userEvent: "input" });
  return true;
}

function deleteWholePairs(transaction) {
  const { doc } = transaction.startState;
  const halves = [];
  transaction.changes.iterChangedRanges((from, to) => {
    if (splitsPair(doc, from)) halves.push({ from: from - 1, to: from });
    if (splitsPair(doc, to)) halves.push({ from: to, to: to + 1 });
  });
  return halves.length ? [transaction, { changes: halves }] : transaction;
}

function selectOutsidePairs(transaction) {
  const { newDoc, newSelection } = transaction;
  const { anchor, head } = newSelection.main;
  if (!splitsPair(newDoc, anchor) && !splitsPair(newDoc, head)) return transaction;
  const outside = (at) => (splitsPair(newDoc, at) ? at - 1 : at);
  return [transaction, { selection: { anchor: outside(anchor), head: outside(head) }, sequential: true }];
}

function stepOverPair(view, extend) {
  const { anchor, head, empty } = view.state.selection.main;
  if (!splitsPair(view.state.doc, head + 1) || !(empty || extend)) return false;
  view.dispatch({ selection: { anchor: extend ? anchor : head + 2, head: head + 2 }, scrollIntoView: true });
  return true;
}

export function lineEnds({ EditorState, keymap }) {
  return [
    // Without this, CRLF becomes LF and the count changes.
    EditorState.lineSeparator.of("\n"),
    EditorState.transactionFilter.of(selectOutsidePairs),
    EditorState.transactionFilter.of((each) => (each.isUserEvent("delete") ? deleteWholePairs(each) : each)),
    keymap.of([
      { key: "Enter", run: newline, shift: newline },
      { key: "ArrowRight", run: (view) => stepOverPair(view, false), shift: (view) => stepOverPair(view, true) },
    ]),
  ];
}

// A textarea shows every CRLF and CR as LF.
export const asTextarea = (exact) => exact.replace(/\r\n?/g, "\n");

// The exact text after the user changed its textarea to `shown`.
export function editedExactly(exact, shown) {
  if (!exact.includes("\r")) return shown;
  const [start, end, inserted] = edit(asTextarea(exact), shown);
  const place = (count) => {
    let at = 0;
    for (let seen = 0; seen < count; seen++) at += exact.startsWith("\r\n", at) ? 2 : 1;
    return at;
  };
  const ending = exact.includes("\r\n") ? "\r\n" : "\n";
  return exact.slice(0, place(start)) + inserted.replaceAll("\n", ending) + exact.slice(place(end));
}
