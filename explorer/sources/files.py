"""The files of one tokenizer, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file, parse_json


class Files(ABC):
    """A folder's listing. Nothing is fetched until a format asks for it."""

    def __init__(
        self,
        name: str,
        sizes: Mapping[str, int],
        *,
        chosen: str | None = None,
        commit: str | None = None,
        identity: Hashable = None,
    ) -> None:
        #: What the user calls this tokenizer.
        self.name = name
        #: Each file's size, by its path from this folder, with "/" between parts.
        self.sizes = sizes
        #: The one file that the user pointed at, if they did.
        self.chosen = chosen
        self.commit = commit
        #: Where the files are and which version of them this is. Without one, they equal no others.
        self.identity = identity or object()
        #: The files read so far, in order.
        self.used: list[str] = []
        #: Sentences for the user about how these files were found.
        self.notes: list[str] = []
        self._fetched: set[str] = set()

    @property
    def key(self) -> Hashable:
        """Equal for two sets of files only if they give the same tokenizer, its name and notes included."""
        return self.identity, self.name, self.chosen, tuple(self.notes)

    def __contains__(self, file: str) -> bool:
        return file in self.sizes

    @abstractmethod
    def fetch(self, file: str) -> Path:
        """The whole file, on this machine."""

    @abstractmethod
    def open(self, file: str) -> BinaryIO:
        """A seekable reader that fetches only what is read, for a file of any size."""

    def original(self, file: str) -> Path | None:
        """The user's own file that this one is read from, which they might change. A download has none."""
        return None

    def head(self, file: str, size: int = 4096) -> bytes:
        with self.open(file) as reader:
            return reader.read(size)

    def mark_used(self, file: str) -> None:
        if file not in self.used:
            self.used.append(file)

    def path(self, file: str) -> Path:
        # An archive or a repo can hold any number of files that are each within the limit.
        fetched = self._fetched | {file}
        limits.TOKENIZER_FILE.check(sum(self.sizes[each] for each in fetched))
        limits.FILES_READ.check(len(fetched))
        self._fetched = fetched
        self.mark_used(file)
        return self.fetch(file)

    def read(self, file: str) -> bytes:
        return self.path(file).read_bytes()

    def text(self, file: str) -> str:
        return decode_file(self.read(file), file)

    def json(self, file: str) -> dict[str, Any]:
        """A file's JSON object, or an empty one if there is no such file."""
        value = parse_json(self.text(file), file) if file in self else {}
        if not isinstance(value, dict):
            raise ExplorerError(f"{file} should hold a JSON object. Fetch it again.")
        return value


class Selection(Files):
    """Files of other listings, under new names: a subfolder's, or an adapter's on top of its base model's."""

    def __init__(self, name: str, origins: Mapping[str, tuple[Files, str]], *, chosen: str | None = None) -> None:
        self.origins = origins
        parents = list(dict.fromkeys(files for files, _ in origins.values()))
        super().__init__(
            name,
            {file: files.sizes[original] for file, (files, original) in origins.items()},
            chosen=chosen,
            commit=parents[0].commit,
            identity=(*(files.identity for files in parents), *(original for _, original in origins.values())),
        )
        self.notes = [note for files in parents for note in files.notes]

    def original(self, file: str) -> Path | None:
        files, original = self.origins[file]
        return files.original(original)

    def fetch(self, file: str) -> Path:
        files, original = self.origins[file]
        return files.fetch(original)

    def open(self, file: str) -> BinaryIO:
        files, original = self.origins[file]
        return files.open(original)
