"""Encode what is being typed, without holding up the typing."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from explorer.core.encoding import Encoding
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.ui.framework.page import Loading, Page
from explorer.ui.reencoding import Reencoder

T = TypeVar("T")
#: The most characters that a slow tokenizer is given while the page waits.
SLOW_TEXT = 50_000
#: In a text with more characters than this, what is not in view at once waits until the typing pauses.
LONG_TEXT = 50_000
PAUSE_SECONDS = 0.4


class Tokenizing(Loading):
    """A slow tokenizer is at work on a long text."""

    def __init__(self, job: Job[Any]) -> None:
        self.job = job


def tokenized(
    page: Page, name: str, key: Hashable, make: Callable[[], T], *, by: Sequence[Tokenizer], characters: int
) -> T:
    """`page.memo`, or a job where a slow tokenizer would hold up the typing."""
    if characters <= SLOW_TEXT or not any(tokenizer.engine.is_slow for tokenizer in by):
        page.drop_job(name)
        return page.memo(name, key, make)
    # A running one can't be stopped, so keystrokes wait for it and don't each start another.
    job: Job[T] | None = page.current_job(name)
    if job is None or not job.running:
        job = page.job(name, key, lambda _: make())
    if job.key == key and job.error:
        raise job.error
    if job.key != key or job.result is None:
        raise Tokenizing(job)
    return job.result


def encoder(page: Page, name: str, tokenizer: Tokenizer) -> Callable[[str], Encoding]:
    """For one editor's text. After a keystroke it encodes only what lies around the edit."""
    options = encode_options(page)
    return page.memo(f"{name} encoder", (tokenizer, *options.values()), lambda: Reencoder(tokenizer, **options)).encode


def encode_options(page: Page) -> dict[str, Any]:
    """With its box not ticked, the tokenizer's own config decides whether special tokens are split."""
    return {
        "add_special_tokens": page["add_special_tokens"],
        "split_special_tokens": page["split_special_tokens"] or None,
    }
