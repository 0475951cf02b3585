"""Byte-level BPE from tokens in rank order, as tiktoken runs it. Rank files and tekken.json both hold one."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import tokenizers
from tokenizers import AddedToken

from explorer.core import limits
from explorer.core.errors import ExplorerError, engine_errors
from explorer.core.vocabulary import BYTE_ALPHABET, code_points, edges_of
from explorer.formats.merges import last_merges
from explorer.formats.tiktoken import split_patterns
from explorer.sources.cache import cached_file

#: Part of every cache key. Raise it when `model_json` changes.
CACHE_VERSION = 1


def model_json(
    tokens: Sequence[bytes], ids: Sequence[int], specials: Mapping[str, int], file: str
) -> dict[str, object]:
    """The "model" of a tokenizer.json. A token's id is also its rank."""
    limits.TOKEN_ID.check(max([*ids, *specials.values()], default=0))
    data = np.frombuffer(b"".join(tokens), np.uint8)
    sizes = np.fromiter(map(len, tokens), np.int64, len(tokens))
    letters = code_points(BYTE_ALPHABET).take(data).tobytes().decode("utf-32-le")
    spellings = [letters[start:end] for start, end in pairwise(edges_of(sizes).tolist())]
    vocab = dict(zip(spellings, ids, strict=True))
    if len(vocab) < len(tokens) or len(set(ids)) < len(ids) or "" in vocab:
        raise ExplorerError(f"{file} has an empty token, or lists a token or a rank twice. Fetch it again.")
    if missing := [byte for byte, letter in enumerate(BYTE_ALPHABET) if letter not in vocab]:
        raise ExplorerError(
            f"{file} has no token for the byte 0x{missing[0]:02X}, so it is probably cut short. Fetch it again."
        )
    if clash := next((token for token in specials if token in vocab), None):
        raise ExplorerError(f"{clash!r} is both a special and an ordinary token in {file}. Rename the special one.")
    ranks = np.array(ids, np.int64)
    merged, cuts = last_merges(data, sizes, ranks)
    return {
        "type": "BPE",
        # An added token keeps its id only if the model lists it.
        "vocab": vocab | dict(specials),
        "merges": [
            (spellings[n][:cut], spellings[n][cut:]) for n, cut in zip(merged.tolist(), cuts.tolist(), strict=True)
        ],
        # tiktoken looks each word up whole first, which matters only for a token that no merge leads to.
        "ignore_merges": len(merged) < len(tokens) - 256,
        "byte_level": True,
    }


def pipeline_json(model: Mapping[str, object], pattern: str, specials: Mapping[str, int]) -> bytes:
    split = {"type": "Split", "pattern": {"Regex": {"pattern": pattern, "syntax": "fancy_regex"}}}
    # tiktoken drops what a pattern doesn't match. Where that is nothing, the usual spelling runs faster.
    drops = {"behavior": "Removed", "invert": True}
    keeps = {"behavior": "Isolated", "invert": False}
    added = [{"id": n, **AddedToken(token, special=True).__getstate__()} for token, n in specials.items()]
    return json.dumps(
        {
            "version": "2.0",
            "added_tokens": added,
            "pre_tokenizer": split | (keeps if pattern in split_patterns.COMPLETE else drops),
            "decoder": {"type": "ByteLevel"},
            "model": model,
        },
        ensure_ascii=False,
        check_circular=False,
        separators=(",", ":"),
    ).encode(errors="backslashreplace")


def load_spec(make: Callable[[], bytes], *, cache_key: str | None) -> tokenizers.Tokenizer:
    """The pipeline that `make` writes. Only a well-known file has a `cache_key`: a user's is never kept on disk."""
    make = functools.cache(make)
    if cache_key:
        try:
            return tokenizers.Tokenizer.from_file(cached_file(f"ranked {CACHE_VERSION} {cache_key}", make))
        except (ExplorerError, OSError, ValueError):
            pass  # A cache that is read-only or damaged costs only time.
    with engine_errors("This tokenizer can't be built ({reason}). Fetch its file again."):
        return tokenizers.Tokenizer.from_str(make().decode())
