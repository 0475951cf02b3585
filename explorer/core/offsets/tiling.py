"""Lay tokens over the normalized text, to learn what each unknown token stands for."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import Ints, edges_of

#: Models whose unknown token replaces a whole word. In the others it replaces characters.
WHOLE_WORD = {"WordPiece", "WordLevel"}
#: A character's length in UTF-8, by its first byte.
CHARACTER_WIDTHS = [1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0) for byte in range(256)]


def tile(engine: Engine, ids: Ints, stream: Stream) -> Ints:
    """Where each token starts in the stream, and where the last one ends.

    Over the 8 bytes of "a中文b", the tokens a, <unk> and b have the edges 0, 1, 7 and 8: the unknown token goes on
    until the next token's bytes are found.
    """
    if stream.token_edges is not None:
        return stream.token_edges
    vocabulary = engine.vocabulary
    if has_prefixed_word(engine, stream):
        return np.minimum(_word_by_word(engine, ids, stream), len(stream.data))
    sizes = vocabulary.sizes[ids]
    unknown = np.flatnonzero(ids == vocabulary.unknown_id)
    if len(unknown):
        sizes[unknown] = 0
        known = edges_of(sizes)
        words = _word_sizes(engine, ids, stream) if engine.algorithm in WHOLE_WORD else None
        sizes[unknown] = _gaps(engine, ids, stream, unknown, known) if words is None else words[unknown]
    return np.minimum(edges_of(sizes), len(stream.data))


def typed(stream: Stream, starts: Ints) -> NDArray[np.bool_]:
    """Which of the tokens at these places were matched as added tokens, as a typed `[UNK]` is."""
    return np.isin(starts, stream.added_starts)


def has_prefixed_word(engine: Engine, stream: Stream) -> bool:
    """Whether a word starts like a continuing token, as ### does. WordPiece then matches the prefix as text."""
    prefix = engine.vocabulary.notation.continuing_prefix.encode()
    if engine.algorithm != "WordPiece" or not prefix or prefix not in stream.data:
        return False
    starts = stream.word_starts[np.diff(stream.word_starts, append=len(stream.data)) > len(prefix)]
    data = np.frombuffer(stream.data, np.uint8)
    return bool(np.all([data[starts + shift] == byte for shift, byte in enumerate(prefix)], axis=0).any())


def _word_by_word(engine: Engine, ids: Ints, stream: Stream) -> Ints:
    vocabulary, starts = engine.vocabulary, stream.word_starts.tolist()
    prefix = vocabulary.notation.continuing_prefix
    word_ends, edges = dict(pairwise([*starts, len(stream.data)])), [0]
    for token_id, size in zip(ids.tolist(), vocabulary.sizes[ids].tolist(), strict=True):
        if (start := edges[-1]) in word_ends:
            spelling = vocabulary.spellings[token_id] or ""
            if token_id == vocabulary.unknown_id:
                size = word_ends[start] - start
            elif spelling.startswith(prefix) and spelling != prefix and token_id not in vocabulary.added:
                size += len(prefix.encode())
        edges.append(start + size)
    return np.array(edges)


def _word_sizes(engine: Engine, ids: Ints, stream: Stream) -> Ints | None:
    """The size of each token's word, if the tokens' spellings tell where all words start."""
    spellings, prefix = engine.vocabulary.spellings, engine.vocabulary.notation.continuing_prefix
    begins = np.ones(len(spellings), bool)
    for token_id in np.flatnonzero(np.bincount(ids)).tolist() if prefix else []:
        begins[token_id] = not (spellings[token_id] or "").startswith(prefix)
    numbers = np.cumsum(begins[ids])
    if numbers[-1] != len(stream.word_starts):
        return None
    sizes: Ints = np.diff(stream.word_starts, append=len(stream.data))[numbers - 1]
    return sizes


def _gaps(engine: Engine, ids: Ints, stream: Stream, unknown: Ints, known: Ints) -> list[int]:
    data, vocabulary = stream.data, engine.vocabulary
    # A view, since making a list of every word takes longer than finding the few that are needed.
    word_ends = np.append(stream.word_starts, len(data)).data
    added = set(stream.added_starts.tolist())
    whole_word = engine.algorithm in WHOLE_WORD
    following = np.append(ids, ids[unknown[0]])[unknown + 1].tolist()
    spelled = {} if whole_word else {token_id: vocabulary.bytes_of(token_id) for token_id in set(following)}
    widths = [1] * 256 if vocabulary.notation.byte_level else CHARACTER_WIDTHS
    gaps, taken, last = [], 0, len(ids) - 1
    for index, before, next_id in zip(unknown.tolist(), known[unknown].tolist(), following, strict=True):
        start = min(before + taken, len(data))
        end = word_ends[min(bisect_right(word_ends, start), len(word_ends) - 1)]
        if not whole_word and index != last and start not in added and start < end:
            one_character = start + widths[data[start]]
            if next_id != vocabulary.unknown_id:
                found = data.find(spelled[next_id], one_character, end)
                end = end if found < 0 else found
            elif not engine.fuses_unknown:
                end = one_character
        gaps.append(end - start)
        taken += end - start
    return gaps
