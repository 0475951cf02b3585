"""Lay tokens over the normalized text, to learn what each unknown token stands for."""

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import Ints, edges_of

#: Models whose unknown token replaces a whole word. In the others it replaces characters.
WHOLE_WORD = {"WordPiece", "WordLevel"}
#: A character's length in UTF-8, by its first byte.
CHARACTER_WIDTHS = [1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0) for byte in range(256)]


def tile(engine: Engine, ids: Ints, stream: Stream) -> Ints:
    """Where each token starts in the stream, and where the last one ends."""
    vocabulary = engine.vocabulary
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
