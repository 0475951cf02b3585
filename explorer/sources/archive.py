"""Tokenizers in a zip, such as the page saves."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.sources.cache import cached_file
from explorer.sources.files import Files

#: Python unpacks other methods without a bound on their size.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED = 0x1


class Scratch(NamedTuple):
    folder: Path
    #: Called with a size before that much is written, and raises if there is no room.
    reserve: Callable[[int], None]


class ZipFiles(Files):
    """Members are unpacked when asked for, into `scratch` or else the cache, and never under their own names."""

    def __init__(self, path: Path, *, scratch: Scratch | None = None) -> None:
        self.archive, self.scratch = path.absolute(), scratch
        with self._opened() as archive:
            members, status = archive.infolist(), path.stat()
        limits.FILES_LISTED.check(len(members))
        named = {member.filename.replace("\\", "/").removeprefix("./"): member for member in members}
        named = {name: member for name, member in named.items() if _is_content(name)}
        # Zipping a folder puts everything under that folder's name.
        top = next(iter(named), "").partition("/")[0] + "/"
        top = top if all(name.startswith(top) for name in named) else ""
        self.members = {name.removeprefix(top): member for name, member in named.items()}
        super().__init__(
            path.stem,
            {name: member.file_size for name, member in self.members.items()},
            identity=(self.archive, status.st_size, status.st_mtime_ns, status.st_ctime_ns),
        )

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.archive) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError):
            raise ExplorerError(f"{self.archive.name} can't be read as a zip. Save or fetch it again.") from None

    def _unpacked(self, file: str) -> bytes:
        member = self.members[file]
        limits.TOKENIZER_FILE.check(member.file_size)
        if member.compress_type not in _METHODS or member.flag_bits & _ENCRYPTED:
            raise ExplorerError(
                f"{self.archive.name} has a password or an unusual compression. Unpack it, and open its files."
            )
        with self._opened() as archive, archive.open(member) as reader:
            # With no size given, it would unpack all there is before it looked at the stated one.
            return reader.read(member.file_size)

    def original(self, file: str) -> Path:
        return self.archive

    def fetch(self, file: str) -> Path:
        key = f"zip {self.identity} {file}"
        if not self.scratch:
            return cached_file(key, lambda: self._unpacked(file))
        path = self.scratch.folder / f".{hashlib.sha256(key.encode()).hexdigest()}"
        try:
            if not path.is_file() or path.stat().st_size != self.sizes[file]:
                data = self._unpacked(file)
                self.scratch.reserve(len(data))
                path.write_bytes(data)
        except OSError as error:
            raise ExplorerError(f"{file} can't be unpacked: {error.strerror}. Upload it unzipped.") from None
        return path

    def open(self, file: str) -> BinaryIO:
        return io.BytesIO(self._unpacked(file))


def _is_content(name: str) -> bool:
    """Not a folder, a hidden file, the Finder's notes, or a name that leads outside."""
    return len(name) < 1000 and all(part and part[0] != "." and part != "__MACOSX" for part in name.split("/"))
