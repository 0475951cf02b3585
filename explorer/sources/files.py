"""The files of one tokenizer, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file, parse_json


class Files(ABC):
    """A folder's listing. Nothing is fetched until a format asks for it."""

    def __init__(self, name: str, sizes: Mapping[str, int], *, chosen: str | None = None, commit: str | None = None):
        #: What the user calls this tokenizer.
        self.name = name
        #: Each file's size, by its path from this folder, with "/" between parts.
        self.sizes = sizes
        #: The one file that the user pointed at, if they did.
        self.chosen = chosen
        self.commit = commit
        #: The files read so far, in order.
        self.used: list[str] = []
        #: Sentences for the user about how these files were found.
        self.notes: list[str] = []

    def __contains__(self, file: str) -> bool:
        return file in self.sizes

    @abstractmethod
    def fetch(self, file: str) -> Path:
        """The whole file, on this machine."""

    @abstractmethod
    def open(self, file: str) -> BinaryIO:
        """A seekable reader that fetches only what is read, for a file of any size."""

    def head(self, file: str, size: int = 4096) -> bytes:
        with self.open(file) as reader:
            return reader.read(size)

    def mark_used(self, file: str) -> None:
        if file not in self.used:
            self.used.append(file)

    def path(self, file: str) -> Path:
        limits.TOKENIZER_FILE.check(self.sizes[file])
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
