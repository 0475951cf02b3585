"""Each `tokenizer.ggml.model`: what llama.cpp assumes where the file says nothing, and the engine that runs it."""

from dataclasses import dataclass, field, replace

import numpy as np

from explorer.core.backend.steps import WHITESPACE_SPLIT
from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten
from explorer.formats.gguf.bpe import Bpe
from explorer.formats.gguf.dna import TAGS, HybridDna
from explorer.formats.gguf.engine import GgufEngine
from explorer.formats.gguf.header import Header, corrupt
from explorer.formats.gguf.model import GgufModel
from explorer.formats.gguf.pre_types import PRE_TYPES, PreType
from explorer.formats.gguf.tokens import Tokens
from explorer.formats.gguf.unicode import lowercase
from explorer.formats.gguf.upstream import BUILD, KEY


@dataclass(frozen=True)
class Defaults:
    ids: dict[str, int] = field(default_factory=dict)
    #: Which of "bos", "eos" and "sep" are inserted.
    adds: frozenset[str] = frozenset()
    prefix_space: bool = False
    cleans_spaces: bool = False
    #: Only BPE by merges has one.
    pre_type: PreType | None = None


_MERGES = Defaults({"bos": 11, "eos": 11}, pre_type=PRE_TYPES["default"])
_PLAMO = Defaults({"bos": 1, "eos": 2, "unk": 0, "pad": 3})
MODELS = {
    "llama": Defaults({"bos": 1, "eos": 2, "unk": 0}, frozenset({"bos"}), prefix_space=True),
    "gpt2": _MERGES,
    "whitespace": _MERGES,
    "hybriddna": _MERGES,
    "gemma4": Defaults(pre_type=PRE_TYPES["gemma4"]),
    "bert": Defaults({"bos": 101, "unk": 100, "sep": 102, "pad": 0, "mask": 103}, cleans_spaces=True),
    "t5": Defaults({"eos": 1, "unk": 2, "pad": 0}, frozenset({"eos"})),
    "rwkv": Defaults(),
    "plamo2": _PLAMO,
    "plamo3": _PLAMO,
}


def model_name(header: Header) -> str:
    return header.get(KEY + "model", "")


def pre_name(header: Header) -> str:
    return "gemma4" if model_name(header) == "gemma4" else header.get(KEY + "pre", "")


def defaults_of(header: Header) -> Defaults:
    name, pre = model_name(header), pre_name(header)
    if name in ("", "none", "no_vocab"):
        raise ExplorerError(
            f"{header.file} holds no vocabulary. If it is a projector, an adapter or a later shard, "
            "open the model's own GGUF or its first shard."
        )
    if name not in MODELS:
        raise ExplorerError(
            f"{header.file} has the vocabulary model {shorten(name, 80)!r}, and only {', '.join(MODELS)} are "
            "supported. Open the model's original tokenizer instead."
        )
    defaults = MODELS[name]
    if defaults.pre_type is None:
        return defaults
    if (pre_type := PRE_TYPES.get(pre or "default")) is None:
        raise ExplorerError(
            f"{header.file} has the pre-tokenizer type {shorten(pre, 80)!r}, which {BUILD} doesn't know, so its ids "
            "can't be reproduced. Open the model's original tokenizer instead."
        )
    ids = {role: token_id for role, token_id in defaults.ids.items() if role != "bos" or pre_type.has_default_bos}
    adds = frozenset(role for role, is_on in {"bos": pre_type.adds_bos, "sep": pre_type.adds_sep}.items() if is_on)
    return Defaults(ids, adds, cleans_spaces=pre_type.cleans_spaces, pre_type=pre_type)


def build_engine(header: Header, defaults: Defaults, tokens: Tokens, unknown_id: int | None) -> GgufEngine:
    name = model_name(header)
    if name == "rwkv":
        from explorer.formats.gguf.rwkv import respelled

        tokens = respelled(tokens, header.file)
    if defaults.pre_type:
        model: GgufModel = _bpe(header, defaults.pre_type, tokens, unknown_id)
    else:
        model = _other_model(header, tokens, unknown_id)
    # Compile now, so that a corrupt vocabulary fails as it is opened.
    model.encode([model.prepare("", prefix_space=False)])

    space = header.get(KEY + "add_space_prefix", defaults.prefix_space)
    marks_start = _prepend_scheme(header, defaults) == "first" and defaults.pre_type is not None
    return GgufEngine(
        tokens,
        model,
        # The other models heed the key only when they decode.
        prefix_space=marks_start or (space and name in ("llama", "t5")),
        prefix_once=marks_start,
        strips_space=space or marks_start,
        cleans_spaces=header.get(KEY + "clean_spaces", defaults.cleans_spaces),
    )


def _prepend_scheme(header: Header, defaults: Defaults) -> str:
    scheme = header.get(KEY + "metaspace.prepend_scheme", "never")
    if scheme not in ("never", "first", "always") or (scheme == "always" and defaults.pre_type):
        raise ExplorerError(
            f"{header.file} has the prepend scheme {shorten(scheme, 80)!r}, with which {BUILD} can't load it. "
            "Convert the model again, or open its original."
        )
    return scheme


def _bpe(header: Header, pre_type: PreType, tokens: Tokens, unknown_id: int | None) -> Bpe:
    if KEY + "merges" not in header.values and pre_name(header) != "kimi-k2":
        raise corrupt(header.file, "it lists no merges")
    if model_name(header) == "whitespace":
        pre_type = replace(pre_type, first_splits=(WHITESPACE_SPLIT,), keeps_newline_runs=False)
        if header.get(KEY + "normalizer.lowercase", pre_name(header) != "whitespace"):
            pre_type = replace(pre_type, lowercase=lowercase)
    unknown_id = _required(header, unknown_id) if pre_type.has_unknown else None
    merges: list[str] = header.get(KEY + "merges", [])
    if model_name(header) == "hybriddna" and all(tag in tokens.ids for tag in TAGS):
        return HybridDna(tokens, merges, pre_type, unknown_id, finds_untagged=header.get(KEY + "dna_auto_tags", False))
    return Bpe(tokens, merges, pre_type, unknown_id)


def _other_model(header: Header, tokens: Tokens, unknown_id: int | None) -> GgufModel:
    # Each is imported only when it is needed, since some need a library that is slow to import.
    match model_name(header):
        case "llama":
            from explorer.formats.gguf.scored_bpe import ScoredBpe

            return ScoredBpe(tokens, header.file)
        case "rwkv":
            from explorer.formats.gguf.rwkv import Rwkv

            return Rwkv(tokens)
        case "bert":
            from explorer.formats.gguf.wordpiece import WordPiece

            lowercases = header.get(KEY + "normalizer.lowercase", True)
            strips_accents = header.get(KEY + "normalizer.strip_accents", lowercases)
            return WordPiece(
                tokens, _required(header, unknown_id), lowercases=lowercases, strips_accents=strips_accents
            )
        case "t5":
            from explorer.formats.gguf.unigram import Unigram

            return Unigram(
                tokens,
                _required(header, unknown_id),
                header.get(KEY + "precompiled_charsmap", np.zeros(0, np.uint8)).tobytes(),
                merges_spaces=header.get(KEY + "remove_extra_whitespaces", False),
                composes=header.get(KEY + "normalizer.nfc", False),
            )
        case name:
            from explorer.formats.gguf.plamo import Plamo

            return Plamo(tokens, header.file, cuts_runs=name == "plamo3")


def _required(header: Header, unknown_id: int | None) -> int:
    if unknown_id is None:
        raise corrupt(header.file, "it names no unknown token")
    return unknown_id
