"""llama.cpp's Unicode tables are those of version 15.1. To it, a later character has no category and no case."""

import re
from functools import cache

import tokenizers
from tokenizers import CompiledTokenizer, Regex, models, pre_tokenizers

KNOWN = r"\p{Age=15.1}"


def as_known(pattern: str) -> str:
    r"""A pattern whose categories hold only the characters that llama.cpp knows.

    >>> print(as_known(r"\p{L}+"))
    [\p{L}&&\p{Age=15.1}]+
    """
    return re.sub(r"\\p\{\w\}", lambda category: f"[{category[0]}&&{KNOWN}]", pattern)


def has_later_characters(text: str) -> bool:
    return not text.isascii() and len(_finder().encode(text)) > 0


@cache
def _finder() -> CompiledTokenizer:
    """Gives a token for each run of later characters. Python's regex engines don't know a character's age."""
    finder = tokenizers.Tokenizer(models.WordLevel({"found": 0}, unk_token="found"))
    finder.pre_tokenizer = pre_tokenizers.Split(Regex(f"[^{KNOWN}]+"), "removed", invert=True)
    return finder.compile()
