"""Where text can be cut into words without changing what a SentencePiece-style BPE makes of it."""

from collections.abc import Iterable
from dataclasses import replace

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from explorer.core.vocabulary import BYTE_TOKEN, Notation, Vocabulary

MARK = "▁"


def literal(text: str) -> str:
    r"""Text as a regex that Rust's engine and Oniguruma read alike, in a class or outside one.

    >>> print(literal("<a-é>"))
    \x{3C}a\x{2D}é\x{3E}
    """
    return "".join(char if char.isalnum() or char == MARK else f"\\x{{{ord(char):X}}}" for char in text)


def glue_of(tokens: Iterable[str], space: str) -> str:
    """The characters that some token has before a space. After any other, a space starts a new token.

    >>> glue_of(["▁the", "▁▁", ">▁</"], "▁")
    '>'
    """
    spaced = (token for token in tokens if space in token[1:])
    return "".join(sorted({word[-1] for token in spaced for word in token.split(space)[:-1] if word}))


def word_split(space: str, glue: str) -> Split:
    """Cuts before each run of spaces, except after a character of `glue`."""
    word = f"(?:[{literal(glue)}]{space}*|[^{space}])+" if glue else f"[^{space}]+"
    return Split(Regex(f"{space}*{word}|{space}+"))


def harmless_split(vocabulary: Vocabulary) -> Split | None:
    """The `word_split` that no merge of this vocabulary can cross, if it has one."""
    # With no unknown token a character is dropped, which joins the spaces on its two sides.
    if replace(vocabulary.notation, byte_fallback=False) != Notation(space_mark=MARK) or vocabulary.unknown_id is None:
        return None
    unknown = vocabulary.spellings[vocabulary.unknown_id] or ""
    spelled = enumerate(vocabulary.spellings)
    tokens = [token for token_id, token in spelled if token and MARK in token and token_id not in vocabulary.added]
    # A merge that takes in a byte or the unknown token isn't spelled like the text that it covers.
    if MARK not in tokens or any(unknown in token or BYTE_TOKEN.search(token) for token in tokens):
        return None
    return word_split(MARK, glue_of(tokens, MARK))
