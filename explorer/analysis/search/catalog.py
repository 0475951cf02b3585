"""Every token's text, script and length, laid out for searching and counting."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from explorer.analysis.pipeline_tables import per_engine
from explorer.core.engine import Engine
from explorer.core.text import visible
from explorer.core.vocabulary import Bytes, Ints, Kind, Vocabulary, code_points, edges_of

WRITING = (
    "Latin Cyrillic Greek Arabic Hebrew Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam "
    "Sinhala Thai Lao Tibetan Myanmar Khmer Georgian Armenian Ethiopic Syriac Thaana Mongolian Cherokee Tifinagh Hangul"
)
#: A token takes the last of these that it has a character of, or "Mixed" if it has letters of two scripts.
CLASSES = {
    "Whitespace": r"\s",
    "Symbols": r"\S",
    "Digits": r"\p{N}",
    "Emoji": r"[\p{Emoji_Presentation}\U0001F000-\U0001FAFF\uFE0F]",
    "Other": r"(?![\p{Common}\p{Inherited}])[\p{L}\p{M}]",
    **{name: rf"\p{{Script={name}}}" for name in WRITING.split()},
    "Han": r"\p{Script=Han}",
    "Kana": r"[\p{Script=Hiragana}\p{Script=Katakana}]",
}
SCRIPTS = [*CLASSES, "Mixed", "Bytes", "Special"]
FIRST_LETTERS, HAN = SCRIPTS.index("Other"), SCRIPTS.index("Han")


@dataclass(frozen=True)
class Catalog:
    """Each array has a row for each token."""

    #: What a token stands for. A byte that is part of a character is written <F0>.
    texts: pa.StringArray
    lowercase: pa.StringArray
    spellings: pa.StringArray
    #: Numbers in SCRIPTS.
    scripts: Bytes
    #: In characters. A stray byte counts as one.
    lengths: Ints


@per_engine
def catalog(engine: Engine) -> Catalog:
    return catalog_of(engine.vocabulary, np.arange(len(engine.vocabulary)))


def catalog_of(vocabulary: Vocabulary, ids: Ints) -> Catalog:
    """Of only these tokens, in their order. A page of rows needn't wait for the whole vocabulary."""
    blob, edges, kinds = vocabulary.blob, vocabulary.edges, vocabulary.kind_codes[ids]
    spans = zip(edges[ids].tolist(), edges[ids + 1].tolist(), strict=True)
    texts = [blob[start:end].decode(errors="surrogateescape") for start, end in spans]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    codes = code_points("".join(texts))
    scripts = _scripts(codes, lengths)
    is_stray_byte = (codes >= 0xD800) & (codes < 0xE000)
    stray_counts = np.diff(edges_of(is_stray_byte)[edges_of(lengths)])
    for index in np.flatnonzero(stray_counts).tolist():
        texts[index] = visible(vocabulary.bytes_of(ids[index]))
    scripts[kinds == Kind.BYTE.code] = SCRIPTS.index("Bytes")
    scripts[np.isin(kinds, [Kind.SPECIAL.code, Kind.UNKNOWN.code])] = SCRIPTS.index("Special")
    column = pa.array(texts, pa.string())
    spellings = pa.array([vocabulary.spellings[token_id] or "" for token_id in ids.tolist()], pa.string())
    return Catalog(column, pc.utf8_lower(column), spellings, scripts, lengths)


def script_counts(engine: Engine) -> dict[str, int]:
    """How many tokens each script has, the largest first."""
    counts = np.bincount(catalog(engine).scripts[engine.vocabulary.present]).tolist()
    return dict(sorted(((SCRIPTS[code], n) for code, n in enumerate(counts) if n), key=lambda pair: -pair[1]))


def length_counts(engine: Engine) -> dict[int, int]:
    counts = np.bincount(catalog(engine).lengths[engine.vocabulary.present]).tolist()
    return {length: count for length, count in enumerate(counts) if count}


@cache
def _class_patterns() -> list[regex.Pattern[str]]:
    return [regex.compile(f"(?:{pattern})+") for pattern in CLASSES.values()]


def _scripts(codes: np.ndarray, lengths: Ints) -> Bytes:
    distinct = np.flatnonzero(np.bincount(codes))
    chars, class_of = "".join(map(chr, distinct.tolist())), np.zeros(0x110000, np.uint8)
    for number, pattern in enumerate(_class_patterns()):
        for match in pattern.finditer(chars):
            class_of[distinct[match.start() : match.end()]] = number
    classes, filled = class_of[codes], np.flatnonzero(lengths)
    starts = edges_of(lengths)[filled]
    highest = np.maximum.reduceat(classes, starts)
    lowest = np.minimum.reduceat(np.where(classes < FIRST_LETTERS, 255, classes), starts)
    scripts = np.full(len(lengths), SCRIPTS.index("Symbols"), np.uint8)
    # Japanese mixes Han with Kana as a matter of course.
    scripts[filled] = np.where((lowest < highest) & (lowest != HAN), SCRIPTS.index("Mixed"), highest)
    return scripts
