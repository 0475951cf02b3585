"""RWKV's way to tokenize: again and again, take the longest token that the bytes start with.

As a pipeline, that is WordPiece on bytes with no continuing prefix. The library's own WordPiece tries every length up
to the end of a word, which can take hours on a line with no spaces, so the matching is done here.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from explorer.core import limits
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.staged import StagedEngine
from explorer.core.backend.steps import SPELL_BYTES, split_step
from explorer.core.backend.word_split import found_before_spaces, literal
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import BYTE_ALPHABET

LETTERS = frozenset(BYTE_ALPHABET)
SPACE = BYTE_ALPHABET[ord(" ")]


def longest_match_spec(ids: Mapping[str, int]) -> Spec:
    """The pipeline for tokens that are spelled by `spell_bytes`. Words are cut only where no token can cross."""
    before_spaces = bytes(map(BYTE_ALPHABET.index, LETTERS.intersection(found_before_spaces(ids, SPACE))))
    joined = literal(" " + bytes(sorted(before_spaces)).decode("ascii", "ignore"))
    if not before_spaces.isascii():
        joined += r"\x{80}-\x{10FFFF}"
    # The library wants an unknown token's name. With a token for every byte it is never used.
    model = Model.of(
        "WordPiece",
        ids,
        unk_token="<no token>",
        continuing_subword_prefix="",
        max_input_chars_per_word=4 * limits.TEXT.value,
    )
    words = split_step(f"(?<![{joined}]) ", "MergedWithNext")
    return Spec(model, pre_tokenizer=(words, SPELL_BYTES), decoder=(SPELL_BYTES,))


class LongestMatcher:
    """Matches words and tokens that are both spelled by `spell_bytes`.

    >>> LongestMatcher({"a": 0, "b": 1, "ab": 2, "abab": 3}).encode_words(["ababab", "aba"])
    [[3, 2], [2, 0]]
    """

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        lengths = defaultdict(set)
        for spelling in ids:
            lengths[spelling[:2]].add(len(spelling))
        #: The lengths worth trying where the text goes on with these two bytes, longest first.
        self._lengths = {start: sorted(found | {1}, reverse=True) for start, found in lengths.items()}

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        return list(map(self._encode, words))

    def _encode(self, word: str) -> list[int]:
        ids, found, start = self._ids, [], 0
        while start < len(word):
            for length in self._lengths.get(word[start : start + 2], (1,)):
                if (piece := word[start : start + length]) in ids:
                    break
            else:
                raise ExplorerError(
                    f"The text has the byte {BYTE_ALPHABET.index(word[start]):#04x}, which the vocabulary has no token "
                    "for. Remove the character that has this byte, or open a complete vocabulary."
                )
            found.append(ids[piece])
            start += len(piece)
        return found


class LongestMatchEngine(StagedEngine):
    """Runs a `longest_match_spec`, with any added tokens."""

    @cached_property
    def _model(self) -> LongestMatcher:  # type: ignore[override]
        return LongestMatcher(self._spec.model.tables()["vocab"])
