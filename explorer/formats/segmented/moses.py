"""Words as sacremoses cuts them, for XLM, FlauBERT, FSMT and BioGPT."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from explorer.formats.extras import require
from explorer.formats.segmented.engine import Segmenter
from explorer.formats.segmented.segmenters import without_accents, without_controls


@dataclass(frozen=True)
class Moses(Segmenter):
    language: str
    #: Whether `` and '' become ", and the text is then composed by NFC, as in FlauBERT.
    composes: bool = False
    lowercase_text: bool = False
    #: Whether punctuation is normalized and control characters, newlines among them, are dropped.
    normalizes: bool = True
    #: fairseq's way: a hyphen inside a word becomes @-@, and & < > ' " | [ ] become entities. Decoding undoes both.
    escapes: bool = False
    #: XLM lowercases after cutting, and then strips accents too.
    lowercase_words: bool = False

    does = "cuts words with Moses"

    def __post_init__(self) -> None:
        require("sacremoses")

    @property
    def packages(self) -> list[str]:
        return ["sacremoses"]

    def __call__(self, text: str) -> list[str]:
        normalizer, tokenizer, _ = _tools(self.language)
        if self.composes:
            text = unicodedata.normalize("NFC", text.replace("``", '"').replace("''", '"'))
        if self.lowercase_text:
            text = text.lower()
        if self.normalizes:
            text = without_controls(normalizer.normalize(text))
        words: list[str] = tokenizer.tokenize(text, aggressive_dash_splits=self.escapes, escape=self.escapes)
        if self.lowercase_words:
            return without_accents(" ".join(words).lower()).lower().split()
        return words

    def tidy(self, decoded: str) -> str:
        _, _, detokenizer = _tools(self.language)
        return str(detokenizer.detokenize(decoded.split())) if self.escapes else decoded


@lru_cache(maxsize=8)
def _tools(language: str) -> tuple[Any, Any, Any]:
    moses = require("sacremoses")
    normalizer = moses.MosesPunctNormalizer(language, pre_replace_unicode_punct=True)
    return normalizer, moses.MosesTokenizer(language), moses.MosesDetokenizer(language)
