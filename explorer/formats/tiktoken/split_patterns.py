"""The split patterns of the vocabularies that tiktoken runs.

The tokenizers library has a fast path for each of these, and finds it by the exact spelling.
"""

from explorer.core.backend.steps import GPT2_PATTERN

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORD, _CAPITALS = f"{_LEAD}{_UPPER}*{_LOWER}+", f"{_LEAD}{_UPPER}+{_LOWER}*"
_MARKS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

GPT2 = GPT2_PATTERN
LLAMA3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_MARKS}[\r\n]*|{_SPACES}"
QWEN = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}|{_MARKS}[\r\n]*|{_SPACES}"
O200K = rf"{_WORD}{_CONTRACTION}?|{_CAPITALS}{_CONTRACTION}?|\p{{N}}{{1,3}}|{_MARKS}[\r\n/]*|{_SPACES}"
TEKKEN = rf"{_WORD}|{_CAPITALS}|\p{{N}}|{_MARKS}[\r\n/]*|{_SPACES}"
_UPPER_NOT_HAN, _LOWER_NOT_HAN = (letters.replace("]", r"&&[^\p{Han}]]") for letters in (_UPPER, _LOWER))
#: O200K with Chinese characters apart from all other letters.
KIMI = (
    rf"[\p{{Han}}]+|{_LEAD}{_UPPER_NOT_HAN}*{_LOWER_NOT_HAN}+{_CONTRACTION}?"
    rf"|{_LEAD}{_UPPER_NOT_HAN}+{_LOWER_NOT_HAN}*{_CONTRACTION}?|\p{{N}}{{1,3}}|{_MARKS}[\r\n]*|{_SPACES}"
)

#: Patterns that leave no character unmatched.
COMPLETE = {GPT2, LLAMA3, QWEN, O200K, TEKKEN, KIMI}
