"""Find each token's place in the text, for every format.

Where the tokens' bytes are the text's, that is a running sum, shifted at the few characters that changed size.
Otherwise the two are matched by *ink*: bytes other than ASCII whitespace. Encoding each distinct character once
tells how much ink it yields, so a running sum over the characters meets a running sum over the tokens. The
whitespace that tokens hold is then matched with the text's *blanks*, backwards from the next ink.
"""

from dataclasses import dataclass

import numpy as np

from explorer.core.engine import Engine
from explorer.core.offsets.normalized_sizes import Ink, Meter, Shapes
from explorer.core.offsets.tiling import WHOLE_WORD, has_prefixed_word, tile, typed
from explorer.core.vocabulary import Bytes, Ints, Kind, edges_of, ranges, utf8_widths


@dataclass(frozen=True)
class Spans:
    offsets: Ints
    byte_offsets: Ints
    kind_codes: Bytes


class Aligner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._vocabulary = engine.vocabulary
        self._meter = Meter(engine)
        self._char_counts = self._vocabulary.sum_per_token(self._vocabulary.byte_array & 0xC0 != 0x80)
        prefix = self._vocabulary.notation.continuing_prefix
        #: The ## of a WordPiece whose pre-tokenizer, unlike BERT's, lets a word start with it.
        self._typed_prefix = prefix if prefix and has_prefixed_word(engine, engine.stream(prefix * 2)) else None

    def align(self, text: str, ids: Ints, *, split_special_tokens: bool) -> Spans:
        kind_codes = self._vocabulary.kind_codes[ids]
        unknown = np.flatnonzero(kind_codes == Kind.UNKNOWN.code)
        has_prefix = self._typed_prefix is not None and self._typed_prefix in text
        is_plain = not len(unknown) and not has_prefix
        if is_plain and (spans := self._verbatim(text, ids, kind_codes) or self._edited(text, ids, kind_codes)):
            return spans
        by_id, ink = self._meter.shapes, Ink(self._meter, text)
        shapes = Shapes(by_id.ink[ids], by_id.lead[ids], by_id.trail[ids])
        shapes.ink[unknown] = shapes.lead[unknown] = shapes.trail[unknown] = 0
        found = None
        if len(unknown) and self._engine.algorithm not in WHOLE_WORD:
            known = edges_of(shapes.ink)
            found = ink.of_unknown_tokens(known[unknown], known[-1])
        if found is not None:
            shapes.ink[unknown] = found
        elif not is_plain:
            # Exact in every case, at the cost of normalizing the text again.
            stream = self._engine.stream(text, split_special_tokens=split_special_tokens)
            edges = tile(self._engine, ids, stream)
            odd = np.flatnonzero((kind_codes == Kind.UNKNOWN.code) | (np.diff(edges) > self._vocabulary.sizes[ids]))
            gaps = Shapes.of(stream.data, edges[odd], edges[odd + 1])
            shapes.ink[odd], shapes.lead[odd], shapes.trail[odd] = gaps.ink, gaps.lead, gaps.trail
            kind_codes[unknown[typed(stream, edges[unknown])]] = Kind.SPECIAL.code
        return Spans(*self._normalized(text, ids, kind_codes, shapes, ink), kind_codes)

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
        if not len(ids) or not text or not self._meter.keeps_ascii:
            return None
        data = np.frombuffer(text.encode(), np.uint8)
        edit_starts, edit_ends, sizes = self._meter.edits(text)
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
        cut, cuts = np.repeat(np.arange(len(sizes)), after - inside), ranges(inside, after - inside)
        edges[cuts] = edit_starts[cut]
        byte_offsets = _pairs(edges[:-1], edges[1:])
        byte_offsets[cuts - 1, 1] = edit_ends[cut]
        found = data.take(edges[:-1], mode="clip")
        differs = found != first_bytes
        differs[cuts] = differs[:prefix] = False
        differs[inside[edges[inside - 1] == edit_starts] - 1] = False
        # A character beyond ASCII may change and keep its size. Then a first byte stays one, as does a later byte.
        if ((found[differs] < 0x80) | (found[differs] >> 6 != first_bytes[differs] >> 6)).any():
            return None
        if len(data) == len(text):
            return Spans(byte_offsets, byte_offsets, kind_codes)
        chars_before = np.zeros(len(data) + 1, np.int32)
        np.cumsum(data & 0xC0 != 0x80, out=chars_before[1:])
        offsets = chars_before.take(byte_offsets.T).astype(np.int64)
        offsets[0] -= (found & 0xC0 == 0x80) & (edges[:-1] < len(data))
        return Spans(offsets.T, byte_offsets, kind_codes)

    def _normalized(self, text: str, ids: Ints, kind_codes: Bytes, shapes: Shapes, measured: Ink) -> tuple[Ints, Ints]:
        ink_edges = edges_of(shapes.ink)
        measured.match(ink_edges[-1], ids)
        ink, reach = measured.amounts, measured.reach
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
        starts, ends = _add_blanks(shapes, next_ink, ink_end, measured.blank_at)
        self._add_stripped(np.where(kind_codes == Kind.UNKNOWN.code, -1, ids), starts, ends, text)
        starts = np.maximum.accumulate(starts)
        ends = np.maximum.accumulate(np.maximum(starts, ends))
        offsets = _pairs(starts, ends)
        if text.isascii():
            return offsets, offsets

        widths = utf8_widths(measured.codes)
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


def _pairs(starts: Ints, ends: Ints) -> Ints:
    # Stored as two rows, which is several times quicker to fill and to search than interleaved pairs.
    return np.stack([starts, ends]).T
