"""What the Corpus tab works on: the user's files, how to read them, and which tokenizers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from explorer.analysis.documents import Corpus
from explorer.core.errors import ExplorerError
from explorer.core.wording import first_few
from explorer.reports.corpus import told_apart
from explorer.ui.framework.nodes import Child, Node, button, call, h, row, select, text_box, upload_button
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.widgets import picker

FIELDS = {
    # Lists of [an upload's batch, its files' names], or ["", a path].
    "corpus_files": Field([], keep="reload"),
    "parallel_files": Field([], keep="reload"),
    # Those measured besides the one at the top of the page. Not in links, where it could name a path.
    "corpus_tokenizers": Field(["mistral-v1"], keep="reload"),
    "corpus_picked": Field("", keep="never", is_source=True),
    "corpus_column": Field("", keep="reload"),
    "corpus_format": Field("", keep="reload"),
    "corpus_encoding": Field("utf-8", keep="reload"),
}
FORMATS = {
    "": "By file name",
    "text": "Text, a document a file",
    "lines": "Text, a document a line",
    "csv": "CSV or TSV",
    "json": "JSONL or JSON",
    "parquet": "Parquet",
}
ENCODINGS = {"utf-8": "UTF-8", "utf-16": "UTF-16", "cp1252": "Western (cp1252)", "cp1251": "Cyrillic (cp1251)"}
ENCODINGS |= {"cp1250": "Central European (cp1250)", "gb18030": "Chinese (GB18030)", "cp932": "Japanese (cp932)"}


@dataclass(frozen=True)
class Reading:
    """A `Corpus` that is yet to be listed, which takes too long for a keystroke."""

    paths: tuple[Path, ...]
    columns: tuple[str, ...]
    format: str | None
    encoding: str

    def corpus(self) -> Corpus:
        return Corpus(self.paths, column=self.columns, format=self.format, encoding=self.encoding)


def reading(page: Page, field: str) -> Reading | None:
    paths: list[Path] = []
    for batch, name in _entries(page, field):
        paths += page.uploaded(batch) if batch else [Path(name)]
    columns = tuple(filter(None, map(str.strip, page["corpus_column"].split(","))))
    return Reading(tuple(paths), columns, page["corpus_format"] or None, page["corpus_encoding"]) if paths else None


def _entries(page: Page, field: str) -> list[list[str]]:
    """On a shared server, only uploads."""
    return [[str(batch), str(name)] for batch, name in page[field] if batch or not page.manager.hosted]


def files_row(page: Page, field: str) -> Node:
    chips = [_chip(name, remove_files, field, batch, name) for batch, name in _entries(page, field)]
    path_box = h(
        "input",
        type="text",
        value="",
        size=30,
        placeholder="or a file's or folder's path, then Enter",
        aria_label="Path of a file or folder",
        spellcheck="false",
        data_enter=call(add_path, field),
        key=f"path {len(chips)}",
    )
    adder = upload_button("Add files", add_files, field, multiple=True, id="corpus-upload")
    return row(_label("Files"), chips, adder, not page.manager.hosted and path_box, key=field)


def encoding_box() -> Node:
    return select("Encoding", "corpus_encoding", ENCODINGS)


def reading_options() -> Child:
    column = text_box("Column", "corpus_column", size=14, placeholder="found by itself")
    return [column, select("Format", "corpus_format", FORMATS), encoding_box()]


@action
def add_files(page: Page, field: str, batch: str) -> None:
    page[field] = [*page[field], [batch, first_few([file.name for file in page.uploaded(batch)], 3)]]


@action
def add_path(page: Page, field: str, typed: str) -> None:
    if page.manager.hosted:
        raise ExplorerError("This server doesn't read its own disk for visitors. Upload the files.")
    # Windows' "Copy as path" adds quotes.
    if (path := str(typed).strip().strip('"')) and ["", path] not in page[field]:
        page[field] = [*page[field], ["", path]]


@action
def remove_files(page: Page, field: str, batch: str, name: str) -> None:
    page[field] = [entry for entry in page[field] if entry != [batch, name]]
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
    names = {source: tokenizer.name for source, tokenizer in told_apart(picker.loaded(page)).items()}
    chips = [_chip(names.get(source, source), remove_tokenizer, source) for source in others(page)]
    current = h(
        "span.chip", h("span", names.get(page["tokenizer"], page["tokenizer"])), title="Chosen at the top of the page"
    )
    box = picker.picker(page, "corpus_picked", "Add a tokenizer", id="corpus-tokenizer", placeholder="Add a tokenizer")
    return [
        row(_label("Tokenizers"), current, chips, box, key="tokenizers"),
        picker.picker_status(page, "corpus_picked"),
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
