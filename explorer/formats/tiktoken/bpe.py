"""Byte-level BPE from tokens in rank order, as tiktoken runs it. Rank files and tekken.json both hold one."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.backend.lazy import LazyEngine, MergeTable
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    SPELL_BYTES,
    RustRegex,
    split_step,
)
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import BYTE_ALPHABET, spell_each
from explorer.formats.merges import last_merges
from explorer.formats.tiktoken import split_patterns
from explorer.sources.cache import cached_file

#: Part of every cache key. Raise it when `ranked_model`, `ranked_spec` or `_packed` changes.
CACHE_VERSION = 4


def ranked_model(tokens: Sequence[bytes], ids: Sequence[int], specials: Mapping[str, int], file: str) -> Model:
    """A token's id is also its rank."""
    limits.TOKEN_ID.check(max([*ids, *specials.values()], default=0))
    data = np.frombuffer(b"".join(tokens), np.uint8)
    sizes = np.fromiter(map(len, tokens), np.int64, len(tokens))
    spellings = spell_each(data, sizes)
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
    merges = [(spellings[n][:cut], spellings[n][cut:]) for n, cut in zip(merged.tolist(), cuts.tolist(), strict=True)]
    # tiktoken looks each word up whole first, which matters only for a token that no merge leads to.
    has_unreachable = len(merged) < len(tokens) - 256
    # An added token keeps its id only if the model lists it.
    return Model.of("BPE", vocab | dict(specials), merges, ignore_merges=has_unreachable)


def ranked_spec(model: Model, pattern: str, specials: Mapping[str, int]) -> Spec:
    # tiktoken drops what a pattern doesn't match. Where that is nothing, the usual spelling runs faster.
    if pattern in split_patterns.COMPLETE:
        split = split_step(RustRegex(pattern))
    else:
        split = split_step(RustRegex(pattern), "Removed", invert=True)
    spec = Spec(model, pre_tokenizer=(split, SPELL_BYTES), decoder=(SPELL_BYTES,))
    return spec.with_added_tokens(
        AddedToken(token, special=True) for token in sorted(specials, key=specials.__getitem__)
    )


def cached_engine(make: Callable[[], Spec], cache_key: str | None, adapt: Callable[[Spec], Spec]) -> PipelineEngine:
    """The engine for `adapt(make())`. Only a well-known file has a `cache_key`: a user's is never kept on disk."""
    make = functools.cache(make)
    if cache_key:
        # A cache that is read-only or damaged costs only time.
        with suppress(ExplorerError, OSError):
            path = cached_file(f"ranked {CACHE_VERSION} {cache_key}", lambda: _packed(make()))
            spec, table, special_ids = _unpacked(path.read_bytes())
            adapted = adapt(spec)
            return LazyEngine(spec, table, special_ids) if adapted == spec else PipelineEngine(adapted)
    return PipelineEngine(adapt(make()))


def _packed(spec: Spec) -> bytes:
    """Three lines: the small parts as JSON, the model's tables as JSON, and those as arrays."""
    tables = spec.model.tables()
    head = {
        "settings": spec.model.settings,
        "pre_tokenizer": spec.pre_tokenizer,
        "decoder": spec.decoder,
        "special_ids": {token.content: tables["vocab"][token.content] for token in spec.added_tokens},
    }
    table = MergeTable.of(tables["vocab"], tables["merges"])
    return b"\n".join([json.dumps(head).encode(), spec.model.tables_json, table.to_bytes()])


def _unpacked(data: bytes) -> tuple[Spec, MergeTable, dict[str, int]]:
    head_json, tables_json, arrays = data.split(b"\n", 2)
    head = json.loads(head_json)
    spec = Spec(
        Model(head["settings"], tables_json),
        pre_tokenizer=tuple(head["pre_tokenizer"]),
        decoder=tuple(head["decoder"]),
        added_tokens=tuple(AddedToken(token, special=True) for token in head["special_ids"]),
    )
    return spec, MergeTable.from_bytes(arrays), head["special_ids"]
