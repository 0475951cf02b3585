"""Cut words into tokens, and say how many characters each token takes, unknown ones included."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.core.backend.compiled import CompiledPipeline
from explorer.core.backend.driver import compile_spec
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import Steps
from explorer.core.cached import cached_property
from explorer.core.vocabulary import Notation

WORD_END, CONTINUED = "</w>", "@@"
Pair = tuple[str, str]


class Cut(NamedTuple):
    """One word's tokens."""

    ids: Sequence[int]
    lengths: Sequence[int]


@dataclass(eq=False, repr=False)
class Subwords(ABC):
    vocab: Mapping[str, int]
    unknown: str

    algorithm = "BPE"
    notation = Notation()

    @abstractmethod
    def cut(self, words: Sequence[str]) -> list[Cut]: ...

    @abstractmethod
    def spec(self) -> Spec:
        """The nearest model and decoder of a tokenizer.json."""

    def join(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens).replace(" ##", "").strip()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


class WholeWords(Subwords):
    algorithm = "WordLevel"

    def cut(self, words: Sequence[str]) -> list[Cut]:
        return [Cut([self.vocab.get(word, self.vocab[self.unknown])], [len(word)]) for word in words]

    def spec(self) -> Spec:
        return Spec(Model.of("WordLevel", self.vocab, unk_token=self.unknown))


class Characters(Subwords):
    algorithm = "characters"

    def cut(self, words: Sequence[str]) -> list[Cut]:
        unknown_id = self.vocab[self.unknown]
        return [Cut([self.vocab.get(char, unknown_id) for char in word], [1] * len(word)) for word in words]

    def spec(self) -> Spec:
        return Spec(Model.of("BPE", self.vocab, [], unk_token=self.unknown))


class WordPieces(Subwords):
    algorithm = "WordPiece"
    notation = Notation(continuing_prefix="##")

    def cut(self, words: Sequence[str]) -> list[Cut]:
        compiled, lengths = self._compiled
        return [
            Cut(ids, _lengths(word, ids, lengths))
            for word, ids in zip(words, compiled.encode_words(words), strict=True)
        ]

    @cached_property
    def _compiled(self) -> tuple[CompiledPipeline, dict[int, int]]:
        return compile_spec(self.spec()), {token_id: len(token) - len("##") for token, token_id in self.vocab.items()}

    def spec(self) -> Spec:
        settings = {"unk_token": self.unknown, "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
        decoder = {"type": "WordPiece", "prefix": "##", "cleanup": False}
        return Spec(Model.of("WordPiece", self.vocab, None, **settings), decoder=(decoder,))


@dataclass(eq=False, repr=False)
class WordEndBpe(Subwords):
    """BPE as in subword-nmt and fastBPE. Merging ignores the vocabulary, and a piece that it lacks is then unknown.

    >>> bpe = WordEndBpe({"<unk>": 0, "a": 1, "c</w>": 2}, "<unk>", [("a", "b")])
    >>> bpe.cut(["aabc"])
    [Cut(ids=[1, 0, 2], lengths=[1, 2, 1])]
    """

    merges: Sequence[Pair]

    notation = Notation(word_suffix=WORD_END)

    def cut(self, words: Sequence[str]) -> list[Cut]:
        compiled, ids, lengths = self._compiled
        return [
            Cut([ids[symbol] for symbol in symbols], _lengths(word, symbols, lengths))
            for word, symbols in zip(words, compiled.encode_words(words), strict=True)
        ]

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace(WORD_END, " ").strip()

    def _symbol_ids(self) -> Mapping[str, int]:
        """The vocabulary as the merges spell it."""
        return self.vocab

    @cached_property
    def _compiled(self) -> tuple[CompiledPipeline, list[int], dict[int, int]]:
        """A model with a symbol for all that merging can give, and each symbol's id and length."""
        ids, unknown_id = self._symbol_ids(), self.vocab[self.unknown]
        unknown_character = "an unknown character"
        merged = (symbol for left, right in self.merges for symbol in (left, right, left + right))
        numbers = {symbol: n for n, symbol in enumerate(dict.fromkeys([unknown_character, *ids, *merged]))}
        model = Model.of("BPE", numbers, self.merges, unk_token=unknown_character, end_of_word_suffix=WORD_END)
        lengths = {n: len(symbol.removesuffix(WORD_END)) for symbol, n in numbers.items()} | {0: 1}
        return compile_spec(Spec(model)), [ids.get(symbol, unknown_id) for symbol in numbers], lengths

    def spec(self) -> Spec:
        ids = self._symbol_ids()
        merges = [(left, right) for left, right in self.merges if {left, right, left + right} <= ids.keys()]
        model = Model.of("BPE", ids, merges, unk_token=self.unknown, end_of_word_suffix=WORD_END)
        decoder: Steps = ({"type": "BPEDecoder", "suffix": WORD_END},)
        return Spec(model, decoder=decoder)


@dataclass(eq=False, repr=False)
class ContinuedBpe(WordEndBpe):
    """The same, where the vocabulary marks the pieces that don't end a word: `lo@@` and `wer` for lo and wer</w>."""

    #: Tokens that are no pieces of words, such as <s>.
    markers: frozenset[str]

    notation = Notation(continuing_suffix=CONTINUED)

    def join(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens).replace(f"{CONTINUED} ", "").strip()

    def _symbol_ids(self) -> Mapping[str, int]:
        return {self._symbol(token): token_id for token, token_id in self.vocab.items()}

    def _symbol(self, token: str) -> str:
        if token in self.markers:
            return token
        if token.endswith(CONTINUED) and token != CONTINUED:
            return token.removesuffix(CONTINUED)
        return token + WORD_END


def _lengths(word: str, symbols: Sequence[int], lengths: Mapping[int, int]) -> list[int]:
    """The first token takes what the others leave, which for WordPiece's unknown token is the whole word."""
    rest = [lengths[symbol] for symbol in symbols[1:]]
    return [len(word) - sum(rest), *rest]
