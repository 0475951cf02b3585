"""What a driver provides. Everything above this is the same for both versions of the library."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from explorer.core.backend.spec import Spec
from explorer.core.vocabulary import Ints

FAILED = "This tokenizer's pipeline failed on the text ({reason}). Check its tokenizer.json, or try a shorter text."


class CompiledPipeline(ABC):
    """A pipeline that is ready to run, and safe across threads."""

    #: How many tokens it has, added ones included.
    size: int
    #: By each added token's own text, even where the library knows it by a normalized one.
    added_ids: dict[str, int]

    @abstractmethod
    def __init__(self, spec: Spec) -> None: ...

    @abstractmethod
    def encode(self, text: str, split_special_tokens: bool = False) -> Ints: ...

    @abstractmethod
    def encode_batch(self, texts: Sequence[str], split_special_tokens: bool = False) -> list[Ints]: ...

    @abstractmethod
    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        """As `encode_batch`, for texts so short that making an array of each would take most of the time."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str: ...

    @abstractmethod
    def token_id(self, spelling: str) -> int | None: ...

    @abstractmethod
    def spelling(self, token_id: int) -> str | None:
        """Of an added token that is matched after the normalizer, this is the normalized form."""

    def spellings(self, ids: Ints) -> list[str]:
        """Of those of the ids that have a token."""
        return [spelling for spelling in map(self.spelling, ids.tolist()) if spelling is not None]

    @abstractmethod
    def highest_id(self) -> int: ...

    @staticmethod
    @abstractmethod
    def use_one_thread() -> None:
        """For the whole process."""
