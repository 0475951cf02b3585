"""The Vocabulary tab: search the tokens, look at one, and check their health."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from explorer.analysis import search
from explorer.analysis.health import Finding, health
from explorer.analysis.pipeline_tables import model_table
from explorer.analysis.search.catalog import script_counts
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.core.wording import counted, shorten
from explorer.manager.jobs import Job
from explorer.reports import vocabulary as reports
from explorer.reports.blocks import Literally
from explorer.reports.health import CAPTIONS, EXAMPLES_SHOWN, health_report
from explorer.ui.framework.nodes import (
    Child,
    button,
    call,
    h,
    menu,
    notice,
    progress,
    row,
    segments,
    select,
    spacer,
    stat,
    text_box,
    toggle,
)
from explorer.ui.framework.page import Field, Loading, Page, Tab, action
from explorer.ui.tabs.vocabulary import adapt
from explorer.ui.tabs.vocabulary.charts import charts
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report
from explorer.ui.widgets.table import Column, table

ROWS = 100
LONGEST_TEXT = 200
MODES = {"text": "Text", "regex": "Regex", "id": "Id"}
HINTS = {"text": "Search, such as straw or Ġthe", "regex": r"Such as ^ ?\d{3}$", "id": "Such as 13, 1000-1100"}
ORDERS = {"match": "Closest first", "id": "By id", "longest": "Longest first"}
SEARCH_FIELDS = {
    "vocab_query": Field(""),
    "vocab_by": Field("text"),
    "vocab_kind": Field(""),
    "vocab_script": Field(""),
    "vocab_min_length": Field(""),
    "vocab_max_length": Field(""),
    "vocab_order": Field("match"),
}
FIELDS = {**SEARCH_FIELDS, "vocab_bias": Field("-100"), "health_open": Field(False), **adapt.FIELDS}


@dataclass(frozen=True, eq=False)
class Listing:
    """What a search found, or the tokens of a health finding under its caption."""

    ids: Ints
    error: str = ""
    caption: str = ""


@dataclass
class Browsing:
    """It starts afresh with each search."""

    chosen: int | None = None
    #: A health finding's tokens, listed in place of the search's.
    flagged: Listing | None = None


def render(page: Page) -> Child:
    searching = h("input", type="search", data_field="vocab_query", aria_label="Search", id="vocab-query", size=32)
    searching.attributes.update(placeholder=HINTS.get(page["vocab_by"], ""), spellcheck="false", autocomplete="off")
    tools = row(
        searching,
        segments(page, "Search by", "vocab_by", MODES),
        spacer(),
        _export_menu(),
        toggle(page, "Check health", "health_open"),
        toggle(page, "Add tokens and save", "adapt_open"),
        key="tools",
    )
    try:
        tokenizer = picker.tokenizer(page)
        tokenizer.require_ids("look at a vocabulary")
    except Loading:
        return [tools, h("p.quiet", "Loading the tokenizer…")]
    except ExplorerError as error:
        return notice(str(error))
    return [
        tools,
        page["adapt_open"] and h(".card", adapt.card(page, tokenizer), key="adapt", id="adapt"),
        page["health_open"] and h(".card", _health(page, tokenizer), key="health", id="health"),
        _browser(page, tokenizer),
    ]


def _export_menu() -> Child:
    return menu(
        "Export",
        button("Copy ids", copy_ids),
        button("Download ids", download_ids),
        button("Download as a logit bias", download_bias),
        text_box("Bias", "vocab_bias", size=4, title="From -100, which bans a token, to 100"),
    )


def _browser(page: Page, tokenizer: Tokenizer) -> Child:
    """The rows come at once. The charts wait for every token's script, and a token's details for the merges too."""
    listing = _listing(page, tokenizer)
    chosen = _browsing(page, tokenizer).chosen
    if chosen is None and len(listing.ids):
        chosen = int(listing.ids[0])
    rows = chosen is not None and _table(page, tokenizer, listing, chosen)
    scripts = page.job("vocabulary scripts", tokenizer, lambda _: script_counts(tokenizer.engine), heavy=False)
    if chosen is None:
        nothing = notice(listing.error, tone="error") if listing.error else h("p.quiet", "No token matches.")
        panes = [h(".card.listing", nothing, row(button("Clear the search", clear)))]
    else:
        details = _waiting(scripts, "Reading the vocabulary") or _details(page, tokenizer, chosen)
        panes = [h(".card.listing", rows), h(".card.listing", details, id="vocab-token", tabindex=0)]
    counts = scripts.result or {}
    drawn = bool(counts) and page.memo("vocabulary charts", tokenizer, lambda: charts(tokenizer, counts))
    return [
        _filters(page, tokenizer, listing, list(counts)),
        h(".columns", panes, key="panes"),
        h(".columns", drawn, key="charts"),
    ]


def _waiting(job: Job[Any], label: str) -> Child:
    """A job's progress or error, and nothing once it has a result."""
    if job.error:
        return notice(str(job.error), tone="error")
    return job.running and progress(job, label)


def _details(page: Page, tokenizer: Tokenizer, token_id: int) -> Child:
    merges = page.job("vocabulary merges", tokenizer, lambda _: model_table(tokenizer.engine), heavy=False)
    if waiting := _waiting(merges, "Reading the model"):
        return waiting
    token = search.details(tokenizer, token_id)
    return [report(reports.details_report(tokenizer, token)), report(reports.merges_report(tokenizer, token))]


def _filters(page: Page, tokenizer: Tokenizer, listing: Listing, scripts: list[str]) -> Child:
    script_names = filter(None, [*scripts, page["vocab_script"]])
    return row(
        stat(f"{len(listing.ids):,}", listing.caption or f"of {tokenizer.vocab_size:,} tokens", id="vocab-count"),
        bool(listing.caption) and button("Show all", clear, look="link"),
        spacer(),
        select("Kind", "vocab_kind", {"": "Any"} | {kind: kind for kind in search.TOKEN_KINDS}),
        select("Script", "vocab_script", {"": "Any"} | {name: name for name in script_names}),
        row(
            text_box("Length from", "vocab_min_length", size=2, inputmode="numeric"),
            text_box("to", "vocab_max_length", size=2, inputmode="numeric", aria_label="Length to"),
        ),
        select("Order", "vocab_order", ORDERS),
        key="filters",
    )


def _search_key(page: Page, tokenizer: Tokenizer) -> tuple[Any, ...]:
    return tokenizer, *(page[name] for name in SEARCH_FIELDS)


def _browsing(page: Page, tokenizer: Tokenizer) -> Browsing:
    return page.state(Browsing, key=_search_key(page, tokenizer))


def _listing(page: Page, tokenizer: Tokenizer) -> Listing:
    def find() -> Listing:
        options: dict[str, Any] = {name: page[f"vocab_{name}"] for name in ("by", "kind", "script", "order")}
        try:
            options |= {name: page.whole_number(f"vocab_{name}", "A length") for name in ("min_length", "max_length")}
            return Listing(search.search(tokenizer, page["vocab_query"], **options))
        except ExplorerError as error:
            return Listing(np.zeros(0, np.int64), str(error))

    return _browsing(page, tokenizer).flagged or page.memo("vocabulary listing", _search_key(page, tokenizer), find)


def _table(page: Page, tokenizer: Tokenizer, listing: Listing, chosen: int) -> Child:
    @cache
    def rows_of_page(number: int) -> list[dict[str, Any]]:
        return reports.token_rows(tokenizer, listing.ids[number * ROWS : (number + 1) * ROWS].tolist())

    def token(index: int) -> dict[str, Any]:
        return rows_of_page(index // ROWS)[index % ROWS]

    columns: list[Column[int]] = [
        Column("Id", lambda index: str(token(index)["id"])),
        Column("Text", lambda index: Literally(shorten(token(index)["text"], LONGEST_TEXT))),
        Column("Kind", lambda index: token(index)["kind"]),
        Column("Script", lambda index: token(index)["script"]),
    ]
    return table(
        page,
        "vocabulary",
        range(len(listing.ids)),
        columns,
        key=listing,
        click=lambda index: call(choose, token(index)["id"]),
        is_current=lambda index: token(index)["id"] == chosen,
        page_size=ROWS,
        id="vocab-rows",
    )


def _checking(page: Page, tokenizer: Tokenizer) -> Job[list[Finding]]:
    return page.job("vocabulary health", tokenizer, lambda _: health(tokenizer))


def _health(page: Page, tokenizer: Tokenizer) -> Child:
    job = _checking(page, tokenizer)
    if waiting := _waiting(job, "Encoding every token"):
        return waiting
    findings = job.result or []
    lists = [
        button(f"List the {len(each.ids):,} {CAPTIONS[each.code]}", list_finding, each.code)
        for each in findings
        if each.code in CAPTIONS and len(each.ids) > EXAMPLES_SHOWN
    ]
    return [page.memo("health", job, lambda: report(health_report(tokenizer, findings))), bool(lists) and row(lists)]


def _found_ids(page: Page) -> list[int]:
    listing = _listing(page, picker.tokenizer(page))
    if not len(listing.ids):
        raise ExplorerError("No token matches, so there is nothing to export. Change the search.")
    return list(map(int, listing.ids))


@action
def choose(page: Page, token_id: int) -> None:
    tokenizer = picker.tokenizer(page)
    tokenizer.convert_ids_to_tokens([token_id])
    _browsing(page, tokenizer).chosen = token_id


@action
def clear(page: Page) -> None:
    page.drop_state(Browsing)
    for name in ("query", "kind", "script", "min_length", "max_length"):
        page[f"vocab_{name}"] = ""


@action
def list_finding(page: Page, code: str) -> None:
    tokenizer = picker.tokenizer(page)
    for finding in _checking(page, tokenizer).result or ():
        if finding.code == code:
            clear(page)
            page["health_open"] = False
            _browsing(page, tokenizer).flagged = Listing(np.array(finding.ids), caption=CAPTIONS[code])


@action
def copy_ids(page: Page) -> None:
    ids = _found_ids(page)
    page.copy(json.dumps(ids), f"Copied {counted(len(ids), 'id')}")


@action
def download_ids(page: Page) -> None:
    page.download("ids.json", json.dumps(_found_ids(page)))


@action
def download_bias(page: Page) -> None:
    typed = page["vocab_bias"]
    try:
        bias = float(typed.replace("−", "-"))
    except ValueError:
        raise ExplorerError(f"A bias can't be {shorten(typed, 40)!r}. Type a number, such as -100 to ban.") from None
    page.download("logit_bias.json", json.dumps(reports.logit_bias(_found_ids(page), bias)))


TAB = Tab("vocabulary", "Vocabulary", render, FIELDS)
