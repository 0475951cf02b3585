"""llama.cpp's Unicode tables are those of version 15.1. To it, a later character has no category and no case."""

import re
from functools import cache

from explorer.core.backend.compiled import CompiledPipeline
from explorer.core.backend.driver import compile_spec
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    RustRegex,
    split_step,
)

KNOWN = r"\p{Age=15.1}"


def as_known(pattern: str) -> str:
    r"""A pattern whose categories hold only the characters that llama.cpp knows.

    >>> print(as_known(r"\p{L}+"))
    [\p{L}&&\p{Age=15.1}]+
    """
    return re.sub(r"\\p\{\w\}", lambda category: f"[{category[0]}&&{KNOWN}]", pattern)


def has_later_characters(text: str) -> bool:
    return not text.isascii() and len(_finder().encode(text)) > 0


def lowercase(text: str) -> str:
    """A character at a time, so a last Σ is σ too. İ becomes a plain i."""
    return text.lower() if text.isascii() else text.translate({ord(char): _lowercase(char) for char in set(text)})


def lowercase_keeping_dot(text: str) -> str:
    return lowercase(text.replace("İ", "i\u0307"))


def _lowercase(char: str) -> str:
    return char if char == char.lower() or has_later_characters(char) else char.lower()[0]


@cache
def _finder() -> CompiledPipeline:
    """Gives a token for each run of later characters. Python's regex engines don't know a character's age."""
    later = split_step(RustRegex(f"[^{KNOWN}]+"), "Removed", invert=True)
    return compile_spec(Spec(Model.of("WordLevel", {"found": 0}, unk_token="found"), pre_tokenizer=(later,)))
