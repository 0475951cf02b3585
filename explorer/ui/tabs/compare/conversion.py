"""Is B a faithful conversion of A?"""

import json
from dataclasses import dataclass

from explorer.analysis.diff import Diff, diff, diff_in_worker
from explorer.core.errors import ExplorerError
from explorer.reports.diff import (
    KINDS_SHOWN,
    bug_report,
    chat_bug_report,
    diff_details,
    diff_json,
    diff_summary,
    finding_report,
)
from explorer.reports.diff_chats import chats_report
from explorer.ui.framework.nodes import Child, button, h, notice, progress, row, set_field
from explorer.ui.framework.page import Page, action
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report

JOB = "conversion"


@dataclass
class Check:
    #: A check takes seconds, so it keeps the text that it started with until it is asked to run again.
    text: str | None = None


def result(page: Page) -> Child:
    a, b = picker.tokenizer(page), picker.tokenizer(page, "compare_b")
    # Until another has loaded, the picker gives the last tokenizer. A verdict on that would be taken for the new one's.
    if not (picker.is_settled(page, "tokenizer") and picker.is_settled(page, "compare_b")):
        return h("p.quiet", "The check starts when both tokenizers have loaded.")
    check = page.state(Check, key=(a, b))
    if check.text is None:
        check.text = page["text"]
    texts = [check.text] if check.text else []
    run = diff_in_worker if page.manager.hosted else diff
    job = page.job(JOB, (a, b, check.text), lambda job: run(a, b, texts, progress=job.report))
    if job.running:
        return row(progress(job, "Checking"), button("Cancel", set_field, "compare_question", "text"), key="progress")
    if job.result is None:
        return notice(h("p", str(job.error)), row(button("Try again", check_again)), tone="error")
    if page["text"] == check.text:
        verdict = row(h(".verdict", report(diff_summary(job.result))), button("Download JSON", export), key="verdict")
        return [verdict, h(".columns", _findings(job.result), key="findings")]
    again = button("Check again with this text", check_again, look="primary")
    return [
        row(h("span.quiet", "The text has changed since this check."), again, key="verdict"),
        h(".columns.outdated", _findings(job.result), key="findings", inert=True),
    ]


def _findings(found: Diff) -> Child:
    cards = [
        h(
            ".card.finding",
            report(finding_report(found, finding, number + 1)),
            finding.text is not None
            and row(
                bool(finding.text) and button("Copy the input", copy_input, number),
                button("Copy a bug report", copy_report, number),
            ),
        )
        for number, finding in enumerate(found.findings[:KINDS_SHOWN])
    ]
    if found.chat_differs:
        cards.append(
            h(".card.finding", report(chats_report(found)), row(button("Copy a bug report", copy_chat_report)))
        )
    return [bool(cards) and h(".stack", cards), h(".card", report(diff_details(found)))]


def stop(page: Page) -> None:
    """End a check that nobody is waiting for. A finished one is kept."""
    job = page.current_job(JOB)
    if job and job.running:
        check_again(page)


def _finished(page: Page) -> Diff:
    job = page.current_job(JOB)
    if not job or not isinstance(job.result, Diff):
        raise ExplorerError("That check has been replaced. Wait for the new one, then try again.")
    return job.result


@action
def check_again(page: Page) -> None:
    page.drop_job(JOB)
    page.drop_state(Check)


@action
def copy_input(page: Page, number: int) -> None:
    page.copy(_finished(page).findings[number].text or "", "Copied the input")


@action
def copy_report(page: Page, number: int) -> None:
    found = _finished(page)
    page.copy(bug_report(found, found.findings[number]), "Copied a bug report")


@action
def copy_chat_report(page: Page) -> None:
    page.copy(chat_bug_report(_finished(page)), "Copied a bug report")


@action
def export(page: Page) -> None:
    page.download("diff.json", json.dumps(diff_json(_finished(page)), ensure_ascii=False))
