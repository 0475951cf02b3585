"""The file that `chat --fit` writes, for one request or a set."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from explorer.core.errors import ExplorerError


@contextmanager
def fitted_output(args: Namespace, what: str) -> Iterator[Path]:
    """The path of `--output`, unless it is the input, which `what` names. A failure to write there is reported."""
    path = Path(args.output)
    try:
        if args.file != "-" and path.exists() and path.samefile(args.file):
            raise ExplorerError(f"{path} is the {what} itself, whose dropped turns would be lost. Choose another name.")
        yield path
    except OSError as error:
        raise ExplorerError(f"{path} can't be written: {error.strerror}. Choose another place.") from None
