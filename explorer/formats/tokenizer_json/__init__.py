"""tokenizer.json, the tokenizers library's own file, with the tokens that only its folder's configs declare."""

import json
import re

from explorer.core.added_token import AddedToken
from explorer.core.backend.parsing import parse
from explorer.core.backend.staged import engine_for
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame
from explorer.core.tokenizer import Tokenizer
from explorer.formats.tokenizer_json.corrections import corrected
from explorer.formats.tokenizer_json.post_processor import read_frame
from explorer.formats.transformers.classes import class_of
from explorer.formats.transformers.config import TOKENIZER_CONFIG, ModelConfig, misplaced
from explorer.formats.transformers.model_info import model_info
from explorer.sources.files import Files

OWN_KEYS = re.compile(rb'"(added_tokens|normalizer|pre_tokenizer|post_processor)"\s*:\s*[\[{n]|"model"\s*:\s*\{')
MATCHING_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


def recognises(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and bool(OWN_KEYS.search(head))


def build(files: Files, file: str) -> Tokenizer:
    config, parsed = ModelConfig(files), parse(files.read(file), file)
    own = {token.content: token for token in parsed.spec.added_tokens}
    declared = [(token_id, token) for token_id, token in config.declared_tokens if token.content not in own]
    try:
        engine = engine_for(parsed.spec.with_added_tokens(token for _, token in declared))
    except ExplorerError:
        # If the vocabulary isn't valid JSON, this names the line.
        files.json(file)
        raise
    engine, corrections = corrected(engine)
    frame = read_frame(parsed.post_processor, engine, file)

    notes = [*corrections, *parsed.notes, *misplaced(engine, [*parsed.numbered, *declared])]
    tokenizer_class = class_of(config)
    is_python = tokenizer_class.vocab_files and tokenizer_class.vocab_files.is_python
    if reason := "cuts words in Python, as the whole folder shows" if is_python else tokenizer_class.refusal:
        notes.append(f"This is what {file} does alone. The model's {tokenizer_class.full_name} also {reason}.")
    roles = tokenizer_class.roles
    if parsed.pad_token:
        roles.setdefault("pad_token", parsed.pad_token)
    roles = {role: token for role, token in roles.items() if engine.token_id(token) is not None}
    remarks = _disagreements(config, file, own, engine, frame, config.roles(roles))
    if tokenizer_class.rebuilds and (difference := tokenizer_class.rebuilds(parsed.spec)):
        remarks.append(
            f"transformers 5 can give other ids than {file}: its {tokenizer_class.full_name} {difference}. "
            "These are the file's, and PreTrainedTokenizerFast gives them too."
        )
    info = model_info(config, "tokenizer.json", special_tokens=roles, notes=notes, remarks=remarks)
    return Tokenizer(engine, frame, info)


def _disagreements(
    config: ModelConfig, file: str, own: dict[str, AddedToken], engine: Engine, frame: Frame, roles: dict[str, str]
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
        entry = own.get(token.content, token) if token_id is not None else token
        if flags := [flag for flag in MATCHING_FLAGS if getattr(entry, flag) != getattr(token, flag)]:
            remarks.append(
                f"{TOKENIZER_CONFIG} and {file} disagree on {' and '.join(flags)} for {token.content[:60]!r}. "
                f"{file} wins here, while transformers follows the config."
            )
            break
    code = config.tokenizer.get("auto_map")
    if isinstance(code, list) or (isinstance(code, dict) and "AutoTokenizer" in code):
        remarks.append(f"The repo also has tokenizer code of its own, which is never run. The ids are those of {file}.")
    return remarks
