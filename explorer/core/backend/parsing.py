"""Read any version of tokenizer.json into a `Spec`, without parsing its vocabulary."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from explorer.core import limits
from explorer.core.added_token import FLAGS, AddedToken, Declared
from explorer.core.backend import steps
from explorer.core.backend.portable import is_respelling
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import Step, Steps
from explorer.core.errors import ExplorerError
from explorer.core.text import check_depth, decode_file, parse_json

#: All that the library writes before the model.
HEAD_KEYS = {"added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder", "padding"}
VOCAB = re.compile(rb'"vocab"\s*:\s*[\[{]')
MERGES = re.compile(rb'"merges"\s*:\s*\[')
#: What follows a model's last table: any more settings, and the braces that close the model and the file.
TAIL = re.compile(rb'(?<=[\]}])(?:\s*,\s*"\w+"\s*:\s*(?:\w+|"[^"\\]*"))*\s*\}\s*\}\s*\Z')
TAIL_BYTES = 500
#: A number that may be too high for an id. The library would end the process trying to make room for it.
LARGE_NUMBER = re.compile(rb":\s*+(?:\d{7}|\d[\d.]*+[eE])")

#: The oldest files give a step no type. Each is known by a setting that only it has.
UNTYPED = {
    "clean_text": "BertNormalizer",
    "strip_left": "Strip",
    "precompiled_charsmap": "Precompiled",
    "normalizers": "Sequence",
    "prepend": "Prepend",
    "content": "Replace",
    "single": "TemplateProcessing",
    "trim_offsets": "RobertaProcessing",
    "sep": "BertProcessing",
}
#: Settings that a file may leave out, by the type of step or model.
DEFAULTS: dict[str, Step] = {
    "ByteLevel": steps.byte_level_step(),
    "Split": {"behavior": "Isolated", "invert": False},
    "Punctuation": {"behavior": "Isolated"},
    "WordPiece": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
}


@dataclass(frozen=True)
class TokenizerJson:
    spec: Spec
    #: The added tokens, with the ids that the file gives them.
    numbered: list[Declared]
    post_processor: Steps
    pad_token: str | None
    #: What was changed so that it runs.
    notes: list[str]


def parse(data: bytes, file: str) -> TokenizerJson:
    try:
        content, tables = _split_off_tables(data) or _parse_whole(data, file)
        check_depth(content)
        return _read(content, tables, file)
    except (AttributeError, KeyError, TypeError, IndexError, ValueError):
        raise ExplorerError(f"{file} does not have the parts of a tokenizer. Fetch it again.") from None


def _split_off_tables(data: bytes) -> tuple[dict[str, Any], bytes] | None:
    """All but the vocabulary and merges, parsed, and those as text. None unless they come last, as they usually do."""
    vocab, tail = VOCAB.search(data), TAIL.search(data, max(len(data) - TAIL_BYTES, 0))
    if not vocab or not tail:
        return None
    merges = MERGES.search(data, vocab.end())
    if merges and not data[merges.start() - 100 : merges.start()].rstrip(b", \t\r\n").endswith(b"}"):
        return None
    with suppress(ValueError, RecursionError, KeyError, TypeError):
        content = json.loads(data[: vocab.start()] + b'"vocab":null' + tail[0])
        if content["model"].pop("vocab") is None and "merges" not in content["model"] and content.keys() >= HEAD_KEYS:
            content["model"].setdefault("type", _model_type(content["model"], vocab[0].endswith(b"["), bool(merges)))
            return content, data[vocab.start() : tail.start()]
    return None


def _parse_whole(data: bytes, file: str) -> tuple[dict[str, Any], bytes]:
    content = parse_json(decode_file(data, file), file)
    settings = content["model"]
    vocab, merges = settings.pop("vocab"), settings.pop("merges", None)
    settings.setdefault("type", _model_type(settings, isinstance(vocab, list), merges is not None))
    return content, Model.of("", vocab, merges).tables_json


def _model_type(settings: dict[str, Any], has_scores: bool, has_merges: bool) -> str | None:
    """For the older files that don't say. None for a model that is only a vocabulary."""
    if has_scores:
        return "Unigram"
    if has_merges:
        return "BPE"
    if "continuing_subword_prefix" in settings:
        return "WordPiece"
    return "WordLevel" if settings else None


def _read(content: dict[str, Any], tables: bytes, file: str) -> TokenizerJson:
    settings = DEFAULTS.get(content["model"]["type"], {}) | content["model"]
    normalizer, pre_tokenizer, post_processor, decoder = (
        _steps(content.get(stage)) for stage in ("normalizer", "pre_tokenizer", "post_processor", "decoder")
    )
    numbered = [(entry.get("id"), _added_token(entry)) for entry in content.get("added_tokens") or []]
    is_byte_level = settings.pop("byte_level", False)
    spec = Spec(Model(settings, tables), normalizer, pre_tokenizer, tuple(s for s in decoder if not is_respelling(s)))
    spec = _from_version_2(spec, content.get("piece_normalizer"), is_byte_level=is_byte_level)
    model, notes = runnable(spec, file)
    spec = replace(spec, model=model).with_added_tokens(token for _, token in numbered)
    pad_token = (content.get("padding") or {}).get("pad_token")
    return TokenizerJson(spec, numbered, post_processor, pad_token if isinstance(pad_token, str) else None, notes)


def _added_token(entry: dict[str, Any]) -> AddedToken:
    flags = {flag: entry[flag] for flag in FLAGS if flag in entry}
    if not all(isinstance(value, bool) for value in flags.values()):
        raise TypeError
    return AddedToken(entry["content"].encode().decode(), **flags)


def _steps(step: Step | None) -> Steps:
    """A stage as one flat list, with the types and settings that older files leave out."""
    if not step:
        return ()
    if "type" not in step:
        step = step | {"type": UNTYPED[next(filter(step.__contains__, UNTYPED), "")]}
    if step["type"] == "Sequence":
        children = next((value for value in step.values() if isinstance(value, list)), [])
        return tuple(each for child in children for each in _steps(child))
    if step["type"] == "Metaspace":
        scheme = step.get("prepend_scheme") or ("always" if step.get("add_prefix_space", True) else "never")
        return (steps.metaspace_step(step["replacement"], scheme, split=step.get("split", True)),)
    if step["type"] == "Split" and step["pattern"] == {"String": ""}:
        # 1.x refuses an empty string, and takes the same as a pattern.
        step = step | {"pattern": {"Regex": ""}}
    if step["type"] in ("ByteLevel", "Split", "Punctuation"):
        return (DEFAULTS[step["type"]] | step,)
    return (step,)


def _from_version_2(spec: Spec, piece_normalizer: Step | None, *, is_byte_level: bool) -> Spec:
    """Version 2.0 has a stage of its own for marking spaces, and makes ByteLevel a flag of the model."""
    normalizer, splits = spec.normalizer, spec.pre_tokenizer
    if is_byte_level and not spec.is_byte_level:
        splits = (*splits, steps.SPELL_BYTES)
    if piece_normalizer and piece_normalizer["type"] == "PrefixSpace":
        splits = (steps.PREFIX_SPACE, *splits)
    elif piece_normalizer:
        splits = (steps.metaspace_step(piece_normalizer["replacement"], piece_normalizer["prepend"]), *splits)
        if piece_normalizer.get("whitespace_match") == "any_unicode":
            normalizer += steps.COLLAPSE_WHITESPACE
    return replace(spec, normalizer=normalizer, pre_tokenizer=splits)


def runnable(spec: Spec, file: str) -> tuple[Model, list[str]]:
    """The model as both versions of the library take it, and notes on what that changes."""
    model, notes = spec.model, []
    if LARGE_NUMBER.search(model.tables_json) and isinstance(vocab := model.tables()["vocab"], dict):
        for token_id in vocab.values():
            token_id_of(token_id, file)
    if model.settings["type"] is None:
        # A model that is only a vocabulary, as Kokoro's is, looks its words up whole.
        return Model.of("BPE", model.tables()["vocab"], [], ignore_merges=True), []
    if model.type != "BPE":
        return model, []
    if model.settings.get("dropout"):
        model = model.with_settings(dropout=None)
        notes.append(f"{file} skips merges at random (dropout), as is done in training. That is switched off here.")
    if model.settings.get("byte_fallback") and not re.search(rb'"<0x[0-9A-Fa-f]{2}>"', model.tables_json):
        model = model.with_settings(byte_fallback=False)
    if (unknown := model.settings.get("unk_token")) is not None and not _has_token(model, unknown):
        model = model.with_settings(unk_token=None)
        if not spec.is_byte_level:
            notes.append(
                f"The vocabulary lacks its unknown token {unknown[:60]!r}, so any character that it lacks is dropped."
            )
    return model, notes


def token_id_of(value: Any, file: str) -> int:
    if type(value) is not int or value < 0:
        raise ExplorerError(
            f"{file} gives a token the id {repr(value)[:40]}. Ids are whole numbers from 0: correct it."
        )
    limits.TOKEN_ID.check(value)
    return value


def _has_token(model: Model, token: str) -> bool:
    return (
        json.dumps(token, ensure_ascii=False).encode() + b":" in model.tables_json or token in model.tables()["vocab"]
    )
