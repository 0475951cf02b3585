"""What alignment must know of each token. A text uses few of them, so each is read when it first turns up."""

import threading
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from explorer.core.cached import cached_property
from explorer.core.engine import Engine
from explorer.core.offsets.arrays import continues_character, distinct
from explorer.core.offsets.token_sizes import TokenSizes, count_non_space
from explorer.core.vocabulary import Bytes, Ints, Vocabulary

#: After this many small reads, the whole vocabulary is quicker.
MOST_READS = 100


@dataclass(frozen=True)
class TokenTable:
    """Arrays by id."""

    sizes: NDArray[np.int32]
    #: How many characters start in the token.
    char_counts: NDArray[np.int32]
    first_bytes: Bytes
    kind_codes: Bytes
    non_space: Ints
    leading_spaces: Ints
    trailing_spaces: Ints
    is_read: NDArray[np.bool_]

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Self:
        spaces = TokenSizes.of(vocabulary.blob, vocabulary.edges[:-1], vocabulary.edges[1:])
        return cls(
            vocabulary.sizes.astype(np.int32),
            vocabulary.sum_per_token(~continues_character(vocabulary.byte_array)).astype(np.int32),
            vocabulary.first_bytes,
            vocabulary.kind_codes,
            spaces.non_space,
            spaces.leading_spaces,
            spaces.trailing_spaces,
            np.ones(len(vocabulary), bool),
        )

    def unread(self, ids: Ints) -> Ints:
        """Those that have no row yet, each once and in order."""
        is_read = np.append(self.is_read, False).take(ids, mode="clip")
        return ids[:0] if is_read.all() else distinct(ids[~is_read])

    def token_sizes(self, ids: Ints) -> TokenSizes:
        return TokenSizes(self.non_space.take(ids), self.leading_spaces.take(ids), self.trailing_spaces.take(ids))

    def with_rows(self, ids: Ints, rows: Self) -> Self:
        """This table with those rows written in, or a longer copy if it has no room. `ids` are in order."""
        columns = [getattr(self, field.name) for field in fields(self)]
        if ids[-1] >= len(self.sizes):
            columns = [np.pad(column, (0, ids[-1] + 1 - len(column))) for column in columns]
        for column, field in zip(columns, fields(rows), strict=True):
            column[ids] = getattr(rows, field.name)
        return type(self)(*columns)


class TokenReader:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._reads = 0
        none = engine.vocabulary_of(np.zeros(0, np.int64))
        self.notation = (engine.vocabulary if none is None else none).notation
        self._table = TokenTable.of(Vocabulary([], self.notation, added={}, unknown_id=None))
        self._is_whole = False

    def table_for(self, ids: Ints) -> TokenTable:
        """A table that has at least these ids' rows."""
        if self._is_whole:
            return self._table
        with self._lock:
            new = self._table.unread(ids)
            if not len(new):
                return self._table
            self._reads += 1
            if self._reads <= MOST_READS and (some := self._engine.vocabulary_of(new)) is not None:
                self._table = self._table.with_rows(new, self._rows(some, new))
                return self._table
        return self.whole_table()

    def whole_table(self) -> TokenTable:
        with self._lock:
            if not self._is_whole:
                vocabulary = self._engine.vocabulary
                self._table = self._rows(vocabulary, np.arange(len(vocabulary)))
                self._is_whole = True
            return self._table

    def _rows(self, vocabulary: Vocabulary, ids: Ints) -> TokenTable:
        rows = TokenTable.of(vocabulary)
        for row in np.flatnonzero(np.isin(ids, list(self._normalized_sizes))).tolist():
            rows.non_space[row] = self._normalized_sizes[int(ids[row])]
        return rows

    @cached_property
    def _normalized_sizes(self) -> dict[int, int]:
        """An added Zürich that is matched as "zurich" stands for the 6 bytes of that."""
        mark, forms = self.notation.space_mark or " ", self._engine.normalized_forms()
        return {token_id: count_non_space(form.replace(mark, " ").encode()) for token_id, form in forms.items()}
