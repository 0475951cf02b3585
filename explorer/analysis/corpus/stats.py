"""One tokenizer's totals for a corpus."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints

#: A tokenizer that loses more than this share of the characters is ranked after those that don't.
LOSSY = 0.001
#: The fields of `Stats` that don't add up.
ABOUT_THE_TOKENIZER = ("name", "checksum", "vocab_size", "has_ids")


@dataclass(frozen=True, eq=False)
class Stats:
    """One tokenizer's totals. They pickle, and `a + b` or `sum(many)` equals measuring all the documents at once."""

    name: str
    #: Tells vocabularies apart, so that their ids are never added up.
    checksum: int
    vocab_size: int
    #: How often each id occurs in the text.
    counts: Ints
    #: How many documents have each length in tokens.
    lengths: Counter[int]
    #: For each character, how many more of it the text has than its round trip does.
    missing: Counter[str]
    bytes: int = 0
    characters: int = 0
    #: Runs of characters between whitespace.
    words: int = 0
    #: BOS, EOS and the like, which are in `tokens` and `lengths` and not in `counts`.
    inserted_tokens: int = 0
    unknown_tokens: int = 0
    #: Tokens that stand for raw bytes, where the vocabulary has none for a whole character.
    byte_tokens: int = 0
    #: Documents that decoding doesn't give back exactly.
    changed_documents: int = 0
    #: False for a tokenizer such as Claude's. Only the tokens and lengths are then known, and no loss.
    has_ids: bool = True

    def __repr__(self) -> str:
        return f"Stats({self.name!r}, {self.documents:,} documents, {self.tokens:,} tokens)"

    def __add__(self, other: "Stats") -> "Stats":
        if self.checksum != other.checksum:
            raise ExplorerError(f"{self.name} and {other.name} have different vocabularies. Add up each one's own.")
        return self._combined(other, 1)

    def __radd__(self, other: int) -> "Stats":
        """The 0 that `sum` starts from."""
        return self if other == 0 else NotImplemented

    def __sub__(self, other: "Stats") -> "Stats":
        return self._combined(other, -1)

    def _combined(self, other: "Stats", sign: int) -> "Stats":
        totals: dict[str, Any] = {}
        for name in (field.name for field in fields(self) if field.name not in ABOUT_THE_TOKENIZER):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, Counter):
                # Counter's own + and - would drop negative counts.
                totals[name] = mine.copy()
                totals[name].update({key: sign * count for key, count in theirs.items()})
            else:
                totals[name] = mine + theirs if sign > 0 else mine - theirs
        return replace(self, **totals)

    @property
    def documents(self) -> int:
        return self.lengths.total()

    @cached_property
    def tokens(self) -> int:
        return sum(length * count for length, count in self.lengths.items())

    @property
    def bytes_per_token(self) -> float:
        return share(self.bytes, self.tokens)

    @property
    def tokens_per_word(self) -> float:
        return share(self.tokens, self.words)

    @property
    def vocabulary_used(self) -> float:
        return share(int((self.counts > 0).sum()), self.vocab_size)

    @cached_property
    def lost(self) -> Counter[str]:
        """The characters that a round trip loses. An accent that is only composed or decomposed is not lost."""
        decomposed = {char: unicodedata.normalize("NFD", char) for char in self.missing}
        # A missing é and a gained e and U+0301 cancel out here.
        missing_decomposed: Counter[str] = Counter()
        for char, count in self.missing.items():
            for component in decomposed[char]:
                missing_decomposed[component] += count
        lost: Counter[str] = Counter()
        for char, count in self.missing.items():
            lost[char] = min(count, max(missing_decomposed[component] for component in decomposed[char]))
        return +lost

    @property
    def lost_share(self) -> float:
        return share(self.lost.total(), self.characters)

    @property
    def lossy(self) -> bool:
        return self.lost_share > LOSSY

    def over(self, max_length: int) -> int:
        """How many documents have more tokens than this."""
        return sum(count for length, count in self.lengths.items() if length > max_length)

    def percentile(self, percent: int) -> int:
        """The shortest length that this percentage of the documents fit in."""
        lengths = sorted(self.lengths)
        within = np.cumsum([self.lengths[length] for length in lengths])
        return lengths[np.searchsorted(within * 100, self.documents * percent)] if lengths else 0

    def most_frequent(self, count: int) -> list[tuple[int, int]]:
        """Ids, each with how often it occurs."""
        used = np.flatnonzero(self.counts > 0)
        ids = used[np.argsort(-self.counts[used], kind="stable")[:count]]
        return list(zip(ids.tolist(), self.counts[ids].tolist(), strict=True))


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def rank_key(stats: Stats) -> tuple[float, int]:
    """Sorts the best first: by tokens among those that keep the text, then the others by how much they lose."""
    return stats.lost_share if stats.lossy else 0, stats.tokens
