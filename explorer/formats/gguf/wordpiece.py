"""The bert model: WordPiece in which ▁ starts a word, after llama.cpp's own kind of normalizing."""

import unicodedata
from dataclasses import replace

import numpy as np
import regex

from explorer.core import limits
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    WHITESPACE_SPLIT,
    bert_normalizer,
    prepend_step,
    replace_step,
)
from explorer.core.backend.word_split import MARK
from explorer.core.cached import cached_property
from explorer.core.vocabulary import Ints, Notation, edges_of
from explorer.formats.gguf.model import GgufModel, marked_spec
from explorer.formats.gguf.tokens import Tokens
from explorer.formats.gguf.unicode import has_later_characters, lowercase

CHINESE = regex.compile(
    r"[\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002b81f\U0002b920-\U0002ceaf"
    r"\U0002f800-\U0002fa1f]"
)
PUNCTUATION = r"[\p{P}!-/:-@\[-`{-~]"
DROPPED = r"[\p{Cc}\p{Cf}\p{Co}\ufffd]"


class _Normalized(dict[int, str]):
    """What each code point becomes, for `str.translate`. Spaces go around one that is a word by itself."""

    def __init__(self, *, lowercases: bool, strips_accents: bool) -> None:
        self._lowercases, self._strips_accents = lowercases, strips_accents

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if not has_later_characters(char):
            if self._strips_accents:
                # Only the first code point is kept. That drops an accent, and also most of a Hangul syllable.
                char = unicodedata.normalize("NFD", char)[0]
            if regex.match(r"\p{White_Space}", char):
                char = " "
            elif regex.match(DROPPED, char) or (self._strips_accents and regex.match(r"\p{M}", char)):
                char = ""
            elif regex.match(PUNCTUATION, char):
                char = f" {char} "
            elif self._lowercases:
                char = lowercase(char)
        self[code] = f" {char} " if CHINESE.match(char) else char
        return self[code]


class WordPiece(GgufModel):
    algorithm = "WordPiece"
    notation = Notation(space_mark=MARK)

    def __init__(self, tokens: Tokens, unknown_id: int, *, lowercases: bool, strips_accents: bool) -> None:
        self._ids = tokens.ids
        self._unknown = tokens.spellings[unknown_id]
        self.unknown_id = unknown_id
        self._lowercases, self._strips_accents = lowercases, strips_accents
        self.caveat = (
            "Hangul, combining marks and some control characters" if strips_accents else "some rare characters"
        )

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        return f" {MARK}".join(["", *fragment.translate(self._normalized).split()])

    def encode(self, prepared: list[str]) -> list[Ints]:
        return self._engine.encode_batch(prepared)

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        words = prepared.replace(" ", "\0").replace(MARK, " ").encode().split(b"\0")[1:]
        return b"".join(words), edges_of(np.array(list(map(len, words))))[:-1]

    def spec(self, *, prefix_space: bool) -> Spec:
        normalizer = (
            bert_normalizer(lowercase=self._lowercases, strip_accents=self._strips_accents),
            replace_step(f"(?={PUNCTUATION})|(?<={PUNCTUATION})", " "),
            {"type": "Strip", "strip_left": True, "strip_right": True},
            prepend_step(" "),
            replace_step(" +", f" {MARK}"),
        )
        spec = marked_spec(self._model(), prefix_space=True)
        return replace(spec, normalizer=normalizer, pre_tokenizer=(WHITESPACE_SPLIT,))

    def _model(self) -> Model:
        return Model.of(
            "WordPiece",
            self._ids,
            unk_token=self._unknown,
            continuing_subword_prefix="",
            max_input_chars_per_word=2 * limits.TEXT.value,
        )

    @cached_property
    def _normalized(self) -> _Normalized:
        return _Normalized(lowercases=self._lowercases, strips_accents=self._strips_accents)

    @cached_property
    def _engine(self) -> PipelineEngine:
        return PipelineEngine(Spec(self._model(), pre_tokenizer=(WHITESPACE_SPLIT,)))
