"""Cut special tokens out of a text as llama.cpp does: the longest everywhere first, not the leftmost."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from os.path import commonprefix

from explorer.core.added_token import AddedToken
from explorer.core.cached import cached_property

WHITESPACE = " \t\n\r\v\f"
# A token that was found is written as surrogates between two of these. No text or token holds a surrogate.
CUT = "\ud800"


@dataclass(frozen=True)
class _Group:
    """Tokens that are looked for in one pass."""

    tokens: list[AddedToken]

    @cached_property
    def prefix(self) -> str:
        return commonprefix([token.content for token in self.tokens])  # noqa: RUF071

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        first = self.tokens[0]
        pattern = "(" + "|".join(re.escape(token.content) for token in self.tokens) + ")"
        if first.single_word:
            pattern = rf"(?<!\w){pattern}(?!\w)"
        if first.rstrip:
            pattern += f"[{WHITESPACE}]*"
        return re.compile(pattern)


class Partition:
    """Finds `tokens`, and then each whole run of newlines that `runs` has an id for.

    >>> Partition({5: AddedToken("ab"), 6: AddedToken("bcd")}, {})("abcd ab")
    (['a', ' ', ''], [6, 5])
    """

    def __init__(self, tokens: Mapping[int, AddedToken], runs: Mapping[str, int]) -> None:
        ids = {token.content: token_id for token_id, token in tokens.items()} | dict(runs)
        self._ids = {_mark(token_id): token_id for token_id in ids.values()}
        self._marks = {text: CUT + _mark(token_id) + CUT for text, token_id in ids.items()}
        self._runs = runs
        alike = defaultdict(list)
        for token in tokens.values():
            text = token.content
            alike[len(text.encode()), text[0], token.lstrip, token.rstrip, token.single_word].append(token)
        # llama.cpp leaves the order of equally long tokens to its sort. Here they go by id.
        self._groups = [_Group(alike[key]) for key in sorted(alike, key=lambda key: -key[0])]

    def __call__(self, text: str) -> tuple[list[str], list[int]]:
        """The fragments of a text, empty ones too, and the id of the token between each two."""
        for group in self._groups:
            if group.prefix in text:
                parts = group.pattern.split(text)
                parts[1::2] = map(self._marks.__getitem__, parts[1::2])
                if group.tokens[0].lstrip:
                    parts[:-1:2] = [part.rstrip(WHITESPACE) for part in parts[:-1:2]]
                text = "".join(parts)
        if self._runs:
            text = re.sub("\n+", lambda run: self._marks[run[0]] if run[0] in self._runs else run[0], text)
        parts = text.split(CUT)
        return parts[::2], list(map(self._ids.__getitem__, parts[1::2]))


def can_overlap(tokens: list[str]) -> bool:
    """Whether a token can start inside another and end after it. Only then is the longest not the leftmost.

    >>> can_overlap(["<a>", "<a>b", "a"]), can_overlap(["<a>", "a>b"])
    (False, True)
    """
    ordered = sorted(tokens)
    firsts = {token[0] for token in tokens}
    for end in {token[start:] for token in tokens for start in range(1, len(token)) if token[start] in firsts}:
        after = bisect_right(ordered, end)
        if after < len(ordered) and ordered[after].startswith(end):
            return True
    return False


def _mark(token_id: int) -> str:
    return "".join(chr(0xDC00 + (token_id >> shift) % 1024) for shift in (20, 10, 0))
