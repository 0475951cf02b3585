"""An old text and a new one under one tokenizer: typed here, or previewed from Savings."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from explorer.analysis.two_texts import Hunk, TextChange, TextVersion, is_request, request_version
from explorer.core.vocabulary import Ints
from explorer.reports.compare import shortened
from explorer.reports.two_texts import change_summary, hunk_counts, remarks, signed
from explorer.ui.framework.nodes import Child, call, checkbox, editor, h, row, spacer, stat, upload_button
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.compare import panes, preview
from explorer.ui.tabs.explore import model_inputs
from explorer.ui.tabs.tokenizing import encoder, tokenized
from explorer.ui.widgets import picker, undo
from explorer.ui.widgets.table import Column, table
from explorer.ui.widgets.token_view import TokenView, token_details
from explorer.ui.widgets.utf16 import Utf16

OLD = (
    "You are a travel assistant for a rail company.\n"
    "Please make sure that you always answer in a way that is brief.\n"
    "Give times in the traveller's own zone.\n"
    "In the event that you don't know, say so."
)
NEW = (
    "You are a travel assistant for a rail company.\n"
    "Be brief.\n"
    "Give times in the traveller's own zone.\n"
    "If you don't know, say so."
)
FIELDS = {
    "compare_old": Field(OLD),
    "compare_new": Field(NEW),
    "compare_old_caret": Field([], keep="never"),
    "compare_new_caret": Field([], keep="never"),
    "compare_plain": Field(False),
}
SIDES = {"Old": "compare_old", "New": "compare_new"}


@dataclass
class ChosenHunk:
    hunk: int | None = None


def inputs(page: Page) -> Child:
    if previewed := preview.shown(page):
        return previewed.banner()
    both_requests = _are_requests(page)
    return [
        h(".columns.sides.editors", (_editor(page, title, field) for title, field in SIDES.items()), key="editors"),
        both_requests and checkbox("Compare the JSON itself, not the rendered prompts", "compare_plain", key="plain"),
    ]


def _editor(page: Page, title: str, field: str) -> Child:
    opener = upload_button("Open file", open_text, field, aria_label=f"Open the {title.lower()} text")
    hint = f"The {title.lower()} text, or chat request"
    box = editor(
        field, f"{title} text", placeholder=hint, code=True, caret=f"{field}_caret", id=field.replace("_", "-")
    )
    return h(".stack", row(h("b", f"{title} text"), spacer(), undo.offer(page, field), opener), box)


def result(page: Page) -> Child:
    change = _change(page)
    number = page.state(ChosenHunk, key=change).hunk
    hunk = None if number is None else change.hunks[number]
    is_plain = change.old.prompt is None
    tools = row(
        stat(change_summary(change), "tokens", id="text-change"),
        stat(f"{change.shared_prefix:,}", "in the shared prefix, which a cache keeps", id="shared-prefix"),
        panes.stepper(step, "hunk", len(change.hunks), number),
        spacer(),
        panes.view_tools(page, has_options=is_plain),
        key="tools",
    )
    old_view, new_view = _views(page, change)
    both = [
        panes.pane(page, old_view, "Old", count=change.old.count, chosen=hunk.old if hunk else None),
        panes.pane(page, new_view, "New", count=change.new.count, chosen=hunk.new if hunk else None),
    ]
    return [
        tools,
        is_plain and page["compare_options_open"] and model_inputs.special_token_switches([picker.tokenizer(page)]),
        h(".columns.sides", both, key="panes"),
        row(token_details(), key="details"),
        [h("p.quiet", remark) for remark in remarks(change)],
        h(".card", _hunks(page, change, number), key="hunks", id="hunks"),
    ]


def _are_requests(page: Page) -> bool:
    return all(page.memo(f"{field} kind", page[field], partial(is_request, page[field])) for field in SIDES.values())


def _change(page: Page) -> TextChange:
    if previewed := preview.shown(page):
        return previewed.change(page)
    old, new = (_version(page, field) for field in SIDES.values())
    return page.memo("text change", (old, new), lambda: TextChange(old, new))


def _version(page: Page, field: str) -> TextVersion:
    tokenizer, text = picker.tokenizer(page), page[field]
    encode = encoder(page, field, tokenizer)
    as_chat = _are_requests(page) and not page["compare_plain"]

    def make() -> TextVersion:
        return request_version(tokenizer, text) if as_chat else TextVersion(text, encode(text))

    return tokenized(page, field, (encode, text, as_chat), make, by=[tokenizer], characters=len(text))


def _shows_editors_text(page: Page, change: TextChange) -> bool:
    return change.old.prompt is None and preview.shown(page) is None


def _views(page: Page, change: TextChange) -> list[TokenView]:
    looks, is_linked = panes.looks(page), _shows_editors_text(page, change)

    def view(field: str, version: TextVersion, spans: list[slice]) -> TokenView:
        starts, ends = (np.array(each, np.int64) for each in ([s.start for s in spans], [s.stop for s in spans]))
        link = field if is_linked else None
        return TokenView(
            field.replace("_", "-"), version.encoding, link=link, shades=partial(_shades, starts, ends), **looks
        )

    def make() -> list[TokenView]:
        return [
            view("compare_old", change.old, [hunk.old for hunk in change.hunks]),
            view("compare_new", change.new, [hunk.new for hunk in change.hunks]),
        ]

    return page.memo("two texts views", (change, *looks.values()), make)


def _shades(starts: Ints, ends: Ints, tokens: slice) -> list[str]:
    """A token is in a hunk if more hunks have started by then than have ended."""
    indexes = np.arange(tokens.start, tokens.stop)
    started, ended = np.searchsorted(starts, indexes, "right"), np.searchsorted(ends, indexes, "right")
    return panes.shade_classes(ended.tolist(), (started > ended).tolist())


def _hunks(page: Page, change: TextChange, current: int | None) -> Child:
    if not change.hunks:
        return h("p.quiet", "The tokens are the same.")
    columns: list[Column[tuple[int, Hunk]]] = [
        Column("At token", lambda item: item[1].old.start, sort=lambda item: item[0]),
        Column("Old", lambda item: shortened(change.old.text_of(item[1].old))),
        Column("New", lambda item: shortened(change.new.text_of(item[1].new))),
        Column("Tokens", lambda item: hunk_counts(item[1]), is_number=True),
        Column("Change", lambda item: signed(item[1].change), sort=lambda item: item[1].change, is_number=True),
    ]
    return table(
        page,
        "hunks",
        list(enumerate(change.hunks)),
        columns,
        key=change,
        click=lambda item: call(choose, item[0]),
        is_current=lambda item: item[0] == current,
        page_size=50,
    )


@action
def open_text(page: Page, field: str, batch: str) -> None:
    if field in SIDES.values():
        undo.change(page, "Opened a file.", {field: page.uploaded_text(batch)})


@action
def choose(page: Page, number: int) -> None:
    change = _change(page)
    if not 0 <= number < len(change.hunks):
        return
    page.state(ChosenHunk, key=change).hunk = number
    if _shows_editors_text(page, change):
        hunk = change.hunks[number]
        for field, version, tokens in (("compare_old", change.old, hunk.old), ("compare_new", change.new, hunk.new)):
            page[f"{field}_caret"] = Utf16(version.text).units(np.array(version.span_of(tokens))).tolist()


@action
def step(page: Page, direction: int) -> None:
    """Go to the next or the previous hunk, and round from the last to the first."""
    change = _change(page)
    current = page.state(ChosenHunk, key=change).hunk
    if current is None:
        current = -1 if direction > 0 else 0
    if change.hunks:
        choose(page, (current + (1 if direction > 0 else -1)) % len(change.hunks))
