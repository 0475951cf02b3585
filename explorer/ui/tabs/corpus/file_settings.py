"""How each file is read. A format, an encoding or a column is set for one file, and leaves with it."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from explorer.analysis.documents import Corpus, FileReading
from explorer.analysis.documents.listing import RECORD_FORMATS
from explorer.analysis.documents.streams import suffix_of
from explorer.core.wording import counted, shorten
from explorer.reports.blocks import Literally
from explorer.reports.corpus import records_first
from explorer.ui.framework.nodes import Child, Node, button, call, fold, h, row
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.corpus import inputs
from explorer.ui.widgets.table import Column, cell, table

FORMATS = {
    "": "By its name",
    "text": "Text, one document",
    "lines": "Text, a document a line",
    "csv": "CSV or TSV",
    "json": "JSONL or JSON",
    "parquet": "Parquet",
}
ENCODINGS = {
    "utf-8": "UTF-8, or by its BOM",
    "cp1252": "Western (cp1252)",
    "cp1250": "Central European (cp1250)",
    "cp1251": "Cyrillic (cp1251)",
    "gb18030": "Chinese (GB18030)",
    "big5hkscs": "Chinese (Big5)",
    "cp932": "Japanese (cp932)",
    "cp949": "Korean (cp949)",
    "mac-roman": "Mac Roman",
    "utf-16-le": "UTF-16 with no BOM",
}
OPTIONS = ("format", "encoding", "column")


class Setting(NamedTuple):
    field: str
    #: The key of the entry that the file came with.
    entry: str
    #: The file's path from that entry's folder, or "*.csv" for all of its kind.
    target: str
    option: str
    value: str


@dataclass(frozen=True)
class ChosenFiles:
    """A `Corpus` that is yet to be listed, which takes too long for a keystroke."""

    paths: tuple[Path, ...]
    #: Each an option, a pattern for whole paths, and a value.
    settings: tuple[tuple[str, str, str], ...] = ()

    def corpus(self) -> Corpus:
        files = Corpus(self.paths).files
        options: dict[str, dict[str, str]] = {option: {} for option in OPTIONS}
        for option, pattern, value in self.settings:
            # A file may have left its folder since it was given a setting.
            if any(fnmatchcase(str(file.path), pattern) for file in files):
                options[option][pattern] = value
        return Corpus(self.paths, **options)


def selection(page: Page, field: str) -> ChosenFiles | None:
    paths: list[Path] = []
    settings: list[tuple[str, str, str]] = []
    for entry in inputs.entries(page, field):
        paths += entry.paths(page)
        for each in _settings(page):
            if (each.field, each.entry) == (field, entry.key) and each.option in OPTIONS:
                settings.append((each.option, _pattern(_root(page, entry), each.target), each.value))
    return ChosenFiles(tuple(paths), tuple(settings)) if paths else None


def _settings(page: Page) -> list[Setting]:
    return [Setting(*map(str, each)) for each in page["corpus_file_settings"]]


def _root(page: Page, entry: inputs.Chip) -> Path:
    return page.session.upload_folder(entry.batch) if entry.batch else entry.paths(page)[0]


def _pattern(root: Path, target: str) -> str:
    if target.startswith("*."):
        return str(Path(glob.escape(str(root)), "*" + glob.escape(target[1:])))
    return glob.escape(str(root / target))


def _kind(target: str) -> str:
    return "*" + Path(target).suffix


def controls(page: Page, field: str, path: Path, columns: Sequence[str]) -> Child:
    """One file's settings."""
    entry = next((each for each in inputs.entries(page, field) if path.is_relative_to(_root(page, each))), None)
    if entry is None:
        return None
    target = path.relative_to(_root(page, entry)).as_posix()
    values = _values(page, field, entry.key, target)

    def chooser(option: str, choices: Mapping[str, str]) -> Node:
        chosen = values.get(option, "")
        options = [h("option", label, value=value, selected=value == chosen) for value, label in choices.items()]
        change = call(set_option, field, entry.key, target, option)
        select = h("select", options, data_input=change, key=f"{entry.key} {target} {chosen}")
        return h("label.labelled", option.capitalize(), select)

    format = values.get("format") or RECORD_FORMATS.get(suffix_of(path.name))
    column_choices = {"": "Automatic"} | {name: shorten(name, 30) for name in columns if name}
    if format == "csv":
        column_choices |= {str(number): f"Number {number}, no header" for number in range(1, len(columns) + 1)}
    has_others = bool(values) and target != "." and _kind(target) != "*"
    return row(
        len(column_choices) > 1 and chooser("column", column_choices),
        format not in ("json", "parquet") and chooser("encoding", ENCODINGS),
        RECORD_FORMATS.get(suffix_of(path.name)) != "parquet" and chooser("format", FORMATS),
        has_others and button(f"Use for all {_kind(target)}", set_for_kind, field, entry.key, target, look="link"),
    )


def _values(page: Page, field: str, entry: str, target: str) -> dict[str, str]:
    mine = (each for each in _settings(page) if each[:2] == (field, entry) and each.target in (target, _kind(target)))
    return {each.option: each.value for each in mine}


@action
def set_option(page: Page, field: str, entry: str, target: str, option: str, value: str) -> None:
    """Going back to the default also takes back what was set for all files of the kind."""
    replaced = [target] if value else [target, _kind(target)]
    kept = [
        list(each)
        for each in _settings(page)
        if (each.field, each.entry, each.option) != (field, entry, option) or each.target not in replaced
    ]
    page["corpus_file_settings"] = [*kept, [field, entry, target, option, value]] if value else kept


@action
def set_for_kind(page: Page, field: str, entry: str, target: str) -> None:
    for option, value in _values(page, field, entry, target).items():
        set_option(page, field, entry, _kind(target), option, value)


def reset_button(page: Page, field: str) -> Child:
    """The way out of an error that a setting caused and that names no file."""
    if any(each.field == field for each in _settings(page)):
        return button("Reset the files' settings", reset, field)
    return None


@action
def reset(page: Page, field: str) -> None:
    page["corpus_file_settings"] = [list(each) for each in _settings(page) if each.field != field]


@dataclass
class OpenSettings:
    """The file whose settings are shown."""

    path: Path | None = None
    #: The files in the table. The browser knows them by number, since an upload's path is the server's own.
    listed: Sequence[Path] = ()


def readings_fold(page: Page, field: str, readings: Sequence[FileReading]) -> Node:
    """Each file's first documents as they were read, and the settings of the one that is clicked."""

    def content() -> Child:
        files = records_first(readings)
        wanted = page.state(OpenSettings).path
        chosen = next((each for each in files if each.file.path == wanted), files[0])
        columns: list[Column[int]] = [
            Column("File", lambda index: files[index].file.name),
            Column("Read as", lambda index: _how(files[index])),
            Column("First documents", lambda index: _first_documents(files[index])),
        ]
        rows = table(
            page,
            "corpus readings",
            range(len(files)),
            columns,
            key=tuple(each.file for each in files),
            click=lambda index: call(choose, index),
            is_current=lambda index: files[index] is chosen,
            page_size=20,
            id="corpus-readings",
        )
        page.state(OpenSettings).listed = [each.file.path for each in files]
        return [row(h("b", chosen.file.name), controls(page, field, chosen.file.path, chosen.columns)), rows]

    return fold(page, f"How {counted(len(readings), 'file was', 'files were')} read", "corpus_readings_open", content)


def _how(reading: FileReading) -> str:
    if reading.format is None:
        return f"left out: {reading.how}"
    return reading.how if reading.encoding == "utf-8" else f"{reading.how}, in {reading.encoding}"


def _first_documents(reading: FileReading) -> Node:
    # On a narrow screen the table scrolls sideways, so that each document stays on one line.
    return h("", (h("", cell(Literally(text))) for text in reading.first_documents), style="width: max-content")


@action
def choose(page: Page, index: int) -> None:
    state = page.state(OpenSettings)
    if int(index) in range(len(state.listed)):
        state.path = state.listed[int(index)]
