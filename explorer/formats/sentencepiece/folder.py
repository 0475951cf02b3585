"""Join a SentencePiece model with its folder's configs, or with what its content says where there are none."""

import hashlib
import re
from dataclasses import replace
from typing import Literal

import numpy as np

from explorer.core.added_token import AddedToken
from explorer.core.backend.parsing import token_id_of
from explorer.core.errors import ExplorerError
from explorer.core.info import NativeChat
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.formats.refusals import unsupported_class
from explorer.formats.sentencepiece.engine import SentencePieceEngine
from explorer.formats.sentencepiece.pieces import CONTROL, NORMAL, UNKNOWN, SentencePieceModel
from explorer.formats.transformers.classes import class_of
from explorer.formats.transformers.config import TOKENIZER_CONFIG, ModelConfig
from explorer.formats.transformers.layouts import as_configured, frame_of
from explorer.formats.transformers.model_info import model_info
from explorer.formats.transformers.sentencepiece_rules import CHATGLM_ROLES, SentencePieceRules
from explorer.sources.files import Files

#: Vocabularies by a digest of their first ordinary pieces, which their makers' later versions keep.
FINGERPRINT_PIECES = 31_000
MAKERS = {"4ccbdf84301bdd68": "Llama", "d86886a5e1f6fa11": "Mistral"}


def assemble(files: Files, file: str) -> Tokenizer:
    pieces, config = SentencePieceModel(files.read(file), file), ModelConfig(files)
    tokenizer_class = class_of(config)
    class_rules = tokenizer_class.sentencepiece
    rules = class_rules(config) if callable(class_rules) else class_rules or SentencePieceRules()
    notes, maker = list(rules.notes), _maker(pieces)
    if class_rules and tokenizer_class.remark:
        notes.append(tokenizer_class.remark)
    if tokenizer_class.name and not class_rules:
        if not files.chosen:
            raise ExplorerError(f"{unsupported_class(tokenizer_class, files)} Or open {file} for its own ids.")
        notes.append(f"These are the ids of {file}, without whatever {tokenizer_class.full_name}'s code does to them.")
    default_roles = {**tokenizer_class.roles, **rules.roles} if class_rules else pieces.roles
    roles = config.roles(default_roles)

    spellings, piece_ids = _lay_out(pieces, rules, files)
    known = set(spellings)
    for token_id, token in config.declared_tokens:
        # A token that the config numbers may rename a spare piece, as in InternLM, or lie past a gap.
        if token_id is not None and token.content not in known:
            spellings += [None] * (token_id + 1 - len(spellings))
            spellings[token_id] = token.content
    if not tokenizer_class.name and (lacking := [token for token in roles.values() if token not in spellings]):
        notes.append(
            f"The configs name no class to follow, and a token that {file} lacks, {lacking[0][:60]!r}. These are that "
            "file's own ids, which the model may number otherwise. Open its tokenizer.json, if it has one."
        )
    untyped = set(rules.untyped)
    engine = SentencePieceEngine(
        pieces,
        spellings,
        piece_ids,
        _space_before(pieces, rules, config),
        untyped_ids=frozenset(token_id for token_id, token in enumerate(spellings) if token in untyped),
        steps=rules.steps,
        has_dictionary=bool(rules.dictionary),
        has_target_codes=rules.has_target_codes,
        isolates_punctuation=rules.isolates_punctuation,
        aliases=rules.aliases,
        names_unknown=class_rules is not None,
    )
    controls = [token for token in pieces.of_type(CONTROL, UNKNOWN) if engine.token_id(token) is not None]
    specials = dict.fromkeys([*controls, *rules.first, *rules.last, *roles.values()])
    # ChatGLM3's config calls its role tokens ordinary, which would let a message's text pose as a turn.
    declared = [replace(each, special=True) if each.content in specials else each for _, each in config.declared_tokens]
    engine = engine.with_added_tokens([*(AddedToken(token, special=True) for token in specials), *declared])

    frame = rules.frame
    if frame is None:
        frame = as_configured(config, bos=bool(maker) or rules.adds_bos)
        if maker and class_rules and config.tokenizer.get("add_bos_token") is None:
            notes.append(f"{TOKENIZER_CONFIG} doesn't set add_bos_token. BOS is inserted, as {maker}'s models expect.")
    native_chat = _mistral_chat(pieces, files, file) if maker == "Mistral" else None
    if CHATGLM_ROLES[0] in rules.last:
        native_chat = NativeChat("chatglm3")
    info = model_info(config, "SentencePiece", special_tokens=default_roles, notes=notes, native_chat=native_chat)
    info = replace(info, additional_special_tokens=info.additional_special_tokens or tuple(rules.last))
    return Tokenizer(engine, frame_of(frame, roles, engine), info)


def _maker(pieces: SentencePieceModel) -> str | None:
    first = np.flatnonzero(pieces.types == NORMAL)[:FINGERPRINT_PIECES].tolist()
    return MAKERS.get(hashlib.sha256("\n".join(pieces.spellings[n] for n in first).encode()).hexdigest()[:16])


def _mistral_chat(pieces: SentencePieceModel, files: Files, file: str) -> NativeChat:
    """Each version added control tokens. Mistral also published v2's file as v3, so there a name decides."""
    controls = pieces.of_type(CONTROL)
    marks = {"[SYSTEM_PROMPT]": "v7", "[PREFIX]": "v3", "[INST]": "v2"}
    version = next((version for mark, version in marks.items() if mark in controls), "v1")
    refinements = {"v2": "v3", "v7": "v7m1"}
    copies = [file] if ".model.v" in file else [name for name, size in files.sizes.items() if size == files.sizes[file]]
    if version in refinements and any(name.endswith(f".model.{refinements[version]}") for name in copies):
        version = refinements[version]
    return NativeChat("mistral", f"tokenizer.model.{version}", str(files.path(file)))


def _lay_out(pieces: SentencePieceModel, rules: SentencePieceRules, files: Files) -> tuple[list[str | None], Ints]:
    """The class's tokens by id, and the id of each piece."""
    if not (rules.first or rules.last or rules.dictionary):
        return list(pieces.spellings), np.arange(len(pieces.spellings))
    if rules.dictionary and rules.dictionary not in files:
        raise ExplorerError(
            f"{files.name} lacks {rules.dictionary}, which gives its ids. Open the model's whole folder."
        )
    if rules.dictionary == "vocab.json":
        ids = {token: token_id_of(n, rules.dictionary) for token, n in files.json(rules.dictionary).items()}
    else:
        tokens = re.findall(r"(?m)^ *(\S+)", files.text(rules.dictionary)) if rules.dictionary else pieces.spellings
        ids = {token: n for n, token in enumerate(dict.fromkeys([*rules.first, *tokens]))}
    spellings: list[str | None] = [None] * (max(ids.values(), default=-1) + 1)
    for token, token_id in ids.items():
        spellings[token_id] = token
    spellings += [token for token in dict.fromkeys(rules.last) if token not in ids]
    unknown = pieces.spellings[pieces.unknown_id]
    if unknown not in ids:
        raise ExplorerError(f"{rules.dictionary} has no {unknown}. Check that it belongs with {pieces.file}.")
    return spellings, np.array([ids.get(piece, ids[unknown]) for piece in pieces.spellings], np.int64)


def _space_before(
    pieces: SentencePieceModel, rules: SentencePieceRules, config: ModelConfig
) -> Literal["always", "first", "never"]:
    if not pieces.adds_space or (not rules.spaces_each and not config.setting("add_prefix_space", bool, True)):
        return "never"
    each = config.setting("legacy", bool, False) if rules.spaces_each is None else rules.spaces_each
    return "always" if each else "first"
