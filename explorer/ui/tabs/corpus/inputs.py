"""What the Corpus tab works on: the user's files, and which tokenizers."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.wording import first_few
from explorer.reports.corpus import told_apart
from explorer.ui.framework.nodes import Child, Node, button, call, h, notice, row, upload_button
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.widgets import picker, undo

FILE_FIELDS = ("corpus_files", "parallel_files")
FIELDS = {
    # Each is a list of `Chip`.
    **dict.fromkeys(FILE_FIELDS, Field([], keep="reload")),
    # A list of `file_settings.Setting`.
    "corpus_file_settings": Field([], keep="reload"),
    # Those measured besides the one at the top of the page. Not in links, where it could name a path.
    "corpus_tokenizers": Field(["mistral-v1"], keep="reload"),
    "corpus_picked": Field("", keep="never", is_source=True),
}


class Chip(NamedTuple):
    """One chip: an upload's batch and its files' names, or no batch and a path on the server."""

    batch: str
    name: str

    @property
    def key(self) -> str:
        return self.batch or self.name

    def paths(self, page: Page) -> list[Path]:
        return page.uploaded(self.batch) if self.batch else [Path(os.path.expanduser(self.name))]  # noqa: PTH111


def entries(page: Page, field: str) -> list[Chip]:
    """On a shared server, only uploads."""
    return [Chip(str(batch), str(name)) for batch, name in page[field] if batch or not page.manager.hosted]


def files_row(page: Page, field: str) -> Node:
    chips = [_chip(entry.name, remove_files, field, *entry) for entry in entries(page, field)]
    path_box = h(
        "input",
        type="text",
        value="",
        size=32,
        placeholder="or a file's or folder's path, then Enter",
        aria_label="Path of a file or folder",
        spellcheck="false",
        data_enter=call(add_path, field),
        key=f"path {len(chips)}",
    )
    adder = upload_button("Add files", add_files, field, multiple=True, id="corpus-upload")
    return row(_label("Files"), chips, adder, not page.manager.hosted and path_box, key=field)


@action
def add_files(page: Page, field: str, batch: str) -> None:
    page[field] = [*page[field], [batch, first_few([file.name for file in page.uploaded(batch)], 3)]]


@action
def add_path(page: Page, field: str, typed: str) -> None:
    if page.manager.hosted:
        raise ExplorerError("This server doesn't read its own disk for visitors. Upload the files.")
    # Windows' "Copy as path" adds quotes.
    if path := str(typed).strip().strip('"'):
        _forget_results(page)
        if ["", path] not in page[field]:
            page[field] = [*page[field], ["", path]]


def _forget_results(page: Page) -> None:
    """A path or a tokenizer that is chosen again may have changed on disk, under the same name."""
    for view in ("measure", "files", "languages"):
        page.drop_job(f"corpus {view}")


@action
def remove_files(page: Page, field: str, batch: str, name: str) -> None:
    """Their settings go with them."""
    page[field] = [entry for entry in page[field] if entry != [batch, name]]
    owner = [field, Chip(batch, name).key]
    page["corpus_file_settings"] = [each for each in page["corpus_file_settings"] if each[:2] != owner]
    if batch:
        page.session.delete_upload(batch)


def others(page: Page) -> tuple[str, ...]:
    """The sources to measure besides the one at the top of the page."""
    return tuple(dict.fromkeys(str(source) for source in page["corpus_tokenizers"] if source != page["tokenizer"]))


def include(page: Page, source: str) -> None:
    page["corpus_tokenizers"] = list(dict.fromkeys([*page["corpus_tokenizers"], source]))


def tokenizers_row(page: Page) -> Child:
    if picked := picker.taken(page, "corpus_picked"):
        include(page, picked)
        _forget_results(page)
    loaded = told_apart(picker.loaded(page))
    names = {source: tokenizer.name for source, tokenizer in loaded.items()}
    # The header has those of the tokenizer at the top.
    notes = [f"{names[each]}: {note}" for each in others(page) if each in loaded for note in loaded[each].info.notes]

    def name(source: str) -> str:
        return picker.label(page.session, names.get(source, source))

    chips = [_chip(name(source), remove_tokenizer, source) for source in others(page)]
    current = h("span.chip", h("span", name(page["tokenizer"])), title="Chosen at the top of the page")
    box = picker.picker(page, "corpus_picked", "Add a tokenizer", id="corpus-tokenizer", placeholder="Add a tokenizer")
    return [
        row(_label("Tokenizers"), current, chips, box, undo.offer(page, "corpus_tokenizers"), key="tokenizers"),
        picker.picker_status(page, "corpus_picked"),
        bool(notes) and h(".stack", map(notice, notes), key="notes"),
    ]


@action
def remove_tokenizer(page: Page, source: str) -> None:
    page["corpus_tokenizers"] = [other for other in page["corpus_tokenizers"] if other != source]


@action
def use(page: Page, source: str) -> None:
    """Put a tokenizer at the top of the page, and keep the one that was there in the comparison."""
    if source != page["tokenizer"] and source in picker.loaded(page):
        include(page, page["tokenizer"])
        page["tokenizer"] = source


def _label(text: str) -> Node:
    return h("span.quiet", text, style="min-width: 5.5em")


def _chip(name: str, remove: Callable[..., None], *arguments: str) -> Node:
    return h("span.chip", h("span", name), button("×", remove, *arguments, look="link", aria_label=f"Remove {name}"))


@action
def adapt(page: Page, source: str) -> None:
    use(page, source)
    page["adapt_open"] = True
    page.open_tab("vocabulary")
