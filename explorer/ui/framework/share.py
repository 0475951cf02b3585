"""Share links. The state is in the URL's fragment, so the server stores nothing."""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json

VERSION = 1
DAMAGED = "This link is damaged, probably cut short on its way. Ask for it again."


def pack(state: Mapping[str, Any]) -> str:
    """A fragment: the version, then the state as JSON, deflated, in URL-safe base64."""
    data = zlib.compress(json.dumps(state, separators=(",", ":")).encode())
    fragment = f"v{VERSION}.{base64.urlsafe_b64encode(data).decode().rstrip('=')}"
    limits.LINK.check(len(fragment))
    return fragment


def unpack(fragment: str) -> dict[str, Any]:
    match = re.fullmatch(r"v(\d{1,4})\.([\w-]*)", fragment, re.ASCII)
    if match and int(match[1]) > VERSION:
        raise ExplorerError("This link was made by a newer Tokenizer Explorer. Upgrade, then open it again.")
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.urlsafe_b64decode(match[2] + "==" if match else ""), limits.TEXT.value + 1)
        limits.TEXT.check(len(data))
        state = parse_json(data.decode(), "This link") if inflater.eof else None
    except (ValueError, zlib.error):
        state = None
    if not isinstance(state, dict):
        raise ExplorerError(DAMAGED)
    return state


def is_local(source: str) -> bool:
    """Whether a source could read this machine's disk."""
    source = source.strip()
    if source.startswith(("https://", "hf://")):
        return False
    # By its form first: on Windows, merely looking for \\host\share would contact that host.
    if not re.fullmatch(r"\w[\w.@/: -]{0,200}", source, re.ASCII) or ".." in source:
        return True
    if re.match("([a-z]|file|ollama):", source, re.IGNORECASE):
        return True
    # A folder inside a zip is a source too.
    return Path(source).exists() or any(parent.is_file() for parent in Path(source).parents)
