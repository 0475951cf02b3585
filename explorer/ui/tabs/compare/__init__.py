"""The Compare tab: two tokenizers on one live text, or one checked as a conversion of the other."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from explorer.analysis.compare import Comparison, Stretch, compare, ranked_counts
from explorer.analysis.id_lists import parse_ids
from explorer.analysis.parting import parting
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.manager.jobs import Job
from explorer.reports.compare import comparison_summary, costliest_table, parting_report, token_pieces
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    call,
    chart,
    chart_text,
    editor,
    h,
    notice,
    row,
    segments,
    spacer,
    stat,
    toggle,
    whitespace_toggle,
)
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs.compare import conversion
from explorer.ui.tabs.explore import model_inputs
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import cell, report
from explorer.ui.widgets.token_view import TokenView, token_details, token_view

FIELDS = {
    "compare_b": Field("mistral-v1", is_source=True),
    "compare_question": Field("text"),
    "compare_mode": Field("text"),
    "compare_options_open": Field(False),
    "compare_ids_open": Field(False),
    "compare_ids": Field(""),
}
QUESTIONS = {"text": "On my text", "conversion": "Check a conversion"}
SHADES = 5
Counts = list[tuple[str, int, int]]


def render(page: Page) -> Child:
    checking = page["compare_question"] == "conversion"
    top = row(
        segments(page, "Question", "compare_question", QUESTIONS),
        spacer(),
        h("span.quiet", "A is the tokenizer above. B is"),
        picker.picker(page, "compare_b", "Tokenizer B", id="compare-b"),
        button("Swap", swap, title="Swap A and B"),
        key="top",
    )
    if not checking:
        conversion.stop(page)
    try:
        body = conversion.findings(page, *_sides(page)) if checking else _on_text(page)
    except picker.Loading:
        body = h("p.quiet", "Loading the tokenizers…")
    except ExplorerError as error:
        body = notice(str(error), tone="error")
    text = editor("text", "Text", placeholder="Type or paste a text", caret="caret", id="compare-text")
    return [top, picker.picker_status(page, "compare_b"), text, body]


def _sides(page: Page) -> tuple[Tokenizer, Tokenizer]:
    return picker.tokenizer(page), picker.tokenizer(page, "compare_b")


def _options(page: Page) -> dict[str, Any]:
    return {name: page[name] for name in ("add_special_tokens", "split_special_tokens")}


def _comparison(page: Page) -> Comparison:
    (a, b), text, options = _sides(page), page["text"], _options(page)
    return page.memo("comparison", (a, b, text, *options.values()), lambda: compare(a, b, text, **options))


def _views(page: Page, comparison: Comparison) -> list[TokenView]:
    looks = {"mode": page["compare_mode"], "whitespace": page["whitespace"]}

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
            for side, encoding, edges in (
                ("a", comparison.a, comparison.a_edges),
                ("b", comparison.b, comparison.b_edges),
            )
        ]

    return page.memo("compare views", (comparison, *looks.values()), make)


def _stretches_of(edges: Ints, tokens: slice) -> Ints:
    return np.searchsorted(edges, np.arange(tokens.start, tokens.stop), "right") - 1


def _shades(comparison: Comparison, edges: Ints, tokens: slice) -> list[str]:
    """A difference has one colour on both sides, and what is cut alike has none."""
    stretches = _stretches_of(edges, tokens)
    shades = np.searchsorted(comparison.differences, stretches) % SHADES + 1
    return [
        f"differs shade-{shade}" if differs else "faint"
        for differs, shade in zip(comparison.differs[stretches].tolist(), shades.tolist(), strict=True)
    ]


def _badges(comparison: Comparison, edges: Ints, tokens: slice) -> list[int]:
    stretches = _stretches_of(edges, tokens)
    is_first = edges[stretches] == np.arange(tokens.start, tokens.stop)
    return list(map(int, (edges[stretches + 1] - edges[stretches]) * (is_first & comparison.differs[stretches])))


def _on_text(page: Page) -> Child:
    comparison = _comparison(page)
    views = _views(page, comparison)
    index, picked = _selected(page, comparison)
    stretch = None if index is None else comparison.stretches([index])[0]
    panes = []
    for number, (side, view) in enumerate(zip("AB", views, strict=True)):
        tokens = stretch and (stretch.a, stretch.b)[number]
        selected = (tokens.start, tokens.stop - 1) if tokens and tokens.stop > tokens.start else None
        pane = token_view(
            page,
            view,
            f"Tokens of {side}",
            selected=picked.get(number, selected),
            reveal=(min(tokens.start, len(view.encoding) - 1), index) if tokens and len(view.encoding) else None,
            select=call(pick_tokens, number),
            scroll_with=views[1 - number].name,
            id=view.name + "-tokens",
        )
        count = len(view.encoding)
        counted = stat(f"{count:,}", "token" if count == 1 else "tokens", id=f"count-{side.lower()}")
        panes.append(h(".stack", row(h("b", side), h("span.name", view.encoding.tokenizer.name), counted), pane))
    return [
        row(_stepper(comparison, stretch), spacer(), _tools(page), key="tools"),
        page["compare_options_open"] and model_inputs.special_token_switches(),
        page["compare_ids_open"] and _pasted_ids(page, comparison),
        h(".columns.sides", panes, key="panes"),
        h(".columns", _described(comparison, stretch), token_details(), key="details"),
        h(".columns", _costliest(page, comparison), attempt(lambda: _counts(page, comparison)), key="below"),
    ]


def _tools(page: Page) -> Child:
    changed = not page["add_special_tokens"] or page["split_special_tokens"]
    return [
        segments(page, "View", "compare_mode", {"text": "Text", "ids": "Ids"}),
        whitespace_toggle(page, "whitespace"),
        toggle(page, "Options (changed)" if changed else "Options", "compare_options_open"),
        toggle(page, "Check ids", "compare_ids_open", title="Paste ids from another runtime"),
    ]


def _stepper(comparison: Comparison, stretch: Stretch | None) -> Child:
    count, ratio = len(comparison.differences), comparison.ratio
    at = stretch and comparison.differs[stretch.index] and np.searchsorted(comparison.differences, stretch.index) + 1
    return [
        stat("–" if ratio is None else f"{ratio:.2f}×", "B ÷ A", id="compare-ratio"),
        stat(f"{count:,}", "difference" if count == 1 else "differences", id="difference-count"),
        h(
            ".segments",
            button("Previous", step, -1, disabled=not count, aria_label="Previous difference"),
            button("Next", step, 1, disabled=not count, aria_label="Next difference"),
        ),
        bool(at) and h("span.quiet", f"{at:,} of {count:,}", id="difference-number"),
    ]


def _selected(page: Page, comparison: Comparison) -> tuple[int | None, dict[int, tuple[int, int]]]:
    """The stretch that was chosen, or else the one at the caret; and the tokens that were picked in it, by side."""
    key, chosen = page.session.memos.get("compare chosen", (None, None))
    if key == (comparison, tuple(page["caret"])):
        return chosen  # type: ignore[no-any-return]
    page.session.memos.pop("compare chosen", None)
    under = len(page["caret"]) == 2 and _views(page, comparison)[0].tokens_at(*page["caret"])
    return int(_stretches_of(comparison.a_edges, slice(under[0], under[0] + 1))[0]) if under else None, {}


def _described(comparison: Comparison, stretch: Stretch | None) -> Child:
    if stretch is None:
        return row(h("span.quiet", "Colour marks a difference, with each side's count above it."), id="stretch")
    sides = (("A", comparison.a, stretch.a), ("B", comparison.b, stretch.b))
    return row(
        (
            h(
                "span",
                h("span.quiet", f"{name} takes {at.stop - at.start:,} "),
                cell(token_pieces(encoding.tokenizer, encoding.ids[at], most=6)),
            )
            for name, encoding, at in sides
        ),
        id="stretch",
    )


def _costliest(page: Page, comparison: Comparison) -> Child:
    def make() -> Child:
        if not (costs := comparison.costliest()):
            return h("p.quiet", comparison_summary(comparison))
        table = costliest_table(comparison, costs)
        head = h("tr", (h("th", name, scope="col") for name in table.columns))
        body = [
            h(
                "tr",
                (h("td" if number < 3 else "td.number", cell(value)) for number, value in enumerate(cells[:-1])),
                h("td.number", button(cell(cells[-1]), choose, cost.stretch.index, look="link", title="Go there")),
            )
            for cost, cells in zip(costs, table.rows, strict=True)
        ]
        return h(".table", h("table", h("thead", head), h("tbody", body)), tabindex=0)

    table = page.memo("compare costliest", comparison, make)
    return h(".card", h("h2", "Differences that cost the most"), table, id="costliest")


def _counts(page: Page, comparison: Comparison) -> Child:
    pair, options = [comparison.a, comparison.b], _options(page)
    others = [each for each in picker.loaded(page).values() if each not in _sides(page)]

    def work(job: Job[Counts]) -> Counts:
        encodings = list({each.tokenizer: each for each in pair}.values())
        for tokenizer in others:
            job.report("")
            encodings.append(tokenizer.encode(comparison.text, **options))
        return ranked_counts(encodings)

    # More tokenizers must not slow the typing down, so the last counts stay up until the new ones are in.
    job = page.job("compare counts", (comparison, *others), work, heavy=bool(others))
    if job.error:
        raise job.error
    counts = page.session.data["compare counts"] = job.result or page.session.data.get("compare counts", [])
    return h(
        ".card",
        h("h2", "Every tokenizer opened in this session"),
        h(".stack.stale" if job.running else ".stack", _bars(counts, [each.tokenizer.name for each in pair])),
        id="all-counts",
    )


def _bars(counts: Counts, compared: Sequence[str]) -> Child:
    labels = [f"{count:,}" + f" ({unknown:,} unknown)" * bool(unknown) for _, count, unknown in counts]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [count for _, count, _ in counts],
        "y": list(range(len(counts))),
        "text": labels,
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": [f"var(--shade-{1 if name in compared else 8})" for name, _, _ in counts]},
    }
    names = [chart_text(name if len(name) <= 28 else f"…{name[-27:]}") for name, _, _ in counts]
    layout = {
        "height": 64 + 28 * len(counts),
        "margin": {"l": 8, "r": 8 + 7 * max(map(len, labels), default=0), "t": 4, "b": 8},
        "xaxis": {"title": {"text": "Tokens"}, "fixedrange": True, "rangemode": "nonnegative"},
        "yaxis": {"tickvals": bars["y"], "ticktext": names, "autorange": "reversed", "fixedrange": True},
    }
    said = "; ".join(f"{name}: {label}" for (name, _, _), label in zip(counts, labels, strict=True))
    return chart("compare-counts", f"Tokens, fewest first. {said}", [bars], layout)


def _pasted_ids(page: Page, comparison: Comparison) -> Child:
    def results() -> Child:
        ids = parse_ids(page["compare_ids"])
        return [report(parting_report(parting(side, ids))) for side in (comparison.a, comparison.b)] if ids else None

    hint = "Paste the ids that another runtime gave for this text, such as 1, 22177, 4304"
    box = h("textarea", data_field="compare_ids", aria_label="Ids from another runtime", placeholder=hint, rows=2)
    checked = page.memo("compare ids", (comparison, page["compare_ids"]), lambda: attempt(results))
    return h(".card", box, h(".columns", checked), key="ids", id="pasted-ids")


@action
def swap(page: Page) -> None:
    page["tokenizer"], page["compare_b"] = page["compare_b"], page["tokenizer"]


@action
def choose(page: Page, index: int) -> None:
    _choose(page, index, {})


def _choose(page: Page, index: int, picked: dict[int, tuple[int, int]]) -> None:
    comparison = _comparison(page)
    if not 0 <= index < len(comparison):
        return
    stretch = comparison.stretches([index])[0]
    # The caret follows, so that a share link opens on the same stretch.
    if stretch.a_count:
        page["caret"] = _views(page, comparison)[0].units_of(stretch.a.start, stretch.a.stop - 1)
    page.session.memos["compare chosen"] = (comparison, tuple(page["caret"])), (index, picked)


@action
def pick_tokens(page: Page, side: int, first: int, last: int) -> None:
    comparison = _comparison(page)
    edges = comparison.b_edges if side else comparison.a_edges
    if 0 <= first <= last < edges[-1]:
        _choose(page, int(_stretches_of(edges, slice(first, first + 1))[0]), {side: (first, last)})


@action
def step(page: Page, direction: int) -> None:
    """Go to the next or the previous difference, and round from the last to the first."""
    comparison = _comparison(page)
    differences, (index, _) = comparison.differences, _selected(page, comparison)
    if len(differences):
        at = -1 if index is None else index
        number = np.searchsorted(differences, at, "right") if direction > 0 else np.searchsorted(differences, at) - 1
        choose(page, int(differences[number % len(differences)]))


TAB = Tab("compare", "Compare", render, FIELDS)
