"""The one error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class ExplorerError(Exception):
    """Something a user can cause and fix. The message names the cause and the next step."""

    #: The option that is the way out, such as "split_pattern". Each interface names it in its own way.
    option: str | None = None

    def __init__(self, *args: object, option: str | None = None) -> None:
        super().__init__(*args)
        self.option = option


class OverLimit(ExplorerError):
    """A limit stopped the work. Trying it again in parts would only take longer."""


class NeedsSplitPattern(ExplorerError):
    """A rank file that isn't recognised. Loading it again with `split_pattern` works."""


class Truncated(ExplorerError):
    """A GGUF file that ends inside its metadata. A longer slice of the same file may load."""


@contextmanager
def engine_errors(message: str) -> Iterator[None]:
    """Report a failure of the Rust engine as `message`, with its words in place of `{reason}`."""
    try:
        yield
    except BaseException as error:
        # 0.23 raises a bare Exception. A Rust panic arrives as a BaseException whose class can't be imported.
        if isinstance(error, ValueError) or type(error) is Exception or type(error).__name__ == "PanicException":
            raise ExplorerError(message.replace("{reason}", str(error)[:300])) from error
        raise
