"""Where a tokenizer's files come from: disk, the Hub, or a built-in name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.sources import builtin
from explorer.sources.disk import DiskFiles
from explorer.sources.files import Files


@dataclass(frozen=True)
class Access:
    """What one caller may reach."""

    #: Whether a source may be a path on this machine.
    disk: bool = True
    #: A Hub token. None uses this machine's login, and False uses none.
    token: str | bool | None = None
    #: Called with a file's name, the bytes downloaded so far, and its size.
    progress: Callable[[str, int, int], None] | None = None


def resolve(source: str, access: Access) -> Files:
    if source in builtin.BUILTINS:
        return builtin.files(source)
    if access.disk and Path(source).expanduser().exists():
        return DiskFiles(Path(source).expanduser())
    raise ExplorerError(f"There is no file or folder {source}. Check the path.")
