"""The Chat tab's view of a set of conversations."""

import json
from collections.abc import Iterator

from explorer import chat
from explorer.chat.datasets import Dataset, check_dataset
from explorer.chat.requests import read_request
from explorer.core.wording import counted
from explorer.manager.jobs import Job
from explorer.reports import datasets as reports
from explorer.ui.framework.nodes import (
    Child,
    button,
    chart,
    h,
    notice,
    progress,
    row,
    set_field,
)
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.chat import state as state
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report

LINES_LINKED = 12


def _checking(page: Page, lines: dict[int, str]) -> Job[Dataset]:
    # The typed window is applied to the result, so that changing it costs nothing.
    tokenizer, options = picker.tokenizer(page), state.options(page)
    options |= {"context_window": None, "reserve": None}

    def work(job: Job[Dataset]) -> Dataset:
        def reported() -> Iterator[tuple[int, str]]:
            for done, line in enumerate(lines.items()):
                job.report(f"Checked {done:,} of {len(lines):,}", done / len(lines))
                yield line

        return check_dataset(
            reported(), lambda given: chat.render(tokenizer, read_request(given, ends_open=None), **options)
        )

    return page.job("chat dataset", (tokenizer, page["chat_request"], *options.items()), work)


def _longest(page: Page) -> int | None:
    window, reserve = (state.options(page)[name] for name in ("context_window", "reserve"))
    return None if window is None else max(int(window - (reserve or 0)), 0)


def examples(page: Page, lines: dict[int, str]) -> Child:
    job = _checking(page, lines)
    if job.error:
        return notice(str(job.error), tone="error")
    if job.result is None:
        return progress(job, "Checking the conversations")
    dataset, chosen = job.result, state.chosen_line(page, lines)

    def finding(found: reports.Flag) -> Child:
        links = [
            button(str(n), set_field, "chat_line", n, look="link", aria_label=f"Line {n}")
            for n in found.lines[:LINES_LINKED]
        ]
        title = h("b", f"{found.name}: {counted(len(found.lines), 'line')}")
        more = len(found.lines) > LINES_LINKED and "…"
        return notice(row(title, links, more), tone="quiet" if found.is_quiet else "warning")

    numbers = list(lines)
    at = numbers.index(chosen)
    steps = {"Previous": numbers[max(at - 1, 0)], "Next": numbers[min(at + 1, len(numbers) - 1)]}
    return [
        report([reports.dataset_facts(dataset, _longest(page))]),
        [finding(found) for found in reports.flags(dataset, _longest(page))],
        _lengths(dataset),
        row(
            h("span", f"Showing line {chosen:,}"),
            [button(label, set_field, "chat_line", line, disabled=line == chosen) for label, line in steps.items()],
            button("Download the report", export_report),
        ),
    ]


def _lengths(dataset: Dataset) -> Child:
    starts, width, counts = reports.histogram(dataset)
    bars = {"type": "bar", "x": starts, "y": counts, "width": width * 0.9, "offset": 0}
    axes = {"xaxis": {"title": {"text": "tokens"}}, "yaxis": {"title": {"text": "lines"}}}
    return chart("chat-lengths", "The conversations' lengths", [bars], axes | {"height": 120})


@action
def export_report(page: Page) -> None:
    lines = state.conversations(page)
    if lines and (dataset := _checking(page, lines).result):
        page.download("report.json", json.dumps(reports.dataset_json(dataset, _longest(page))))
