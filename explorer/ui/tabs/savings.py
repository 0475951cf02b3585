"""Savings, as Explore and Chat show them. Choosing one previews it in Compare's Two texts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from explorer.analysis.savings import Saving, savings
from explorer.analysis.savings.requests import RequestRewriter, request_savings
from explorer.analysis.savings.rewrites import Original, Rewrite
from explorer.analysis.two_texts import TextVersion, request_version
from explorer.core.progress import Progress
from explorer.core.tokenizer import Tokenizer
from explorer.reports.savings import EACH_ALONE, NOTHING_SAVES, savings_table
from explorer.ui.framework.nodes import Child, call, h, notice, progress
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.tokenizing import encode_options
from explorer.ui.widgets import last_result, picker
from explorer.ui.widgets.table import report_table

FIELDS = {
    "savings_open": Field(False),
    "chat_savings_open": Field(False),
    #: The tab whose text Two texts is previewing a rewrite of, and the rewrite's code; or nothing.
    "compare_preview": Field([]),
}
#: A text with more characters than this waits its turn among the server's heavy jobs.
LIGHT = 100_000
Options = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """What is to be rewritten: the text in a tab's field."""

    tab: str
    field: str
    #: Gives the options for `Tokenizer.encode`, or for a request those of `Tokenizer.chat`.
    options: Callable[[Page], Options]
    is_request: bool

    def savings(self, tokenizer: Tokenizer, text: str, options: Options, report: Progress) -> list[Saving]:
        if self.is_request:
            return request_savings(tokenizer, text, progress=report, **options)
        return savings(tokenizer, text, progress=report, **options)

    def rewritten(self, text: str, rewrite: Rewrite) -> str:
        return RequestRewriter(text).rewritten(rewrite) if self.is_request else rewrite.apply(Original(text))

    def version(self, tokenizer: Tokenizer, text: str, options: Options) -> TextVersion:
        if self.is_request:
            return request_version(tokenizer, text, **options)
        return TextVersion(text, tokenizer.encode(text, **options))


TEXT = Subject("explore", "text", encode_options, is_request=False)


def for_text(page: Page) -> Child:
    """The savings in Explore's text."""
    return _listed(page, TEXT)


def for_request(page: Page, field: str, options: Callable[[Page], Options]) -> Child:
    """The savings in the request whose JSON is in `field`, rendered with `options(page)`."""
    return _listed(page, Subject(page.tab, field, options, is_request=True))


def _listed(page: Page, subject: Subject) -> Child:
    tokenizer, text, options = picker.tokenizer(page), page[subject.field], subject.options(page)
    name = f"savings in {subject.field}"
    job = page.job(
        name,
        (tokenizer, text, repr(options)),
        lambda job: subject.savings(tokenizer, text, options, job.report),
        heavy=len(text) > LIGHT,
    )
    found = job.result
    content: Child
    if job.error:
        content = notice(str(job.error), tone="error")
    elif found is None:
        content = last_result.dimmed(page, name, otherwise=progress(job, "Trying rewrites"))
    elif not found:
        content = last_result.current(page, name, h("p.quiet", NOTHING_SAVES))
    else:
        rows = report_table(
            page, name, savings_table(found), key=job, click=lambda at: call(preview, subject.tab, found[at].code)
        )
        hint = h("p.quiet", "Choose one to preview it. ", len(found) > 1 and EACH_ALONE)
        content = last_result.current(page, name, [rows, hint])
    return h(".stack.savings", content, id=f"{subject.tab}-savings")


@action
def preview(page: Page, tab: str, code: str) -> None:
    page["compare_preview"], page["compare_question"] = [tab, code], "texts"
    page.open_tab("compare")
