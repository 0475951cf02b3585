"""The Compare tab's second question: is B a faithful conversion of A?"""

import json

from explorer.analysis.diff import Diff, Finding, diff, diff_apart
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports.diff import KINDS_SHOWN, bug_report, diff_details, diff_json, diff_summary, finding_report
from explorer.ui.framework.nodes import Child, button, h, notice, progress, row, set_field
from explorer.ui.framework.page import Page, action
from explorer.ui.widgets.report import report

JOB = "conversion"


def findings(page: Page, a: Tokenizer, b: Tokenizer) -> Child:
    # The check takes seconds, so it keeps the text that it started with until it is asked to run again.
    text = page["text"]
    tried = page.memo("conversion text", (a, b), lambda: text)
    check = diff_apart if page.manager.hosted else diff
    job = page.job(JOB, (a, b, tried), lambda job: check(a, b, [tried] if tried else [], progress=job.report))
    if job.running:
        return row(progress(job, "Checking"), button("Cancel", set_field, "compare_question", "text"), key="progress")
    if job.result is None:
        return notice(h("p", str(job.error)), row(button("Try again", check_again)), tone="error")
    result = job.result
    cards = [
        h(
            ".card.finding",
            report(finding_report(result, finding, number + 1)),
            finding.text is not None
            and row(
                bool(finding.text) and button("Copy the input", copy_input, number),
                button("Copy a bug report", copy_report, number),
            ),
        )
        for number, finding in enumerate(result.findings[:KINDS_SHOWN])
    ]
    again = text != tried and button("Check again with this text", check_again, look="primary")
    return [
        row(h(".verdict", report(diff_summary(result))), again, button("Download JSON", export), key="verdict"),
        h(".columns", bool(cards) and h(".stack", cards), h(".card", report(diff_details(result))), key="findings"),
    ]


def stop(page: Page) -> None:
    """End a check that nobody is waiting for. A finished one is kept."""
    job = page.session.jobs.get(JOB)
    if job and job.running:
        check_again(page)


def _result(page: Page) -> Diff:
    job = page.current_job(JOB)
    if not job or not isinstance(job.result, Diff):
        raise ExplorerError("That check has been replaced. Wait for the new one, then try again.")
    return job.result


def _finding(page: Page, number: int) -> Finding:
    return _result(page).findings[number]


@action
def check_again(page: Page) -> None:
    page.drop_job(JOB)
    page.session.memos.pop("conversion text", None)


@action
def copy_input(page: Page, number: int) -> None:
    page.copy(_finding(page, number).text or "", "Copied the input")


@action
def copy_report(page: Page, number: int) -> None:
    page.copy(bug_report(_result(page), _finding(page, number)), "Copied a bug report")


@action
def export(page: Page) -> None:
    page.download("diff.json", json.dumps(diff_json(_result(page)), ensure_ascii=False))
