"""The Chat tab's table of the same request under any number of models."""

from dataclasses import dataclass
from operator import itemgetter

from explorer.chat import Prompt
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports.chat_models import COLUMNS, model_remarks, model_row
from explorer.ui.framework.nodes import Child, attempt, button, h, notice, row
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.chat import state
from explorer.ui.widgets import picker
from explorer.ui.widgets.picker_holdings import label
from explorer.ui.widgets.report import report
from explorer.ui.widgets.table import Column, Value, table

FIELDS = {
    "chat_compare_open": Field(False),
    "chat_models": Field([], is_source=True),
    # The picker. What it loads moves to the list, as does the second tokenizer of a link from before there was one.
    "chat_other": Field("", is_source=True),
}


@dataclass(frozen=True)
class OtherModel:
    source: str
    #: One of the two, or neither while it loads or counts.
    prompt: Prompt | None = None
    error: str = ""


def models(page: Page, prompt: Prompt | None) -> Child:
    if (added := picker.taken(page, "chat_other")) and added not in _sources(page):
        page["chat_models"] = [*_sources(page), added]
    box = picker.picker(
        page, "chat_other", "Add a model", id="chat-other", placeholder="Add a model: any name or source"
    )
    compared = prompt is not None and attempt(lambda: _table(page, prompt))
    return [h(".stack", compared, id="chat-compared"), row(box, key="add"), picker.picker_status(page, "chat_other")]


def _sources(page: Page) -> list[str]:
    return [source for source in page["chat_models"] if isinstance(source, str)]


def _table(page: Page, prompt: Prompt) -> Child:
    others = [_counted_by(page, source) for source in _sources(page) if source != page["tokenizer"]]
    rows: list[list[Value]] = [[*model_row(prompt, state.prices(page)), None]]
    errors = []
    for other in others:
        name = label(page.session, other.source)
        cells: list[Value] = [name, None, "failed" if other.error else "counting…"]
        if other.prompt is not None:
            cells = list(model_row(other.prompt))
        remove_button = button("✕", remove, other.source, look="link", aria_label=f"Remove {name}")
        if other.error:
            errors.append(notice(f"{name}: {other.error}", tone="error"))
        rows.append([*cells, *[None] * (len(COLUMNS) - len(cells)), remove_button])
    columns: list[Column[list[Value]]] = [
        Column(title.capitalize(), itemgetter(number), is_number=title in ("tokens", "window"))
        for number, title in enumerate([*COLUMNS, ""])
    ]
    remarks = model_remarks([other.prompt for other in others if other.prompt is not None])
    return [table(page, "chat models", rows, columns, key=len(rows)), errors, bool(remarks) and report(remarks)]


def _counted_by(page: Page, source: str) -> OtherModel:
    try:
        tokenizer = _tokenizer(page, source)
        return OtherModel(source, None if tokenizer is None else state.other_prompt(page, source, tokenizer))
    except state.Counting:
        return OtherModel(source)
    except ExplorerError as error:
        return OtherModel(source, error=str(error))


def _tokenizer(page: Page, source: str) -> Tokenizer | None:
    if found := picker.loaded(page).get(source):
        page.drop_job(f"chat model {source}")
        return found
    job = page.job(f"chat model {source}", source, lambda job: picker.load(page, source, job.report), heavy=False)
    if job.error:
        raise ExplorerError(str(job.error))
    return job.result


@action
def remove(page: Page, source: str) -> None:
    page["chat_models"] = [each for each in _sources(page) if each != source]
    page.drop_job(f"chat model {source}")
    page.drop_job(f"chat prompt by {source}")
    page.drop_memo(f"chat prompt by {source}")
