"""From a source's name, or another library's object, to a Tokenizer."""

from os import PathLike
from pathlib import Path

from explorer import formats, sources
from explorer.core.progress import Progress
from explorer.core.tokenizer import Tokenizer


def load(
    source: str | PathLike[str] | object,
    *,
    token: str | bool | None = None,
    split_pattern: str | None = None,
    progress: Progress | None = None,
) -> Tokenizer:
    """Load a Hub id or URL, a folder, a file, a built-in or hosted model's name, or a live tokenizer object.

    `token` is a Hub token, by default this machine's login. `split_pattern` is for a rank file that isn't recognised.
    `progress` is called during a download, with its bytes.

    >>> load("mistral-v1").info.files
    ('tokenizer.model.v1',)
    """
    if isinstance(source, PathLike):
        # A path is never taken for a name or a Hub id.
        source = str(Path(source).absolute() if not str(source).startswith("~") else source)
    if not isinstance(source, str):
        # Imported here because counting by name shouldn't wait for it.
        from explorer.formats.live import from_object

        return from_object(source)
    files = sources.resolve(source, sources.Access(token=token, progress=progress))
    return formats.build(files, split_pattern=split_pattern)
