"""Run a normalizer step by step, and find which stage changed what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from explorer.analysis.pipeline_tables import model_table, per_engine
from explorer.core.backend.byte_models import Normalizer
from explorer.core.engine import Engine
from explorer.core.offsets.character_sizes import GUARD

#: difflib is cubic at worst, so it only ever looks this far past a difference.
LOOKAHEAD = 48


@dataclass(frozen=True)
class Change:
    """`before[start:end]` became `after[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int

    def touches(self, start: int, end: int) -> bool:
        return self.start <= start <= self.end if start == end else self.start < end and start < self.end


@dataclass(frozen=True)
class Loss:
    """Text that decoding didn't give back."""

    char_start: int
    text: str
    decoded: str
    stage: str


def changes(before: str, after: str) -> list[Change]:
    """
    >>> changes("The  fox", "the fox")
    [Change(start=0, end=1, new_start=0, new_end=1), Change(start=4, end=5, new_start=4, new_end=4)]
    """
    found: list[Change] = []
    old = new = 0
    while old < len(before) or new < len(after):
        if before[old : old + 1] == after[new : new + 1]:
            old, new = old + 1, new + 1
            continue
        match = SequenceMatcher(None, before[old : old + LOOKAHEAD], after[new : new + LOOKAHEAD], autojunk=False)
        removed, inserted, _ = match.get_matching_blocks()[0]
        adjoins = found and (found[-1].end, found[-1].new_end) == (old, new)
        first = found.pop() if adjoins else Change(old, old, new, new)
        old, new = old + removed, new + inserted
        found.append(Change(first.start, old, first.new_start, new))
    return found


@per_engine
def normalizer_steps(engine: Engine) -> list[tuple[dict[str, Any], Normalizer]]:
    """Each step's settings, and that step alone."""
    return [(step, Normalizer([step])) for step in model_table(engine).stages["normalizer"]]


def normalize(engine: Engine, text: str, *, starts: bool, ends: bool) -> list[str]:
    """The text after each step. Unless it `starts` and `ends` its stretch, it is guarded from steps such as Strip."""
    left, right = "" if starts else GUARD, "" if ends else GUARD
    texts, results = [left + text + right, left], []
    # The steps below run unguarded, so an engine with limits on its patterns gets to refuse the texts first.
    engine.encode_batch(texts, split_special_tokens=True)
    for _, step in normalizer_steps(engine):
        texts = list(map(step, texts))
        results.append(texts[0].removeprefix(texts[1]).removesuffix(right))
    return results


def losses(
    text: str, decoded: str, stages: Sequence[tuple[str, str]], unknown: Sequence[tuple[int, int]], unknown_text: str
) -> list[Loss]:
    """Blame each difference on the model if it spans an unknown token, or else on the first stage that changed it."""
    # Surrogates, which no text holds, keep an unknown token and what it stands for from matching anything else.
    stand_in, masked = "\ud800", text
    for start, end in unknown:
        masked = masked[:start] + re.sub(r"\S", "\ud801", masked[start:end]) + masked[end:]
    if unknown and unknown_text and unknown_text not in text:
        decoded = decoded.replace(unknown_text, stand_in)
    found = changes(masked, decoded)
    changed = [(name, changes(text, output)) for name, output in stages] if found else []
    changed.insert(0, ("model", [Change(start, end, 0, 0) for start, end in unknown]))

    def stage(loss: Change) -> str:
        for name, made in changed[loss.start == loss.end :]:
            if any(change.touches(loss.start, loss.end) and _alike(change, loss) for change in made):
                return name
        return "decoder"

    return [
        Loss(
            loss.start,
            text[loss.start : loss.end],
            decoded[loss.new_start : loss.new_end].replace(stand_in, unknown_text),
            stage(loss),
        )
        for loss in found
    ]


def _alike(change: Change, loss: Change) -> bool:
    """Only a stage that wrote something can be the cause of an insertion."""
    return loss.start < loss.end or change.new_end - change.new_start > change.end - change.start
