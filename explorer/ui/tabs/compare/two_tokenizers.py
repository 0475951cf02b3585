"""Two tokenizers on one live text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from explorer.analysis.compare import Comparison, Stretch
from explorer.analysis.id_lists import IdList
from explorer.analysis.parting import parting
from explorer.core.encoding import Encoding
from explorer.core.vocabulary import Ints
from explorer.reports.compare import losses_report, parting_report, token_pieces
from explorer.ui.framework.nodes import Child, attempt, call, h, row, spacer, stat, toggle
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.compare import costliest, counts, panes
from explorer.ui.tabs.explore import model_inputs
from explorer.ui.tabs.tokenizing import encoder, tokenized
from explorer.ui.widgets import id_list, picker
from explorer.ui.widgets.report import report
from explorer.ui.widgets.table import cell
from explorer.ui.widgets.token_view import TokenView, token_details
from explorer.ui.widgets.utf16 import Utf16

FIELDS = {"compare_ids_open": Field(False), "compare_ids": Field(""), "compare_list": Field("")}


@dataclass
class ChosenStretch:
    """The stretch that the user went to, until the caret moves or the tokens change."""

    stretch: int | None = None
    #: The first and last token that was clicked in it, by side: 0 for A and 1 for B.
    picked: dict[int, tuple[int, int]] = field(default_factory=dict)


def result(page: Page) -> Child:
    comparison = _comparison(page)
    index = _current_stretch(page, comparison)
    stretch = None if index is None else comparison.stretches([index])[0]
    number = None
    if index is not None and comparison.differs[index]:
        number = int(np.searchsorted(comparison.differences, index))
    ratio = "–" if comparison.ratio is None else f"{comparison.ratio:.2f}×"
    tools = row(
        stat(ratio, "B ÷ A", id="compare-ratio"),
        panes.stepper(step, "difference", len(comparison.differences), number),
        spacer(),
        panes.view_tools(page, toggle(page, "Check ids", "compare_ids_open", title="Paste ids from another runtime")),
        key="tools",
    )
    losses = losses_report(comparison)
    return [
        tools,
        page["compare_options_open"]
        and model_inputs.special_token_switches([comparison.a.tokenizer, comparison.b.tokenizer]),
        page["compare_ids_open"] and _pasted_ids(page, comparison),
        bool(losses) and h("", report(losses), key="losses", id="compare-losses"),
        h(".columns.sides", _panes(page, comparison, stretch), key="panes"),
        h(".columns", _described(comparison, stretch), token_details(), key="details"),
        h(".columns", costliest.card(page, comparison, choose), counts.card(page, comparison), key="below"),
    ]


def _comparison(page: Page) -> Comparison:
    a, b = picker.tokenizer(page), picker.tokenizer(page, "compare_b")
    text = page["text"]
    encode_a, encode_b = encoder(page, "compare a", a), encoder(page, "compare b", b)

    def make() -> Comparison:
        return Comparison(text, encode_a(text), encode_b(text))

    return tokenized(page, "comparison", (encode_a, encode_b, text), make, by=(a, b), characters=len(text))


def _views(page: Page, comparison: Comparison) -> list[TokenView]:
    looks = panes.looks(page)
    sides = (("a", comparison.a, comparison.a_edges), ("b", comparison.b, comparison.b_edges))

    def make() -> list[TokenView]:
        return [
            TokenView(
                f"compare-{side}",
                encoding,
                link="text",
                shades=partial(_shades, comparison, edges),
                badges=partial(_badges, comparison, edges),
                **looks,
            )
            for side, encoding, edges in sides
        ]

    return page.memo("compare views", (comparison, *looks.values()), make)


def _panes(page: Page, comparison: Comparison, stretch: Stretch | None) -> Child:
    views, picked = _views(page, comparison), _choice(page, comparison).picked
    chosen = (stretch.a, stretch.b) if stretch else (None, None)
    return [
        panes.pane(
            page,
            view,
            "AB"[side],
            name=view.encoding.tokenizer.name,
            count=len(view.encoding),
            chosen=chosen[side],
            picked=picked.get(side),
            select=call(pick_tokens, side),
            scroll_with=views[1 - side].name,
        )
        for side, view in enumerate(views)
    ]


def _stretches_of(edges: Ints, tokens: slice) -> Ints:
    return np.searchsorted(edges, np.arange(tokens.start, tokens.stop), "right") - 1


def _stretch_of(edges: Ints, token: int) -> int:
    return int(np.searchsorted(edges, token, "right")) - 1


def _shades(comparison: Comparison, edges: Ints, tokens: slice) -> list[str]:
    stretches = _stretches_of(edges, tokens)
    numbers = np.searchsorted(comparison.differences, stretches)
    return panes.shade_classes(numbers.tolist(), comparison.differs[stretches].tolist())


def _badges(comparison: Comparison, edges: Ints, tokens: slice) -> list[int]:
    """The first token of a difference carries this side's count for it."""
    stretches = _stretches_of(edges, tokens)
    is_first = edges[stretches] == np.arange(tokens.start, tokens.stop)
    sizes = edges[stretches + 1] - edges[stretches]
    return list(map(int, np.where(is_first & comparison.differs[stretches], sizes, 0)))


def _choice(page: Page, comparison: Comparison) -> ChosenStretch:
    return page.state(ChosenStretch, key=(comparison, tuple(page["caret"])))


def _current_stretch(page: Page, comparison: Comparison) -> int | None:
    """The one that was chosen, or else the one at the caret."""
    chosen = _choice(page, comparison).stretch
    if chosen is not None or len(page["caret"]) != 2:
        return chosen
    under = _views(page, comparison)[0].tokens_at(*page["caret"])
    return _stretch_of(comparison.a_edges, under[0]) if under else None


def _described(comparison: Comparison, stretch: Stretch | None) -> Child:
    if stretch is None:
        return row(h("span.quiet", "Colour marks a difference, with each side's count above it."), id="stretch")
    sides = (("A", comparison.a, stretch.a), ("B", comparison.b, stretch.b))
    return row(
        (
            h(
                "span",
                h("span.quiet", f"{name} takes {at.stop - at.start:,} "),
                cell(token_pieces(encoding.tokenizer, encoding.entries[at], most=6)),
            )
            for name, encoding, at in sides
        ),
        id="stretch",
    )


def _pasted_ids(page: Page, comparison: Comparison) -> Child:
    def checked(side: Encoding, ids: Sequence[int]) -> Child:
        return attempt(lambda: report(parting_report(parting(side, ids))))

    def both_sides(read: IdList) -> Child:
        return bool(read.ids) and [checked(side, read.ids) for side in (comparison.a, comparison.b)]

    def results() -> Child:
        read, which_list = id_list.choose(page, "compare_ids", "compare_list")
        reports = read is not None and page.memo("compare ids", (comparison, read), lambda: both_sides(read))
        return [which_list, h(".columns", reports)]

    hint = "Paste the ids that another runtime gave for this text, such as 1, 22177, 4304, or its log"
    box = h("textarea", data_field="compare_ids", aria_label="Ids from another runtime", placeholder=hint, rows=2)
    return h(".card", box, attempt(results), key="ids", id="pasted-ids")


@action
def choose(page: Page, index: int) -> None:
    comparison = _comparison(page)
    if 0 <= index < len(comparison):
        stretch = comparison.stretches([index])[0]
        # The editor follows its caret, and so does a share link.
        page["caret"] = Utf16(comparison.text).units(np.array([stretch.char_start, stretch.char_end])).tolist()
        choice = _choice(page, comparison)
        choice.stretch, choice.picked = index, {}


@action
def pick_tokens(page: Page, side: int, first: int, last: int) -> None:
    comparison = _comparison(page)
    edges = comparison.b_edges if side else comparison.a_edges
    if 0 <= first <= last < edges[-1]:
        choose(page, _stretch_of(edges, first))
        _choice(page, comparison).picked = {side: (first, last)}


@action
def step(page: Page, direction: int) -> None:
    """Go to the next or the previous difference, and round from the last to the first."""
    comparison = _comparison(page)
    differences, current = comparison.differences, _current_stretch(page, comparison)
    if len(differences):
        at = -1 if current is None else current
        number = np.searchsorted(differences, at, "right") if direction > 0 else np.searchsorted(differences, at) - 1
        choose(page, int(differences[number % len(differences)]))
