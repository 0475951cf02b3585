"""tekken.json, Mistral's file: a split pattern, special tokens that take the first ids, and ranked tokens."""

import base64
import json
import re
from typing import Any

from explorer.core import limits
from explorer.core.backend.spec import Spec
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame
from explorer.core.info import NativeChat
from explorer.core.tokenizer import Tokenizer
from explorer.formats.tiktoken import bpe
from explorer.formats.transformers.config import ModelConfig
from explorer.formats.transformers.model_info import model_info
from explorer.sources import builtin
from explorer.sources.files import Files

ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
#: Files of these versions may leave out their special tokens, which are then the following.
EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
EARLY_SPECIALS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)


def recognises(head: bytes) -> bool:
    return bool(re.search(rb'[{,]\s*"(default_num_special_tokens|token_bytes|is_control)"\s*:', head))


def build(files: Files, file: str) -> Tokenizer:
    path, cache_key = files.path(file), None
    if path == builtin.files("mistral-tekken").fetch(builtin.BUILTINS["mistral-tekken"]):
        status = path.stat()
        cache_key = f"{path} {status.st_size} {status.st_mtime_ns}"
    engine = bpe.cached_engine(lambda: _spec(files.text(file), file), cache_key, lambda spec: spec)
    roles = {role: token for role, token in ROLES.items() if engine.token_id(token) is not None}
    bos = engine.token_id(ROLES["bos_token"])
    native_chat = NativeChat("mistral", "tekken.json", str(path))
    info = model_info(ModelConfig(files), "tekken.json", special_tokens=roles, native_chat=native_chat)
    return Tokenizer(engine, Frame.around([] if bos is None else [bos]), info)


def _spec(text: str, file: str) -> Spec:
    try:
        # The hook keeps the entries small, and lets other threads run while the file is parsed.
        content = json.loads(text, object_hook=_entry)
        config = content["config"]
        pattern, size, first = config["pattern"], config["default_vocab_size"], config["default_num_special_tokens"]
        limits.TOKEN_ID.check(size)
        ranks, encoded = zip(*content["vocab"][: size - first], strict=True)
        if not isinstance(pattern, str) or not 0 <= first < size or ranks != tuple(range(size - first)):
            raise ValueError("its config doesn't describe its vocabulary")
        tokens = list(map(base64.b64decode, encoded))
        specials = _specials(content.get("special_tokens"), config.get("version"), first)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise ExplorerError(f"{file} is cut short or damaged ({reason}). Fetch it again.") from None
    return bpe.ranked_spec(bpe.ranked_model(tokens, range(first, size), specials, file), pattern, specials)


def _entry(fields: dict[str, Any]) -> Any:
    return (fields["rank"], fields["token_bytes"]) if "token_bytes" in fields else fields


def _specials(listed: list[dict[str, Any]] | None, version: str | None, count: int) -> dict[str, int]:
    if listed is None and version not in EARLY_VERSIONS:
        raise KeyError("special_tokens")
    named = [*enumerate(EARLY_SPECIALS)] if listed is None else [(each["rank"], each["token_str"]) for each in listed]
    specials = {token: rank for rank, token in named} | {f"<SPECIAL_{n}>": n for n in range(len(named), count)}
    if sorted(specials.values()) != list(range(count)) or not all(type(token) is str and token for token in specials):
        raise ValueError(f"its special tokens don't fill the first {count} ids, one each")
    return specials
