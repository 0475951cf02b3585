"""Tokenizers in a local folder or file."""

from pathlib import Path
from typing import BinaryIO

from explorer.sources.files import Files


class DiskFiles(Files):
    def __init__(self, path: Path, *, name: str | None = None) -> None:
        self.folder = path if path.is_dir() else path.parent
        listed = [*self.folder.glob("*"), *self.folder.glob("*/*")] if path.is_dir() else [path]
        sizes = {file.relative_to(self.folder).as_posix(): file.stat().st_size for file in listed if file.is_file()}
        super().__init__(name or path.resolve().name, sizes, chosen=None if path.is_dir() else path.name)

    def fetch(self, file: str) -> Path:
        return self.folder / file

    def open(self, file: str) -> BinaryIO:
        return self.fetch(file).open("rb")
