"""Cut a long text into chunks that each fit a number of tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import regex

from explorer.chat.numbers import whole_number
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer

#: Where a chunk may end, from the best on. Each is searched backwards.
ENDINGS = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (
        r"\n[ \t\r]*\n",
        r"[.!?…؟।॥։።][\"'”’»)\]]*(?:\r?\n|(?=\s))|[。！？][」』”）]*(?![」』”）])",
        r"\n",
        r"\S(?=\s)",
    )
]
WORD_START = regex.compile(r"(?<=\S)(?=[^\S\r\n])|(?<=\n)")
GRAPHEME = regex.compile(r"\X")
FLAG_LETTERS = regex.compile(r"\p{Regional_Indicator}+", regex.REVERSE)
#: Code points to go back by, to see where the characters that a reader sees begin.
LOOK_BACK = 32
#: Tokens on each side of the limit, within which cutting the text can change how it is tokenized.
LOOK_AHEAD, LOOK_BEHIND = 8, 64


@dataclass(frozen=True)
class Chunk:
    text: str
    char_start: int
    char_end: int
    #: When it is encoded alone.
    token_count: int


def split(
    tokenizer: Tokenizer, text: str, *, max_tokens: int, overlap: int = 0, add_special_tokens: bool = True
) -> list[Chunk]:
    """Chunks that cover the text, each repeating up to `overlap` tokens of the one before."""
    overlap = whole_number("The overlap", overlap, 0)
    return list(_splitter(tokenizer, text, max_tokens, overlap, add_special_tokens).chunks(overlap))


def first(tokenizer: Tokenizer, text: str, *, max_tokens: int, add_special_tokens: bool = True) -> Chunk:
    """The longest start of the text that fits when encoded alone. It may end inside a word, but not a character."""
    return _splitter(tokenizer, text, max_tokens, 0, add_special_tokens).longest_start()


def _splitter(tokenizer: Tokenizer, text: str, max_tokens: int, overlap: int, add_special_tokens: bool) -> "_Splitter":
    max_tokens = whole_number("The chunk size", max_tokens, 1)
    inserted = len(tokenizer.encode("", add_special_tokens=add_special_tokens))
    room = max_tokens - inserted
    if room <= overlap:
        raise ExplorerError(
            f"A chunk of {max_tokens:,} tokens has no room for new text beside {overlap:,} of overlap and "
            f"{inserted} that the tokenizer inserts. Allow more tokens, or less overlap."
        )
    return _Splitter(tokenizer, text, room, inserted)


class _Splitter:
    def __init__(self, tokenizer: Tokenizer, text: str, room: int, inserted: int) -> None:
        self._engine, self._text, self._room, self._inserted = tokenizer.engine, text, room, inserted
        self._split = tokenizer.splits_special_tokens()
        starts = tokenizer.encode(text, add_special_tokens=False).offsets[:, 0]
        self._edges = np.append(starts, len(text))

    def chunks(self, overlap: int) -> Iterator[Chunk]:
        start = covered = 0
        while covered < len(self._text):
            # Where the overlap leaves no room for even one more character, it has to go.
            chunk = self._chunk(start, covered) or self._chunk(covered, covered)
            if chunk is None:
                raise ExplorerError(
                    f"Character {covered:,}, {self._text[covered]!r}, doesn't fit in "
                    f"{self._room + self._inserted:,} tokens by itself. Allow more tokens."
                )
            yield chunk
            start = covered = chunk.char_end
            if overlap:
                start = self._overlap_start(chunk, overlap)

    def longest_start(self) -> Chunk:
        """The whole text's tokens say about where it ends. A start that ends inside a later token can still fit."""
        last = min(self._room + LOOK_AHEAD, len(self._edges) - 1)
        # Only the text from some tokens back is encoded for each end that is tried, so the cost is not per megabyte.
        base_token = max(min(self._room, last) - LOOK_BEHIND, 0)
        base = int(self._edges[base_token]) if base_token else 0
        anchor = int(self._edges[(base_token + last) // 2]) if base_token else 0
        before = self._size(0, anchor) - self._size(base, anchor)
        for end in range(int(self._edges[last]), 0, -1):
            if end < len(self._text) and self._whole_characters(0, end) != end:
                continue
            may_fit = end <= anchor or before + self._size(base, end) <= self._room
            if may_fit and (size := self._size(0, end)) <= self._room:
                return Chunk(self._text[:end], 0, end, size + self._inserted)
        return Chunk("", 0, 0, self._inserted)

    def _size(self, start: int, end: int) -> int:
        return len(self._engine.encode(self._text[start:end], split_special_tokens=self._split))

    def _chunk(self, start: int, covered: int) -> Chunk | None:
        """The whole text's tokens suggest an end. Alone, a chunk can take more, and is then cut shorter."""
        first, room = self._token_at(start), self._room
        limit = max(int(self._edges[min(first + room, len(self._edges) - 1)]), covered + 1)
        while limit > covered:
            end = limit if limit == len(self._text) else self._ending(start, covered, limit)
            size = self._size(start, end)
            if size <= room:
                return Chunk(self._text[start:end], start, end, size + self._inserted)
            limit = min(end - 1, max(start + (end - start) * room // size, covered + 1))
        return None

    def _ending(self, start: int, covered: int, limit: int) -> int:
        # A better ending is worth up to two thirds of the new text.
        floor = covered + (limit - covered) // 3
        for ending in ENDINGS:
            for match in ending.finditer(self._text, floor, limit + 1):
                if match.end() <= limit and self._whole_characters(start, match.end()) == match.end():
                    return match.end()
        end = self._whole_characters(start, limit)
        return end if end > covered else limit

    def _whole_characters(self, start: int, position: int) -> int:
        """The last place up to `position` that isn't inside an emoji sequence, or between a letter and its marks."""
        if self._text[position - 1 : position + 1].isascii():
            return position - (self._text[position - 1 : position + 1] == "\r\n")
        begin = max(start, position - LOOK_BACK)
        # Flags pair up from the start of their run.
        if flags := FLAG_LETTERS.match(self._text, start, begin):
            begin -= len(flags[0]) % 2
        # A slice, because at each flag the pattern counts back through the whole run, past where it was told to start.
        return begin + max(match.start() for match in GRAPHEME.finditer(self._text[begin : position + 1]))

    def _overlap_start(self, chunk: Chunk, overlap: int) -> int:
        end = chunk.char_end
        for count in range(overlap, 0, -1):
            start = self._clean_start(chunk, int(self._edges[max(self._token_at(end) - count, 0)]))
            if self._size(start, end) <= overlap:
                return start
        return end

    def _clean_start(self, chunk: Chunk, position: int) -> int:
        """The start of a word soon after `position`, or else of a character."""
        start, end = max(position, chunk.char_start + 1), chunk.char_end
        word = WORD_START.search(self._text, start, end)
        if word and word.start() < (start + end) / 2:
            return word.start()
        while start < end and self._whole_characters(chunk.char_start, start) != start:
            start += 1
        return start

    def _token_at(self, position: int) -> int:
        return int(np.searchsorted(self._edges, position))
