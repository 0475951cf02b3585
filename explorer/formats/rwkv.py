"""RWKV's vocabulary: on each line an id, a token as a Python literal, and its length in bytes."""

import ast
import re
from contextlib import suppress

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import spell_bytes
from explorer.formats.longest_match import LongestMatchEngine, longest_match_spec
from explorer.formats.transformers.config import ModelConfig
from explorer.formats.transformers.model_info import model_info
from explorer.sources.files import Files

#: The file leaves out id 0, which ends a text. This is its name in RWKV's repos for transformers.
END_OF_TEXT = "<|rwkv_tokenizer_end_of_text|>"
ESCAPE = r"""\\(?:[\\'"abfnrtv0-7xuUN])"""
LINE = re.compile(rf"""(\d{{1,9}}) (b?'(?:[^'\\]|{ESCAPE})+'|b?"(?:[^"\\]|{ESCAPE})+") (\d{{1,9}})""")


def recognises(head: bytes) -> bool:
    return bool(re.match(rb"""(\xef\xbb\xbf)?(\d+ b?['"][^\n]+['"] \d+\r?\n){4}""", head))


def build(files: Files, file: str) -> Tokenizer:
    config = ModelConfig(files)
    ids = _read(files.text(file), file)
    numbered = {token_id: token for token_id, token in config.declared_tokens if token_id is not None}
    end = numbered.get(0) or AddedToken(config.special_tokens.get("bos_token", END_OF_TEXT), special=True)
    numbered = {0: end} | numbered
    tokens = [end, *(token for _, token in config.declared_tokens)]
    spellings = {token_id: spelling for spelling, token_id in ids.items()}
    for token_id, token in numbered.items():
        if spellings.get(token_id, spell_bytes(token.content.encode())) != spell_bytes(token.content.encode()):
            raise ExplorerError(f"The config gives a token the id {token_id}, which {file} uses. Correct the config.")
    # An added token keeps its id only if the model lists it.
    reserved = {token.content: token_id for token_id, token in numbered.items()}
    engine = LongestMatchEngine(longest_match_spec(ids | reserved).with_added_tokens(tokens))
    roles = {"bos_token": end.content, "eos_token": end.content}
    bos_id = engine.token_id(config.roles(roles).get("bos_token", ""))
    adds_bos = config.setting("add_bos_token", bool, False) and bos_id is not None
    info = model_info(config, "RWKV vocabulary", special_tokens=roles)
    return Tokenizer(engine, Frame.around([bos_id or 0] if adds_bos else []), info)


def _read(text: str, file: str) -> dict[str, int]:
    ids = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip(" \r")):
            continue
        if (entry := _entry(line)) is None:
            raise ExplorerError(f"Line {number:,} of {file} is not an id, a token and its length. Fetch it again.")
        token, token_id = entry
        limits.TOKEN_LENGTH.check(len(token))
        limits.TOKEN_ID.check(token_id)
        ids[spell_bytes(token)] = token_id
    if len(set(ids.values())) < len(ids):
        raise ExplorerError(f"{file} lists an id twice. Fetch it again.")
    return ids


def _entry(line: str) -> tuple[bytes, int] | None:
    r"""RWKV's own code calls eval here. This reads only one quoted literal.

    >>> _entry(r"300 b'\xe4\xb8' 2"), _entry("301 'é' 2"), _entry("302 'a' * 2 2")
    ((b'\xe4\xb8', 300), (b'\xc3\xa9', 301), None)
    """
    if match := LINE.fullmatch(line):
        with suppress(SyntaxError, ValueError):
            value = ast.literal_eval(match[2]) if "\\" in line or match[2][0] == "b" else match[2][1:-1]
            token = value.encode() if isinstance(value, str) else value
            if len(token) == int(match[3]):
                return token, int(match[1])
    return None
