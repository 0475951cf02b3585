"""Shape tokens into a model's input, as transformers does: frame, truncate, overflow and pad."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from explorer.core import limits
from explorer.core.encoding import Encoding, Run, Source
from explorer.core.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.core.tokenizer import Tokenizer

TRUNCATIONS = ("longest_first", "only_first", "only_second")
PADDINGS = ("longest", "max_length")
SIDES = ("left", "right")


@dataclass(frozen=True)
class Sizing:
    """The options that set an input's length."""

    truncation: str | None
    truncation_side: str
    max_length: int | None
    stride: int
    padding: str | None
    padding_side: str
    pad_to_multiple_of: int | None

    def __post_init__(self) -> None:
        choices = {"truncation": TRUNCATIONS, "padding": PADDINGS, "truncation_side": SIDES, "padding_side": SIDES}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise ExplorerError(f"{name} can't be {value!r}. Choose {' or '.join(allowed)}.")
        for name, least in {"max_length": 1, "stride": 0, "pad_to_multiple_of": 1}.items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int | np.integer) or value < least):
                raise ExplorerError(f"{name} can't be {value!r}. Give a whole number from {least} up.")
        if self.max_length is None and (self.truncation or self.padding == "max_length"):
            raise ExplorerError("This tokenizer's files give no length to truncate or pad to. Set max_length.")
        if self.stride and not self.truncation:
            raise ExplorerError("stride is the overlap of truncated windows. Set truncation and max_length too.")
        if self.pad_to_multiple_of and not self.padding:
            raise ExplorerError("pad_to_multiple_of applies to padding. Set padding too.")
        if self.truncation and self.pad_to_multiple_of and (self.max_length or 0) % self.pad_to_multiple_of:
            raise ExplorerError(
                f"max_length {self.max_length} is not a multiple of {self.pad_to_multiple_of}, "
                "so padding would undo the truncation. Change one of them."
            )


def assemble(
    tokenizer: "Tokenizer", inputs: Sequence[Sequence[Source]], sizing: Sizing, *, add_special_tokens: bool
) -> list[Encoding]:
    """The first window of each input, which is one text or a pair."""
    batch = [Windows(tokenizer, sources, sizing, add_special_tokens=add_special_tokens) for sources in inputs]
    width = _padded_length(max((windows.length for windows in batch), default=0), sizing)
    return [windows.first(width) for windows in batch]


class Windows:
    """One input, cut into the windows that fit `max_length`."""

    def __init__(
        self, tokenizer: "Tokenizer", sources: Sequence[Source], sizing: Sizing, *, add_special_tokens: bool
    ) -> None:
        self._tokenizer, self._sources, self._sizing = tokenizer, sources, sizing
        slots = tokenizer.frame.pair if len(sources) == 2 else tokenizer.frame.single
        self._slots = [slot for slot in slots if add_special_tokens or slot.sequence is not None]
        self._inserted = sum(len(slot.ids) for slot in self._slots)
        lengths = [len(source.ids) for source in sources]
        self._kept = _kept(lengths, self._inserted, sizing)
        self._starts = [_window_starts(length, size, sizing) for length, size in zip(lengths, self._kept, strict=True)]
        #: Of the first window, before padding.
        self.length = sum(self._kept) + self._inserted

    def first(self, width: int) -> Encoding:
        runs = self._runs([each[0] for each in self._starts], width)
        return Encoding(self._tokenizer, runs, partial(self.later, width))

    def later(self, width: int) -> list[Encoding]:
        if any(len(source.ids) and not size for source, size in zip(self._sources, self._kept, strict=True)):
            raise ExplorerError(
                f"max_length {self._sizing.max_length} leaves no room for a text beside the {self._inserted} inserted "
                "tokens, so no window can hold it. Raise it."
            )
        text, *pair = self._starts
        limits.WINDOW_TOKENS.check(np.prod([float(len(each)) for each in self._starts]) * max(width, self.length))
        # transformers' order: every later window of the first text, then the first one with the rest of its pair.
        later = [*product(text[1:], *pair), *list(product(text[:1], *pair))[1:]]
        return [Encoding(self._tokenizer, self._runs(window, width)) for window in later]

    def _runs(self, starts: Sequence[int], width: int) -> list[Run]:
        runs: list[Run] = []
        for slot in self._slots:
            if (n := slot.sequence) is not None:
                start, end = max(starts[n], 0), starts[n] + self._kept[n]
                runs.append(Run(self._sources[n].ids[start:end], slot.type_id, self._sources[n], start, n))
            elif not (slot.unless_typed and tuple(runs[-1].ids[-len(slot.ids) :]) == slot.ids):
                runs.append(Run(np.array(slot.ids, np.int64), slot.type_id))
        if (missing := width - sum(len(run.ids) for run in runs)) > 0:
            padding = Run(np.full(missing, _pad_id(self._tokenizer)), is_padding=True)
            runs.insert(0 if self._sizing.padding_side == "left" else len(runs), padding)
        return runs


def _kept(lengths: list[int], inserted: int, sizing: Sizing) -> list[int]:
    """How many tokens of each text a window holds."""
    if not sizing.truncation or sizing.max_length is None or sum(lengths) + inserted <= sizing.max_length:
        return lengths
    room = sizing.max_length - inserted
    if room < 0:
        raise ExplorerError(
            f"max_length {sizing.max_length} is less than the {inserted} tokens that this tokenizer inserts. Raise it."
        )
    kept = list(lengths)
    if sizing.truncation != "longest_first":
        cut = TRUNCATIONS.index(sizing.truncation) - 1
        if cut >= len(lengths):
            raise ExplorerError("only_second truncates a second text, and there is none. Give a text_pair.")
        kept[cut] -= sum(lengths) - room
        if kept[cut] < 1:
            raise ExplorerError(
                f"{sizing.truncation} can't reach max_length {sizing.max_length}: the rest of the input has "
                f"{sum(lengths) - lengths[cut] + inserted} tokens. Raise max_length, or choose longest_first."
            )
    elif len(lengths) == 1:
        kept = [room]
    else:
        shorter = int(lengths[0] > lengths[1])
        kept[shorter] = min(lengths[shorter], room // 2)
        kept[1 - shorter] = room - kept[shorter]
    return kept


def _window_starts(length: int, size: int, sizing: Sizing) -> range:
    """Where each window starts. From the left, the last one may start below 0, and is then shorter."""
    if size >= length or size == 0:
        return range(1)
    step = size - sizing.stride
    if step < 1:
        raise ExplorerError(
            f"stride {sizing.stride} must be less than the {size} tokens of text that a window holds. "
            "Lower it, or raise max_length."
        )
    if sizing.truncation_side == "left":
        return range(length - size, -step, -step)
    return range(0, length - size + step, step)


def _padded_length(length: int, sizing: Sizing) -> int:
    if not sizing.padding:
        return 0
    if sizing.padding == "max_length":
        length = sizing.max_length or 0
    length += -length % (sizing.pad_to_multiple_of or 1)
    limits.WINDOW_TOKENS.check(length)
    return length


def _pad_id(tokenizer: "Tokenizer") -> int:
    if (pad_id := tokenizer.special_id("pad_token")) is None:
        raise ExplorerError(f"{tokenizer.name} has no pad token. Name one with pad_token, such as its EOS token.")
    return pad_id
