"""GGUF, tokenized as llama.cpp does it. Its faults are kept, so that comparing with the source shows them."""

import re
from dataclasses import replace

from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame, Slot
from explorer.core.info import Info, StopTokens
from explorer.core.tokenizer import Tokenizer
from explorer.formats.gguf.header import MAGIC, Header, corrupt, read_header
from explorer.formats.gguf.model_types import Defaults, build_engine, defaults_of, model_name, pre_name
from explorer.formats.gguf.tokens import read_tokens, role_id
from explorer.formats.gguf.upstream import KEY, unknown_key_notes
from explorer.sources.files import Files
from explorer.sources.layout import NOT_A_MODEL

SHARD = re.compile(r"-(\d{5})(-of-\d{5}\.gguf)$", re.IGNORECASE)
TEMPLATE = "tokenizer.chat_template"
#: In place of a template, a file may name one of those that llama.cpp has as code, such as rwkv-world.
TEMPLATE_NAME = re.compile(r"[a-z][a-z0-9_-]{0,40}")
#: transformers' name for each role, and the file's.
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator", "pad": "padding", "mask": "mask"}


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
    defaults = defaults_of(header)
    tokens = read_tokens(header, defaults.ids.get("eos"), defaults.pre_type.endings if defaults.pre_type else ())
    found = {role: role_id(header, key, len(tokens.ids), defaults.ids.get(role)) for role, key in ROLES.items()}
    ids = {role: token_id for role, token_id in found.items() if token_id is not None}
    engine = build_engine(header, defaults, tokens, ids.get("unk"))

    notes, remarks = [*info.notes, *tokens.notes, *unknown_key_notes(header)], []
    if defaults.pre_type and (pre := pre_name(header)):
        remarks.append(f"llama.cpp's pre-tokenizer type is {pre}.")
    elif defaults.pre_type:
        notes.append(
            "The file has no tokenizer.ggml.pre, so text is split by llama.cpp's default patterns, "
            "which may not be the ones that the model was trained with."
        )
    if header.get(KEY + "normalizer.nfc", False) and model_name(header) != "t5":
        remarks.append("The file asks for NFC, which llama.cpp applies only to a t5 vocabulary.")
    if engine.cleans_spaces:
        remarks.append("Decoding drops a space before punctuation and some contractions, as llama.cpp does.")
    templates = _templates(header)
    if TEMPLATE_NAME.fullmatch(templates.get("default", "")):
        notes.append(f"The file has no chat template, only the name of one in llama.cpp: {templates.pop('default')}.")

    roles = ids | {"cls": ids["bos"]} if model_name(header) == "bert" and "bos" in ids else ids
    length_key = header.get("general.architecture", "") + ".context_length"
    length = header.values.get(length_key)
    has_length = isinstance(length, int) and 0 < length < 2**31 - 1
    info = replace(
        info,
        special_tokens={f"{role}_token": engine.tokens.spellings[token_id] for role, token_id in roles.items()},
        chat_templates=templates,
        context_length=length if has_length else None,
        context_length_source=f"{length_key} in {header.file}" if has_length else None,
        stop_tokens=StopTokens(tokens.stop_ids, header.file, KEY + "eos_token_id") if tokens.stop_ids else None,
        embedding_size=len(tokens.ids),
        notes=tuple(notes),
        remarks=tuple(remarks),
    )
    return Tokenizer(engine, _frame(header, defaults, ids), info)


def _frame(header: Header, defaults: Defaults, ids: dict[str, int]) -> Frame:
    kind = model_name(header)
    adds = {role for role in ("bos", "eos", "sep") if header.get(f"{KEY}add_{role}_token", role in defaults.adds)}
    # These hold whatever the flags say.
    if kind == "bert":
        adds = {"bos", "sep"}
    elif kind == "rwkv":
        adds = set()
    elif defaults.pre_type and defaults.pre_type.forces_bos:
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
