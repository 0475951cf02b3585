"""The rwkv model: the longest match on bytes. The file writes its tokens with backslash escapes."""

import re
from dataclasses import replace

from explorer.core.backend.spec import Spec
from explorer.core.cached import cached_property
from explorer.core.vocabulary import Ints, Notation, spell_bytes
from explorer.formats.gguf.model import BYTE_OF, GgufModel
from explorer.formats.gguf.tokens import Tokens, numbered
from explorer.formats.longest_match import LongestMatchEngine, longest_match_spec

ESCAPE = re.compile(rb"\\(?:x(..)|x.?\Z|(.?))", re.DOTALL)
CONTROL_CHARACTERS = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}


def unescape(spelling: str) -> bytes:
    r"""The bytes that the file's spelling stands for.

    >>> unescape(r"a\n\xc3\\")
    b'a\n\xc3\\'
    """
    return ESCAPE.sub(_unescaped, spelling.encode())


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if digits := escape[1]:
        # llama.cpp takes anything below "a" for a decimal digit, capitals included.
        high, low = (digit - ord("a") + 10 if digit >= ord("a") else digit - ord("0") for digit in digits)
        return bytes([(16 * high + low) % 256])
    return CONTROL_CHARACTERS.get(escape[2], escape[2] or b"")


def respelled(tokens: Tokens, file: str) -> Tokens:
    r"""With its tokens spelled as in any byte-level vocabulary: Ċ for `\n`."""
    spellings = [
        spelling if token_id in tokens.added else spell_bytes(unescape(spelling))
        for token_id, spelling in enumerate(tokens.spellings)
    ]
    return replace(tokens, spellings=spellings, ids=numbered(spellings, file))


class Rwkv(GgufModel):
    algorithm = "WordPiece"
    notation = Notation(byte_level=True)
    caveat = None

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        return " " + fragment if prefix_space and not fragment.startswith(" ") else fragment

    def encode(self, prepared: list[str]) -> list[Ints]:
        return self._engine.encode_batch(prepared)

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        stream = self._engine.stream(prepared)
        return stream.data, stream.word_starts

    def piece(self, spelling: str, kind: int) -> bytes:
        return b"".join(map(BYTE_OF.__getitem__, spelling))

    def spec(self, *, prefix_space: bool) -> Spec:
        return longest_match_spec(self._tokens.ids).with_prefix_space(prefix_space)

    @cached_property
    def _engine(self) -> LongestMatchEngine:
        # A special token that wasn't cut out is matched like any other.
        ids = dict(self._tokens.ids)
        for token_id, token in self._tokens.added.items():
            ids.setdefault(spell_bytes(unescape(token.content)), ids.pop(token.content, token_id))
        return LongestMatchEngine(longest_match_spec(ids))
