"""Which files take the tokens: each text file of some files and folders, counted whole."""

import mimetypes
import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import webencodings

from explorer.analysis.documents.counting import count_each
from explorer.analysis.documents.listing import Paths, each_path
from explorer.analysis.documents.streams import is_full_of_nuls
from explorer.analysis.files.walking import excluding, files_under, is_excluded
from explorer.core import limits
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress
from explorer.core.text import decode_file
from explorer.core.tokenizer import Tokenizer

#: How much of a file's start tells whether it is binary. Git looks as far.
START_BYTES = 8000


@dataclass(frozen=True)
class FoundFile:
    path: str
    location: str
    size: int


@dataclass(frozen=True)
class FileCount:
    #: Starting as the user wrote it, with forward slashes.
    path: str
    count: int


@dataclass(frozen=True)
class SkippedFile:
    path: str
    reason: str
    #: True for a text that couldn't be counted, without which the total is only a lower bound.
    is_text: bool


@dataclass(frozen=True)
class FileCounts:
    tokenizer: str
    #: The largest first.
    files: Sequence[FileCount]
    skipped: Sequence[SkippedFile]
    #: The tokenizer's own notes.
    notes: Sequence[str]
    #: Where each path lies on the disk.
    found: Mapping[str, FoundFile] = field(repr=False)

    @cached_property
    def count(self) -> int:
        return sum(file.count for file in self.files)

    @property
    def uncounted(self) -> list[SkippedFile]:
        return [file for file in self.skipped if file.is_text]

    @cached_property
    def folders(self) -> list[FileCount]:
        """Each folder's total, the largest first, without the folders that hold all of the files."""
        counts_in: defaultdict[str, list[int]] = defaultdict(list)
        for file in self.files:
            counts_in[posixpath.dirname(file.path)].append(file.count)
        tokens, files = Counter[str](), Counter[str]()
        for innermost, counts in counts_in.items():
            for folder in _with_parents(innermost):
                tokens[folder] += sum(counts)
                files[folder] += len(counts)
        totals = [FileCount(folder, tokens[folder]) for folder in tokens if files[folder] < len(self.files)]
        return sorted(totals, key=_largest_first)


def count_files(
    tokenizer: Tokenizer,
    paths: Paths | Mapping[str, Path],
    *,
    exclude: str | Sequence[str] = (),
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
    progress: Progress = no_progress,
) -> FileCounts:
    """Count each text file whole, whatever its name. A folder is read as git sees it.

    `exclude` takes patterns in .gitignore's syntax. `paths` may be a dict whose keys are the names to report.
    """
    progress("Listing files", 0, 0)
    found, skipped = find_files(paths, exclude=exclude)
    total_bytes = sum(file.size for file in found)

    def texts() -> Iterator[tuple[str, str]]:
        bytes_read = 0
        for file in found:
            progress("Counting", bytes_read, total_bytes)
            bytes_read += file.size
            text = read_text(file)
            if isinstance(text, SkippedFile):
                skipped.append(text)
            else:
                yield file.path, text

    counted = count_each(
        tokenizer,
        texts(),
        add_special_tokens=add_special_tokens,
        split_special_tokens=split_special_tokens,
    )
    files = sorted((FileCount(path, count) for path, count in counted), key=_largest_first)
    skipped.sort(key=lambda file: file.path)
    return FileCounts(tokenizer.name, files, skipped, tokenizer.info.notes, {file.path: file for file in found})


def find_files(
    paths: Paths | Mapping[str, Path], *, exclude: str | Sequence[str] = ()
) -> tuple[list[FoundFile], list[SkippedFile]]:
    """The files to read, each once, and the links and devices that were passed over."""
    named = paths if isinstance(paths, Mapping) else {PurePath(path).as_posix(): path for path in each_path(paths)}
    patterns = [exclude] if isinstance(exclude, str) else list(exclude)
    found: dict[str, FoundFile | SkippedFile] = {}
    try:
        for name, path in named.items():
            for location, file in _files_at(name, Path(os.path.expanduser(path)), patterns):  # noqa: PTH111
                found.setdefault(location, file)
    except OSError as error:
        raise ExplorerError(f"{error.filename} can't be read: {error.strerror}. Check the path.") from None
    if not found and not patterns:
        raise ExplorerError("There are no files to count, or git ignores them all. Check the path.")
    files = [file for file in found.values() if isinstance(file, FoundFile)]
    return files, [file for file in found.values() if isinstance(file, SkippedFile)]


def _files_at(name: str, path: Path, patterns: Sequence[str]) -> Iterator[tuple[str, FoundFile | SkippedFile]]:
    """Each file after its real path, which tells when two names mean one file."""
    size, top = path.stat().st_size, path.resolve()
    exclusions = excluding(patterns, top)
    if not top.is_dir():
        if not is_excluded(top.as_posix(), exclusions):
            yield str(top), FoundFile(name, str(path), size)
        return
    for relative, entry in files_under(top, exclusions):
        shown = relative if name == "." else posixpath.join(name, relative)
        location = os.path.normpath(entry.path)
        if entry.is_file(follow_symlinks=False):
            yield location, FoundFile(shown, location, entry.stat().st_size)
        else:
            yield location, SkippedFile(shown, "a link" if entry.is_symlink() else "not a regular file", is_text=False)


def read_text(file: FoundFile) -> str | SkippedFile:
    """A file's text, or why it has none."""
    try:
        with open(file.location, "rb") as reader:  # noqa: PTH123 (a Path for each of thousands of files is slow)
            data = reader.read(START_BYTES)
            if _is_binary(data, file.path):
                return SkippedFile(file.path, "binary", is_text=False)
            # A pipe, as the shell's <(...) gives, has no size.
            data += reader.read() if 0 < file.size <= limits.TEXT.value else reader.read(limits.TEXT.value)
    except OSError as error:
        return SkippedFile(file.path, f"can't be read: {error.strerror}", is_text=True)
    if len(data) > limits.TEXT.value:
        return SkippedFile(file.path, f"over the limit of {limits.TEXT}", is_text=True)
    try:
        text = decode_file(data, file.path)
    except ExplorerError:
        text = None
    if text is not None and not ("\0" in text and is_full_of_nuls(text)):
        return text
    if b"\0" in data and not _is_named_as_text(file.path):
        return SkippedFile(file.path, "binary", is_text=False)
    return SkippedFile(file.path, "not UTF-8 text", is_text=True)


def _is_binary(start: bytes, name: str) -> bool:
    """Whether a file's start shows that it is no text, so that the rest needn't be read."""
    if start.startswith(b"%PDF-"):
        return True
    if b"\0" not in start or _is_named_as_text(name):
        return False
    # UTF-16 has NULs too, and a byte-order mark.
    return is_full_of_nuls(webencodings.decode(start, webencodings.UTF8)[0])


def _is_named_as_text(name: str) -> bool:
    """A .txt or .py file that is full of NULs is UTF-16 without its mark: a text, though one that can't be read."""
    suffix = posixpath.splitext(name)[1].lower()
    return suffix in (".md", ".json", ".jsonl") or mimetypes.types_map.get(suffix, "").startswith("text/")


def _with_parents(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        parent = posixpath.dirname(folder)
        folder = "" if parent == folder else parent


def _largest_first(file: FileCount) -> tuple[int, str]:
    return -file.count, file.path
