"""A corpus's files, each with the settings that are its own."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from explorer.analysis.documents.records import JSONL_SUFFIXES, PARQUET_SUFFIXES
from explorer.analysis.documents.streams import codec_name, suffix_of
from explorer.core.errors import ExplorerError

T = TypeVar("T")
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

#: "text" is one document a file, and "lines" one a line.
FORMATS = ("text", "lines", "csv", "json", "parquet")
RECORD_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys(JSONL_SUFFIXES, "json"),
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
}


@dataclass(frozen=True)
class File:
    path: Path
    #: For messages: without the folders above the one that the user named.
    name: str
    size: int
    modified_ns: int
    in_folder: bool
    #: None goes by the name.
    format: str | None = None
    encoding: str = "utf-8"
    #: Whether the encoding was given for several files at once, some of which may be UTF-8.
    shares_encoding: bool = False
    columns: tuple[str, ...] = ()

    @property
    def stated_format(self) -> str | None:
        """The format that was given, or else the one that its name settles. A .json file's takes a look inside."""
        return self.format or RECORD_FORMATS.get(suffix_of(self.name))


def each_path(paths: Paths) -> list[str | os.PathLike[str]]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def list_files(paths: Paths) -> list[File]:
    """The files, and those under the folders, in order and each once, without hidden ones."""
    return list({file.path.resolve(): file for path in each_path(paths) for file in _files_at(path)}.values())


def _files_at(named: str | os.PathLike[str]) -> Iterator[File]:
    def refuse(error: OSError) -> None:
        raise error

    def described(path: Path, name: str, *, in_folder: bool) -> File:
        status = path.stat()
        return File(path, name, status.st_size, status.st_mtime_ns, in_folder)

    top = Path(os.path.expanduser(named))  # noqa: PTH111 (Path's raises for an unknown ~user)
    try:
        if not top.is_dir():
            file = described(top, top.name, in_folder=False)
            if not top.is_file():
                raise ExplorerError(f"{named} is not a file or folder. Write the text to a file first.")
            yield file
            return
        for folder, folders, names in os.walk(top, onerror=refuse):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in sorted(Path(folder, name) for name in names if not name.startswith(".")):
                if path.is_file():
                    yield described(path, path.relative_to(top).as_posix(), in_folder=True)
    except OSError as error:
        raise ExplorerError(f"{error.filename} can't be read: {error.strerror}. Check the path.") from None


def with_settings(
    files: Sequence[File],
    *,
    column: str | Sequence[str] | Mapping[str, str],
    format: str | Mapping[str, str] | None,
    encoding: str | Mapping[str, str],
) -> list[File]:
    """The files, with each setting given to those that it is for. Of two patterns that match, the later wins."""
    settled = dict(enumerate(files))
    for name, matched in _matches(files, column):
        for index in matched:
            settled[index] = replace(settled[index], columns=(name,) if isinstance(name, str) else tuple(name))
    for name, matched in _matches(files, encoding):
        codec = codec_name(name)
        for index in matched:
            settled[index] = replace(settled[index], encoding=codec, shares_encoding=len(matched) > 1)
    for name, matched in _matches(files, {} if format is None else format):
        if name not in FORMATS:
            raise ExplorerError(f"{name!r} is not a corpus format. Choose one of {', '.join(FORMATS)}.")
        is_mixed = len({suffix_of(files[index].name) for index in matched}) > 1
        for index in matched:
            if _takes_format(files[index], name, among_others=is_mixed):
                settled[index] = replace(settled[index], format=name)
    return list(settled.values())


def _takes_format(file: File, format: str, *, among_others: bool) -> bool:
    """Among files of several kinds, a format is for those whose names give none. Any but Parquet can be read whole."""
    suffix = suffix_of(file.name)
    if suffix in PARQUET_SUFFIXES:
        return False
    has_own = suffix in RECORD_FORMATS or suffix == ".json"
    return format == "text" or not (among_others and has_own)


def _matches(files: Sequence[File], setting: T | Mapping[str, T]) -> Iterator[tuple[T, list[int]]]:
    """Each of a setting's values, with the files that it is for."""
    if not isinstance(setting, Mapping):
        yield setting, list(range(len(files)))
        return
    for pattern, value in setting.items():
        matched = [index for index, file in enumerate(files) if _is_match(file, str(pattern))]
        if not matched:
            raise ExplorerError(f"No file of the corpus is named {pattern}. Give a name, or a pattern such as *.csv.")
        yield value, matched


def _is_match(file: File, pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in (file.name, str(file.path)))
