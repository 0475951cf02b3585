"""Choosing a tokenizer: the control, and the loading behind it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from explorer import sources
from explorer.core.errors import NeedsSplitPattern, Truncated
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import shorten
from explorer.manager import history
from explorer.manager.jobs import Job
from explorer.ui.framework.nodes import Child, Node, button, call, h, notice, progress, row, text_box, upload_button
from explorer.ui.framework.page import Field, Loading, Page, action
from explorer.ui.widgets.picker_holdings import OWN, fields_using, held, keep, label, load, load_upload, loaded

__all__ = [
    "FIELDS",
    "OWN",
    "Loading",
    "is_settled",
    "keep",
    "label",
    "load",
    "loaded",
    "picker",
    "picker_status",
    "tokenizer",
]

FIELDS = {"hub_token": Field("", keep="never"), "split_pattern": Field("")}
#: The tables that offsets need are built this long after a load, once its first result has been drawn.
WARM_UP_SECONDS = 1
WARM_UP_TEXT = "Warm up: naïve 12345 你好 🙂\n"


@dataclass(frozen=True)
class LoadRequest:
    """A source, or an upload, that a field is to have once it has loaded."""

    source: str
    batch: str | None = None
    #: The name of the folder that was uploaded.
    folder: str = ""
    #: Whether the user has just asked for it, so that it is read afresh and goes into their history.
    is_picked: bool = False


@dataclass
class PickerState:
    #: The last source that was picked and loaded, for the browser's history.
    opened: str = ""
    #: By field, the tokenizer that the user is being asked about deleting.
    deleting: dict[str, str] = field(default_factory=dict)


def tokenizer(page: Page, field: str = "tokenizer") -> Tokenizer:
    """The tokenizer in a source field. While another is loading, or after it failed, this is still the last one."""
    _advance(page, field)
    found = held(page, page[field])
    if not found and not _loading(page, field):
        _start(page, field, LoadRequest(page[field]))
        _advance(page, field)
        found = held(page, page[field])
    if found:
        return found
    if (job := _loading(page, field)) and job.error:
        return page.manager.load(_fallback(page, field))
    page.effects["poll"] = True
    raise Loading


def is_settled(page: Page, field: str) -> bool:
    """Whether `tokenizer` gives what the box names: nothing is loading for it, and nothing has failed to."""
    return _loading(page, field) is None


def taken(page: Page, field: str) -> str:
    """For a picker that adds to a list: the source that it has just loaded, if any. The field is left empty."""
    _advance(page, field)
    source, page[field] = page[field], ""
    return str(source)


@action
def pick(page: Page, field: str, source: str) -> None:
    source = str(source).strip()
    by_label = {label(page.session, own): own for own in page.session.own}
    if source and page.declared[field].is_source and isinstance(page[field], str):
        _start(page, field, LoadRequest(by_label.get(source, source), is_picked=True))


@action
def open_files(page: Page, field: str, batch: str, folder: str = "") -> None:
    folder = shorten(str(folder), 200)
    _start(page, field, LoadRequest(folder or page.uploaded(batch)[0].name, batch, folder))


@action
def retry(page: Page, field: str) -> None:
    if (job := _loading(page, field)) and isinstance(job.key, LoadRequest):
        page.drop_job(f"load {field}")
        _start(page, field, job.key)


@action
def dismiss(page: Page, field: str) -> None:
    stop_loading(page, field)
    if not held(page, page[field]):
        page[field] = _fallback(page, field)


@action
def ask_to_delete(page: Page, field: str) -> None:
    page.state(PickerState).deleting[field] = page[field]


@action
def delete(page: Page, field: str, agreed: bool) -> None:
    source = page.state(PickerState).deleting.pop(field, "")
    if not agreed or source not in page.session.own:
        return
    for name in fields_using(page, source):
        is_list = isinstance(page[name], list)
        page[name] = [each for each in page[name] if each != source] if is_list else page.declared[name].default
    page.toast(f"Deleted {page.session.own[source].tokenizer.name}")
    page.manager.discard(page.session, source)


def stop_loading(page: Page, field: str) -> None:
    """End a field's load. Uploaded files that no tokenizer was made of go with it."""
    job = page.session.jobs.get(f"load {field}")
    page.drop_job(f"load {field}")
    batch = job.key.batch if job and isinstance(job.key, LoadRequest) else None
    if batch and all(own.batch != batch for own in list(page.session.own.values())):
        page.session.delete_upload(batch)


def _loading(page: Page, field: str) -> Job[str] | None:
    return page.current_job(f"load {field}")


def _start(page: Page, field: str, request: LoadRequest) -> None:
    stop_loading(page, field)
    page.job(f"load {field}", request, partial(_load, page, request), heavy=False)


def _load(page: Page, request: LoadRequest, job: Job[str]) -> str:
    source = load_upload(page, request.batch, request.folder, job.report) if request.batch else request.source
    found = load(page, source, job.report, refresh=request.is_picked)
    if request.is_picked and not source.endswith(OWN) and source not in page.manager.offered:
        if page.manager.hosted:
            page.state(PickerState).opened = source
        else:
            # The next server may start in another folder.
            is_path = source not in sources.BUILTINS and len(source) < 256 and Path(source).exists()
            history.add(str(Path(source).absolute()) if is_path else source)
    if page.manager.hosted:
        # A shared server is never idle, and reading a whole vocabulary would slow the others' typing.
        found.engine.prepare()
    else:
        page.manager.jobs.start(None, partial(_warm_up, found), heavy=False)
    return source


def _warm_up(tokenizer: Tokenizer, job: Job[object]) -> object:
    job.cancelled.wait(WARM_UP_SECONDS)
    tokenizer.prepare()
    return tokenizer.encode(WARM_UP_TEXT).offsets


def _advance(page: Page, field: str) -> None:
    job = _loading(page, field)
    if job and job.result:
        page[field] = job.result
        stop_loading(page, field)
    elif job and isinstance(job.error, Truncated) and isinstance(job.key, LoadRequest) and job.key.batch:
        page.effects["more"] = job.key.batch


def _fallback(page: Page, field: str) -> str:
    default = str(page.declared[field].default)
    return sources.DEFAULT if default and default == page[field] else default


def picker(page: Page, field: str, name: str, **attributes: str) -> Node:
    """The box, its list of suggestions, and Open file. Put `picker_status` under it."""
    if page[field]:
        with suppress(Loading):
            tokenizer(page, field)
    job = _loading(page, field)
    shown = job.key.source if job and isinstance(job.key, LoadRequest) else page[field]
    where = "a Hub id or URL" if page.manager.hosted else "a Hub id, URL or path"
    box = h(
        "input",
        type="text",
        role="combobox",
        value=label(page.session, shown),
        aria_label=name,
        aria_autocomplete="list",
        aria_expanded="false",
        aria_controls=f"{field}-choices",
        autocomplete="off",
        spellcheck="false",
        data_enter=call(pick, field),
        **{"placeholder": f"Search, or type {where}"} | attributes,
    )
    suggestions = h(".popup", widget="picker", props={"field": field, "opened": page.state(PickerState).opened})
    opener = upload_button("Open file", open_files, field, multiple=True, data_header_only=True)
    deleter = shown in page.session.own and button("Delete", ask_to_delete, field, title="Delete this tokenizer")
    return h(".picker", h(".combo", box, suggestions), opener, deleter, key=f"picker {field}")


def picker_status(page: Page, field: str) -> Child:
    """Progress, or what went wrong and the way on; and any correction that the tokenizer in use carries."""
    current = held(page, page[field])
    notes: list[Child] = [notice(f"{current.name}: {note}") for note in current.info.notes] if current else []
    if current and page.state(PickerState).deleting.get(field) == page[field]:
        answers = row(button("Delete it", delete, field, True), button("Keep it", delete, field, False))
        notes.insert(0, notice(h("p", f"Delete {current.name}? That can't be undone."), answers, tone="warning"))
    job = _loading(page, field)
    if not job or not isinstance(job.key, LoadRequest):
        return notes
    if not job.error:
        return [progress(job, f"Loading {shorten(label(page.session, job.key.source), 200)}"), notes]
    way_on: Child = None
    if isinstance(job.error, NeedsSplitPattern):
        way_on = text_box("Split pattern", "split_pattern", size=50)
    elif isinstance(job.error, sources.Ambiguous):
        way_on = [button(source, pick, field, source) for source in job.error.choices]
    elif isinstance(job.error, sources.NeedsToken):
        way_on = text_box("Your Hub token", "hub_token", size=30, type="password")
    shown = current.name if current else _fallback(page, field)
    showing = bool(shown) and h("span.quiet", f"Showing {shown}.")
    buttons = row(way_on, button("Try again", retry, field), button("Dismiss", dismiss, field), showing)
    return [notice(h("p", str(job.error)), buttons, tone="error"), notes]
