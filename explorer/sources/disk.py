"""Tokenizers in a local folder or file."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.sources import layout
from explorer.sources.files import Files

#: How many folders down a tokenizer is looked for. A repo in the Hub's cache has its own at two.
_DEPTH = 3
#: How many of a chosen file's neighbours are listed, besides the ones known by name.
_NEIGHBOURS = 2000


class DiskFiles(Files):
    def __init__(self, path: Path, *, name: str | None = None) -> None:
        # Not resolve(): in the Hub's cache a file is a link, and its companions lie beside the link.
        path = path.absolute()
        with reading(path):
            is_folder = path.is_dir()
            if not is_folder and not path.is_file():
                raise ExplorerError(f"{path} is not an ordinary file. Save the tokenizer to one, and open that.")
            self.folder = path if is_folder else path.parent
            found = _statuses(self.folder, _search(path) if is_folder else _beside(path))
        chosen = None if is_folder or layout.means_folder(path.name) else path.name
        named = self.folder.resolve() / (chosen or "")
        super().__init__(
            name or layout.name_of(named.parts[1:]),
            {file: status.st_size for file, status in found.items()},
            chosen=chosen,
            identity=(self.folder, *((file, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in found.items())),
        )

    def original(self, file: str) -> Path:
        return self.folder / file

    def fetch(self, file: str) -> Path:
        self.open(file).close()
        return self.folder / file

    def open(self, file: str) -> BinaryIO:
        with reading(file):
            return (self.folder / file).open("rb")


@contextmanager
def reading(what: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExplorerError(f"{what} can't be read: {error.strerror}. Check the path and its permissions.") from None


def _statuses(root: Path, names: Iterable[str]) -> dict[str, os.stat_result]:
    found = {}
    for name in sorted(set(names)):
        with suppress(OSError):
            if stat.S_ISREG((status := (root / name).stat()).st_mode):
                found[name] = status
    return found


def _beside(file: Path) -> Iterator[str]:
    yield from (file.name, *layout.USUAL_VOCABULARIES, *layout.COMPANIONS)
    for prefix in ("", f"{layout.TEMPLATE_FOLDER}/"):
        with suppress(OSError), os.scandir(file.parent / prefix) as entries:
            yield from (prefix + entry.name for entry in islice(entries, _NEIGHBOURS))


def _search(root: Path) -> Iterator[str]:
    """The files of a folder and its subfolders, going no deeper than a tokenizer."""
    pending, seen = [""], 0
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(root / prefix) as scan:
                entries = list(islice(scan, limits.FILES_LISTED.value + 1))
        except OSError:
            if not prefix:
                raise
            continue
        limits.FILES_LISTED.check(seen := seen + len(entries))
        yield from (prefix + entry.name for entry in entries)
        deeper = prefix.count("/") < _DEPTH and not any(
            layout.marks_tokenizer(entry.name) and not layout.NOT_A_MODEL.search(entry.name) for entry in entries
        )
        for entry in entries:
            with suppress(OSError):
                if entry.name == layout.TEMPLATE_FOLDER or (deeper and entry.name[0] != "." and entry.is_dir()):
                    pending.append(f"{prefix}{entry.name}/")
