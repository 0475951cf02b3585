"""The Chat tab's Fit, and the banner that says what it did."""

from collections.abc import Hashable
from dataclasses import dataclass

from explorer import chat
from explorer.chat import Fit, Prompt
from explorer.chat.requests.editing import with_reserve
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.reports import chat as reports
from explorer.ui.framework.nodes import Child, button, h, notice, row, toggle
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.chat import state
from explorer.ui.widgets import undo
from explorer.ui.widgets.table import report_table

FIELDS = {"chat_dropped_open": Field(False)}


@dataclass
class LastFit:
    fit: Fit | None = None
    #: The tab's inputs just after it. What the banner says holds for no others.
    inputs: Hashable = None


def fit_button(page: Page, prompt: Prompt | None) -> Child:
    is_over = prompt is not None and prompt.fits is False and not state.conversations(page)
    look = "primary" if is_over else ""
    return button("Fit", fit, look=look, disabled=not is_over, title="Drop the oldest turns until it fits")


def banner(page: Page, prompt: Prompt | None) -> Child:
    last = page.state(LastFit)
    if last.fit is None or prompt is None or last.inputs != state.inputs(page):
        return None
    found = last.fit
    summary = h("span", " ".join(block.text for block in reports.fit_blocks(found)))
    went = bool(found.dropped) and toggle(page, "Show what went", "chat_dropped_open")
    table = None
    if went and page["chat_dropped_open"]:
        table = report_table(page, "chat dropped", reports.dropped_table(found), key=id(found))
    content = row(summary, went, found.fits and button("Download", download_request))
    return h("", notice(content, table, tone="good" if found.fits else "warning"), id="chat-fit", key="fit")


@action
def fit(page: Page) -> None:
    if state.conversations(page):
        raise ExplorerError("Fit takes one conversation, and the text holds several. Paste one line of it.")
    with page.manager.jobs.slot():
        found = chat.fit(state.prompt(page))
    if found.dropped:
        message = f"Fit dropped {counted(len(found.dropped), 'message')}."
        undo.change(page, message, {"chat_request": reports.request_text(found.request)})
        page["chat_first_message"] = 0
    last = page.state(LastFit)
    last.fit, last.inputs = found, state.inputs(page)


@action
def download_request(page: Page) -> None:
    """With the typed Reply as its max_tokens, since the budget on the page counts on that."""
    text, reserve = page["chat_request"], page.whole_number("chat_reserve", "The reserve")
    if state.conversations(page):
        page.download("requests.jsonl", text.encode(errors="backslashreplace"))
        return
    if reserve is not None and (request := state.request(page)).reserve_paths and reserve != request.reserve:
        text = reports.request_text(with_reserve(request, request.source, reserve))
    page.download("request.json", text.encode(errors="backslashreplace"))
