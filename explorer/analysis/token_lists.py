"""Read a list of tokens to add."""

import json
import re
from collections.abc import Sequence
from typing import Any

from explorer.core.added_token import FLAGS, AddedToken
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json
from explorer.formats.transformers.config import ROLES

#: An object or a list whose first member is in quotes, which no list of tokens starts like.
JSON_START = re.compile(r'\s*(\{\s*"(?:[^"\\\n]|\\.)*"\s*:|\[\s*(\{\s*)?"(?:[^"\\\n]|\\.)*"\s*[,:\]])')


def token_lines(text: str) -> list[str]:
    r"""A list with one token a line. Spaces belong to the token, and empty lines are skipped.

    >>> token_lines("\ufeffa\r\n\r\n b\n  \n")
    ['a', ' b']
    """
    return [line for line in re.split("[\r\n]", text.removeprefix("\ufeff")) if line.strip()]


def listed_tokens(text: str, file: str) -> list[str | AddedToken]:
    """The tokens of a file: one a line, or JSON as transformers saves them, which may give each its flags.

    >>> listed_tokens('{"<b>": 8, "<a>": 7}', "added_tokens.json")
    ['<a>', '<b>']
    >>> listed_tokens("[PAD]", "words.txt")
    ['[PAD]']
    """
    text = text.removeprefix("\ufeff")
    if not file.lower().endswith(".json") and not JSON_START.match(text):
        return [*token_lines(text)]
    content = parse_json(text, file)
    if isinstance(content, dict) and content and all(type(value) is int for value in content.values()):
        return sorted(content, key=content.__getitem__)
    tokens = [_json_token(entry, is_special, file) for entry, is_special in _json_entries(content)]
    if not tokens:
        raise _not_a_list(file)
    return tokens


def _json_entries(content: Any) -> list[tuple[Any, bool]]:
    """Each token of a list, a tokenizer.json or a config file, and whether its place makes it special."""
    if not isinstance(content, dict):
        return [(entry, False) for entry in content] if isinstance(content, list) else []
    entries = []
    for key, value in content.items():
        members = list(value.values()) if isinstance(value, dict) else value
        if key in ROLES and value:
            entries.append((value, True))
        elif key in ("additional_special_tokens", "extra_special_tokens") and isinstance(members, list):
            entries += [(entry, True) for entry in members]
        elif key in ("added_tokens", "added_tokens_decoder") and isinstance(members, list):
            # These come first, since they have the flags and the order of the ids.
            entries[:0] = [(entry, False) for entry in members]
    return entries


def _json_token(entry: Any, is_special: bool, file: str) -> str | AddedToken:
    if isinstance(entry, str):
        return AddedToken(entry, special=True) if is_special else entry
    if not isinstance(entry, dict) or not isinstance(entry.get("content"), str):
        raise _not_a_list(file)
    flags = {flag: entry[flag] for flag in FLAGS if isinstance(entry.get(flag), bool)}
    return AddedToken(entry["content"], **{"special": is_special} | flags)


def _not_a_list(file: str) -> ExplorerError:
    return ExplorerError(
        f"{file} is JSON, but lists no tokens. Give an added_tokens.json, a list of strings, or one token a line."
    )


def as_listing(tokens: Sequence[str | AddedToken]) -> str:
    r"""Text that `listed_tokens` reads back: one a line, or JSON where that would lose a flag or a line break.

    >>> as_listing(["a", " b"])
    'a\n b'
    """
    lines = "\n".join(token for token in tokens if isinstance(token, str))
    if not JSON_START.match(lines) and token_lines(lines) == list(tokens):
        return lines
    entries = [json.dumps(token if isinstance(token, str) else vars(token), ensure_ascii=False) for token in tokens]
    return "[\n" + ",\n".join(entries) + "\n]"
