"""Rewrites that keep a text's meaning, each measured by the tokens that it saves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.savings.rewrites import REWRITES, Original, Rewrite
from explorer.core.progress import Progress, no_progress
from explorer.core.tokenizer import Tokenizer


@dataclass(frozen=True)
class Saving:
    code: str
    title: str
    #: The counts of the whole text, without and with this one rewrite.
    before: int
    after: int
    #: The rewritten text, or the rewritten request's JSON.
    text: str = field(repr=False)

    @property
    def saved(self) -> int:
        return self.before - self.after


def savings(
    tokenizer: Tokenizer,
    text: str,
    *,
    add_special_tokens: bool = True,
    split_special_tokens: bool = False,
    progress: Progress = no_progress,
) -> list[Saving]:
    """The rewrites that make a text take fewer tokens, the largest saving first."""
    options: dict[str, Any] = {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
    original = Original(text)
    return measure_rewrites(
        text, lambda rewrite: rewrite.apply(original), lambda each: tokenizer.count(each, **options), progress
    )


def measure_rewrites(
    text: str, rewritten: Callable[[Rewrite], str], count: Callable[[str], int], progress: Progress
) -> list[Saving]:
    before, found = count(text), []
    for done, (code, rewrite) in enumerate(REWRITES.items()):
        progress("Trying rewrites", done, len(REWRITES))
        changed = rewritten(rewrite)
        if changed != text and (after := count(changed)) < before:
            found.append(Saving(code, rewrite.title, before, after, changed))
    return sorted(found, key=lambda saving: saving.after)
