"""How large a character becomes in the tokens, found by encoding each distinct one once.

Under an uncased BERT, É becomes 1 non-space byte, U+0301 becomes 0, and U+00A0 becomes a space.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.offsets.arrays import distinct
from explorer.core.offsets.token_sizes import count_non_space
from explorer.core.offsets.token_table import TokenReader
from explorer.core.vocabulary import Ints, Kind, edges_of

#: A text is measured between two of these, where nothing strips it or composes with it.
GUARD = "0"
#: Stands between texts that are normalized in one go.
DIVIDER = "qzjq"
UNMEASURED, SPACE = -2, -1
#: In place of `MeasuredTexts.unknown`, where that holds whitespace or known bytes follow it, as in ½.
IRREGULAR = -1
MOST_REMEMBERED, LONGEST_REMEMBERED = 20_000, 8


class MeasuredTexts(NamedTuple):
    """What each of some short texts becomes, in bytes."""

    non_space: Ints
    spaces: Ints
    #: Those of the non-space bytes that only the unknown token can stand for.
    unknown: Ints


class CharacterSizes:
    def __init__(self, engine: Engine, tokens: TokenReader) -> None:
        self.engine, self.tokens = engine, tokens
        self._remembered: dict[str, list[int]] = {}

    @cached_property
    def unknown_by_code(self) -> NDArray[np.int16]:
        """`MeasuredTexts.unknown` of each code point that `of_characters` has seen."""
        return np.zeros(0x110000, np.int16)

    @cached_property
    def _size_by_code(self) -> NDArray[np.int16]:
        return np.full(0x110000, UNMEASURED, np.int16)

    @cached_property
    def keeps_ascii(self) -> bool:
        non_space, spaces, _ = self.of_texts(["A", "\n", "  "])
        return np.array_equal(non_space + spaces, [1, 1, 2])

    @cached_property
    def composes(self) -> bool:
        """Whether e and U+0301 become é, as by NFC."""
        return bool((self.of_texts(["e\u0301", "\u0301", "é"]).non_space == 2).all())

    def of_characters(self, codes: NDArray[np.uint32]) -> NDArray[np.int16]:
        """Per character: the non-space bytes that it becomes, 0 if it is dropped, or SPACE."""
        table = self._size_by_code
        sizes = table.take(codes)
        if sizes.min(initial=0) == UNMEASURED:
            new = distinct(codes[sizes == UNMEASURED])
            chars = [chr(code) for code in new.tolist()]
            non_space, spaces, unknown = np.minimum(self._measure(chars), np.iinfo(np.int16).max)
            is_space = (non_space == 0) & ((spaces > 0) | np.array([char.isspace() for char in chars]))
            self.unknown_by_code[new] = unknown
            table[new] = np.where(is_space, SPACE, non_space)
            sizes = table.take(codes)
        return sizes

    def of_texts(self, texts: list[str]) -> MeasuredTexts:
        found = {text: self._remembered.get(text) for text in texts}
        if new := [text for text, sizes in found.items() if sizes is None]:
            measured = dict(zip(new, np.transpose(self._measure(new)).tolist(), strict=True))
            found |= measured
            self._remembered.update(item for item in measured.items() if len(item[0]) <= LONGEST_REMEMBERED)
            if len(self._remembered) > MOST_REMEMBERED:
                self._remembered = {}
        return MeasuredTexts(*np.array([found[text] for text in texts], np.int64).reshape(-1, 3).T.copy())

    def _measure(self, texts: list[str]) -> MeasuredTexts:
        # The first is the guards alone, whose size is taken off the others.
        guarded = [GUARD + text + GUARD for text in ["", *texts]]
        try:
            encoded = self.engine.encode_batch(guarded, split_special_tokens=True)
        except ExplorerError:
            # A model with no unknown token may fail on the guard itself.
            encoded = [np.zeros(0, np.int64)] * len(guarded)
        ids, edges = np.concatenate(encoded), edges_of(np.fromiter(map(len, encoded), np.int64))
        table = self.tokens.table_for(ids)
        is_unknown = table.kind_codes[ids] == Kind.UNKNOWN.code

        def sum_per_text(per_token: NDArray[np.integer] | NDArray[np.bool_]) -> Ints:
            return np.diff(edges_of(per_token)[edges])

        known_non_space = sum_per_text(np.where(is_unknown, 0, table.non_space[ids]))
        known_size = sum_per_text(np.where(is_unknown, 0, table.sizes[ids]))
        unknown_tokens = sum_per_text(is_unknown)

        # An unknown token hides what it stands for, so those texts are normalized too.
        non_space, size = known_non_space.copy(), known_size.copy()
        hidden = np.flatnonzero(unknown_tokens).tolist() if len(ids) else list(range(len(guarded)))
        normalized = self._normalize([guarded[index] for index in hidden])
        non_space[hidden] = list(map(count_non_space, normalized))
        size[hidden] = list(map(len, normalized))

        non_space, size, unknown, unknown_size = (
            row[1:] - row[0] for row in (non_space, size, non_space - known_non_space, size - known_size)
        )
        is_unknown_before_guard = np.append(is_unknown, [False, False])[edges[1:] - 2]
        unknown_comes_last = ((unknown_tokens == 1) & is_unknown_before_guard)[1:]
        is_regular = (unknown_size == unknown) & ((unknown == 0) | (unknown == non_space) | unknown_comes_last)
        return MeasuredTexts(np.maximum(non_space, 0), size - non_space, np.where(is_regular, unknown, IRREGULAR))

    def _normalize(self, texts: list[str]) -> list[bytes]:
        if len(texts) > 1:
            data = self.engine.stream(DIVIDER.join(["", *texts]), split_special_tokens=True).data
            prefix, *normalized = data.split(DIVIDER.encode())
            if len(normalized) == len(texts):
                return [prefix + each for each in normalized]
        return [self.engine.stream(text, split_special_tokens=True).data for text in texts]
