"""Choosing a tokenizer: the control, and the loading behind it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from explorer import sources
from explorer.core.errors import ExplorerError, NeedsSplitPattern, Truncated
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.ui.framework.nodes import Child, Node, button, call, h, notice, progress, row, text_box, upload_button
from explorer.ui.framework.page import Field, Page, action

FIELDS = {"hub_token": Field("", keep="never"), "split_pattern": Field("")}
OWN = " (this session)"
#: How many a session keeps at hand, of the shared tokenizers and of its own.
HELD = 12


class Loading(Exception):
    """A tab asked for a tokenizer that isn't there yet. The page shows progress, and renders again."""


@dataclass(frozen=True)
class Request:
    """A source, or an upload, that a field is to have once it has loaded."""

    source: str
    batch: str | None = None


def tokenizer(page: Page, field: str = "tokenizer") -> Tokenizer:
    """The tokenizer in a source field. While another is loading, or after it failed, this is still the last one."""
    _advance(page, field)
    if found := loaded(page).get(page[field]):
        return found
    if f"load {field}" not in page.session.jobs:
        _start(page, field, Request(page[field]))
        return tokenizer(page, field)
    if page.session.jobs[f"load {field}"].error:
        return page.manager.load(_fallback(page, field))
    raise Loading


def taken(page: Page, field: str) -> str:
    """For a picker that adds to a list: the source that it has just loaded, if any. The field is left empty."""
    _advance(page, field)
    source, page[field] = page[field], ""
    return str(source)


def loaded(page: Page) -> dict[str, Tokenizer]:
    """Every tokenizer that this session holds, by source."""
    return page.session.tokenizers | page.session.own


def load(page: Page, source: str, progress: Callable[[str, int, int], None] | None = None) -> Tokenizer:
    """Load a source for this session and wait for it. Call it from a job."""
    if found := loaded(page).get(source):
        return found
    if source.endswith(OWN):
        raise ExplorerError(f"{source.removesuffix(OWN)} belonged to a session that has ended. Open its files again.")
    token = page["hub_token"].strip() or None
    found = _with_pattern(page, partial(page.manager.load, source, token=token, progress=progress))
    in_use = [page[name] for name, field in page.declared.items() if field.is_source]
    held = list(page.session.tokenizers.items())
    page.session.tokenizers = dict(
        [*(item for item in held[:-HELD] if item[0] in in_use), *held[-HELD:], (source, found)]
    )
    return found


def keep(page: Page, made: Tokenizer) -> str:
    """Hold an uploaded, extended or trained tokenizer for this session alone, and return its source."""
    own = page.session.own
    if len(own) >= HELD:
        raise ExplorerError(f"A session holds at most {HELD} tokenizers of its own. Save them, and open a new tab.")
    names = (made.name + f" {number}" * (number > 1) for number in range(1, HELD + 2))
    name = next(name for name in names if name + OWN not in own)
    own[name + OWN] = page.manager.keep(page.session, name, made)
    return name + OWN


@action
def pick(page: Page, field: str, source: str) -> None:
    source = str(source).strip()
    if source and page.declared[field].is_source:
        # Asking again for the one in use reads it afresh, as its files may have changed.
        if source == page[field]:
            page.session.tokenizers.pop(source, None)
        _start(page, field, Request(source))


@action
def open_files(page: Page, field: str, batch: str) -> None:
    _start(page, field, Request(page.uploaded(batch)[0].name, batch))


@action
def retry(page: Page, field: str) -> None:
    if (job := page.session.jobs.get(f"load {field}")) and isinstance(job.key, Request):
        _start(page, field, job.key)


def _start(page: Page, field: str, request: Request) -> None:
    def work(job: Job[str]) -> str:
        if request.batch:
            # An adapter's base model comes from the Hub.
            token = page["hub_token"].strip() or (False if page.manager.hosted else None)
            folder, reserve = (
                page.session.upload_folder(request.batch),
                partial(page.manager.reserve_upload, page.session),
            )
            files = sources.uploaded(folder, sources.Access(token=token), reserve=reserve)
            return keep(page, _with_pattern(page, partial(page.manager.build, files)))
        load(page, request.source, lambda file, done, size: job.report(f"Downloading {file}", done, size))
        return request.source

    page.drop_job(f"load {field}")
    page.job(f"load {field}", request, work, heavy=False)


def _with_pattern(page: Page, make: Callable[..., Tokenizer]) -> Tokenizer:
    try:
        return make()
    except NeedsSplitPattern:
        if not page["split_pattern"]:
            raise
    try:
        return make(split_pattern=page["split_pattern"])
    except ExplorerError as error:
        raise NeedsSplitPattern(str(error)) from None


def _advance(page: Page, field: str) -> None:
    job = page.current_job(f"load {field}")
    if job and job.result:
        page[field] = job.result
        page.drop_job(f"load {field}")
    elif job and isinstance(job.error, Truncated) and isinstance(job.key, Request) and job.key.batch:
        page.effects["more"] = job.key.batch


def _fallback(page: Page, field: str) -> str:
    default = str(page.declared[field].default)
    return sources.DEFAULT if default and default == page[field] else default


def picker(page: Page, field: str, label: str, **attributes: str) -> Node:
    """The box, its list of suggestions, and Open file. Put `picker_status` under it."""
    if page[field]:
        with suppress(Loading):
            tokenizer(page, field)
    job = page.current_job(f"load {field}")
    shown = job.key.source if job and isinstance(job.key, Request) else page[field]
    choices = {source: source for source in [*page.manager.offered, *loaded(page)]}
    choices |= {preset.source: preset.label for preset in sources.PRESETS}
    where = "Hub id or URL" if page.manager.hosted else "Hub id, URL, folder or file"
    box = h(
        "input",
        type="text",
        value=shown,
        aria_label=label,
        autocomplete="off",
        spellcheck="false",
        data_enter=call(pick, field),
        **{"placeholder": where} | attributes,
    )
    options = (
        button(
            [h("span", name), name != source and h("small", source)], pick, field, source, look="choice", tabindex=-1
        )
        for source, name in choices.items()
    )
    hint = h("p.quiet", f"Type any {where}, then press Enter.")
    opener = upload_button("Open file", open_files, field, multiple=True, data_header_only=True)
    return h(".picker", h(".combo", box, h(".popup", hint, options, tabindex=-1)), opener, key=f"picker {field}")


def picker_status(page: Page, field: str) -> Child:
    """Progress, or what went wrong and the way on; and any correction that the tokenizer in use carries."""
    current = loaded(page).get(page[field])
    notes = [notice(f"{current.name}: {note}") for note in current.info.notes] if current else []
    job = page.current_job(f"load {field}")
    if not job or not isinstance(job.key, Request):
        return notes
    if not job.error:
        return [progress(job, f"Loading {job.key.source}"), notes]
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


@action
def dismiss(page: Page, field: str) -> None:
    page.drop_job(f"load {field}")
    if page[field] not in loaded(page):
        page[field] = _fallback(page, field)
