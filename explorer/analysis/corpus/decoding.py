"""Decode many documents by looking their tokens up, which is several times quicker than running the decoder.

Most decoders write a token the same way wherever it stands, except in first place. What they write is learned from
the real decoder when a token first turns up. One that looks further, as CTC's does, is found out by a probe.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.engine import Engine
from explorer.core.vocabulary import Ints, Kind, Notation, edges_of

#: Has repeated tokens, and spaces of the kinds that decoders add or remove.
PROBES = ("the fox , it 's 1111 . \n\n zzzz do not ' x ", "a", "  a  ", "é🦊")
#: Steps that never add or change a byte.
SPLITTING_STEPS = ("Split", "Digits", "Punctuation")


class TableDecoder:
    def __init__(self, engine: Engine) -> None:
        vocabulary = engine.vocabulary
        self._engine = engine
        self._is_byte = vocabulary.kind_codes == Kind.BYTE.code
        # The table starts as the vocabulary, and grows by the texts that the decoder writes differently.
        self._blob, self._edges = vocabulary.blob, vocabulary.edges.astype(np.int32)
        #: Each id's row in the table, or -1 until it is known: after another token, and in first place.
        self._rows = np.where(self._is_byte, np.arange(len(vocabulary)), -1)
        self._first_rows = np.full(len(vocabulary), -1)
        #: Tokens that change how the next one is written, as a special token does in a SentencePiece model.
        self._changes_next = np.zeros(len(vocabulary), bool)
        #: A token is decoded after the anchor so that it isn't first, and before the word to see what it does to that.
        self._anchor, self._word = engine.encode("a")[-1:], engine.encode("a the")[-1:]
        probes = engine.encode_batch(PROBES)
        self._can_look_up = bool(len(self._anchor)) and self._look_up(probes) == list(map(self._decode, probes))
        self._never_alters_bytes = (
            isinstance(engine, PipelineEngine)
            and vocabulary.notation == Notation(byte_level=True)
            and all(step["type"] in SPLITTING_STEPS for step in engine.stages())
            and [step["type"] for step in engine.spec().decoder] == ["ByteLevel"]
        )
        self._stands_for_its_bytes = self._is_byte | (vocabulary.kind_codes == Kind.ORDINARY.code)

    def gives_back(self, counts: Ints, text_bytes: int) -> bool:
        """Whether texts with these counts by id surely decode to themselves: where bytes can only be lost, none was."""
        sizes = self._engine.vocabulary.sizes
        return self._never_alters_bytes and int((counts * self._stands_for_its_bytes) @ sizes) == text_bytes

    def decode(self, encoded: Sequence[Ints]) -> list[bytes]:
        """As `Engine.decode` does for each, in UTF-8."""
        return self._look_up(encoded) if self._can_look_up else list(map(self._decode, encoded))

    def _decode(self, ids: Ints) -> bytes:
        return self._engine.decode(ids).encode()

    def _look_up(self, encoded: Sequence[Ints]) -> list[bytes]:
        ids, bounds = np.concatenate(encoded), edges_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
        filled = np.flatnonzero(np.diff(bounds))
        firsts = ids[bounds[filled]]
        rows = self._rows[ids]
        if rows.min(initial=0) < 0:
            self._learn(np.unique(ids[rows < 0]))
            rows = self._rows[ids]
        new = np.unique(firsts[self._first_rows[firsts] < 0])
        self._first_rows[new] = self._append([self._decode(each) for each in new[:, None]])
        rows[bounds[filled]] = first_rows = self._first_rows[firsts]
        data, edges = self._join(rows)
        texts = [data[start:end] for start, end in pairwise(edges[bounds].tolist())]
        # Part of a character can't be decoded alone, and after a token that writes nothing the next may count as first.
        starts_empty = self._edges[first_rows] == self._edges[first_rows + 1]
        unsure = filled[self._is_byte[firsts] | starts_empty]
        if self._changes_next.any():
            positions = np.flatnonzero(self._changes_next[ids])
            their_documents = np.searchsorted(bounds, positions, "right") - 1
            unsure = np.union1d(unsure, their_documents)
        for index in unsure.tolist():
            texts[index] = self._decode(encoded[index])
        return texts

    def _learn(self, ids: Ints) -> None:
        skip = len(self._decode(self._anchor))

        def written(*following: Ints) -> bytes:
            return self._decode(np.concatenate([self._anchor, *following]))[skip:]

        is_ordinary = self._engine.vocabulary.kind_codes[ids] == Kind.ORDINARY.code
        for token in ids[~is_ordinary, None]:
            self._changes_next[token] = written(token, self._word) != written(token) + written(self._word)
        if written(ids[is_ordinary]) == self._join(ids[is_ordinary])[0]:
            self._rows[ids] = ids
            ids = ids[~is_ordinary]
        self._rows[ids] = self._append([written(token) for token in ids[:, None]])

    def _append(self, texts: list[bytes]) -> Ints:
        first = len(self._edges) - 1
        if texts:
            self._edges = np.append(self._edges, np.cumsum(list(map(len, texts)), dtype=np.int32) + len(self._blob))
            self._blob += b"".join(texts)
        return np.arange(first, first + len(texts))

    def _join(self, rows: Ints) -> tuple[bytes, NDArray[np.int32]]:
        """These rows' texts end to end, and where each one starts."""
        buffers = [None, pa.py_buffer(self._edges), pa.py_buffer(self._blob)]
        table = pa.Array.from_buffers(pa.binary(), len(self._edges) - 1, buffers)
        # Not pa.array, which imports pandas.
        _, edges, data = table.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])).buffers()
        return data.to_pybytes(), np.frombuffer(edges, np.int32)
