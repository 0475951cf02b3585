"""Ids as a model or a data loader gave them: each one by itself, and what is wrong with it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Bytes, Ints, Kind, code_points, edges_of, ranges, utf8_widths

#: The label that training leaves out of the loss.
IGNORE_INDEX = -100
#: A client holds back the bytes of an unfinished character. After this many ids, no character can finish.
MOST_HELD = 8
#: Ids are checked against the tokenizer's own in pieces of this many words, so that one oddity marks no more.
PIECE_WORDS = 16

Bools = NDArray[np.bool_]


class Mark(StrEnum):
    NONE = ""
    IGNORED = "ignored"
    OUTSIDE = "outside-vocabulary"
    INCOMPLETE = "incomplete-character"
    UNUSUAL = "unusual-cut"


MARKS = list(Mark)


class GivenIds:
    """The rows of a batch, end to end. They are never encoded again, except to find the unusual cuts."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        rows: Sequence[Sequence[int]],
        *,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
    ) -> None:
        tokenizer.require_ids("decode ids")
        self.tokenizer = tokenizer
        self.ids: Ints = np.fromiter(chain.from_iterable(rows), np.int64)
        self.row_edges = edges_of(np.array([len(row) for row in rows]))
        self._skip_special_tokens = skip_special_tokens
        self._clean_up = clean_up_tokenization_spaces
        present = tokenizer.vocabulary.present
        self.is_known: Bools = (self.ids >= 0) & (self.ids < len(present)) & present.take(self.ids, mode="clip")

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def rows(self) -> list[slice]:
        return [slice(*edges) for edges in pairwise(self.row_edges.tolist())]

    @cached_property
    def outside(self) -> Ints:
        """Where the ids are that the vocabulary doesn't have."""
        return np.flatnonzero(~self.is_known & (self.ids != IGNORE_INDEX))

    def check(self) -> None:
        """Raise the tokenizer's error for an id outside its vocabulary."""
        self.tokenizer.convert_ids_to_tokens(self.ids[self.outside[:1]])

    @cached_property
    def texts(self) -> list[str]:
        """Each row's text. An id outside the vocabulary stands in it as <id 123456>."""
        return [self._text(row) for row in self.rows]

    def _text(self, row: slice) -> str:
        ids, is_known = self.ids[row], self.is_known[row]
        is_outside = ~is_known & (ids != IGNORE_INDEX)
        if is_outside.any():
            pieces = zip(ids.tolist(), is_outside.tolist(), self.streamed(row), strict=True)
            return "".join(f"<id {token_id}>" if outside else text for token_id, outside, text in pieces)
        return self.tokenizer.decode(
            ids[is_known], skip_special_tokens=self._skip_special_tokens, clean_up_tokenization_spaces=self._clean_up
        )

    def streamed(self, window: slice) -> list[str]:
        """The text that a streaming client receives after each id. It gets nothing until a character is whole."""
        received = [""] * (window.stop - window.start)
        first_row, last_row = np.searchsorted(self.row_edges, [window.start, window.stop - 1], "right") - 1
        for row_start, row_end in pairwise(self.row_edges[first_row : last_row + 2].tolist()):
            # A few ids either side settle the space before the window's first, and the characters that it cuts.
            bounds = [row_start, window.start, window.stop, row_end]
            first, start, stop, last = np.searchsorted(self._decoded_places, bounds)
            places = self._decoded_places[max(start - 2 * MOST_HELD, first) : min(stop + 1, last)]
            for place, text in zip(places.tolist(), self._stream(self.ids[places].tolist()), strict=True):
                if window.start <= place < window.stop:
                    received[place - window.start] = text
        return received

    @cached_property
    def _decoded_places(self) -> Ints:
        added = self.tokenizer.vocabulary.added
        skipped = [token_id for token_id, token in added.items() if token.special and self._skip_special_tokens]
        return np.flatnonzero(self.is_known & np.isin(self.ids, skipped, invert=True))

    def _stream(self, ids: list[int]) -> Iterator[str]:
        """As servers do it: decode from the last piece that was sent, and send what has been added to it."""
        decode = lru_cache(100_000)(lambda *some: self.tokenizer.engine.decode(np.array(some, np.int64)))
        context_start = sent_until = 0
        for end in range(1, len(ids) + 1):
            text = decode(*ids[context_start:end])
            may_finish = end < len(ids) and end - sent_until < MOST_HELD
            if text.endswith("\ufffd") and may_finish:
                yield ""
                continue
            yield text[len(decode(*ids[context_start:sent_until])) :]
            context_start, sent_until = sent_until, end

    @cached_property
    def mark_codes(self) -> Bytes:
        """Each id's place in `MARKS`."""
        codes = np.zeros(len(self), np.uint8)
        codes[self.ids == IGNORE_INDEX] = MARKS.index(Mark.IGNORED)
        codes[self.outside] = MARKS.index(Mark.OUTSIDE)
        codes[self._is_incomplete] = MARKS.index(Mark.INCOMPLETE)
        codes[self._unusual_places()] = MARKS.index(Mark.UNUSUAL)
        return codes

    def count_marked(self, mark: Mark) -> int:
        return int((self.mark_codes == MARKS.index(mark)).sum())

    @cached_property
    def _entries(self) -> Ints:
        """The ids, with any valid one in place of those that the vocabulary lacks."""
        return np.where(self.is_known, self.ids, 0)

    @cached_property
    def _is_incomplete(self) -> Bools:
        """Whether an id holds a byte that belongs to no character."""
        vocabulary = self.tokenizer.vocabulary
        is_incomplete = np.zeros(len(self), bool)
        for row in self.rows:
            sizes = vocabulary.sizes[self._entries[row]] * self.is_known[row]
            data = vocabulary.byte_array[ranges(vocabulary.edges[self._entries[row]], sizes)].tobytes()
            codes = code_points(data.decode(errors="surrogateescape"))
            is_stray = (codes >= 0xDC80) & (codes <= 0xDCFF)
            stray_bytes = edges_of(np.where(is_stray, 1, utf8_widths(codes)))[:-1][is_stray]
            is_incomplete[row.start + np.searchsorted(np.cumsum(sizes), stray_bytes, "right")] = True
        return is_incomplete

    def _unusual_places(self) -> list[int]:
        """The ids that the tokenizer wouldn't give for their own text, as b, e, r, r, y for "berry"."""
        engine = self.tokenizer.engine
        pieces = list(self._pieces_of_text())
        texts = [engine.decode(self.ids[piece]) for piece in pieces]
        places = []
        for piece, text, usual in zip(pieces, texts, engine.encode_batch(texts), strict=True):
            given = self.ids[piece]
            if np.array_equal(given, usual):
                continue
            # A reply may start without the space that some tokenizers put before a text, so try it inside one too.
            is_usual = self._in_same_place(given, usual) | self._in_same_place(given, engine.encode("\n" + text))
            places += (piece.start + np.flatnonzero(~is_usual)).tolist()
        return places

    def _pieces_of_text(self) -> Iterator[slice]:
        """Runs of whole characters between special tokens and marked ids. A long run is cut before a word."""
        vocabulary, entries = self.tokenizer.vocabulary, self._entries
        is_text = self.is_known & ~self._is_incomplete
        is_text &= np.isin(vocabulary.kind_codes[entries], [Kind.ORDINARY.code, Kind.BYTE.code])
        first_bytes = vocabulary.first_bytes[entries]
        last_bytes = vocabulary.byte_array.take(vocabulary.edges[entries + 1] - 1, mode="clip")
        word_starts = 1 + np.flatnonzero((first_bytes[1:] == ord(" ")) & (last_bytes[:-1] > ord(" ")))
        changes = 1 + np.flatnonzero(is_text[1:] != is_text[:-1])
        cuts = np.unique(np.concatenate([self.row_edges, changes, word_starts[::PIECE_WORDS][1:]]))
        # Leave out the ids that share a character with one outside their piece.
        inside_character = np.append(self.is_known & (first_bytes & 0xC0 == 0x80), False)
        for start, end in pairwise(cuts.tolist()):
            while start < end and inside_character[start]:
                start += 1
            while start < end and inside_character[end]:
                end -= 1
            if start < end and is_text[start]:
                yield slice(start, end)

    def _in_same_place(self, given: Ints, usual: Ints) -> Bools:
        """Whether `usual` has each given id at the same byte, counted from the start or from the end."""
        sizes = self.tokenizer.vocabulary.sizes
        same = np.zeros(len(given), bool)
        for step in (1, -1):
            ours, theirs = (
                list(zip(np.cumsum(sizes[ids[::step]]).tolist(), ids[::step].tolist(), strict=True))
                for ids in (given, usual)
            )
            placed = set(theirs)
            same |= np.array([token in placed for token in ours])[::step]
        return same
