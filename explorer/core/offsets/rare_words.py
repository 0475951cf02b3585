"""Pick out the words that WordPiece may not know. Only they need normalizing again to size its unknown tokens."""

import numpy as np
from numpy.typing import NDArray

from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.engine import Engine
from explorer.core.vocabulary import ranges

#: A shorter text is quicker to normalize whole.
SHORTEST_SIFTED = 5_000
#: BERT gives up on a word of more characters than this.
LONGEST_WORD = 100


def takes_words_apart(engine: Engine) -> bool:
    """Whether what lies between two spaces always gets the same tokens, whatever is around it."""
    return (
        isinstance(engine, PipelineEngine)
        and engine.algorithm == "WordPiece"
        and [step["type"] for step in engine.stages()] == ["BertNormalizer", "BertPreTokenizer"]
        and engine.can_cut_at_spaces
    )


def rare_words(codes: NDArray[np.uint32], unknown_by_code: NDArray[np.int16]) -> str | None:
    """The words that are very long or hold an unknown character, each with the space or newline after it.

    None if they are most of the text, since nothing would be saved.

    >>> from explorer.core.vocabulary import code_points
    >>> rare_words(code_points("an xbox or a small red box"), (np.arange(128) == ord("x")).astype(np.int16))
    'xbox box'
    """
    ends = np.append(np.flatnonzero((codes == ord(" ")) | (codes == ord("\n"))) + 1, len(codes))
    lengths = np.diff(ends, prepend=0)
    is_rare = lengths > LONGEST_WORD
    is_rare[np.searchsorted(ends, np.flatnonzero(unknown_by_code.take(codes)), "right")] = True
    if 2 * lengths[is_rare].sum() > len(codes):
        return None
    return codes[ranges((ends - lengths)[is_rare], lengths[is_rare])].tobytes().decode("utf-32-le")
