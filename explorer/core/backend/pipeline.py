"""The engine for whatever the tokenizers library can run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.backend import cutting
from explorer.core.backend.byte_models import CONTINUING, FIRST_ADDED, SEPARATOR, Normalizer, marking_words
from explorer.core.backend.compiled import CompiledPipeline
from explorer.core.backend.driver import LIBRARY, compile_spec
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import Step
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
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

#: Reading a vocabulary takes as long for each token as cutting a text that is one word saves on this many characters.
CHARACTERS_PER_READ_TOKEN = 5
#: On shorter texts that saves little, and a keystroke shouldn't wait for the vocabulary.
LONG_TEXT = 20_000


class PipelineEngine(Engine):
    runs_on = LIBRARY

    def __init__(self, spec: Spec, *, algorithm: str | None = None) -> None:
        self._spec = spec
        self.algorithm = algorithm or spec.model.type
        self.fuses_unknown = spec.model.type != "BPE" or bool(spec.model.settings.get("fuse_unk"))
        ids = self._compiled.added_ids
        numbered = {ids[token.content]: token for token in spec.added_tokens if token.content in ids}
        self.added_tokens = dict(sorted(numbered.items()))
        self._characters_to_go = CHARACTERS_PER_READ_TOKEN * self._compiled.size

    @cached_property
    def _compiled(self) -> CompiledPipeline:
        return compile_spec(self._spec)

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        if len(parts := self._parts(text)) > 1:
            return np.concatenate(self._compiled.encode_batch(parts, split_special_tokens))
        return self._compiled.encode(text, split_special_tokens)

    def _parts(self, text: str) -> list[str]:
        """Texts whose ids, end to end, are this one's, and that are quicker to encode."""
        if len(text) < LONG_TEXT:
            return [text]
        if self.can_cut_at_spaces:
            return cutting.parts(text, cutting.PART_CHARS)
        self._characters_to_go -= len(text)
        if (self._characters_to_go <= 0 or "vocabulary" in vars(self)) and self._can_cut_its_one_word:
            # A Prepend puts the space back.
            prepends = any(step["type"] == "Prepend" for step in self._spec.normalizer)
            return cutting.parts(text, cutting.WORD_CHARS, cutting.SPACE_BETWEEN_LETTERS, keep_spaces=not prepends)
        return [text]

    @cached_property
    def _can_cut_its_one_word(self) -> bool:
        return cutting.takes_text_as_one_word(self._spec) and cutting.no_token_crosses_spaces(self.vocabulary)

    @cached_property
    def can_cut_at_spaces(self) -> bool:
        if not cutting.can_cut_at_spaces(self._spec):
            return False
        # A Precompiled normalizer is a table from the file, which might drop the space itself.
        return Normalizer(self._spec.normalizer)("a b") == "a b"

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        if max(map(len, texts), default=0) < LONG_TEXT:
            return self._compiled.encode_batch(texts, split_special_tokens)
        cut = list(map(self._parts, texts))
        encoded = iter(self._compiled.encode_batch(list(chain.from_iterable(cut)), split_special_tokens))
        return [np.concatenate(list(islice(encoded, len(parts)))) for parts in cut]

    def encode_plain(self, text: str) -> Ints:
        ids = self.encode(text, split_special_tokens=True)
        if self.added_tokens.keys().isdisjoint(ids.tolist()):
            return ids
        return self._without_added_tokens.encode(text)

    @cached_property
    def _without_added_tokens(self) -> Engine:
        return self._like(replace(self._spec, added_tokens=()))

    def prepare(self) -> None:
        _ = self._can_cut_its_one_word

    def decode(self, ids: Ints) -> str:
        text = self._compiled.decode(ids.tolist())
        # The library leaves CLIP's `</w>` in the text, and transformers makes those spaces.
        suffix = self._spec.model.settings.get("end_of_word_suffix")
        return text.replace(suffix, " ").strip() if suffix and self._spec.is_byte_level else text

    def token_id(self, spelling: str) -> int | None:
        added_ids = self._compiled.added_ids
        return added_ids[spelling] if spelling in added_ids else self._compiled.token_id(spelling)

    def normalized_forms(self) -> dict[int, str]:
        added = self.added_tokens.items()
        return {token_id: self._compiled.spelling(token_id) or "" for token_id, token in added if token.normalized}

    def spec(self) -> Spec:
        return self._spec

    def stages(self) -> list[Step]:
        """Every step before the model."""
        return [*self._spec.normalizer, *self._spec.word_steps]

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Engine:
        spec = self._spec.with_added_tokens(tokens)
        if self._has_gaps:
            # The library numbers a new token by counting the others, which past a gap gives an id that is taken.
            tables = spec.model.tables()
            new = dict.fromkeys(token.content for token in tokens if self.token_id(token.content) is None)
            tables["vocab"] |= self._compiled.added_ids
            tables["vocab"] |= {token: token_id for token_id, token in enumerate(new, len(self.vocabulary))}
            spec = replace(spec, model=Model.of(**spec.model.settings, **tables))
        return self._like(spec)

    @cached_property
    def _has_gaps(self) -> bool:
        return None in (self.vocabulary.spellings if "vocabulary" in vars(self) else self._spellings())

    def with_prefix_space(self, add: bool) -> Engine:
        spec = self._spec.with_prefix_space(add)
        return self if spec is self._spec else self._like(spec)

    def _like(self, spec: Spec) -> Engine:
        return PipelineEngine(spec, algorithm=self.algorithm)

    @cached_property
    def _notation(self) -> Notation:
        spec, settings = self._spec, self._spec.model.settings
        return Notation(
            byte_level=spec.is_byte_level,
            byte_fallback=bool(settings.get("byte_fallback")),
            space_mark=spec.space_mark,
            continuing_prefix=settings.get("continuing_subword_prefix") or "",
            word_suffix=settings.get("end_of_word_suffix") or "",
        )

    @cached_property
    def _unknown_id(self) -> int | None:
        model = self._spec.model
        if model.type == "Unigram":
            return model.settings.get("unk_id")
        return self.token_id(model.settings.get("unk_token") or "")

    def read_vocabulary(self) -> Vocabulary:
        return self._vocabulary_from(self._spellings(), self.added_tokens, self._unknown_id)

    def vocabulary_of(self, ids: Ints) -> Vocabulary | None:
        spellings: list[str | None] = [*self._compiled.spellings(ids)]
        if len(spellings) < len(ids):
            return None
        rows_of_added = np.flatnonzero(np.isin(ids, list(self.added_tokens))).tolist()
        added = {row: self.added_tokens[int(ids[row])] for row in rows_of_added}
        unknown_row = next(iter(np.flatnonzero(ids == self._unknown_id).tolist()), None)
        return self._vocabulary_from(spellings, added, unknown_row)

    def _vocabulary_from(
        self, spellings: list[str | None], added: Mapping[int, AddedToken], unknown_id: int | None
    ) -> Vocabulary:
        for token_id, token in added.items():
            spellings[token_id] = token.content
        return Vocabulary(spellings, self._notation, added=added, unknown_id=unknown_id)

    def _spellings(self) -> list[str | None]:
        compiled = self._compiled
        spellings = compiled.spellings(np.arange(compiled.size))
        if len(spellings) == compiled.size and compiled.spelling(compiled.size) is None:
            return [*spellings]
        limits.TOKEN_ID.check(highest := compiled.highest_id())
        return [compiled.spelling(token_id) for token_id in range(highest + 1)]

    @cached_property
    def _marking(self) -> tuple[CompiledPipeline, dict[int, bytes]]:
        """This pipeline with a model whose tokens are single bytes, and the bytes of its added tokens."""
        marking = compile_spec(marking_words(self._spec))
        ids = np.array([self.token_id(text) or 0 for text in marking.added_ids], np.int64)
        added = self.vocabulary_of(ids)
        contents = map(self.vocabulary.bytes_of, ids) if added is None else map(added.bytes_of, range(len(ids)))
        return marking, dict(zip(marking.added_ids.values(), contents, strict=True))

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        marking, added_bytes = self._marking
        symbols = marking.encode(text, split_special_tokens)
        data = symbols.astype(np.uint8)
        marks = np.minimum(symbols, FIRST_ADDED).astype(np.int16)
        starts_word = marks & CONTINUING == 0
        # An added token of one letter, such as é, has that letter's id: a word's first byte, but none follows.
        is_lone_letter = (marks < CONTINUING) & np.append(starts_word[1:], True)
        added = np.flatnonzero((marks == FIRST_ADDED) | is_lone_letter)
        data[added] = SEPARATOR

        # How many bytes of the stream each symbol gives.
        sizes = np.ones(len(data), np.int32)
        if (skipped := self._skipped(data)) is not None:
            sizes[skipped] = 0
        if mark := self._notation.space_mark.encode():
            found = _find_all(data, mark)
            data[found] = ord(" ")
            sizes[found[:, None] + np.arange(1, len(mark))] = 0
        contents = [added_bytes[symbol] for symbol in symbols[added].tolist()]
        between = data[sizes > 0].tobytes().split(bytes([SEPARATOR]))
        sizes[added] = [len(content) for content in contents]
        edges = edges_of(sizes)
        return Stream(
            b"".join(part for pair in zip(between, [*contents, b""], strict=True) for part in pair),
            word_starts=edges[:-1][starts_word],
            added_starts=edges[added],
        )

    def _skipped(self, data: Bytes) -> NDArray[np.bool_] | None:
        """Which bytes a BPE model with no unknown token has no token for, and so skips."""
        notation = self._notation
        if self._unknown_id is not None or notation.byte_fallback:
            return None
        if notation.byte_level:
            missing = [byte for byte, letter in enumerate(BYTE_ALPHABET[:SEPARATOR]) if self.token_id(letter) is None]
            return np.isin(data, missing) if missing else None
        codes = code_points(data.tobytes().decode(errors="surrogateescape"))
        is_text = codes != 0xDC00 + SEPARATOR
        missing = [code for code in np.unique(codes[is_text]).tolist() if self.token_id(chr(code)) is None]
        return np.repeat(np.isin(codes, missing), np.where(is_text, utf8_widths(codes), 1))


def _find_all(data: Bytes, wanted: bytes) -> Ints:
    found = np.flatnonzero(data[: len(data) - len(wanted) + 1] == wanted[0])
    for shift in range(1, len(wanted)):
        found = found[data[found + shift] == wanted[shift]]
    return found
