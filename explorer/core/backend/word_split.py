"""Where text can be cut into words without changing what a SentencePiece-style BPE makes of it."""

from collections.abc import Iterable

from explorer.core.backend.steps import RustRegex, Step, split_step

MARK = "▁"


def literal(text: str) -> str:
    r"""Text as a regex that Rust's engine and Oniguruma read alike, in a class or outside one.

    >>> print(literal("<a-é>"))
    \x{3C}a\x{2D}é\x{3E}
    """
    return "".join(char if char.isalnum() or char == MARK else f"\\x{{{ord(char):X}}}" for char in text)


def found_before_spaces(tokens: Iterable[str], space: str) -> str:
    """The characters that some token has before a space. After any other, a space starts a new token.

    >>> found_before_spaces(["▁the", "▁▁", ">▁</"], "▁")
    '>'
    """
    spaced = (token for token in tokens if space in token[1:])
    return "".join(sorted({word[-1] for token in spaced for word in token.split(space)[:-1] if word}))


def word_split(space: str, before_spaces: str) -> Step:
    """Cuts before each run of spaces, except after a character of `before_spaces`."""
    word = f"(?:[{literal(before_spaces)}]{space}*|[^{space}])+" if before_spaces else f"[^{space}]+"
    return split_step(RustRegex(f"{space}*{word}|{space}+"))
