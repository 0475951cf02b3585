"""Save a tokenizer as files that this package and transformers load with the same ids."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from explorer.analysis.save.tokenizer_json import added_tokens_json, caveat_of, tokenizer_file
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Kind
from explorer.loading import load

#: Files that loaders read together with tokenizer.json. Left from an earlier tokenizer, they would alter this one.
COMPANIONS = ("added_tokens.json", "special_tokens_map.json", "chat_template.j*", "additional_chat_templates/*.jinja")
TRIAL_TEXTS = (
    "The quick brown fox doesn't jump 1234567 times.",
    "  def f(x):\r\n\t\treturn x -- 1  \n\n ",
    "Ünï ﬁ e\u0301 ＡＢ नमस्ते दुनिया 你好，世界 한국어 🦊\u200d🔥 \x00\u00a0",
    "------- ....... aaaaaaa",
)
TRIAL_TOKENS = 2000
SENTINEL = re.compile(r"<extra_id_\d+>")


class InexactError(ExplorerError):
    """The saved files could give other ids than the tokenizer does."""

    def __init__(self, tokenizer: Tokenizer, caveat: str) -> None:
        self.reason = f"{tokenizer.name} can't be saved exactly. {caveat}"
        super().__init__(
            f"{self.reason} Start from the model's own tokenizer.json, or accept approximate files.",
            option="approximate",
        )


@dataclass(frozen=True)
class Saved:
    path: Path
    files: tuple[str, ...]
    #: What the files lack or only approximate, each a sentence.
    notes: tuple[str, ...]


def check_destination(path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Refuse a place that `save` would refuse, before any long work."""
    if not os.fspath(path):
        raise ExplorerError("There is nowhere to save. Name a folder, or a file that ends in .zip.")
    target = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown ~user)
    try:
        if target.exists() and target.is_dir() == _is_zip(target):
            raise ExplorerError(
                f"{path} exists, and is not a {'zip' if target.is_dir() else 'folder'}. Choose another."
            )
        if not overwrite and (target.is_file() or (target.is_dir() and any(target.iterdir()))):
            raise ExplorerError(f"{path} already exists. Choose another name, or overwrite it.", option="overwrite")
    except OSError as error:
        raise _unwritable(path, error) from None
    return target


def save(
    tokenizer: Tokenizer, path: str | os.PathLike[str], *, overwrite: bool = False, approximate: bool = False
) -> Saved:
    """Write a folder, or for NAME.zip, a zip that unpacks to the folder NAME.

    Overwriting a folder replaces only its tokenizer's files. A tokenizer that tokenizer.json can't express exactly
    is refused, unless `approximate` is set.
    """
    tokenizer.require_ids("save files")
    target = check_destination(path, overwrite=overwrite)
    caveat = caveat_of(tokenizer)
    if caveat and not approximate:
        raise InexactError(tokenizer, caveat)
    files = _files(tokenizer)
    try:
        home = target if target.is_dir() else target.parent
        home.mkdir(parents=True, exist_ok=True)
        # Beside the target, so that each file arrives whole or not at all.
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=home) as scratch:
            folder = Path(scratch, "tokenizer")
            folder.mkdir()
            for name, text in files.items():
                (folder / name).write_bytes(text.encode())
            caveat = caveat or _difference(tokenizer, load(folder))
            if caveat and not approximate:
                raise InexactError(tokenizer, caveat)
            _move(folder, target)
    except OSError as error:
        raise _unwritable(path, error) from None
    notes = [f"The saved files are approximate. {caveat}"] if caveat else []
    if tokenizer.info.native_chat and not tokenizer.info.chat_templates:
        notes.append("No chat template was saved, since this tokenizer's chat format is code and not a template.")
    return Saved(target, tuple(files), tuple(notes))


def _files(tokenizer: Tokenizer) -> dict[str, str]:
    info, templates = tokenizer.info, tokenizer.info.chat_templates
    has_types = any(slot.type_id for slot in tokenizer.frame.pair) and "cls_token" in info.special_tokens
    config: dict[str, Any] = {
        # A model's own class would rebuild the pipeline from its name, and ignore the file's.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{role: token for role, token in info.special_tokens.items() if tokenizer.special_id(role) is not None},
        **({"model_max_length": info.context_length} if info.context_length else {}),
        # transformers 4 knows only this name for them, and 5 still reads it.
        "additional_special_tokens": _additional_special_tokens(tokenizer),
        "model_input_names": ["input_ids", *(["token_type_ids"] if has_types else []), "attention_mask"],
        "padding_side": info.padding_side,
        "truncation_side": info.truncation_side,
        "clean_up_tokenization_spaces": info.clean_up_tokenization_spaces,
        "added_tokens_decoder": {token.pop("id"): token for token in added_tokens_json(tokenizer)},
    }
    if info.split_special_tokens:
        config["split_special_tokens"] = True
    if info.sanitize_control_tokens:
        config["sanitize_control_tokens"] = True
    if info.chat_control_tokens is not None:
        config["chat_control_tokens"] = info.chat_control_tokens
    files = {"tokenizer.json": json.dumps(tokenizer_file(tokenizer), ensure_ascii=False)}
    if list(templates) == ["default"]:
        files["chat_template.jinja"] = templates["default"]
    elif templates:
        config["chat_template"] = [{"name": name, "template": source} for name, source in templates.items()]
    return files | {"tokenizer_config.json": json.dumps(config, ensure_ascii=False, indent=2) + "\n"}


def _additional_special_tokens(tokenizer: Tokenizer) -> list[str]:
    """Those that the source lists, and the sentinels that T5's classes list unasked."""
    special = [token.content for token in tokenizer.engine.added_tokens.values() if token.special]
    listed = dict.fromkeys([*tokenizer.info.additional_special_tokens, *filter(SENTINEL.fullmatch, special)])
    without_role = set(special) - set(tokenizer.info.special_tokens.values())
    return [token for token in listed if token in without_role]


def _difference(original: Tokenizer, saved: Tokenizer) -> str | None:
    """Try both on hard texts, on the added tokens in context, and on a spread of the vocabulary."""
    vocabulary = original.vocabulary
    ordinary = np.flatnonzero(vocabulary.present & (vocabulary.kind_codes == Kind.ORDINARY.code))
    spread = ordinary[:: len(ordinary) // TRIAL_TOKENS + 1].tolist()
    named = [*original.info.special_tokens.values(), *(token.content for token in vocabulary.added.values())]
    texts = [
        *TRIAL_TEXTS,
        *(vocabulary.bytes_of(token_id).decode(errors="ignore") for token_id in spread),
        *(f"{token}a{token} b {token}" for token in named),
    ]
    wanted, found = original.engine.encode_batch(texts), saved.engine.encode_batch(texts)
    for text, ids, saved_ids in zip(texts, wanted, found, strict=True):
        if not np.array_equal(ids, saved_ids):
            return f"As a tokenizer.json it cuts {text[:80]!r} differently."
    return None


def _move(folder: Path, target: Path) -> None:
    if _is_zip(target):
        archive = folder.with_suffix(".zip")
        with ZipFile(archive, "w", ZIP_DEFLATED) as writer:
            for file in sorted(folder.iterdir()):
                writer.write(file, f"{target.stem.strip('.') or folder.name}/{file.name}")
        archive.replace(target)
    elif not target.exists():
        folder.replace(target)
    else:
        names = [file.name for file in folder.iterdir()]
        for name in names:
            (folder / name).replace(target / name)
        for stale in [file for pattern in COMPANIONS for file in target.glob(pattern) if file.name not in names]:
            stale.unlink()


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _unwritable(path: str | os.PathLike[str], error: OSError) -> ExplorerError:
    return ExplorerError(f"{os.fspath(path)} can't be written: {error.strerror}. Choose another place.")
