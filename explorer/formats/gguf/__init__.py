"""GGUF, tokenized as llama.cpp b9222 does it. Its faults are kept, so that comparing with the source shows them."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame, Slot
from explorer.core.info import Info, StopTokens
from explorer.core.tokenizer import Tokenizer
from explorer.formats.gguf.bpe import Bpe
from explorer.formats.gguf.engine import GgufEngine, GgufModel
from explorer.formats.gguf.header import MAGIC, Header, corrupt, read_header
from explorer.formats.gguf.pre_types import PRE_TYPES
from explorer.formats.gguf.tokens import KEY, Tokens, read_tokens, role_id, stop_ids
from explorer.sources.files import Files
from explorer.sources.layout import NOT_A_MODEL

SHARD = re.compile(r"-(\d{5})(-of-\d{5}\.gguf)$", re.IGNORECASE)
TEMPLATE = "tokenizer.chat_template"
#: transformers' name for each role, and the file's.
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator", "pad": "padding", "mask": "mask"}


@dataclass(frozen=True)
class Defaults:
    """What llama.cpp takes where the file says nothing."""

    ids: dict[str, int] = field(default_factory=dict)
    #: Which of "bos", "eos" and "sep" are inserted.
    adds: frozenset[str] = frozenset()
    prefix_space: bool = False
    cleans_spaces: bool = False


MODELS = {
    "llama": Defaults({"bos": 1, "eos": 2, "unk": 0}, frozenset({"bos"}), prefix_space=True),
    "gpt2": Defaults({"bos": 11, "eos": 11}),
    "gemma4": Defaults(cleans_spaces=PRE_TYPES["gemma4"].cleans_spaces),
    "bert": Defaults({"bos": 101, "unk": 100, "sep": 102, "pad": 0, "mask": 103}, cleans_spaces=True),
    "t5": Defaults({"eos": 1, "unk": 2, "pad": 0}, frozenset({"eos"})),
}


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def pick(files: Files) -> str:
    """A repo's quantizations share their vocabulary, and a split model has it in its first shard."""
    if not (found := _models(files)):
        raise ExplorerError(
            f"{files.name} has GGUF files, but no model among them: only projectors, importance matrices or later "
            "shards. Open the model's own GGUF, or its first shard."
        )
    # Q4_K_M is what llama.cpp fetches from a repo. Otherwise the largest, which is no draft model or adapter.
    return min(found, key=lambda file: ("q4_k_m" not in file.lower(), file.count("/"), -files.sizes[file], file))


def build(files: Files, file: str) -> Tokenizer:
    notes = list(files.notes)
    if (first := SHARD.sub(r"-00001\2", file)) != file:
        if first not in files:
            raise ExplorerError(f"{file} is a later shard, which has no vocabulary. Open {first}.")
        file = first
        notes.append(f"Read from the first shard, {file}.")
    elif files.chosen is None and (count := sum(name.lower().endswith(".gguf") for name in files.sizes)) > 1:
        notes.append(f"Read from {file}, one of {count} GGUF files. Name another file to open that one.")
    with files.open(file) as stream:
        header = read_header(stream, file)
    files.mark_used(file)
    return _tokenizer(header, Info(files.name, "GGUF", tuple(files.used), files.commit, notes=tuple(notes)))


def _models(files: Files) -> list[str]:
    names = {file: file.rpartition("/")[2] for file in files.sizes if file.lower().endswith(".gguf")}
    return [
        file for file, name in names.items() if not NOT_A_MODEL.search(name) and SHARD.sub(r"-00001\2", name) == name
    ]


def _tokenizer(header: Header, info: Info) -> Tokenizer:
    kind, pre = header.get(KEY + "model", ""), header.get(KEY + "pre", "")
    defaults = _defaults(header, kind, pre)
    if kind == "gemma4":
        kind, pre = "gpt2", "gemma4"
    tokens = read_tokens(header)
    found = {role: role_id(header, key, len(tokens.ids), defaults.ids.get(role)) for role, key in ROLES.items()}
    ids = {role: token_id for role, token_id in found.items() if token_id is not None}
    space = header.get(KEY + "add_space_prefix", defaults.prefix_space)
    model = _model(header, kind, pre or "default", tokens, ids)
    engine = GgufEngine(tokens, model, space and kind != "gpt2", space, defaults.cleans_spaces)
    # Compile now, so that a corrupt vocabulary fails as it is opened.
    model.encode([model.prepare("", prefix_space=False)])

    notes = [*info.notes, *tokens.notes]
    if kind == "gpt2" and not pre:
        notes.append(
            "The file has no tokenizer.ggml.pre, so text is split by llama.cpp's default patterns, "
            "which may not be the ones that the model was trained with."
        )
    remarks = [f"llama.cpp's pre-tokenizer type is {pre}."] if kind == "gpt2" and pre else []
    if defaults.cleans_spaces:
        remarks.append("Decoding drops a space before punctuation and some contractions, as llama.cpp does.")
    roles = ids | {"cls": ids["bos"]} if kind == "bert" and "bos" in ids else ids
    length_key = header.get("general.architecture", "") + ".context_length"
    length = header.values.get(length_key)
    has_length = isinstance(length, int) and 0 < length < 2**31 - 1
    stops = stop_ids(header, tokens, ids.get("eos"))
    info = replace(
        info,
        special_tokens={f"{role}_token": tokens.spellings[token_id] for role, token_id in roles.items()},
        chat_templates=_templates(header),
        context_length=length if has_length else None,
        context_length_source=f"{length_key} in {header.file}" if has_length else None,
        stop_tokens=StopTokens(stops, header.file, KEY + "eos_token_id") if stops else None,
        embedding_size=len(tokens.ids),
        notes=tuple(notes),
        remarks=tuple(remarks),
    )
    return Tokenizer(engine, _frame(header, kind, pre, defaults, ids), info)


def _defaults(header: Header, kind: str, pre: str) -> Defaults:
    if kind in ("", "none", "no_vocab"):
        raise ExplorerError(
            f"{header.file} holds no vocabulary. If it is a projector, an adapter or a later shard, "
            "open the model's own GGUF or its first shard."
        )
    if kind not in MODELS:
        raise ExplorerError(
            f"{header.file} has the vocabulary model {kind[:80]!r}, and only {', '.join(MODELS)} are supported. "
            "Open the model's original tokenizer instead."
        )
    if kind != "gpt2":
        return MODELS[kind]
    if (pre_type := PRE_TYPES.get(pre or "default")) is None:
        raise ExplorerError(
            f"{header.file} has the pre-tokenizer type {pre[:80]!r}, which llama.cpp b9222 doesn't know, so its ids "
            "can't be reproduced. Open the model's original tokenizer instead."
        )
    ids = {"eos": 11} if pre in ("glm4", "chatglm-bpe") else MODELS[kind].ids
    adds = frozenset(role for role, is_on in {"bos": pre_type.adds_bos, "sep": pre_type.adds_sep}.items() if is_on)
    return Defaults(ids, adds, cleans_spaces=pre_type.cleans_spaces)


def _model(header: Header, kind: str, pre: str, tokens: Tokens, ids: dict[str, int]) -> GgufModel:
    # Three of the models need a library that is slow to import.
    if kind == "llama":
        from explorer.formats.gguf.scored_bpe import ScoredBpe

        return ScoredBpe(tokens, header.file)
    if kind == "gpt2":
        if KEY + "merges" not in header.values and pre != "kimi-k2":
            raise corrupt(header.file, "it lists no merges")
        return Bpe(tokens, header.get(KEY + "merges", []), pre)
    if "unk" not in ids:
        raise corrupt(header.file, "it names no unknown token")
    if kind == "bert":
        from explorer.formats.gguf.wordpiece import WordPiece

        return WordPiece(tokens, ids["unk"])
    from explorer.formats.gguf.unigram import Unigram

    charsmap = header.get(KEY + "precompiled_charsmap", np.zeros(0, np.uint8)).tobytes()
    return Unigram(tokens, ids["unk"], charsmap, merges_spaces=header.get(KEY + "remove_extra_whitespaces", False))


def _frame(header: Header, kind: str, pre: str, defaults: Defaults, ids: dict[str, int]) -> Frame:
    adds = {role for role in ("bos", "eos", "sep") if header.get(f"{KEY}add_{role}_token", role in defaults.adds)}
    if kind == "bert":
        adds = {"bos", "sep"}  # whatever the flags say
    elif kind == "gpt2" and pre == "gemma4":
        adds.add("bos")
    if missing := adds - ids.keys() - ({"sep"} if kind != "bert" else set()):
        raise corrupt(header.file, f"it inserts a {min(missing).upper()} token and names none")
    bos, eos, sep = ((ids[role],) if role in adds and role in ids else () for role in ("bos", "eos", "sep"))
    if kind == "bert":
        eos, sep = sep, ()
    elif not sep:
        return Frame.around(bos, eos)
    # A pair as llama.cpp's server lays it out for reranking.
    single, second = (Slot(bos), Slot(sequence=0), Slot(eos)), int(kind == "bert")
    return Frame(single, (*single, Slot(sep), Slot(sequence=1, type_id=second), Slot(eos, type_id=second)))


def _templates(header: Header) -> dict[str, str]:
    named = {key.removeprefix(TEMPLATE + "."): key for key in header.values if key.startswith(TEMPLATE + ".")}
    return {name: source for name, key in ({"default": TEMPLATE} | named).items() if (source := header.get(key, ""))}
