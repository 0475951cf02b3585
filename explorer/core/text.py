"""Text and JSON as they come in from files, and bytes as they go out for display."""

import codecs
import json
import re
from typing import Any

import webencodings

from explorer.core import limits
from explorer.core.errors import ExplorerError


def utf8(text: str) -> bytes:
    """The bytes of a text that can be tokenized. Any other is refused."""
    if not isinstance(text, str):
        raise ExplorerError(f"Expected text, got {type(text).__name__}. For a list of words, set is_split_into_words.")
    limits.TEXT.check(len(text))
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        code = ord(text[error.start])
        # Python reads such a byte in a command's argument as one of these.
        stray = f" or the byte {code - 0xDC00:X} of a text that isn't UTF-8," if 0xDC80 <= code <= 0xDCFF else ""
        raise ExplorerError(
            f"Character {error.start:,} is U+{code:04X}, half of a surrogate pair,{stray} "
            "which no tokenizer can read. Remove or retype it."
        ) from None
    limits.TEXT.check(len(data))
    return data


def decode_file(data: bytes, name: str) -> str:
    r"""A file's text, without its leading BOM and otherwise unaltered. It is UTF-8 unless the BOM says UTF-16.

    >>> decode_file(b"\xef\xbb\xbfa\r\n", "a.txt"), decode_file(b"\xff\xfea\x00", "a.txt")
    ('a\r\n', 'a')
    """
    # UTF-32's mark starts like UTF-16's, and its text would come out with a NUL after each letter.
    if data.startswith(codecs.BOM_UTF32_LE):
        raise ExplorerError(f"{name} is UTF-32 text. Save it as UTF-8.")
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors="strict")[0]
    except UnicodeDecodeError as error:
        byte = error.start + len(data) - len(error.object)
        encoding = error.encoding.upper()
        raise ExplorerError(f"{name} is not {encoding} text (see byte {byte:,}). Save it as UTF-8.") from None
    return text


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ExplorerError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. Correct it there."
        ) from None
    except RecursionError:
        raise limits.JSON_DEPTH.error() from None
    except ValueError as error:
        raise ExplorerError(f"{name} is not valid JSON: {error}") from None


def check_depth(value: Any) -> None:
    """Refuse nested lists and dicts that later steps would recurse too deeply into."""
    level = [value]
    for _ in range(limits.JSON_DEPTH.value + 1):
        nested = [item for item in level if isinstance(item, dict | list | tuple)]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise limits.JSON_DEPTH.error()


def visible(raw: bytes) -> str:
    r"""Spell bytes for display. Part of a character stays hex.

    >>> visible(b"a\xf0\x9f")
    'a<F0><9F>'
    """
    text = raw.decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return re.sub("[\udc80-\udcff]", lambda stray: f"<{ord(stray[0]) - 0xDC00:02X}>", text)
