"""Files that are slow to download or to derive, kept on disk within a limit.

An entry's name is the hash of its key and the checksum of its content, so one that was damaged is noticed and made
again.
"""

import hashlib
import os
import re
import tempfile
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from explorer.core import limits
from explorer.core.errors import ExplorerError

#: An entry's name. Those without a checksum are never read, only evicted.
_ENTRY = re.compile(r"[0-9a-f]{64}(-[0-9a-f]{8})?")
_PARTIAL = ".partial"
#: A partial file this old was left by a process that was killed.
_ABANDONED_SECONDS = 3600
#: No file counts for less, which bounds their number, and so the time that making room takes.
_SMALLEST_BYTES = 200_000

_making: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_making_guard = threading.Lock()


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "tokenizer-explorer")
    chosen = Path(os.environ.get("EXPLORER_CACHE") or default)
    try:
        return chosen.expanduser()
    except RuntimeError:
        raise ExplorerError(f"The cache folder {chosen} is in no known home folder. Set EXPLORER_CACHE.") from None


def cached_file(key: str, make: Callable[[], bytes]) -> Path:
    """The file that holds `make()`, which is called only if nothing is kept under `key` yet.

    The key must name everything the content depends on. The file is whole or absent, never partly written.
    """
    with _making_guard:
        lock = _making.setdefault(key, threading.Lock())
    with lock:
        if found := _find(key):
            return found[0]
        return _store(key, make())


def recall(key: str) -> bytes | None:
    found = _find(key)
    return found[1] if found else None


def remember(key: str, data: bytes) -> None:
    """Keep or replace something that the caller can do without, so that a full disk is no error."""
    with suppress(ExplorerError):
        _store(key, data)


def _stem(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _path(key: str, data: bytes) -> Path:
    return folder() / f"{_stem(key)}-{zlib.crc32(data):08x}"


def _versions(key: str) -> list[Path]:
    try:
        root, stem = folder(), _stem(key)
        return [root / name for name in os.listdir(root) if name.startswith(stem)]  # noqa: PTH208 (many times quicker)
    except (OSError, ExplorerError):
        return []


def _find(key: str) -> tuple[Path, bytes] | None:
    """The entry that is as it was written, marked as just used."""
    for path in _versions(key):
        with suppress(OSError):
            data = path.read_bytes()
            if path == _path(key, data):
                with suppress(OSError):
                    os.utime(path)
                return path, data
    return None


def _store(key: str, data: bytes) -> Path:
    path = _path(key, data)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_room(path.parent, len(data))
        handle, partial = tempfile.mkstemp(suffix=_PARTIAL, dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as writer:
                writer.write(data)
                writer.flush()
                os.fsync(handle)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)
        for version in _versions(key):
            if version != path:
                version.unlink(missing_ok=True)
    except OSError as error:
        raise ExplorerError(
            f"The cache folder can't be written to: {error.strerror}. "
            "Free some space, or set EXPLORER_CACHE to another folder."
        ) from error
    return path


def _make_room(root: Path, needed: int) -> None:
    """Delete the files used longest ago. EXPLORER_CACHE may hold other things, which are left alone."""
    kept = []
    for path in root.iterdir():
        # Another process may be deleting the same files.
        with suppress(OSError):
            status = path.stat()
            if path.suffix == _PARTIAL and path.name.startswith("tmp"):
                if time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
            elif _ENTRY.fullmatch(path.name):
                kept.append((status.st_mtime, max(status.st_size, _SMALLEST_BYTES), path))
    total = needed + sum(size for _, size, _ in kept)
    for _, size, path in sorted(kept):
        if total <= limits.DISK_CACHE.value:
            break
        with suppress(OSError):
            path.unlink()
        total -= size
