"""Files in, a Tokenizer out.

A format is a module with `recognises(head) -> bool`, which judges a file by its first bytes, and
`build(files, file) -> Tokenizer`.
"""

from fnmatch import fnmatchcase
from importlib import import_module
from types import ModuleType

from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.sources.files import Files

#: The modules of this package that read a format. The first to recognise a file builds it.
FORMATS = (
    "tokenizer_json",
    "tekken",
    "gguf",
    "ranks",
    "sentencepiece_model",
    # one line a format
)

#: Which of a folder's files is its tokenizer, from the highest authority down.
PREFERRED = (
    "tokenizer.json",
    "tekken*.json",
    "tokenizer.model",
    "tokenizer.model.v*",
    "spiece.model",
    "sentencepiece*.model",
    "source.spm",
    "*.model",
    "*.tiktoken",
    "vocab.json",
    "vocab.txt",
)
HEAD_BYTES = 4096


def build(files: Files, *, split_pattern: str | None = None) -> Tokenizer:
    file = files.chosen or _choose(files)
    head = _head(files, file)
    for module in map(_module, FORMATS):
        if module.recognises(head):
            options = {"split_pattern": split_pattern} if module.__name__.endswith(".ranks") else {}
            tokenizer: Tokenizer = module.build(files, file, **options)
            return tokenizer
    raise ExplorerError(f"{file} is not a tokenizer in any format known here. Open the model's tokenizer.json.")


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def _choose(files: Files) -> str:
    here = sorted(file for file in files.sizes if "/" not in file)
    for pattern in PREFERRED:
        for file in here:
            if fnmatchcase(file, pattern):
                return file
    if any(file.lower().endswith(".gguf") for file in files.sizes):
        return str(_module("gguf").pick(files))
    raise ExplorerError(f"{files.name} holds no tokenizer. Open a folder with a tokenizer.json.")


def _head(files: Files, file: str) -> bytes:
    """A file that will be read whole anyway is fetched once. Any other might be weights."""
    if not any(fnmatchcase(file, pattern) for pattern in PREFERRED):
        return files.head(file, HEAD_BYTES)
    with files.path(file).open("rb") as reader:
        return reader.read(HEAD_BYTES)
