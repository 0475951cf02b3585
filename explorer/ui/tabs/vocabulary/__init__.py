"""The Vocabulary tab: search the tokens, look at one, and check their health."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.analysis import search
from explorer.analysis.health import Finding, health
from explorer.analysis.pipeline_tables import model_table
from explorer.analysis.search.catalog import script_counts
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.manager.jobs import Job
from explorer.reports import vocabulary as reports
from explorer.reports.blocks import Literally
from explorer.reports.health import CAPTIONS, EXAMPLES_SHOWN, health_report
from explorer.ui.framework.nodes import (
    Child,
    Node,
    button,
    call,
    chart,
    h,
    notice,
    row,
    segments,
    select,
    spacer,
    stat,
    text_box,
    toggle,
)
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs.vocabulary import adapt
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import cell, report

ROWS = 100
MODES = {"text": "Text", "regex": "Regex", "id": "Id"}
HINTS = {"text": "Search, such as straw or Ġthe", "regex": r"Such as ^ ?\d{3}$", "id": "Such as 13, 1000-1100"}
ORDERS = {"match": "Closest first", "id": "By id", "longest": "Longest first"}
FIELDS = {
    "vocab_query": Field(""),
    "vocab_by": Field("text"),
    "vocab_kind": Field(""),
    "vocab_script": Field(""),
    "vocab_min_length": Field(""),
    "vocab_max_length": Field(""),
    "vocab_order": Field("match"),
    "health_open": Field(False),
    **adapt.FIELDS,
}


@dataclass
class Listing:
    """What a search found, and where the user is in it. A new search starts afresh."""

    ids: Ints
    error: str = ""
    caption: str = ""
    start: int = 0
    chosen: int | None = None


def render(page: Page) -> Child:
    searching = h("input", type="search", data_field="vocab_query", aria_label="Search", id="vocab-query", size=32)
    searching.attributes.update(placeholder=HINTS.get(page["vocab_by"], ""), spellcheck="false", autocomplete="off")
    tools = row(
        searching,
        segments(page, "Search by", "vocab_by", MODES),
        spacer(),
        toggle(page, "Check health", "health_open"),
        toggle(page, "Add tokens and save", "adapt_open"),
        key="tools",
    )
    try:
        tokenizer = picker.tokenizer(page)
    except picker.Loading:
        return [tools, h("p.quiet", "Loading the tokenizer…")]
    job = page.job("vocabulary", tokenizer, lambda _: _read(tokenizer), heavy=False)
    return [
        tools,
        page["adapt_open"] and h(".card", adapt.card(page, tokenizer), key="adapt", id="adapt"),
        page["health_open"] and h(".card", _health(page, tokenizer), key="health", id="health"),
        _browser(page, tokenizer, job.result) if job.result else adapt.status(job, "Reading the vocabulary"),
    ]


def _read(tokenizer: Tokenizer) -> dict[str, int]:
    model_table(tokenizer.engine)
    return script_counts(tokenizer.engine)


def _browser(page: Page, tokenizer: Tokenizer, scripts: dict[str, int]) -> Child:
    listing = _listing(page, tokenizer)
    shown = listing.ids[listing.start : listing.start + ROWS].tolist()
    chosen = next(iter(shown), None) if listing.chosen is None else listing.chosen
    filters = row(
        stat(f"{len(listing.ids):,}", listing.caption or f"of {tokenizer.vocab_size:,} tokens", id="vocab-count"),
        bool(listing.caption) and button("Show all", clear, look="link"),
        spacer(),
        select("Kind", "vocab_kind", {"": "Any"} | {kind: kind for kind in search.TOKEN_KINDS}),
        select("Script", "vocab_script", {"": "Any"} | {s: s for s in [*scripts, page["vocab_script"]] if s}),
        row(
            text_box("Length from", "vocab_min_length", size=2, inputmode="numeric"),
            text_box("to", "vocab_max_length", size=2, inputmode="numeric", aria_label="Length to"),
        ),
        select("Order", "vocab_order", ORDERS),
        key="filters",
    )
    if chosen is None:
        nothing = notice(listing.error, tone="error") if listing.error else h("p.quiet", "No token matches.")
        panes = [h(".card.listing", nothing, row(button("Clear the search", clear)))]
    else:
        details = search.details(tokenizer, chosen)
        token = [report(part(tokenizer, details)) for part in (reports.details_report, reports.merges_report)]
        table = h(".card.listing", _table(tokenizer, shown, chosen), _pager(listing))
        panes = [table, h(".card.listing", token, id="vocab-token", tabindex=0)]
    charts = page.memo("vocabulary charts", tokenizer, lambda: _charts(tokenizer, scripts))
    return [filters, h(".columns", panes, key="panes"), h(".columns", charts, key="charts")]


def _listing(page: Page, tokenizer: Tokenizer) -> Listing:
    typed = tuple(page[name] for name in FIELDS if name.startswith("vocab_"))

    def find() -> Listing:
        options: dict[str, Any] = {name: page[f"vocab_{name}"] for name in ("by", "kind", "script", "order")}
        try:
            options |= {name: page.whole_number(f"vocab_{name}", "A length") for name in ("min_length", "max_length")}
            return Listing(search.search(tokenizer, page["vocab_query"], **options))
        except ExplorerError as error:
            return Listing(np.zeros(0, np.int64), str(error))

    return page.memo("vocabulary listing", (tokenizer, typed), find)


def _table(tokenizer: Tokenizer, ids: list[int], chosen: int) -> Node:
    head = h("tr", (h("th", name, scope="col") for name in ("Id", "Text", "Kind", "Script")))
    rows = (
        h(
            "tr",
            h("td", button(str(token["id"]), choose, token["id"], look="link")),
            h("td", cell(Literally(token["text"][:200]))),
            h("td", token["kind"]),
            h("td", token["script"]),
            data_click=call(choose, token["id"]),
            aria_current=token["id"] == chosen and "true",
        )
        for token in reports.token_rows(tokenizer, ids)
    )
    # A new key for each page of results, so that it starts at its top.
    return h(".table", h("table", h("thead", head), h("tbody", rows)), key=f"rows {ids[0]} {ids[-1]}", id="vocab-rows")


def _pager(listing: Listing) -> Child:
    start, count = listing.start, len(listing.ids)
    last = (count - 1) // ROWS * ROWS
    targets = {"First": 0, "Previous": max(start - ROWS, 0), "Next": min(start + ROWS, last), "Last": last}
    buttons = [button(label, turn, target, disabled=target == start) for label, target in targets.items()]
    return count > ROWS and row(h("span.quiet", f"{start + 1:,} to {min(start + ROWS, count):,}"), spacer(), buttons)


def _charts(tokenizer: Tokenizer, scripts: dict[str, int]) -> list[Node]:
    def bars(what: str, counts: Mapping[str, int], x_title: str, click: str, **y_axis: Any) -> Node:
        names = list(counts)
        trace = {"type": "bar", "x": names, "y": list(counts.values()), "customdata": names}
        layout = {
            "height": 220,
            "hovermode": "x",
            "xaxis": {
                "title": {"text": x_title},
                "type": "category",
                "fixedrange": True,
                "dtick": 1,
                "tickfont": {"size": 11},
            },
            "yaxis": {"title": {"text": "Tokens"}, "fixedrange": True, "hoverformat": ","} | y_axis,
        }
        return chart(what, f"Tokens by {what}", [trace], layout, click=click)

    return [
        bars("script", scripts, "Script", call(only_script), type="log", dtick=1, title={"text": "Tokens (log scale)"}),
        bars("length", reports.length_bars(tokenizer), "Length in characters", call(only_length)),
    ]


def _checking(page: Page, tokenizer: Tokenizer) -> Job[list[Finding]]:
    return page.job("vocabulary health", tokenizer, lambda _: health(tokenizer))


def _health(page: Page, tokenizer: Tokenizer) -> Child:
    job = _checking(page, tokenizer)
    if job.result is None:
        return adapt.status(job, "Encoding every token")
    findings = job.result
    lists = [
        button(f"List the {len(each.ids):,} {CAPTIONS[each.code]}", list_finding, each.code)
        for each in findings
        if len(each.ids) > EXAMPLES_SHOWN
    ]
    return [page.memo("health", job, lambda: report(health_report(tokenizer, findings))), row(lists)]


@action
def choose(page: Page, token_id: int) -> None:
    tokenizer = picker.tokenizer(page)
    tokenizer.convert_ids_to_tokens([token_id])
    _listing(page, tokenizer).chosen = token_id


@action
def turn(page: Page, start: int) -> None:
    listing = _listing(page, picker.tokenizer(page))
    if isinstance(start, int) and 0 <= start < len(listing.ids):
        listing.start, listing.chosen = start, None


@action
def clear(page: Page) -> None:
    page.session.memos.pop("vocabulary listing", None)
    for name in ("query", "kind", "script", "min_length", "max_length"):
        page[f"vocab_{name}"] = ""


@action
def only_script(page: Page, script: str) -> None:
    page["vocab_script"] = str(script)


@action
def only_length(page: Page, bar: str) -> None:
    length = str(bar).removesuffix("+")
    page["vocab_min_length"], page["vocab_max_length"] = length, length if length == bar else ""


@action
def list_finding(page: Page, code: str) -> None:
    tokenizer = picker.tokenizer(page)
    for finding in _checking(page, tokenizer).result or ():
        if finding.code == code:
            clear(page)
            page["health_open"], listing = False, _listing(page, tokenizer)
            listing.ids, listing.caption = np.array(finding.ids), CAPTIONS[code]


TAB = Tab("vocabulary", "Vocabulary", render, FIELDS)
