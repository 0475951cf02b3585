"""Files in, a Tokenizer out.

A format is a module with `recognises(head) -> bool`, which judges a file by its first bytes, and
`build(files, file) -> Tokenizer`.
"""

from dataclasses import replace
from fnmatch import fnmatchcase
from importlib import import_module
from types import ModuleType

from explorer.core.errors import ExplorerError
from explorer.core.info import StopTokens
from explorer.core.tokenizer import Tokenizer
from explorer.formats import claude, gemini, refusals
from explorer.formats.transformers.classes import UNSUPPORTED
from explorer.formats.transformers.config import MODEL_CONFIG, TOKENIZER_CONFIG, ModelConfig
from explorer.sources.files import Files
from explorer.sources.hosted_models import ClaudeFiles, GeminiFiles
from explorer.sources.layout import means_folder

#: The modules of this package that read a format. The first to recognise a file builds it.
FORMATS = (
    "tokenizer_json",
    "tiktoken.tekken",
    "gguf",
    "tiktoken.rank_file",
    "sentencepiece.model_file",
    "transformers.vocab_files",
)

#: Which of a folder's files is its tokenizer, from the highest authority down.
PREFERRED = (
    "tokenizer.json",
    "tekken*.json",
    "tokenizer.model",
    "tokenizer.model.v*",
    "spiece.model",
    "sentencepiece*.model",
    "spm*.model",
    "source.spm",
    "*.tiktoken",
    "vocab.json",
    "vocab.txt",
)
#: Other names that a tokenizer may have. Such a file counts only if its content says so.
POSSIBLE = ("*.model", "*.spm", "*tokenizer*.json", "*vocab*.json", "encoder.json", "*vocab*.txt")
MOST_TRIED = 8
HEAD_BYTES = 4096


def build(files: Files, *, split_pattern: str | None = None) -> Tokenizer:
    if isinstance(files, ClaudeFiles):
        return claude.build(files)
    try:
        file, module = (files.chosen, _reader(files, files.chosen)) if files.chosen else _choose(files)
        options = {"split_pattern": split_pattern} if module.__name__.endswith(".rank_file") else {}
        tokenizer: Tokenizer = module.build(files, file, **options)
    except ExplorerError as error:
        raise _real_cause(files) or error from None
    info = replace(
        tokenizer.info,
        stop_tokens=tokenizer.info.stop_tokens or _stop_tokens(tokenizer, file),
        clean_up_tokenization_spaces=tokenizer.cleans_up_spaces,
    )
    tokenizer = replace(tokenizer, info=info)
    return gemini.from_gemma(tokenizer, files) if isinstance(files, GeminiFiles) else tokenizer


def _stop_tokens(tokenizer: Tokenizer, file: str) -> StopTokens | None:
    """By the first config that gives ids, or else the tokenizer's own EOS."""
    settings = [setting for setting in tokenizer.info.role_settings if setting.role == "eos_token"]
    for setting in settings:
        if isinstance(setting.value, tuple):
            return StopTokens(setting.value, setting.file, setting.key)
    if (eos_id := tokenizer.special_id("eos_token")) is None:
        return None
    eos = tokenizer.info.special_tokens["eos_token"]
    return StopTokens((eos_id,), next((each.file for each in settings if each.value == eos), file), "eos_token")


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def _choose(files: Files) -> tuple[str, ModuleType]:
    """A folder's tokenizer file, and the format that reads it."""
    preferred, possible = _matching(files, PREFERRED), _matching(files, POSSIBLE)
    if not preferred and any(file.lower().endswith(".gguf") for file in files.sizes):
        return _module("gguf").pick(files), _module("gguf")
    config = ModelConfig(files)
    if config.family in UNSUPPORTED:
        raise refusals.unsupported_class(config.tokenizer_class or "", files)
    if "tokenizer.json" not in files and (recipe := _module("transformers.builders").RECIPES.get(config.family)):
        if not recipe.files:
            return TOKENIZER_CONFIG if TOKENIZER_CONFIG in files else MODEL_CONFIG, _module("transformers.vocab_files")
        preferred = [file for file in recipe.files[:1] if file in files] or preferred
    if preferred:
        return preferred[0], _reader(files, preferred[0])
    others = [file for file in _matching(files, ("*",)) if not means_folder(file) and not file.startswith(".")]
    candidates = possible or (others if len(others) == 1 else [])
    for file in candidates[:MOST_TRIED]:
        if module := _recogniser(_head(files, file)):
            return file, module
    if candidates:
        raise refusals.unrecognised(candidates[0], _head(files, candidates[0]))
    named = (
        f"names {config.tokenizer_class[:80]} but has no vocabulary" if config.tokenizer_class else "holds no tokenizer"
    )
    raise ExplorerError(f"{files.name} {named}. {refusals.OPEN_INSTEAD}")


def _matching(files: Files, patterns: tuple[str, ...]) -> list[str]:
    here = sorted(file for file in files.sizes if "/" not in file and file != TOKENIZER_CONFIG)
    return list(dict.fromkeys(file for pattern in patterns for file in here if fnmatchcase(file.lower(), pattern)))


def _reader(files: Files, file: str) -> ModuleType:
    head = _head(files, file)
    if module := _recogniser(head):
        return module
    raise refusals.unrecognised(file, head)


def _recogniser(head: bytes) -> ModuleType | None:
    return next((module for module in map(_module, FORMATS) if module.recognises(head)), None)


def _head(files: Files, file: str) -> bytes:
    """A file that will be read whole anyway is fetched once. Any other might be weights."""
    if not any(fnmatchcase(file, pattern) for pattern in PREFERRED):
        return files.head(file, HEAD_BYTES)
    with files.path(file).open("rb") as reader:
        return reader.read(HEAD_BYTES)


def _real_cause(files: Files) -> ExplorerError | None:
    """If the file read last only stands in for the real one, as a Git LFS pointer does, that is what went wrong."""
    file = files.used[-1] if files.used else None
    if file is None or files.sizes.get(file, HEAD_BYTES) >= HEAD_BYTES:
        return None
    return refusals.stand_in(file, files.read(file))
