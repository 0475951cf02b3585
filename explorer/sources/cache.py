"""Files that are slow to download or to derive, kept on disk within a limit."""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from explorer.core import limits
from explorer.core.errors import ExplorerError

_PARTIAL = ".partial"
#: A partial file this old was left by a process that was killed.
_ABANDONED_SECONDS = 3600
#: No file counts for less, which bounds their number, and so the time that making room takes.
_SMALLEST_BYTES = 200_000

_making: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_making_guard = threading.Lock()


def folder() -> Path:
    if chosen := os.environ.get("EXPLORER_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "tokenizer-explorer"


def cached_file(key: str, make: Callable[[], bytes]) -> Path:
    """The file that holds `make()`, which is called only if nothing is kept under `key` yet.

    The key must name everything the content depends on. The file is whole or absent, never partly written.
    """
    path = _path(key)
    with _making_guard:
        lock = _making.setdefault(path.name, threading.Lock())
    with lock:
        with suppress(OSError):
            os.utime(path)
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises in a folder that can't be read)
            _store(path, make())
    return path


def recall(key: str) -> bytes | None:
    with suppress(OSError):
        data = _path(key).read_bytes()
        with suppress(OSError):
            os.utime(_path(key))
        return data
    return None


def remember(key: str, data: bytes) -> None:
    """Keep or replace something that the caller can do without, so that a full disk is no error."""
    with suppress(ExplorerError):
        _store(_path(key), data)


def _path(key: str) -> Path:
    return folder() / hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _store(path: Path, data: bytes) -> None:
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
    except OSError as error:
        raise ExplorerError(
            f"The cache folder can't be written to: {error.strerror}. "
            "Free some space, or set EXPLORER_CACHE to another folder."
        ) from error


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
            elif len(path.name) == 64 and set(path.name) <= set("0123456789abcdef"):
                kept.append((status.st_mtime, max(status.st_size, _SMALLEST_BYTES), path))
    total = needed + sum(size for _, size, _ in kept)
    for _, size, path in sorted(kept):
        if total <= limits.DISK_CACHE.value:
            break
        with suppress(OSError):
            path.unlink()
        total -= size
