"""Find each token's place in the text, for every format.

Where the tokens' bytes are the text's, that is a running sum, shifted at the few characters that changed size.
Otherwise the two are matched by *ink*: bytes other than ASCII whitespace. Encoding each distinct character once
tells how much ink it yields, so a running sum over the characters meets a running sum over the tokens. The
whitespace that tokens hold is then matched with the text's *blanks*, backwards from the next ink.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.tiling import tile, typed
from explorer.core.vocabulary import Bytes, Ints, Kind, code_points, edges_of, utf8_widths

WHITESPACE = b" \t\n\r\v\f"
IS_INK = np.isin(np.arange(256), list(WHITESPACE), invert=True)
# A character is measured between two of these, where nothing strips it or composes with it.
GUARD = "0"
# Stands between texts that are normalized in one go.
DIVIDER = "qzjq"
UNMEASURED, BLANK = -2, -1


@dataclass(frozen=True)
class Spans:
    offsets: Ints
    byte_offsets: Ints
    kind_codes: Bytes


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


class Aligner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._vocabulary = engine.vocabulary
        self._char_counts = self._vocabulary.sum_per_token(self._vocabulary.byte_array & 0xC0 != 0x80)

    def align(self, text: str, ids: Ints, *, split_special_tokens: bool) -> Spans:
        kind_codes = self._vocabulary.kind_codes[ids]
        unknown = np.flatnonzero(kind_codes == Kind.UNKNOWN.code)
        if not len(unknown) and (spans := self._verbatim(text, ids, kind_codes) or self._edited(text, ids, kind_codes)):
            return spans
        shapes = Shapes(self._shapes.ink[ids], self._shapes.lead[ids], self._shapes.trail[ids])
        if len(unknown):
            stream = self._engine.stream(text, split_special_tokens=split_special_tokens)
            edges = tile(self._engine, ids, stream)
            gaps = Shapes.of(stream.data, edges[unknown], edges[unknown + 1])
            shapes.ink[unknown], shapes.lead[unknown], shapes.trail[unknown] = gaps.ink, gaps.lead, gaps.trail
            kind_codes[unknown[typed(stream, edges[unknown])]] = Kind.SPECIAL.code
        return Spans(*self._normalized(text, ids, shapes), kind_codes)

    def _verbatim(self, text: str, ids: Ints, kind_codes: Bytes) -> Spans | None:
        data = np.frombuffer(text.encode(), np.uint8)
        edges = edges_of(self._vocabulary.sizes[ids])
        if edges[-1] != len(data) or not len(data):
            return None
        first_bytes = self._vocabulary.first_bytes[ids]
        if not np.array_equal(data.take(edges[:-1], mode="clip"), first_bytes):
            return None
        byte_offsets = _pairs(edges[:-1], edges[1:])
        if len(data) == len(text):
            return Spans(byte_offsets, byte_offsets, kind_codes)
        chars = edges_of(self._char_counts[ids])
        if chars[-1] != len(text):
            return None
        return Spans(_pairs(chars[:-1] - (first_bytes & 0xC0 == 0x80), chars[1:]), byte_offsets, kind_codes)

    def _edited(self, text: str, ids: Ints, kind_codes: Bytes) -> Spans | None:
        """Where the text only got a space before it, and other forms of some characters beyond ASCII, as by NFC."""
        if not len(ids) or not text or not self._keeps_ascii:
            return None
        data = np.frombuffer(text.encode(), np.uint8)
        edit_starts, edit_ends, sizes = self._edits(text)
        growth = edges_of(sizes - (edit_ends - edit_starts))
        edges, first_bytes = edges_of(self._vocabulary.sizes[ids]), self._vocabulary.first_bytes[ids]
        prefix = edges[-1] - len(data) - growth[-1]
        if prefix not in (0, first_bytes[0] == ord(" ")) or not sizes.all():
            return None
        edges -= prefix
        # For each edit: the first boundary between tokens that is past its start, and the first at or past its end.
        inside = np.searchsorted(edges, edit_starts + growth[:-1], "right")
        after = np.searchsorted(edges, edit_ends + growth[1:])
        edges -= np.repeat(growth, np.diff(after, prepend=0, append=len(edges)))
        edges[0] = 0
        cut = np.repeat(np.arange(len(sizes)), after - inside)
        cuts = np.arange(len(cut)) + (inside - edges_of(after - inside)[:-1])[cut]
        edges[cuts] = edit_starts[cut]
        byte_offsets = _pairs(edges[:-1], edges[1:])
        byte_offsets[cuts - 1, 1] = edit_ends[cut]
        found = data.take(edges[:-1], mode="clip")
        differs = (found != first_bytes) & (found < 0x80) & (first_bytes < 0x80)
        differs[cuts] = False
        if differs[prefix:].any():
            return None
        if len(data) == len(text):
            return Spans(byte_offsets, byte_offsets, kind_codes)
        chars_before = np.zeros(len(data) + 1, np.int32)
        np.cumsum(data & 0xC0 != 0x80, out=chars_before[1:])
        offsets = chars_before.take(byte_offsets.T).astype(np.int64)
        offsets[0] -= (found & 0xC0 == 0x80) & (edges[:-1] < len(data))
        return Spans(offsets.T, byte_offsets, kind_codes)

    @cached_property
    def _keeps_ascii(self) -> bool:
        ink, spaces = self._measure(["A", "\n", "  "])
        return (ink + spaces).tolist() == [1, 1, 2]

    def _edits(self, text: str) -> tuple[Ints, Ints, Ints]:
        """The start and end, in bytes, of each character or cluster that changes size, and its new size."""
        codes = code_points(text)
        wide_at = np.flatnonzero(codes > 0x7F)
        wide = codes[wide_at]
        widths, combines = utf8_widths(wide), _combining(wide)
        suspect = combines | (self._yields(wide) != widths)
        starts, ends = _clusters(wide_at[suspect], combines[suspect])
        units, which = _numbered(text, starts, ends)
        sizes = np.add(*self._measure(units))
        changed = (sizes != np.array([len(unit.encode()) for unit in units]))[which]
        extra = edges_of(widths - 1)
        byte_starts, byte_ends = (at + extra[np.searchsorted(wide_at, at)] for at in (starts[changed], ends[changed]))
        return byte_starts, byte_ends, sizes[which[changed]]

    def _normalized(self, text: str, ids: Ints, shapes: Shapes) -> tuple[Ints, Ints]:
        codes = code_points(text)
        ink_edges = edges_of(shapes.ink)
        yields = self._yields(codes)
        blank_at = np.flatnonzero(yields == BLANK)
        ink = np.maximum(yields, 0).astype(np.int32)
        # Characters that act as one give their ink to the first, which then reaches to the last.
        reach: dict[int, int] = {}
        if ink.sum() != ink_edges[-1]:
            for starts, ends in self._units(text, codes, ids):
                self._join_units(text, starts, ends, ink, reach)
                if ink.sum() == ink_edges[-1]:
                    break
            if ink.sum() > ink_edges[-1]:
                # Whitespace beyond ASCII is ink, until a normalizer strips it.
                ink[: len(text) - len(text.lstrip())] = 0
        inked = np.flatnonzero(ink)
        char_of_ink = np.append(np.repeat(inked, ink[inked]), len(text))
        ink_edges = np.minimum(ink_edges, len(char_of_ink) - 1)
        # At each boundary between tokens: the character with the next ink, and the end of the one with the last.
        next_ink = char_of_ink[ink_edges]
        last_ink = np.where(ink_edges > 0, char_of_ink[ink_edges - 1], -1)
        ink_end = last_ink + 1
        if reach:
            ends_of = np.arange(1, len(text) + 2)
            ends_of[list(reach)] = list(reach.values())
            ink_end = np.where(last_ink >= 0, ends_of[last_ink], 0)
        starts, ends = _add_blanks(shapes, next_ink, ink_end, blank_at)
        self._add_stripped(ids, starts, ends, text)
        starts = np.maximum.accumulate(starts)
        ends = np.maximum.accumulate(np.maximum(starts, ends))
        offsets = _pairs(starts, ends)
        if text.isascii():
            return offsets, offsets

        widths = utf8_widths(codes)
        byte_at = edges_of(widths)
        byte_starts, byte_ends = byte_at[starts], byte_at[ends]
        # Tokens that share a character get their own bytes of it, if it kept its size.
        inside = np.flatnonzero((next_ink == last_ink) & (ink_end == last_ink + 1))
        inside = inside[ink[next_ink[inside]] == widths[next_ink[inside]]]
        shared = next_ink[inside]
        cuts = byte_at[shared] + ink_edges[inside] - np.searchsorted(char_of_ink, shared)
        byte_ends[inside[inside > 0] - 1] = cuts[inside > 0]
        byte_starts[inside[inside < len(ids)]] = cuts[inside < len(ids)]
        return offsets, _pairs(byte_starts, np.maximum(byte_starts, byte_ends))

    def _add_stripped(self, ids: Ints, starts: Ints, ends: Ints, text: str) -> None:
        """Widen an lstrip or rstrip token over the whitespace that it swallowed."""
        added = self._engine.added_tokens
        stripping = [token_id for token_id, token in added.items() if token.lstrip or token.rstrip]
        for index in np.flatnonzero(np.isin(ids, stripping)).tolist() if stripping else []:
            token = added[int(ids[index])]
            if token.lstrip:
                gap = text[ends[index - 1] if index else 0 : starts[index]]
                starts[index] -= len(gap) - len(gap.rstrip())
            if token.rstrip:
                gap = text[ends[index] : starts[index + 1] if index + 1 < len(ids) else len(text)]
                ends[index] += len(gap) - len(gap.lstrip())

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes.of(self._vocabulary.blob, self._vocabulary.edges[:-1], self._vocabulary.edges[1:])

    @cached_property
    def _yield_table(self) -> NDArray[np.int16]:
        return np.full(0x110000, UNMEASURED, np.int16)

    def _yields(self, codes: NDArray[np.uint32]) -> NDArray[np.int16]:
        """Per character: its ink, 0 where it is dropped, or BLANK."""
        table = self._yield_table
        yields = table.take(codes)
        if yields.min(initial=0) == UNMEASURED:
            new = _distinct(codes[yields == UNMEASURED])
            chars = [chr(code) for code in new.tolist()]
            ink, spaces = self._measure(chars)
            blank = (ink == 0) & ((spaces > 0) | np.array([char.isspace() for char in chars]))
            table[new] = np.where(blank, BLANK, np.minimum(ink, np.iinfo(np.int16).max))
            yields = table.take(codes)
        return yields

    def _measure(self, units: list[str]) -> tuple[Ints, Ints]:
        """The ink and the whitespace that each piece of text yields."""
        texts = [GUARD + unit + GUARD for unit in ["", *units]]
        try:
            encoded = self._engine.encode_batch(texts, split_special_tokens=True)
        except ExplorerError:
            # A model with no unknown token may fail on the guard itself.
            encoded = [np.zeros(0, np.int64)] * len(texts)
        ids, edges = np.concatenate(encoded), edges_of(np.array([len(each) for each in encoded]))
        ink, size, unknown = (
            np.diff(edges_of(per_token)[edges])
            for per_token in (self._shapes.ink[ids], self._vocabulary.sizes[ids], ids == self._vocabulary.unknown_id)
        )
        hidden = np.flatnonzero(unknown if len(ids) else np.ones(len(texts))).tolist()
        for index, data in zip(hidden, self._streamed([texts[index] for index in hidden]), strict=True):
            ink[index], size[index] = len(data.translate(None, WHITESPACE)), len(data)
        spaces = size - ink
        return np.maximum(ink[1:] - ink[0], 0), spaces[1:] - spaces[0]

    def _streamed(self, texts: list[str]) -> list[bytes]:
        """What each text is normalized to."""
        if len(texts) > 1:
            data = self._engine.stream(DIVIDER.join(["", *texts]), split_special_tokens=True).data
            prefix, *parts = data.split(DIVIDER.encode())
            if len(parts) == len(texts):
                return [prefix + part for part in parts]
        return [self._engine.stream(text, split_special_tokens=True).data for text in texts]

    def _units(self, text: str, codes: NDArray[np.uint32], ids: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The starts and ends of runs of characters that may be normalized as one, from the likeliest kind on."""
        wide_at = np.flatnonzero(codes > 0x7F)
        marks = wide_at[_combining(codes[wide_at])]
        yield _clusters(marks, np.ones(len(marks), bool))
        added = self._engine.added_tokens
        used = [added[token_id] for token_id in _distinct(ids).tolist() if token_id in added]
        # The lookbehind tries a run of whitespace once, and not from each of its characters.
        tokens = "|".join(
            r"(?:(?<!\s)\s++)?" * token.lstrip + re.escape(token.content) + r"\s*" * token.rstrip
            for token in sorted(used, key=lambda token: -len(token.content))
        )
        # `` becomes " in ALBERT.
        for pattern in filter(None, [tokens, r"([^\w\s])\1", r"\S{2,}"]):
            starts, ends = np.array([match.span() for match in re.finditer(pattern, text)], np.int64).reshape(-1, 2).T
            yield starts, ends

    def _join_units(self, text: str, starts: Ints, ends: Ints, ink: NDArray[np.int32], reach: dict[int, int]) -> None:
        if not len(starts):
            return
        units, which = _numbered(text, starts, ends)
        measured = self._measure(units)[0]
        added = self._engine.added_tokens
        whole = {
            token.content: n
            for n, token in added.items()
            if token.special or token.lstrip or token.rstrip or not token.normalized
        }
        for index, unit in enumerate(units):
            if (token_id := whole.get(unit, whole.get(unit.strip()))) is not None:
                measured[index] = self._shapes.ink[token_id]
        wanted, before = measured[which], edges_of(ink)
        off = wanted != before[ends] - before[starts]
        starts, ends = starts[off], ends[off]
        depth = np.zeros(len(ink) + 1, np.int8)
        depth[starts] += 1
        depth[ends] -= 1
        ink[np.cumsum(depth[:-1], dtype=np.int8) > 0] = 0
        ink[starts] = wanted[off]
        reach.update(zip(starts.tolist(), ends.tolist(), strict=True))


def _add_blanks(shapes: Shapes, next_ink: Ints, ink_end: Ints, blank_at: Ints) -> tuple[Ints, Ints]:
    """Each token's start and end: its ink, widened by as many blanks as it holds and the text has there."""
    starts, ends = next_ink[:-1].copy(), ink_end[1:].copy()
    held = edges_of(shapes.lead + shapes.trail)
    if not held[-1]:
        return starts, ends
    held_before_ink = np.append(np.where(shapes.ink > 0, held[:-1] + shapes.lead, held[-1]), held[-1])
    until_ink = np.minimum.accumulate(held_before_ink[::-1])[::-1] - held
    # At each boundary: the blanks between the last ink and the next, and the first that is right of the boundary.
    is_blank = np.zeros(max(next_ink[-1], ink_end[-1], blank_at.max(initial=0)) + 1, bool)
    is_blank[blank_at] = True
    blanks_before = edges_of(is_blank)
    first, after = blanks_before[ink_end], blanks_before[next_ink]
    cut = np.maximum(after - until_ink, first)
    widened = np.flatnonzero((cut < after)[:-1] & (shapes.lead > 0))
    starts[widened] = blank_at[cut[widened]]
    widened = np.flatnonzero((cut > first)[1:] & ((shapes.trail > 0) | (shapes.ink == 0)))
    ends[widened] = blank_at[cut[widened + 1] - 1] + 1
    return starts, ends


def _numbered(text: str, starts: Ints, ends: Ints) -> tuple[list[str], Ints]:
    """The distinct pieces of text among these spans, and which one each span holds."""
    numbers: dict[str, int] = {}
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    which = np.array([numbers.setdefault(text[start:end], len(numbers)) for start, end in spans], np.int64)
    return list(numbers), which


def _clusters(at: Ints, combines: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """The spans of the characters at these places. One that combines is joined to the character before it."""
    begins = ~(combines & (np.diff(at, prepend=-2) == 1))
    return np.maximum(at[begins] - combines[begins], 0), at[np.roll(begins, -1)] + 1


def _combining(codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    distinct = _distinct(codes)
    table = np.zeros(distinct.max(initial=0) + 1, bool)
    table[distinct] = [_combines(chr(code)) for code in distinct.tolist()]
    return table.take(codes)


@lru_cache(maxsize=1 << 16)
def _combines(char: str) -> bool:
    hangul_tail = "\u1160" <= char <= "\u11ff" or "\u314f" <= char <= "\u3163" or "\uffc2" <= char <= "\uffdc"
    return hangul_tail or char in "\uff9e\uff9f\u200c\u200d\u0e33\u0eb3" or unicodedata.category(char)[0] == "M"


def _distinct(values: NDArray[np.integer]) -> Ints:
    return np.flatnonzero(np.bincount(values))


def _pairs(starts: Ints, ends: Ints) -> Ints:
    # Stored as two rows, which is several times quicker to fill and to search than interleaved pairs.
    return np.stack([starts, ends]).T
