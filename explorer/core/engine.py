"""What a format provides. Offsets, kinds, inserted tokens and all else are built on it, once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.core.added_token import AddedToken
from explorer.core.backend.spec import Spec
from explorer.core.cached import cached_property
from explorer.core.vocabulary import Ints, Vocabulary, edges_of


@dataclass(frozen=True)
class Stream:
    """A text as the model receives it: normalized, and cut into words.

    The tokens' bytes tile `data`, and an unknown token takes the gap. So a space is 0x20 however the
    vocabulary spells it, and an added token is a word of its own, with the bytes of `Vocabulary.bytes_of`.
    """

    data: bytes
    word_starts: Ints
    added_starts: Ints
    #: Where each token starts, and where the last one ends, from an engine that knows.
    token_edges: Ints | None = None

    @classmethod
    def of_words(cls, words: Sequence[bytes], is_added: Sequence[bool]) -> "Stream":
        starts = edges_of(np.fromiter(map(len, words), np.int64))[:-1]
        return cls(b"".join(words), starts, starts[np.array(is_added, bool)])


class Engine(ABC):
    """Turns text into ids, inserting nothing. It is immutable, safe across threads, and pickles."""

    #: "BPE", "WordPiece", "Unigram", "WordLevel", "bytes" or "characters".
    algorithm: str
    #: Tokens matched in the text before the model runs, special ones included.
    added_tokens: Mapping[int, AddedToken]
    #: Whether a run of unknown characters within a word becomes one unknown token.
    fuses_unknown: bool = True
    #: False where the numbers that `encode` gives are only rows of a reconstructed vocabulary.
    has_ids: bool = True
    #: Whether it is pure Python, so that a large text is a job.
    is_slow: bool = False
    #: Why `spec()` can give other ids than `encode`, or None where it can't.
    spec_caveat: str | None = None
    #: The libraries that do the work, with their versions.
    runs_on: str | None = None

    @abstractmethod
    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints: ...

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        return [self.encode(text, split_special_tokens=split_special_tokens) for text in texts]

    def encode_plain(self, text: str) -> Ints:
        """The ids with no added token matched, special or not. For short texts."""
        return self.encode(text, split_special_tokens=True)

    @abstractmethod
    def decode(self, ids: Ints) -> str:
        """The text of ids that all exist, special tokens included."""

    @abstractmethod
    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream: ...

    def own_offsets(self, text: str, *, split_special_tokens: bool = False) -> Ints | None:
        """Each token's (start, end) in code points, where the ids can't tell: Moses writes "-" by its neighbours."""
        return None

    def normalized_forms(self) -> dict[int, str]:
        """For each added token that is matched after the normalizer, what that makes of it: "zurich" for Zürich."""
        return {}

    @abstractmethod
    def token_id(self, spelling: str) -> int | None: ...

    @abstractmethod
    def spec(self) -> Spec:
        """The pipeline as data, with merges or scores, for explaining, comparing and saving it."""

    @abstractmethod
    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> "Engine":
        """A new engine. A token that the vocabulary has keeps its id, and others take the next ones."""

    @abstractmethod
    def with_prefix_space(self, add: bool) -> "Engine":
        """A new engine that does or doesn't put a space before the text."""

    @abstractmethod
    def read_vocabulary(self) -> Vocabulary: ...

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Read on first use, since counting doesn't need it."""
        return self.read_vocabulary()

    def vocabulary_of(self, ids: Ints) -> Vocabulary | None:
        """Only these tokens, numbered from 0. None where reading them all is as quick."""
        return None

    def prepare(self) -> None:
        """Do now whatever is put off until a long text needs it."""
        return

    def __getstate__(self) -> dict[str, Any]:
        derived = {name for name in self.__dict__ if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in self.__dict__.items() if name not in derived}
