"""tokenizer.json, the tokenizers library's own file, with the tokens that only its folder's configs declare."""

import json
import re
from contextlib import suppress
from typing import Any

import tokenizers

from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError, engine_errors
from explorer.core.frame import Frame
from explorer.core.tokenizer import Tokenizer
from explorer.formats.assembly import Assembly, misplaced
from explorer.formats.corrections import corrected
from explorer.formats.transformers.classes import DEFAULT_ROLES, UNSUPPORTED
from explorer.formats.transformers.config import TOKENIZER_CONFIG, Declared, ModelConfig
from explorer.sources.files import Files

OWN_KEYS = re.compile(rb'"(added_tokens|normalizer|pre_tokenizer|post_processor)"\s*:\s*[\[{n]|"model"\s*:\s*\{')
#: A number that may be too high for an id. The library would end the process trying to make room for it.
LARGE_NUMBER = re.compile(rb":\s*+(?:\d{7}|\d[\d.]*+[eE])")
MATCHING_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


def recognises(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and bool(OWN_KEYS.search(head))


def build(files: Files, file: str) -> Tokenizer:
    config, data = ModelConfig(files), files.read(file)
    own = _added_tokens(data)
    declared = [(token_id, token) for token_id, token in config.declared_tokens if token.content not in own]
    assembly, engine = _assemble(files, file, data, declared)
    engine, corrections = corrected(engine)
    frame = _frame(assembly.spec, engine, file)

    numbered = [(token.get("id"), tokenizers.AddedToken(content)) for content, token in own.items()]
    notes = [*corrections, *assembly.notes, *misplaced(engine, [*numbered, *declared])]
    if reason := UNSUPPORTED.get(config.family):
        notes.append(f"This is what {file} does alone. The model's {config.tokenizer_class} also {reason}.")
    roles = dict(DEFAULT_ROLES.get(config.family, {}))
    if padding := assembly.spec.padding:
        roles.setdefault("pad_token", padding.pad_token)
    roles = {role: token for role, token in roles.items() if engine.token_id(token) is not None}
    remarks = _disagreements(config, file, own, engine, frame, config.roles(roles))
    return Tokenizer(engine, frame, config.info("tokenizer.json", special_tokens=roles, notes=notes, remarks=remarks))


def _assemble(files: Files, file: str, data: bytes, declared: list[Declared]) -> tuple[Assembly, Engine]:
    # Most files need no rewriting, and parsing them in Python too would double the time to open them.
    if not LARGE_NUMBER.search(data):
        with suppress(ExplorerError, KeyError, TypeError, AttributeError), engine_errors(""):
            assembly = Assembly(tokenizers.Tokenizer.from_file(files.path(file)))
            Frame.of(assembly.spec)
            return assembly, assembly.engine(declared)
    assembly = Assembly.of(files.json(file), file)
    return assembly, assembly.engine(declared)


def _added_tokens(data: bytes) -> dict[str, dict[str, Any]]:
    """The file's added tokens by their text, read without parsing its vocabulary."""
    if start := re.search(rb'"added_tokens"\s*:\s*(?=\[)', data):
        end = re.compile(rb'"vocab"\s*:').search(data, start.end())
        # A malformed list is the library's to report.
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            tokens, _ = json.JSONDecoder().raw_decode(data[start.end() : end.start() if end else None].decode())
            return {token["content"]: token for token in tokens}
    return {}


def _frame(spec: tokenizers.Tokenizer, engine: Engine, file: str) -> Frame:
    try:
        frame = Frame.of(spec)
    except (KeyError, TypeError, AttributeError):
        raise ExplorerError(f"The post-processor in {file} is of no known kind. Fetch the file again.") from None
    if [slot.sequence for slot in frame.single if slot.sequence is not None] != [0]:
        raise ExplorerError(f"The post-processor in {file} should have one place for a single text. Correct it there.")
    for token_id in {each for slot in frame.single + frame.pair for each in slot.ids} - engine.added_tokens.keys():
        if not 0 <= token_id < len(engine.vocabulary) or not engine.vocabulary.present[token_id]:
            raise ExplorerError(
                f"The post-processor in {file} inserts id {token_id}, which no token has. Correct it there."
            )
    return frame if frame.pair else Frame(frame.single)


def _disagreements(
    config: ModelConfig, file: str, own: dict[str, dict[str, Any]], engine: Engine, frame: Frame, roles: dict[str, str]
) -> list[str]:
    remarks = []
    for role, inserted in {"bos_token": frame.before, "eos_token": frame.after}.items():
        wanted = config.tokenizer.get(f"add_{role}")
        inserts = role in roles and engine.token_id(roles[role]) in inserted
        if isinstance(wanted, bool) and wanted != inserts and role in roles:
            remarks.append(
                f"{TOKENIZER_CONFIG} sets add_{role} to {json.dumps(wanted)}, but the post-processor in {file} "
                f"{'inserts' if inserts else 'does not insert'} {roles[role]}. The post-processor wins."
            )
    for token_id, token in config.declared_tokens if "added_tokens_decoder" in config.tokenizer else []:
        entry = own.get(token.content, {}) if token_id is not None else {}
        if flags := [flag for flag in MATCHING_FLAGS if entry.get(flag) is (not getattr(token, flag))]:
            remarks.append(
                f"{TOKENIZER_CONFIG} and {file} disagree on {' and '.join(flags)} for {token.content[:60]!r}. "
                f"{file} wins here, while transformers follows the config."
            )
            break
    code = config.tokenizer.get("auto_map")
    if isinstance(code, list) or (isinstance(code, dict) and "AutoTokenizer" in code):
        remarks.append(f"The repo also has tokenizer code of its own, which is never run. The ids are those of {file}.")
    return remarks
