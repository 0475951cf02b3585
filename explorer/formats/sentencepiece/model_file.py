"""SentencePiece's .model file, alone or in a model's folder."""

import re

from explorer.core.tokenizer import Tokenizer
from explorer.sources.files import Files


def recognises(head: bytes) -> bool:
    """A protobuf message that opens with a piece: its text, and then its score, its type or the next piece."""
    match = re.match(rb"\n(.)\n(.)", head, re.DOTALL)
    if not match or match[2][0] + 2 > match[1][0]:
        return False
    return head[4 + match[2][0] :].startswith((b"\x15", b"\x18", b"\n"))


def build(files: Files, file: str) -> Tokenizer:
    # Imported here because every format's `recognises` runs on each load, and this brings in protobuf.
    from explorer.formats.sentencepiece.folder import assemble

    return assemble(files, file)
