"""The Chat tab's view of a set of conversations."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from explorer.analysis.documents.records import PARQUET_SUFFIXES, Record, read_records
from explorer.analysis.documents.streams import COMPRESSIONS, byte_blocks
from explorer.chat.datasets import FEW_RECORDS, Budget, Checker, Dataset, Example, check_dataset
from explorer.chat.datasets.reading import json_line, text_records
from explorer.core import limits
from explorer.core.text import decode_file
from explorer.core.wording import counted
from explorer.manager.jobs import Job
from explorer.reports import datasets as reports
from explorer.ui.framework.nodes import Child, button, call, chart, h, notice, progress, row
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.chat import state
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report
from explorer.ui.widgets.table import Column, table

Row = tuple[Example, dict[str, str]]
FITTING = "chat dataset fit"
COLUMNS: list[Column[Row]] = [
    Column("Line", lambda row: row[0].line, sort=lambda row: row[0].line),
    Column("Tokens", lambda row: row[0].token_count or None, sort=lambda row: row[0].token_count, is_number=True),
    Column("Learned", lambda row: row[0].assistant_token_count or None, is_number=True),
    Column("Flags", lambda row: reports.flag_names(*row)),
]


@dataclass
class ChosenFlag:
    """The flag whose lines the table lists, or None for every line."""

    flag: str | None = None


def opened_text(page: Page, batch: str) -> str:
    """An uploaded file's text: unpacked if it is compressed, and a row a line if it is Parquet."""
    file = page.uploaded(batch)[0]
    if file.suffix.lower() not in (*COMPRESSIONS, *PARQUET_SUFFIXES):
        return page.uploaded_text(batch)
    data = bytearray()
    try:
        with file.open("rb") as raw:
            blocks = byte_blocks(raw, file.name)
            if file.suffix.lower() in PARQUET_SUFFIXES:
                blocks = (f"{json_line(record.value)}\n".encode() for record in read_records(file))
            for block in blocks:
                data += block
                limits.TEXT.check(len(data))
    finally:
        page.session.delete_upload(batch)
    return decode_file(bytes(data), file.name)


def _records(text: str, count: int, job: Job[Any]) -> Iterator[Record]:
    if count > FEW_RECORDS:
        job.take_long_turn()
    for done, record in enumerate(text_records(text)):
        job.report(f"Checked {done:,} of {count:,}", done, count)
        yield record


def _checking(page: Page, lines: dict[int, str]) -> Job[Dataset]:
    # The typed window is applied to the result, so that changing it costs nothing.
    options = state.options(page) | {"context_window": None, "reserve": None}
    checker, text = Checker(picker.tokenizer(page), options), page["chat_request"]
    key = (checker.tokenizer, text, *options.items())
    return page.job("chat dataset", key, lambda job: check_dataset(_records(text, len(lines), job), checker))


def _budget(page: Page) -> Budget:
    options = state.options(page)
    return Budget(context_window=options["context_window"], reserve=options["reserve"])


def examples(page: Page, lines: dict[int, str]) -> Child:
    job = _checking(page, lines)
    if job.error:
        return notice(str(job.error), tone="error")
    if job.result is None:
        return progress(job, "Checking the conversations")
    dataset, budget = job.result, _budget(page)
    facts, flags, rows = page.memo(
        "chat dataset judged",
        (job, budget),
        lambda: (
            reports.dataset_facts(dataset, budget),
            reports.flags(dataset, budget),
            list(reports.flagged(dataset, budget)),
        ),
    )
    chosen = page.state(ChosenFlag)
    flag = next((flag for flag in flags if flag.name == chosen.flag), None)
    if flag:
        rows = [each for each in rows if flag.name in each[1]]
    shown_line, shown_variant = state.chosen_line(page, lines), page["chat_variant"] or "chosen"
    listed = table(
        page,
        "chat lines",
        rows,
        COLUMNS,
        key=(job, budget, chosen.flag),
        click=lambda each: call(choose_line, each[0].line, each[0].variant),
        is_current=lambda each: each[0].line == shown_line and each[0].variant in ("", shown_variant),
        page_size=10,
        id="chat-lines",
    )
    is_too_long = any(each.name == "too-long" for each in flags)
    switches = [_flag_switch(each, is_chosen=each is flag) for each in flags]
    return [
        h(".row.flags", switches, is_too_long and button("Fit every line", start_fitting, look="link")),
        _fitted(page),
        report([facts]),
        _lengths(dataset),
        listed,
        row(button("Download the report", export_report)),
    ]


def _flag_switch(flag: reports.Flag, *, is_chosen: bool) -> Child:
    """Lists only the lines that have this flag, or every line again."""
    label = f"{flag.name}: {counted(len(flag.lines), 'line')}"
    choice = None if is_chosen else flag.name, flag.lines[0], flag.variant
    return button(label, choose_flag, *choice, aria_pressed=str(is_chosen).lower(), title=flag.detail)


@action
def choose_flag(page: Page, name: str | None, line: int, variant: str) -> None:
    page.state(ChosenFlag).flag = name
    choose_line(page, line, variant)


@action
def choose_line(page: Page, line: int, variant: str) -> None:
    page["chat_line"], page["chat_variant"] = int(line), str(variant)


def _lengths(dataset: Dataset) -> Child:
    starts, width, counts = reports.histogram(dataset, 40)
    bars = {"type": "bar", "x": starts, "y": counts, "width": width * 0.9, "offset": 0}
    axes = {"xaxis": {"title": {"text": "tokens"}}, "yaxis": {"title": {"text": "lines"}}}
    return chart("chat-lengths", "The conversations' lengths", [bars], axes | {"height": 110})


@action
def export_report(page: Page) -> None:
    lines = state.conversations(page)
    if lines and (dataset := _checking(page, lines).result):
        page.download("report.json", json.dumps(reports.dataset_json(dataset, _budget(page))))


def _fitting_key(page: Page) -> tuple[object, ...]:
    return picker.tokenizer(page), page["chat_request"], *state.options(page).items()


@action
def start_fitting(page: Page) -> None:
    checker, text = Checker(picker.tokenizer(page), state.options(page)), page["chat_request"]
    count = len(state.conversations(page) or ())

    def work(job: Job[tuple[Dataset, str]]) -> tuple[Dataset, str]:
        fitted: list[str] = []
        return check_dataset(_records(text, count, job), checker, write_fitted=fitted.append), "".join(fitted)

    page.job(FITTING, _fitting_key(page), work)


def _fitted(page: Page) -> Child:
    job = page.current_job(FITTING)
    if job is None or job.key != _fitting_key(page):
        page.drop_job(FITTING)
        return None
    if job.error:
        return notice(str(job.error), tone="error")
    if job.result is None:
        return progress(job, "Fitting the lines")
    return notice(h("p", reports.fit_summary(job.result[0])), button("Download the fitted lines", export_fitted))


@action
def export_fitted(page: Page) -> None:
    if (job := page.current_job(FITTING)) and job.result:
        page.download("fitted.jsonl", job.result[1].encode(errors="backslashreplace"))
