"""Tokenizers with no fast form: their tokens are bytes or single characters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.backend.byte_models import AddedTokenFinder
from explorer.core.backend.driver import LIBRARY
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.staged import StagedEngine, engine_for
from explorer.core.backend.steps import (
    SPELL_BYTES,
    Step,
    python_step,
    replace_step,
    split_step,
)
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import BYTE_ALPHABET, Ints, Notation, Vocabulary, code_points
from explorer.formats.transformers.materials import Materials

CODE_POINTS = 0x110000
SURROGATES = range(0xD800, 0xE000)


FUSE: Step = {"type": "Fuse"}


def _keeping_ids(given: Materials) -> Materials:
    """Unlike the fast classes, these keep the ids that the files give to added tokens."""
    numbered = {token.content: token_id for token_id, token in given.declared if token_id is not None}
    return replace(given, vocab=given.vocab | numbered)


def _bytes(given: Materials, first: Sequence[str], offset: int) -> Engine:
    vocab = {letter: offset + byte for byte, letter in enumerate(BYTE_ALPHABET)}
    vocab |= {token: token_id for token_id, token in enumerate(first)}
    given = _keeping_ids(replace(given, vocab=vocab, merges=[]))
    return engine_for(
        given.spec({"type": "BPE"}, pre_tokenizer=[SPELL_BYTES], decoder=[SPELL_BYTES]), algorithm="bytes"
    )


def _named(roles: Mapping[str, str], names: str) -> list[str]:
    return [roles.get(f"{name}_token", f"<{name}>") for name in names.split()]


def byt5(given: Materials) -> Engine:
    if not given.config.extra_special_tokens:
        limits.ADDED_TOKENS.check(count := given.config.setting("extra_ids", int, 125))
        sentinels = [(None, AddedToken(f"<extra_id_{n}>", special=True)) for n in range(count)]
        given = replace(given, declared=[*given.declared, *sentinels])
    return _bytes(given, _named(given.roles, "pad eos unk"), 3)


def perceiver(given: Materials) -> Engine:
    return _bytes(given, _named(given.roles, "pad bos eos mask cls sep"), 6)


def dia(given: Materials) -> Engine:
    speakers = ["[S1]", "[S2]"]
    given = replace(given, declared=[*((None, AddedToken(speaker)) for speaker in speakers), *given.declared])
    return _bytes(given, [*_named(given.roles, "pad"), *speakers], given.config.setting("offset", int, 0))


def canine(given: Materials) -> Engine:
    return CodePointEngine([token for _, token in given.declared])


def _characters(given: Materials) -> Spec:
    model = {"type": "BPE", "unk_token": given.roles.get("unk_token")}
    return _keeping_ids(replace(given, merges=[])).spec(model, decoder=[FUSE])


def mgp_str(given: Materials) -> Engine:
    return engine_for(_characters(given), algorithm="characters")


def wav2vec2(given: Materials) -> Engine:
    roles, vocab = given.roles, given.vocab
    delimiter = roles.get("word_delimiter_token", "|")
    decoder = (
        {"type": "CTC", "pad_token": roles.get("pad_token", ""), "word_delimiter_token": delimiter, "cleanup": False},
        replace_step(delimiter, " ", literal=True),
        FUSE,
        replace_step(r"\A +|(?<! ) +\z", ""),
    )
    # The delimiter is an ordinary character, unless it is set to take the whitespace around it.
    tokens = [
        replace(token, normalized=False, special=token.special and token.content != delimiter)
        for _, token in given.declared
        if token.content != delimiter or token.lstrip or token.rstrip or delimiter not in vocab
    ]
    special = {token.content for token in tokens if token.special}
    # An entry of several characters is matched whole, and takes the whitespace around it.
    whole = [entry for entry in vocab if len(entry) > 1]
    tokens += [
        AddedToken(entry, lstrip=True, rstrip=True, normalized=False, special=entry in special) for entry in whole
    ]
    normalizer = (replace_step(" ", delimiter, literal=True),)
    spec = Spec(_characters(given).model, normalizer, decoder=decoder).with_added_tokens(tokens)
    if given.config.setting("do_lower_case", bool, False):
        capitals = python_step("puts the text in capitals", _in_capitals)
        return UppercaseEngine(replace(spec, pre_tokenizer=(capitals,)), algorithm="characters")
    return engine_for(spec, algorithm="characters")


def _in_capitals(word: str) -> list[str]:
    return [word.upper()]


def esm(given: Materials) -> Engine:
    """Every entry of the vocabulary is matched wherever it occurs. What lies between, up to a space, is unknown."""
    added = {token.content for _, token in given.declared}
    entries = sorted(given.vocab.keys() - added - {""}, key=lambda entry: (-len(entry), entry))
    splits = [split_step(r"[\s\x1c-\x1f]+", "Removed"), split_step("|".join(map(re.escape, entries)))]
    model = {"type": "WordLevel", "unk_token": given.roles.get("unk_token", "")}
    return engine_for(_keeping_ids(given).spec(model, pre_tokenizer=splits))


class UppercaseEngine(StagedEngine):
    """Wav2Vec2's `do_lower_case`: the vocabulary is in capitals, and the user's text is not."""

    def decode(self, ids: Ints) -> str:
        return super().decode(ids).lower()


class CodePointEngine(Engine):
    """CANINE: a character's id is its code point."""

    algorithm = "characters"
    runs_on = LIBRARY

    def __init__(self, tokens: Sequence[AddedToken]) -> None:
        self._tokens = list({token.content: token for token in tokens}.values())
        longer = [token.content for token in self._tokens if len(token.content) > 1]
        self._longer = {content: CODE_POINTS + n for n, content in enumerate(longer)}
        self.added_tokens = {self.token_id(token.content) or 0: token for token in self._tokens}
        self._finder = AddedTokenFinder(self.added_tokens)

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        items = self._finder.split(text, split_special_tokens=split_special_tokens)
        # A lone surrogate, which no text has, stands for each added token.
        ids = code_points("".join(item if isinstance(item, str) else "\ud800" for item in items)).astype(np.int64)
        ids[ids == 0xD800] = [item for item in items if isinstance(item, int)]
        return ids

    def decode(self, ids: Ints) -> str:
        return "".join(chr(n) if n < CODE_POINTS else self.added_tokens[n].content for n in ids.tolist())

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        items = self._finder.split(text, split_special_tokens=split_special_tokens)
        words = [item if isinstance(item, str) else self.added_tokens[item].content for item in items]
        return Stream.of_words([word.encode() for word in words], [isinstance(item, int) for item in items])

    def token_id(self, spelling: str) -> int | None:
        return ord(spelling) if len(spelling) == 1 else self._longer.get(spelling)

    def spec(self) -> Spec:
        return Spec(self._model, decoder=(FUSE,)).with_added_tokens(self._tokens)

    @cached_property
    def _model(self) -> Model:
        spellings = self.vocabulary.spellings
        return Model.of("BPE", {spelling: n for n, spelling in enumerate(spellings) if spelling}, [])

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Engine:
        return CodePointEngine([*self._tokens, *tokens])

    def with_prefix_space(self, add: bool) -> Engine:
        return self

    def read_vocabulary(self) -> Vocabulary:
        spellings: list[str | None] = [*map(chr, range(CODE_POINTS)), *self._longer]
        spellings[SURROGATES.start : SURROGATES.stop] = [None] * len(SURROGATES)
        return Vocabulary(spellings, Notation(), added=self.added_tokens, unknown_id=None)
