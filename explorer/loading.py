"""From a source's name to a Tokenizer."""

from os import PathLike
from pathlib import Path

from explorer import formats, sources
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer


def load(
    source: str | PathLike[str],
    *,
    token: str | bool | None = None,
    split_pattern: str | None = None,
    progress: sources.Progress | None = None,
) -> Tokenizer:
    """Load a Hub id or URL, a folder, a file, or a built-in name.

    `token` is a Hub token, by default this machine's login. `split_pattern` is for a rank file that isn't recognised.
    `progress` is called during a download with the file's name, the bytes so far, and the bytes in all.

    >>> load("mistral-v1").info.files
    ('tokenizer.model.v1',)
    """
    if isinstance(source, PathLike):
        # A path is never taken for a name or a Hub id.
        source = str(Path(source).absolute() if not str(source).startswith("~") else source)
    if not isinstance(source, str):
        raise ExplorerError(f"Expected a tokenizer's name or path, got {type(source).__name__}. Give one as text.")
    files = sources.resolve(source, sources.Access(token=token, progress=progress))
    return formats.build(files, split_pattern=split_pattern)
