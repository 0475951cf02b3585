"""From a source's name to a Tokenizer."""

from os import PathLike, fspath

from explorer import formats, sources
from explorer.core.tokenizer import Tokenizer


def load(
    source: str | PathLike[str], *, token: str | bool | None = None, split_pattern: str | None = None
) -> Tokenizer:
    """Load a Hub id or URL, a folder, a file, or a built-in name.

    `token` is a Hub token, by default this machine's login. `split_pattern` is for a rank file that isn't recognised.
    """
    return formats.build(sources.resolve(fspath(source), sources.Access(token=token)), split_pattern=split_pattern)
