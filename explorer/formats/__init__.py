"""Files in, a Tokenizer out."""

from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from types import ModuleType

from explorer.core.errors import ExplorerError
from explorer.core.info import NativeChat, StopTokens
from explorer.core.tokenizer import Tokenizer
from explorer.formats import claude, gemini, refusals
from explorer.formats.transformers.classes import TokenizerClass, class_of
from explorer.formats.transformers.config import MODEL_CONFIG, TOKENIZER_CONFIG, ModelConfig
from explorer.sources.files import Files
from explorer.sources.hosted_models import ClaudeFiles, GeminiFiles
from explorer.sources.layout import means_folder

Builder = Callable[[Files, str], Tokenizer]

#: The first to recognise a file by its first bytes builds it. Each is imported only when its turn comes.
FORMATS = (
    "tokenizer_json",
    "tiktoken.tekken",
    "gguf",
    "tiktoken.rank_file",
    "sentencepiece.model_file",
    "rwkv",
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
    "ice_text.model",
    "tiktoken.model",
    "*.tiktoken",
    "rwkv_vocab*.txt",
    "vocab.json",
    "vocab.txt",
)
#: Other names that a tokenizer may have. Such a file counts only if its content says so.
POSSIBLE = ("*.model", "*.spm", "*tokenizer*.json", "*vocab*.json", "encoder.json", "*vocab*.txt")
MOST_TRIED = 8
HEAD_BYTES = 4096
#: By `model_type`: the models whose chat is code in deepseek-recipe, and their names there.
DEEPSEEK_MODELS = {"deepseek_v4": "DeepSeek-V4-Pro", "deepseek_v41": "DeepSeek-V4.1-Flash"}


def build(files: Files, *, split_pattern: str | None = None) -> Tokenizer:
    if isinstance(files, ClaudeFiles):
        return claude.build(files)
    try:
        file, builder = _choose(files, split_pattern)
        tokenizer = builder(files, file)
    except ExplorerError as error:
        raise _real_cause(files) or error from None
    info = replace(
        tokenizer.info,
        stop_tokens=tokenizer.info.stop_tokens or _stop_tokens(tokenizer, file),
        clean_up_tokenization_spaces=tokenizer.cleans_up_spaces,
    )
    if info.model_type in DEEPSEEK_MODELS:
        info = replace(info, native_chat=NativeChat("deepseek", DEEPSEEK_MODELS[info.model_type]))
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


def _choose(files: Files, split_pattern: str | None) -> tuple[str, Builder]:
    """A folder's tokenizer file, and what reads it."""
    if files.chosen:
        return files.chosen, _reader(files, files.chosen, split_pattern)
    preferred, possible = _matching(files, PREFERRED), _matching(files, POSSIBLE)
    if not preferred and any(file.lower().endswith(".gguf") for file in files.sizes):
        gguf = _format("gguf")
        return gguf.pick(files), gguf.build
    tokenizer_class = class_of(ModelConfig(files))
    if tokenizer_class.refusal:
        raise refusals.unsupported_class(tokenizer_class, files)
    reading = tokenizer_class.vocab_files
    if reading and reading.is_python:
        return _own_vocabulary(files, tokenizer_class, reading.files[0]), _format("transformers.vocab_files").build
    if reading and "tokenizer.json" not in files:
        if not reading.files:
            config = TOKENIZER_CONFIG if TOKENIZER_CONFIG in files else MODEL_CONFIG
            return config, _format("transformers.vocab_files").build
        preferred = [file for file in reading.files[:1] if file in files] or preferred
    if preferred:
        return preferred[0], _reader(files, preferred[0], split_pattern)
    others = [file for file in _matching(files, ("*",)) if not means_folder(file) and not file.startswith(".")]
    candidates = possible or (others if len(others) == 1 else [])
    for file in candidates[:MOST_TRIED]:
        if builder := _builder(_head(files, file), split_pattern):
            return file, builder
    if candidates:
        raise refusals.unrecognised(candidates[0], _head(files, candidates[0]))
    named = f"names {tokenizer_class.full_name} but has no vocabulary" if tokenizer_class.name else "holds no tokenizer"
    raise ExplorerError(f"{files.name} {named}. {refusals.OPEN_INSTEAD}")


def _own_vocabulary(files: Files, tokenizer_class: TokenizerClass, file: str) -> str:
    """The file that a Python class reads. transformers 5 saves RoFormer's vocabulary only inside a tokenizer.json."""
    if file in files:
        return file
    if "tokenizer.json" in files and tokenizer_class.name == "RoFormer":
        return "tokenizer.json"
    step = refusals.ALONE if "tokenizer.json" in files else "Open the model's whole folder."
    raise ExplorerError(f"{files.name} lacks {file}, which its {tokenizer_class.full_name} reads. {step}")


def _matching(files: Files, patterns: tuple[str, ...]) -> list[str]:
    here = sorted(file for file in files.sizes if "/" not in file and file != TOKENIZER_CONFIG)
    return list(dict.fromkeys(file for pattern in patterns for file in here if fnmatchcase(file.lower(), pattern)))


def _reader(files: Files, file: str, split_pattern: str | None) -> Builder:
    head = _head(files, file)
    if builder := _builder(head, split_pattern):
        return builder
    raise refusals.unrecognised(file, head)


def _builder(head: bytes, split_pattern: str | None) -> Builder | None:
    for name in FORMATS:
        module = _format(name)
        if module.recognises(head):
            build: Builder = module.build
            return partial(module.build, split_pattern=split_pattern) if name == "tiktoken.rank_file" else build
    return None


def _format(name: str) -> ModuleType:
    return import_module(f"explorer.formats.{name}")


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
