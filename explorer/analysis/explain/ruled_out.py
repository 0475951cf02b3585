"""The longer tokens that a model can no longer write, because of where a text ends.

A model continues with whole tokens. After "I like ", whose last token is the space, it can't write " pizza" as the one
token that it was trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind, Vocabulary

#: How many of the last tokens a longer one may replace: " straw" and "b" could have been " strawberry".
MOST_REPLACED = 4
MOST_NAMED = 8
#: Tokens that go on by this much are named first, since " the" says more than " t".
TELLING_BYTES = 3


@dataclass(frozen=True)
class RuledOut:
    #: How many of the text's last tokens the longer ones would replace, and the bytes of those.
    replaced: int
    start: bytes
    count: int
    #: The first few, by id, which in most vocabularies is by how common they are.
    ids: list[int]


def ruled_out(tokenizer: Tokenizer, ids: Sequence[int]) -> list[RuledOut]:
    """For a text that ends in these ids: from the longest ending that a token goes on from, to its last token alone."""
    vocabulary, found = tokenizer.vocabulary, []
    notation = vocabulary.notation
    for replaced in range(1, min(MOST_REPLACED, len(ids)) + 1):
        first = ids[-replaced]
        if vocabulary.kind_codes[first] not in (Kind.ORDINARY.code, Kind.BYTE.code):
            break
        start = b"".join(map(vocabulary.bytes_of, ids[-replaced:]))
        longer = _starting_with(vocabulary, start)
        continues_word = _continues_word(vocabulary, first)
        if notation.continuing_prefix:
            longer = longer[[_continues_word(vocabulary, each) == continues_word for each in longer.tolist()]]
        if len(longer):
            is_fragment = vocabulary.sizes[longer] < len(start) + TELLING_BYTES
            named = longer[np.argsort(is_fragment, kind="stable")[:MOST_NAMED]]
            found.append(RuledOut(replaced, start, len(longer), named.tolist()))
        # Where spaces are not in the tokens, no token goes on from an earlier word.
        if notation.word_suffix or notation.continuing_suffix or tokenizer.engine.algorithm == "WordLevel":
            break
        if notation.continuing_prefix and not continues_word:
            break
    return found[::-1]


def _starting_with(vocabulary: Vocabulary, start: bytes) -> Ints:
    """The ids of the model's tokens that start with these bytes, and go on."""
    is_models = np.isin(vocabulary.kind_codes, (Kind.ORDINARY.code, Kind.BYTE.code))
    ids = np.flatnonzero(is_models & (vocabulary.sizes > len(start)))
    for shift, byte in enumerate(start):
        ids = ids[vocabulary.byte_array[vocabulary.edges[ids] + shift] == byte]
    return ids


def _continues_word(vocabulary: Vocabulary, token_id: int) -> bool:
    prefix = vocabulary.notation.continuing_prefix
    return bool(prefix) and (vocabulary.spellings[token_id] or "").startswith(prefix)
