"""Rewrites that keep a text's meaning, each measured by the tokens that it saves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.analysis.savings.rewrites import REWRITES, Original, Rewrite
from explorer.analysis.two_texts import TextVersion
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
    split_special_tokens: bool | None = None,
    progress: Progress = no_progress,
) -> list[Saving]:
    """The rewrites that make a text take fewer tokens, the largest saving first."""
    options: dict[str, Any] = {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
    original = Original(text)

    def version(each: str) -> TextVersion:
        return TextVersion(each, tokenizer.encode(each, **options))

    return measure_rewrites(text, lambda rewrite: rewrite.apply(original), version, progress)


def measure_rewrites(
    text: str, rewritten: Callable[[Rewrite], str], version: Callable[[str], TextVersion], progress: Progress
) -> list[Saving]:
    before, found = version(text), []
    for done, (code, rewrite) in enumerate(REWRITES.items()):
        progress("Trying rewrites", done, len(REWRITES))
        changed = rewritten(rewrite)
        if changed == text:
            continue
        after = version(changed)
        # An escape or a zero-width space may be there to keep "</s>" from becoming a control token.
        if after.count < before.count and _special_count(after) <= _special_count(before):
            found.append(Saving(code, rewrite.title, before.count, after.count, changed))
    return sorted(found, key=lambda saving: saving.after)


def _special_count(version: TextVersion) -> int:
    added = version.encoding.tokenizer.vocabulary.added
    special_ids = [token_id for token_id, token in added.items() if token.special]
    return int(np.isin(version.encoding.entries, special_ids).sum())
