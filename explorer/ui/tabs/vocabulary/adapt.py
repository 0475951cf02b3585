"""The Vocabulary tab's card for adding tokens and saving."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.analysis.extend import effects, extend
from explorer.analysis.save import InexactError, save
from explorer.analysis.token_lists import as_listing, listed_tokens
from explorer.core.tokenizer import Tokenizer
from explorer.formats.transformers.config import ROLES
from explorer.manager.jobs import Job
from explorer.reports.adapt import extend_report
from explorer.reports.blocks import Block
from explorer.ui.framework.nodes import Child, button, checkbox, h, notice, progress, row, select, upload_button
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report

#: Each flag's label and meaning.
FLAGS = {
    "special": ("Special", "Decoding can skip it"),
    "single_word": ("Whole word only", "single_word: don't match inside a word"),
    "lstrip": ("Strip left", "lstrip: swallow whitespace on the left"),
    "rstrip": ("Strip right", "rstrip: swallow whitespace on the right"),
}
NORMALIZED = {"": "Unless special", "yes": "Yes", "no": "No"}
FIELDS = {
    "adapt_open": Field(False),
    "new_tokens": Field(""),
    "new_role": Field(""),
    "new_normalized": Field(""),
    **{f"new_{flag}": Field(False) for flag in FLAGS},
}
#: Building a tokenizer can't be interrupted, so it waits for a pause in typing.
PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Extension:
    tokenizer: Tokenizer
    blocks: list[Block]


@dataclass
class Archive:
    name: str
    #: Emptied once the browser has been given it.
    content: bytes
    notes: tuple[str, ...]


def status(job: Job[Any], label: str) -> Child:
    return notice(str(job.error), tone="error") if job.error else progress(job, label)


def card(page: Page, tokenizer: Tokenizer) -> Child:
    box = h("textarea", data_field="new_tokens", aria_label="Tokens to add", rows=4, spellcheck="false")
    box.attributes["placeholder"] = "Tokens to add, one a line"
    options = row(
        [checkbox(label, f"new_{flag}", title=meaning) for flag, (label, meaning) in FLAGS.items()],
        select("Normalized", "new_normalized", NORMALIZED),
        select("Role", "new_role", {"": "None"} | {role: role for role in ROLES}),
    )
    job = _previewing(page, tokenizer)
    effect: Child = h("p.quiet", f"With no tokens to add, {tokenizer.name} is saved as it is.")
    if job:
        effect = _effect(page, tokenizer, job.result) if job.result else status(job, "Adding the tokens")
    ready = _result(page)
    buttons = row(
        button("Use in this session", use, look="primary", disabled=not (job and job.result)),
        button("Save as zip", start_saving, False, disabled=ready is None),
        upload_button("Open a list", open_list),
    )
    return [h(".columns", h(".stack", box, options, buttons), h(".stack", effect)), _saving(page, ready)]


def _previewing(page: Page, tokenizer: Tokenizer) -> Job[Extension] | None:
    options = {flag: page[f"new_{flag}"] for flag in FLAGS}
    options |= {"role": page["new_role"] or None, "normalized": {"yes": True, "no": False}.get(page["new_normalized"])}
    typed = page["new_tokens"]
    if not typed.strip():
        page.drop_job("extend")
        return None

    def work(job: Job[Extension]) -> Extension:
        job.cancelled.wait(PAUSE_SECONDS)
        job.report("")
        tokens = listed_tokens(typed, "The list")
        extended = extend(tokenizer, tokens, **options)
        return Extension(extended, extend_report(tokenizer, extended, effects(tokenizer, extended, tokens)))

    return page.job("extend", (tokenizer, typed, *options.values()), work)


def _effect(page: Page, original: Tokenizer, preview: Extension) -> Child:
    text, both = page["text"], (original, preview.tokenizer)
    before, after = page.memo("extend counts", (*both, text), lambda: [len(each.encode(text)) for each in both])
    change = before != after and h("p", f"The text in Explore goes from {before:,} tokens to {after:,}.")
    return [report(preview.blocks), change]


def _result(page: Page) -> Tokenizer | None:
    """The tokenizer with the typed tokens, once it is ready."""
    tokenizer = picker.tokenizer(page)
    job = _previewing(page, tokenizer)
    return tokenizer if job is None else job.result.tokenizer if job.result else None


def _saving(page: Page, tokenizer: Tokenizer | None) -> Child:
    job = page.current_job("save")
    if job is None or job.key not in [(tokenizer, False), (tokenizer, True)]:
        return None
    if isinstance(job.error, InexactError):
        return notice(h("p", job.error.reason), row(button("Save it anyway", start_saving, True)), tone="warning")
    if not isinstance(archive := job.result, Archive):
        return status(job, "Saving, and checking the ids")
    if archive.content:
        page.download(f"{archive.name}.zip", archive.content)
        archive.content = b""
    how = f'Unzip {archive.name}.zip, then load it with AutoTokenizer.from_pretrained("{archive.name}").'
    return [notice(how, tone="good"), [notice(note, tone="warning") for note in archive.notes]]


@action
def open_list(page: Page, batch: str) -> None:
    name = page.uploaded(batch)[0].name
    opened = listed_tokens(page.uploaded_text(batch), name)
    page["new_tokens"] = as_listing([*listed_tokens(page["new_tokens"], "The list"), *opened])


@action
def use(page: Page) -> None:
    job = _previewing(page, picker.tokenizer(page))
    if job and job.result:
        page["tokenizer"], page["new_tokens"], page["new_role"] = picker.keep(page, job.result.tokenizer), "", ""
        page.toast("Every tab now uses the new tokenizer")


@action
def start_saving(page: Page, approximate: bool) -> None:
    if (tokenizer := _result(page)) is None:
        return
    name = "-".join(re.findall(r"[A-Za-z0-9]+", tokenizer.name.rpartition("/")[2]))[:80] or "tokenizer"

    def work(_: Job[Archive]) -> Archive:
        with tempfile.TemporaryDirectory() as scratch:
            saved = save(tokenizer, Path(scratch, f"{name}.zip"), approximate=bool(approximate))
            return Archive(name, saved.path.read_bytes(), saved.notes)

    page.drop_job("save")
    page.job("save", (tokenizer, bool(approximate)), work)
