"""Explore with pasted ids in place of a text. They are shown as they were given."""

from dataclasses import dataclass

from explorer.analysis.given_ids import GivenIds
from explorer.analysis.id_lists import IdList
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.reports.given_ids import MEANINGS
from explorer.ui.framework.nodes import (
    Child,
    button,
    checkbox,
    editor,
    h,
    notice,
    row,
    segments,
    set_field,
    spacer,
    stat,
    whitespace_toggle,
)
from explorer.ui.framework.page import Field, Loading, Page, action
from explorer.ui.tabs.explore.typed_text import replace_text
from explorer.ui.widgets import id_list, picker
from explorer.ui.widgets.ids_view import IdsView
from explorer.ui.widgets.token_view import MODES, token_details, token_view

#: Characters of the decoded text that are shown at a time.
PAGE_CHARACTERS = 100_000
FIELDS = {
    "decode_open": Field(False),
    "pasted_ids": Field(""),
    "pasted_list": Field(""),
    "skip_special_tokens": Field(False),
    "clean_up_spaces": Field(False),
}


@dataclass
class DecodedPlace:
    char_start: int = 0


def render(page: Page) -> Child:
    given, chooser = None, None
    pane = h(".card", h("p.quiet", "Each id is shown as it was given. Nothing is encoded again."))
    try:
        read, chooser = id_list.choose(page, "pasted_ids", "pasted_list")
        if read and any(read.rows):
            given = _given(page, read)
            pane = token_view(page, _view(page, given), "Tokens", id="tokens")
    except Loading:
        pane = h(".card", h("p.quiet", "Loading the tokenizer…"))
    except ExplorerError as error:
        given, pane = None, h(".card", notice(str(error), tone="error"))
    count = 0 if given is None else len(given)
    hint = "Paste ids, such as 1, 22177, 4304, or a tensor, JSON or a log that holds them"
    return [
        row(
            stat("–" if given is None else f"{count:,}", "id" if count == 1 else "ids", id="token-count"),
            given is not None and _marks(page, given),
            spacer(),
            segments(page, "View", "mode", MODES),
            whitespace_toggle(page, "whitespace"),
            button("Back to the text", set_field, "decode_open", False),
            key="tools",
        ),
        chooser,
        h(
            ".columns.panes.pasted-ids.for-table" if page["mode"] == "table" else ".columns.panes.pasted-ids",
            editor("pasted_ids", "Ids", placeholder=hint, id="ids-input"),
            pane,
            key="id panes",
        ),
        row(token_details(), key="details"),
        given is not None and _decoded(page, given),
    ]


def _given(page: Page, read: IdList) -> GivenIds:
    tokenizer = picker.tokenizer(page)
    options = {
        "skip_special_tokens": page["skip_special_tokens"],
        "clean_up_tokenization_spaces": page["clean_up_spaces"],
    }

    def make() -> GivenIds:
        given = GivenIds(tokenizer, read.rows, **options)
        limits.TEXT.check(tokenizer.vocabulary.sizes[given.ids[given.is_known]].sum())
        return given

    return page.memo("given ids", (tokenizer, read, *options.values()), make)


def _view(page: Page, given: GivenIds) -> IdsView:
    mode, whitespace = page["mode"], page["whitespace"]
    return page.memo("ids view", (given, mode, whitespace), lambda: IdsView("ids", given, mode, whitespace))


def _marks(page: Page, given: GivenIds) -> Child:
    """The legend of the marks that occur, with how often."""
    counts = page.memo("marks", given, lambda: {mark: given.count_marked(mark) for mark in MEANINGS})
    entries = [
        h("span", h(f"span.token.shade-8.{mark}", mark.replace("-", " "), title=MEANINGS[mark]), f" {count:,}")
        for mark, count in counts.items()
        if count
    ]
    return h(".row.legend", entries, id="id-marks")


def _decoded(page: Page, given: GivenIds) -> Child:
    text = page.memo("decoded", given, lambda: "\n".join(given.texts))
    start = page.state(DecodedPlace, key=given).char_start
    end = min(start + PAGE_CHARACTERS, len(text))
    pager = len(text) > PAGE_CHARACTERS and [
        h("span.quiet", f"{start + 1:,} to {end:,} of {counted(len(text), 'character')}"),
        button("Previous", turn, start - PAGE_CHARACTERS, disabled=start == 0),
        button("Next", turn, end, disabled=end == len(text)),
    ]
    problem = None
    try:
        given.check()
    except ExplorerError as error:
        problem = notice(str(error), tone="error")
    return h(
        ".stack",
        problem,
        h("pre", text[start:end], id="decoded", tabindex=0, aria_label="Decoded text", role="group"),
        row(
            checkbox("Skip special tokens", "skip_special_tokens"),
            checkbox("Clean up spaces before punctuation", "clean_up_spaces"),
            spacer(),
            pager,
            button("Use as the text", use_decoded),
        ),
        key="decoded",
    )


@action
def turn(page: Page, char_start: int) -> None:
    page.state(DecodedPlace).char_start = max(int(char_start), 0)


@action
def use_decoded(page: Page) -> None:
    if read := id_list.choose(page, "pasted_ids", "pasted_list")[0]:
        replace_text(page, "\n".join(_given(page, read).texts))
        page["decode_open"] = False
