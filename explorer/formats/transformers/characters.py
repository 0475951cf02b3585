"""Tokenizers with no fast form: their tokens are bytes or single characters."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import tokenizers
from tokenizers import AddedToken

from explorer.core import limits
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import BYTE_ALPHABET, Ints, Notation, Vocabulary, code_points
from explorer.formats.assembly import Assembly, Materials, byte_level_step, replace_step, sequence
from explorer.formats.staged import StagedEngine, Step, bytes_model, split_step
from explorer.formats.transformers.config import TOKENIZER_CONFIG, Declared, reflag

CODE_POINTS = 0x110000
SURROGATES = range(0xD800, 0xE000)


def _assembly(pipeline: Step, vocab: dict[str, int], declared: list[Declared]) -> Assembly:
    """Unlike the fast classes, these keep the ids that the files give to added tokens."""
    numbered = {token.content: token_id for token_id, token in declared if token_id is not None}
    pipeline["model"]["vocab"] = vocab | numbered
    return Assembly.of(pipeline, TOKENIZER_CONFIG)


def _bytes(first: Sequence[str], offset: int, declared: list[Declared]) -> Engine:
    vocab = {letter: offset + byte for byte, letter in enumerate(BYTE_ALPHABET)}
    step = byte_level_step(use_regex=False)
    pipeline = {"pre_tokenizer": step, "model": {"type": "BPE", "merges": []}, "decoder": step}
    vocab |= {token: token_id for token_id, token in enumerate(first)}
    return _assembly(pipeline, vocab, declared).engine(declared, algorithm="bytes")


def _named(roles: Mapping[str, str], names: str) -> list[str]:
    return [roles.get(f"{name}_token", f"<{name}>") for name in names.split()]


def byt5(given: Materials) -> Engine:
    config, declared = given.config, given.declared
    if not config.extra_special_tokens:
        limits.ADDED_TOKENS.check(count := config.setting("extra_ids", int, 125))
        declared = [*declared, *((None, AddedToken(f"<extra_id_{n}>", special=True)) for n in range(count))]
    return _bytes(_named(given.roles, "pad eos unk"), 3, declared)


def perceiver(given: Materials) -> Engine:
    return _bytes(_named(given.roles, "pad bos eos mask cls sep"), 6, given.declared)


def dia(given: Materials) -> Engine:
    speakers = ["[S1]", "[S2]"]
    declared = [*((None, AddedToken(speaker)) for speaker in speakers), *given.declared]
    return _bytes([*_named(given.roles, "pad"), *speakers], given.config.setting("offset", int, 0), declared)


def canine(given: Materials) -> Engine:
    return CodePointEngine([token for _, token in given.declared])


def _characters(roles: Mapping[str, str]) -> Step:
    return {"model": {"type": "BPE", "merges": [], "unk_token": roles.get("unk_token")}, "decoder": {"type": "Fuse"}}


def mgp_str(given: Materials) -> Engine:
    return _assembly(_characters(given.roles), given.vocab, given.declared).engine(
        given.declared, algorithm="characters"
    )


def wav2vec2(given: Materials) -> Engine:
    roles, vocab, declared = given.roles, given.vocab, given.declared
    delimiter = roles.get("word_delimiter_token", "|")
    decoders = [
        {"type": "CTC", "pad_token": roles.get("pad_token", ""), "word_delimiter_token": delimiter, "cleanup": False},
        replace_step(delimiter, " ", literal=True),
        {"type": "Fuse"},
        replace_step(r"\A +|(?<! ) +\z", ""),
    ]
    stages = {"normalizer": replace_step(" ", delimiter, literal=True), "decoder": sequence("decoders", decoders)}
    pipeline = _characters(roles) | stages
    assembly = _assembly(pipeline, vocab, declared)
    # The delimiter is an ordinary character, unless it is set to take the whitespace around it.
    tokens = [
        reflag(token, normalized=False, special=token.special and token.content != delimiter)
        for _, token in declared
        if token.content != delimiter or token.lstrip or token.rstrip or delimiter not in vocab
    ]
    special = {token.content for token in tokens if token.special}
    # An entry of several characters is matched whole, and takes the whitespace around it.
    whole = [entry for entry in vocab if len(entry) > 1]
    tokens += [
        AddedToken(entry, lstrip=True, rstrip=True, normalized=False, special=entry in special) for entry in whole
    ]
    assembly.spec.add_tokens(tokens)
    if given.config.setting("do_lower_case", bool, False):
        return UppercaseEngine(assembly.spec, [{"type": "Uppercase"}], algorithm="characters")
    return PipelineEngine(assembly.spec, algorithm="characters")


def esm(given: Materials) -> Engine:
    """Every entry of the vocabulary is matched wherever it occurs. What lies between, up to a space, is unknown."""
    roles, vocab, declared = given.roles, given.vocab, given.declared
    added = {token.content for _, token in declared}
    entries = sorted(vocab.keys() - added - {""}, key=lambda entry: (-len(entry), entry))
    splits = [split_step(r"[\s\x1c-\x1f]+", "Removed"), split_step("|".join(map(re.escape, entries)))]
    pipeline = {
        "pre_tokenizer": sequence("pretokenizers", splits),
        "model": {"type": "WordLevel", "unk_token": roles.get("unk_token", "")},
    }
    return _assembly(pipeline, vocab, declared).engine(declared)


class UppercaseEngine(StagedEngine):
    """Wav2Vec2's `do_lower_case`: the vocabulary is in capitals, and the user's text is not."""

    spec_caveat = "The tokenizers library has no step that puts a text in capitals, so that is left out."

    def decode(self, ids: Ints) -> str:
        return super().decode(ids).lower()


class CodePointEngine(Engine):
    """CANINE: a character's id is its code point. An engine of bytes finds the added tokens."""

    algorithm = "characters"

    def __init__(self, tokens: Sequence[AddedToken]) -> None:
        self._tokens = list({token.content: token for token in tokens}.values())
        spec = tokenizers.Tokenizer(bytes_model())
        spec.add_tokens(self._tokens)
        self._finder = PipelineEngine(spec)
        longer = [token.content for token in self._tokens if len(token.content) > 1]
        self._longer = {content: CODE_POINTS + n for n, content in enumerate(longer)}
        self._ids = {found: self.token_id(token.content) or 0 for found, token in self._finder.added_tokens.items()}
        self.added_tokens = {self._ids[found]: token for found, token in self._finder.added_tokens.items()}

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        symbols = self._finder.encode(text, split_special_tokens=split_special_tokens)
        # One byte that no text has stands for each added token, and is read back as a lone surrogate.
        marked = np.minimum(symbols, 0xFF).astype(np.uint8).tobytes().decode(errors="surrogateescape")
        ids = code_points(marked).astype(np.int64)
        ids[ids == 0xDCFF] = [self._ids[symbol] for symbol in symbols[symbols > 0xFF].tolist()]
        return ids

    def decode(self, ids: Ints) -> str:
        return "".join(chr(n) if n < CODE_POINTS else self.added_tokens[n].content for n in ids.tolist())

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        return self._finder.stream(text, split_special_tokens=split_special_tokens)

    def token_id(self, spelling: str) -> int | None:
        return ord(spelling) if len(spelling) == 1 else self._longer.get(spelling)

    def spec(self) -> tokenizers.Tokenizer:
        spec = tokenizers.Tokenizer(self._model)
        spec.decoder = tokenizers.decoders.Fuse()
        spec.add_tokens(self._tokens)
        return spec

    @cached_property
    def _model(self) -> tokenizers.models.BPE:
        spellings = self.vocabulary.spellings
        return tokenizers.models.BPE({spelling: n for n, spelling in enumerate(spellings) if spelling}, [])

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Engine:
        return CodePointEngine([*self._tokens, *tokens])

    def with_prefix_space(self, add: bool) -> Engine:
        return self

    def read_vocabulary(self) -> Vocabulary:
        spellings: list[str | None] = [*map(chr, range(CODE_POINTS)), *self._longer]
        spellings[SURROGATES.start : SURROGATES.stop] = [None] * len(SURROGATES)
        return Vocabulary(spellings, Notation(), added=self.added_tokens, unknown_id=None)
