"""Measure what the characters of a text become in its tokens. *Ink* is bytes other than ASCII whitespace."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints, code_points, edges_of, ranges, utf8_widths

WHITESPACE = b" \t\n\r\v\f"
IS_INK = np.isin(np.arange(256), list(WHITESPACE), invert=True)
# A character is measured between two of these, where nothing strips it or composes with it.
GUARD = "0"
# Stands between texts that are normalized in one go.
DIVIDER = "qzjq"
UNMEASURED, BLANK = -2, -1
MOST_REMEMBERED, LONGEST_REMEMBERED = 20_000, 8


@dataclass(frozen=True)
class Shapes:
    """Per token: its ink, and the whitespace before and after that. A token with no ink is all `lead`."""

    ink: Ints
    lead: Ints
    trail: Ints

    @classmethod
    def of(cls, data: bytes, starts: Ints, ends: Ints) -> "Shapes":
        is_ink = IS_INK[np.frombuffer(data, np.uint8)]
        ink_at = np.append(np.flatnonzero(is_ink), len(data))
        ink_before = edges_of(is_ink)
        first, after = ink_before[starts], ink_before[ends]
        ink = after - first
        return cls(ink, np.minimum(ink_at[first], ends) - starts, np.where(ink > 0, ends - ink_at[after - 1] - 1, 0))


class Meter:
    """Encodes small pieces of text, and remembers what each character yields."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._remembered: dict[str, list[int]] = {}

    @cached_property
    def shapes(self) -> Shapes:
        """By token id."""
        vocabulary = self.engine.vocabulary
        shapes = Shapes.of(vocabulary.blob, vocabulary.edges[:-1], vocabulary.edges[1:])
        for token_id, form in self.engine.normalized_forms().items():
            spaced = form.replace(vocabulary.notation.space_mark or " ", " ")
            shapes.ink[token_id] = len(spaced.encode().translate(None, WHITESPACE))
        return shapes

    @cached_property
    def unknown_ink(self) -> NDArray[np.int16]:
        """By code point, once `yields` has seen it: how much of its ink only the unknown token can stand for."""
        return np.zeros(0x110000, np.int16)

    @cached_property
    def _yield_table(self) -> NDArray[np.int16]:
        return np.full(0x110000, UNMEASURED, np.int16)

    def yields(self, codes: NDArray[np.uint32]) -> NDArray[np.int16]:
        """Per character: its ink, 0 where it is dropped, or BLANK."""
        table = self._yield_table
        yields = table.take(codes)
        if yields.min(initial=0) == UNMEASURED:
            new = _distinct(codes[yields == UNMEASURED])
            chars = [chr(code) for code in new.tolist()]
            ink, spaces, unknown = np.minimum(self._measure(chars), np.iinfo(np.int16).max)
            blank = (ink == 0) & ((spaces > 0) | np.array([char.isspace() for char in chars]))
            self.unknown_ink[new] = unknown
            table[new] = np.where(blank, BLANK, ink)
            yields = table.take(codes)
        return yields

    def measure(self, units: list[str]) -> tuple[Ints, Ints, Ints]:
        """The ink, the whitespace and the unknown part of the ink that each piece of text yields."""
        found = {unit: self._remembered.get(unit) for unit in units}
        if new := [unit for unit, amounts in found.items() if amounts is None]:
            measured = dict(zip(new, np.transpose(self._measure(new)).tolist(), strict=True))
            found |= measured
            self._remembered.update(item for item in measured.items() if len(item[0]) <= LONGEST_REMEMBERED)
            if len(self._remembered) > MOST_REMEMBERED:
                self._remembered = {}
        ink, spaces, unknown = np.array([found[unit] for unit in units], np.int64).reshape(-1, 3).T.copy()
        return ink, spaces, unknown

    def _measure(self, units: list[str]) -> tuple[Ints, Ints, Ints]:
        texts, vocabulary = [GUARD + unit + GUARD for unit in ["", *units]], self.engine.vocabulary
        try:
            encoded = self.engine.encode_batch(texts, split_special_tokens=True)
        except ExplorerError:
            # A model with no unknown token may fail on the guard itself.
            encoded = [np.zeros(0, np.int64)] * len(texts)
        ids, edges = np.concatenate(encoded), edges_of(np.array([len(each) for each in encoded]))
        is_unknown = ids == vocabulary.unknown_id
        known_ink, known_size, unknowns = (
            np.diff(edges_of(per_token)[edges])
            for per_token in (self.shapes.ink[ids] * ~is_unknown, vocabulary.sizes[ids] * ~is_unknown, is_unknown)
        )
        ink, size = known_ink.copy(), known_size.copy()
        hidden = np.flatnonzero(unknowns if len(ids) else np.ones(len(texts))).tolist()
        streamed = self._streamed([texts[index] for index in hidden])
        ink[hidden] = [len(data.translate(None, WHITESPACE)) for data in streamed]
        size[hidden] = [len(data) for data in streamed]
        ink, size, unknown, unknown_size = (row[1:] - row[0] for row in (ink, size, ink - known_ink, size - known_size))
        # The unknown part is -1 where it holds whitespace, or where known ink follows it, as in ½.
        comes_last = (unknowns == 1) & np.append(is_unknown, [False, False])[edges[1:] - 2]
        is_plain = (unknown_size == unknown) & ((unknown == 0) | (unknown == ink) | comes_last[1:])
        return np.maximum(ink, 0), size - ink, np.where(is_plain, unknown, -1)

    def _streamed(self, texts: list[str]) -> list[bytes]:
        """What each text is normalized to."""
        if len(texts) > 1:
            data = self.engine.stream(DIVIDER.join(["", *texts]), split_special_tokens=True).data
            prefix, *parts = data.split(DIVIDER.encode())
            if len(parts) == len(texts):
                return [prefix + part for part in parts]
        return [self.engine.stream(text, split_special_tokens=True).data for text in texts]

    @cached_property
    def keeps_ascii(self) -> bool:
        ink, spaces, _ = self.measure(["A", "\n", "  "])
        return np.array_equal(ink + spaces, [1, 1, 2])

    @cached_property
    def _composes(self) -> bool:
        ink, _, _ = self.measure(["e\u0301", "\u0301", "é"])
        return bool(ink[0] == ink[1] == ink[2] == 2)

    def edits(self, text: str) -> tuple[Ints, Ints, Ints]:
        """The start and end, in bytes, of each character or cluster that changes size or composes, and its new size."""
        codes = code_points(text)
        wide_at = np.flatnonzero(codes > 0x7F)
        wide = codes[wide_at]
        widths, yields = utf8_widths(wide), self.yields(wide)
        growth = np.where(yields == BLANK, 1, yields) - widths
        starts, ends = _clusters(wide_at, wide)
        units, which = _numbered(text, starts, ends)
        unit_growth = np.add(*self.measure(units)[:2]) - np.array([len(unit.encode()) for unit in units], np.int64)
        # A cluster is one edit only if it changes otherwise than its characters do one by one.
        first, after, grown = np.searchsorted(wide_at, starts), np.searchsorted(wide_at, ends), edges_of(growth)
        joined = unit_growth[which] != grown[after] - grown[first]
        if self._composes:
            # o and U+0323 become one letter of the same size.
            composed = [unit[0].isascii() and unicodedata.normalize("NFC", unit)[0] != unit[0] for unit in units]
            joined |= np.array(composed, bool)[which]
        growth[ranges(first[joined], (after - first)[joined])] = 0
        alone = np.flatnonzero(growth)
        starts, ends = np.append(starts[joined], wide_at[alone]), np.append(ends[joined], wide_at[alone] + 1)
        order, extra = np.argsort(starts), edges_of(widths - 1)
        starts, ends = (at + extra[np.searchsorted(wide_at, at)] for at in (starts[order], ends[order]))
        return starts, ends, ends - starts + np.append(unit_growth[which[joined]], growth[alone])[order]


class Ink:
    """The ink of one text, character by character."""

    def __init__(self, meter: Meter, text: str) -> None:
        self._meter, self._text = meter, text
        self.codes = code_points(text)
        yields = meter.yields(self.codes)
        self.blank_at = np.flatnonzero(yields == BLANK)
        self.amounts = np.maximum(yields, 0).astype(np.int32)
        #: Characters that act as one give their ink to the first, which then reaches to the end of the last.
        self.reach: dict[int, int] = {}

    def match(self, total: int, ids: Ints) -> None:
        """Join characters that were normalized together, until the text has as much ink as its tokens."""
        units = self._units(ids)
        while self.amounts.sum() != total and (spans := next(units, None)):
            self._join(*spans)
        if self.amounts.sum() > total:
            # Whitespace beyond ASCII is ink, until a normalizer strips it.
            self.amounts[: len(self._text) - len(self._text.lstrip())] = 0

    def of_unknown_tokens(self, known_before: Ints, known_total: int) -> Ints | None:
        """The ink of each unknown token, if the unknown characters lie exactly after this much known ink each."""
        unknown, unjoined = self._meter.unknown_ink.take(self.codes).astype(np.int32), self.amounts.copy()
        if self.amounts.sum() - unknown.sum() != known_total:
            self._join(*self._marked(), unknown)
        at = np.flatnonzero(unknown)
        known = np.cumsum(self.amounts - unknown, dtype=np.int32)
        begins = np.ones(len(at), bool)
        if self._meter.engine.fuses_unknown:
            # A run goes on over dropped characters, and ends at a blank or at known ink.
            begins[1:] = np.diff(known[at] + np.searchsorted(self.blank_at, at)) > 0
        if (
            unknown.min(initial=0) < 0
            or known[-1:].sum() != known_total
            or not np.array_equal(known[at[begins]], known_before)
        ):
            self.amounts, self.reach = unjoined, {}
            return None
        return np.diff(edges_of(unknown[at])[np.append(np.flatnonzero(begins), len(at))])

    def _marked(self) -> tuple[Ints, Ints]:
        wide_at = np.flatnonzero(self.codes > 0x7F)
        return _clusters(wide_at, self.codes[wide_at])

    def _units(self, ids: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The starts and ends of runs of characters that may be normalized as one, from the likeliest kind on."""
        yield self._marked()
        added = self._meter.engine.added_tokens
        used = [added[token_id] for token_id in _distinct(ids).tolist() if token_id in added]
        # The lookbehind tries a run of whitespace once, and not from each of its characters.
        tokens = "|".join(
            r"(?:(?<!\s)\s++)?" * token.lstrip + re.escape(token.content) + r"\s*" * token.rstrip
            for token in sorted(used, key=lambda token: -len(token.content))
        )
        # `` becomes " in ALBERT.
        for pattern in filter(None, [tokens, r"([^\w\s])\1", r"\S{2,}"]):
            starts, ends = (
                np.array([match.span() for match in re.finditer(pattern, self._text)], np.int64).reshape(-1, 2).T
            )
            yield starts, ends

    def _join(self, starts: Ints, ends: Ints, unknown: NDArray[np.int32] | None = None) -> None:
        """Make one of each of these spans that yields something else than its characters do one by one."""
        if not len(starts):
            return
        units, which = _numbered(self._text, starts, ends)
        ink, _, unknown_ink = self._meter.measure(units)
        whole = {
            token.content: token_id
            for token_id, token in self._meter.engine.added_tokens.items()
            if token.special or token.lstrip or token.rstrip or not token.normalized
        }
        for index, unit in enumerate(units):
            if (token_id := whole.get(unit, whole.get(unit.strip()))) is not None:
                ink[index] = self._meter.shapes.ink[token_id]
        rows = [(self.amounts, ink[which]), *([] if unknown is None else [(unknown, unknown_ink[which])])]
        members, edges = ranges(starts, ends - starts), edges_of(ends - starts)
        off = np.any(
            [(wanted >= 0) & (wanted != np.diff(edges_of(row[members])[edges])) for row, wanted in rows], axis=0
        )
        for row, wanted in rows:
            row[ranges(starts[off], (ends - starts)[off])] = 0
            row[starts[off]] = wanted[off]
        self.reach.update(zip(starts[off].tolist(), ends[off].tolist(), strict=True))


def _numbered(text: str, starts: Ints, ends: Ints) -> tuple[list[str], Ints]:
    """The distinct pieces of text among these spans, and which one each span holds."""
    numbers: dict[str, int] = {}
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    which = np.array([numbers.setdefault(text[start:end], len(numbers)) for start, end in spans], np.int64)
    return list(numbers), which


def _clusters(at: Ints, codes: NDArray[np.uint32]) -> tuple[Ints, Ints]:
    """The spans of characters with their combining marks, from the places and codes of all that could be marks."""
    distinct = _distinct(codes)
    combines = np.zeros(distinct.max(initial=0) + 1, bool)
    combines[distinct] = [_combines(chr(code)) for code in distinct.tolist()]
    marks = at[combines.take(codes)]
    begins = np.diff(marks, prepend=-2) > 1
    return np.maximum(marks[begins] - 1, 0), marks[np.roll(begins, -1)] + 1


@lru_cache(maxsize=1 << 16)
def _combines(char: str) -> bool:
    hangul_tail = "\u1160" <= char <= "\u11ff" or "\u314f" <= char <= "\u3163" or "\uffc2" <= char <= "\uffdc"
    return hangul_tail or char in "\uff9e\uff9f\u200c\u200d\u0e33\u0eb3" or unicodedata.category(char)[0] == "M"


def _distinct(values: NDArray[np.integer]) -> Ints:
    return np.flatnonzero(np.bincount(values))
