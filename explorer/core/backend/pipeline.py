"""The engine for whatever the tokenizers library can run."""

import copy
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import AddedToken, CompiledTokenizer, piece_normalizers, pre_tokenizers

from explorer.core import limits
from explorer.core.backend.word_split import harmless_split
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.errors import engine_errors
from explorer.core.vocabulary import (
    BYTE_ALPHABET,
    Bytes,
    Ints,
    Notation,
    Vocabulary,
    code_points,
    edges_of,
    utf8_widths,
)

FAILED = "This tokenizer's pipeline failed on the text ({reason}). Check its tokenizer.json, or try a shorter text."
# The probe's ids: a byte, plus CONTINUING unless it starts a word, plus ENDING if it ends one. Then added tokens.
CONTINUING, ENDING, FIRST_ADDED = 256, 512, 1024
#: Compiling takes as long for each token of a vocabulary as `_by_words` saves on this many characters.
CHARACTERS_PER_COMPILED_TOKEN = 25


def steps(component: tokenizers.Component | None) -> list[dict[str, Any]]:
    """A stage's settings, one dict a step, with sequences flattened."""
    return [] if component is None else flatten(json.loads(component.__getstate__()))


def flatten(step: dict[str, Any] | None) -> list[dict[str, Any]]:
    if step is None or step.get("type") != "Sequence":
        return [step] if step else []
    children = next((value for value in step.values() if isinstance(value, list)), [])
    return [each for child in children for each in flatten(child)]


def probe_model() -> tokenizers.models.BPE:
    """A model whose tokens are single bytes, with the starts and ends of words marked."""
    # Not "##", which an added token could start with, and so take a byte's id.
    prefix, suffix = "\uf8ff#", "#\uf8ff"
    vocab = {letter: byte for byte, letter in enumerate(BYTE_ALPHABET)}
    vocab |= {prefix + spelling: CONTINUING + symbol for spelling, symbol in vocab.items()}
    vocab |= {spelling + suffix: ENDING + symbol for spelling, symbol in vocab.items()}
    return tokenizers.models.BPE(
        vocab, [], continuing_subword_prefix=prefix, end_of_word_suffix=suffix, byte_level=True
    )


class PipelineEngine(Engine):
    def __init__(self, spec: tokenizers.Tokenizer, *, algorithm: str | None = None) -> None:
        self._spec = copy.copy(spec)
        self._spec.padding = self._spec.truncation = self._spec.post_processor = None
        with engine_errors("This tokenizer can't be built ({reason}). Fetch its files again, or use its original."):
            self._compiled = self._spec.compile()
        self._characters_to_go = CHARACTERS_PER_COMPILED_TOKEN * self._compiled.get_vocab_size()
        self.algorithm = algorithm or type(spec.model).__name__
        self.added_tokens = self._compiled.added_tokens
        # The library knows a token that is matched in normalized text only by its normalized spelling.
        self._added_ids = {token.content: token_id for token_id, token in self.added_tokens.items()}

    @cached_property
    def fuses_unknown(self) -> bool:  # type: ignore[override]
        return not isinstance(self._spec.model, tokenizers.models.BPE) or bool(self._model_settings()("fuse_unk"))

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        return _run(self._compiled_for(len(text)), text, split_special_tokens)

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        compiled = self._compiled_for(sum(map(len, texts)))
        with engine_errors(FAILED):
            encodings = compiled.encode_batch(texts, encode_special_tokens=split_special_tokens)
        return [_ids(encoding) for encoding in encodings]

    def _compiled_for(self, characters: int) -> CompiledTokenizer:
        """Both give the same ids. The second is compiled once it would have paid for itself."""
        self._characters_to_go -= characters
        return self._compiled if self._characters_to_go > 0 else self._by_words

    @cached_property
    def _by_words(self) -> CompiledTokenizer:
        """Llama 2 and its kin give BPE the whole text as one word. Cut where no token can cross, it is much quicker."""
        splits = steps(self._spec.pre_tokenizer)
        # Gemma splits on the spaces that it has just replaced.
        is_whole = self.algorithm == "BPE" and all(step.get("pattern") == {"String": " "} for step in splits)
        if not is_whole or self._model_settings()("ignore_merges") or not (split := harmless_split(self.vocabulary)):
            return self._compiled
        spec = self.spec()
        spec.pre_tokenizer = pre_tokenizers.Sequence([spec.pre_tokenizer, split]) if spec.pre_tokenizer else split
        return spec.compile()

    def decode(self, ids: Ints) -> str:
        with engine_errors(FAILED):
            text = self._compiled.decode(ids.tolist(), skip_special_tokens=False)
        # The library leaves CLIP's `</w>` in the text, and transformers makes those spaces.
        suffix = getattr(self._spec.model, "end_of_word_suffix", None)
        return text.replace(suffix, " ").strip() if suffix and self.vocabulary.notation.byte_level else text

    def token_id(self, spelling: str) -> int | None:
        return self._added_ids.get(spelling, self._compiled.token_to_id(spelling))

    def normalized_forms(self) -> dict[int, str]:
        added = self.added_tokens.items()
        return {token_id: self._compiled.id_to_token(token_id) or "" for token_id, token in added if token.normalized}

    def spec(self) -> tokenizers.Tokenizer:
        return copy.copy(self._spec)

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Engine:
        spec = self.spec()
        if not self.vocabulary.present.all():
            # The library numbers a new token by counting the others, which past a gap gives an id that is taken.
            settings = json.loads(spec.to_str())
            new = dict.fromkeys(token.content for token in tokens if self.token_id(token.content) is None)
            settings["model"]["vocab"] |= {token.content: token_id for token_id, token in self.added_tokens.items()}
            settings["model"]["vocab"] |= {token: token_id for token_id, token in enumerate(new, len(self.vocabulary))}
            spec = tokenizers.Tokenizer.from_str(json.dumps(settings))
        spec.add_tokens(tokens)
        return self._like(spec)

    def _like(self, spec: tokenizers.Tokenizer) -> Engine:
        return PipelineEngine(spec, algorithm=self.algorithm)

    def with_prefix_space(self, add: bool) -> Engine:
        spec, notation = self.spec(), self.vocabulary.notation
        prepends = [step for step in steps(spec.normalizer) if step["type"] == "Prepend"]
        if isinstance(spec.piece_normalizer, piece_normalizers.Metaspace):
            if add == (spec.piece_normalizer.prepend != "never"):
                return self
            spec.piece_normalizer.prepend = "always" if add else "never"
        elif notation.byte_level:
            spec.piece_normalizer = piece_normalizers.PrefixSpace() if add else None
        elif not notation.space_mark or add == bool(prepends):
            return self
        else:
            kept = [step for step in steps(spec.normalizer) if step not in prepends]
            prepend = [{"type": "Prepend", "prepend": notation.space_mark}] if add else []
            normalizer = {"type": "Sequence", "normalizers": prepend + kept}
            spec = tokenizers.Tokenizer.from_str(json.dumps(json.loads(spec.to_str()) | {"normalizer": normalizer}))
        return self._like(spec)

    def _model_settings(self) -> Callable[..., Any]:
        # The model's flags have no getters, and parsing all of its JSON would take longer than loading it did.
        state = self._spec.model.__getstate__()

        def setting(name: str, value: str = r'true|"(?:[^"\\]|\\.)*"') -> Any:
            # The name comes first, since a pattern that starts with plain text is found many times sooner.
            match = re.search(f'"{name}":(?<=[{{,]"{name}":)({value})'.encode(), state)
            return json.loads(match[1]) if match else None

        return setting

    def read_vocabulary(self) -> Vocabulary:
        setting, stages = self._model_settings(), self.stages()
        byte_level = bool(setting("byte_level")) or any(step["type"] == "ByteLevel" for step in stages)
        notation = Notation(
            byte_level=byte_level,
            byte_fallback=bool(setting("byte_fallback")),
            space_mark="" if byte_level else _space_mark(stages + steps(self._spec.decoder)),
            continuing_prefix=setting("continuing_subword_prefix") or "",
            word_suffix=setting("end_of_word_suffix") or "",
        )
        if self.algorithm == "Unigram":
            unknown_id = setting("unk_id", r"\d+")
        else:
            unknown_id = self.token_id(setting("unk_token") or "")
        spellings = self._spellings()
        for content, token_id in self._added_ids.items():
            spellings[token_id] = content
        return Vocabulary(spellings, notation, added=self.added_tokens, unknown_id=unknown_id)

    def stages(self) -> list[dict[str, Any]]:
        """Every step before the model."""
        own = (self._spec.normalizer, self._spec.piece_normalizer, self._spec.pre_tokenizer)
        return [*(step for component in own for step in steps(component)), *self.staged_steps]

    def _spellings(self) -> list[str | None]:
        count = self._compiled.get_vocab_size()
        spellings = self._compiled.decode_tokens(range(count))
        if len(spellings) == count and self._compiled.id_to_token(count) is None:
            return [*spellings]
        highest = max(self._compiled.get_vocab().values())
        limits.TOKEN_ID.check(highest)
        return [self._compiled.id_to_token(token_id) for token_id in range(highest + 1)]

    @cached_property
    def _probe(self) -> tuple[CompiledTokenizer, dict[int, bytes]]:
        """This pipeline with a model whose tokens are single bytes, and the bytes of its added tokens."""
        spec = self.spec()
        spec.model = probe_model()
        probe = spec.compile()
        return probe, {
            probe_id: self.vocabulary.bytes_of(self.token_id(token.content) or 0)
            for probe_id, token in probe.added_tokens.items()
        }

    def _lost(self, data: Bytes) -> NDArray[np.bool_] | None:
        """Which bytes a BPE model with no unknown token has no token for, and so skips. 0xFF is an added token."""
        notation = self.vocabulary.notation
        if self.vocabulary.unknown_id is not None or notation.byte_fallback:
            return None
        if notation.byte_level:
            missing = [byte for byte, letter in enumerate(BYTE_ALPHABET[:-1]) if self.token_id(letter) is None]
            return np.isin(data, missing) if missing else None
        codes = code_points(data.tobytes().decode(errors="surrogateescape"))
        is_text = codes != 0xDCFF
        missing = [code for code in np.unique(codes[is_text]).tolist() if self.token_id(chr(code)) is None]
        return np.repeat(np.isin(codes, missing), np.where(is_text, utf8_widths(codes), 1))

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        probe, added_bytes = self._probe
        symbols = _run(probe, text, split_special_tokens)
        data = symbols.astype(np.uint8)
        places = np.minimum(symbols, FIRST_ADDED).astype(np.int16)
        starts = places & CONTINUING == 0
        # An added token of one letter, such as é, has that letter's id: a word's first byte, but none follows.
        added = np.flatnonzero((places == FIRST_ADDED) | ((places < CONTINUING) & np.append(starts[1:], True)))
        data[added] = 0xFF  # never part of UTF-8
        sizes = np.ones(len(data), np.int32)
        if (lost := self._lost(data)) is not None:
            sizes[lost] = 0
        if mark := self.vocabulary.notation.space_mark.encode():
            found = np.flatnonzero(data[: len(data) - len(mark) + 1] == mark[0])
            for shift in range(1, len(mark)):
                found = found[data[found + shift] == mark[shift]]
            data[found] = ord(" ")
            sizes[found[:, None] + np.arange(1, len(mark))] = 0
        contents = [added_bytes[symbol] for symbol in symbols[added].tolist()]
        between = data[sizes > 0].tobytes().split(b"\xff")
        sizes[added] = [len(content) for content in contents]
        edges = edges_of(sizes)
        return Stream(
            b"".join(part for pair in zip(between, [*contents, b""], strict=True) for part in pair),
            word_starts=edges[:-1][starts],
            added_starts=edges[added],
        )


def _run(compiled: CompiledTokenizer, text: str, split_special_tokens: bool) -> Ints:
    with engine_errors(FAILED):
        return _ids(compiled.encode(text, encode_special_tokens=split_special_tokens))


def _ids(encoding: tokenizers.Encoding) -> Ints:
    return np.asarray(np.from_dlpack(encoding.ids_dlpack), np.int64)


def _space_mark(settings: list[dict[str, Any]]) -> str:
    """The character that a pipeline writes for a space, or that its decoder reads as one."""
    for step in settings:
        if step["type"] == "Metaspace":
            return str(step["replacement"])
        if step["type"] == "Replace":
            ends = {step["content"], step["pattern"].get("String")}
            if "▁" in ends and (" " in ends or None in ends):
                return "▁"
    return ""
