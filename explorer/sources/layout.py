"""Where in a repo, folder or zip the tokenizer is, judged by names alone."""

import re
from collections.abc import Iterable, Sequence
from posixpath import basename, dirname

from explorer.core.errors import ExplorerError
from explorer.sources.files import Files, Selection

_VOCABULARY = re.compile(
    r"tokenizer\.json|vocab\.(json|txt)|tekken.*\.json|.*\.(model(\.v\w+)?|spm|tiktoken|gguf)", re.IGNORECASE
)
_WEIGHTS = (".safetensors", ".safetensors.index.json", ".onnx")
_MODEL_CONFIGS = ("config.json", "generation_config.json", "preprocessor_config.json", "processor_config.json")

#: In a GGUF's name: an image encoder, or an importance matrix. A model made with one also names its quantization.
NOT_A_MODEL = re.compile(r"mmproj|^(?!.*[-_.]i?q\d).*imatrix", re.IGNORECASE)
ADAPTER_CONFIG = "adapter_config.json"
TEMPLATE_FOLDER = "additional_chat_templates"
#: What a tokenizer saves besides its vocabulary.
SETTINGS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
)
#: Files that are no tokenizer themselves, so pointing at one means its folder.
COMPANIONS = (*SETTINGS, *_MODEL_CONFIGS, ADAPTER_CONFIG, "merges.txt", "README.md")


class Ambiguous(ExplorerError):
    """A source that holds several tokenizers. Each of `choices` is a source that opens one."""

    def __init__(self, message: str, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices = tuple(choices)


def is_vocabulary(file: str) -> bool:
    return bool(_VOCABULARY.fullmatch(basename(file)))


def marks_tokenizer(file: str) -> bool:
    # A byte or character tokenizer has only its config, and an adapter only the name of its base model.
    return is_vocabulary(file) or basename(file) in ("tokenizer_config.json", ADAPTER_CONFIG)


def means_folder(file: str) -> bool:
    return file in COMPANIONS or file.endswith(_WEIGHTS)


def tokenizer_folders(paths: Iterable[str]) -> list[str]:
    """The outermost folders that hold a tokenizer. "" is the top.

    >>> tokenizer_folders(["a/tokenizer.json", "a/original/tokenizer.model", "b/c/vocab.txt", "d/config.json"])
    ['a', 'b/c']
    """
    marked = {dirname(path) for path in paths if marks_tokenizer(path)}
    return sorted(folder for folder in marked if marked.isdisjoint(_parents(folder)))


def _parents(path: str) -> Iterable[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path


def inside(files: Files, path: str, *, name: str) -> Files:
    """A subfolder, or one file with what lies beside it."""
    folder, chosen = (dirname(path), basename(path)) if path in files else (path, None)
    prefix = f"{folder}/" if folder else ""
    origins = {file.removeprefix(prefix): (files, file) for file in files.sizes if file.startswith(prefix)}
    if not origins:
        offer = listed(tokenizer_folders(files.sizes))
        raise ExplorerError(
            f"{files.name} has no file or folder {path}. "
            + (f"It has a tokenizer in {offer}." if offer else "Check the spelling, or leave that part out.")
        )
    return Selection(name, origins, chosen=None if not chosen or means_folder(chosen) else chosen)


def descend(files: Files, source: str | None) -> Files:
    """The one tokenizer among these files, in a subfolder if need be. `source` is what opens them again, if any."""
    marks = [file for file in files.sizes if marks_tokenizer(file)]
    folders = tokenizer_folders(marks)
    # Folders of GGUF files are one model's quantizations, among which the format chooses.
    if files.chosen or folders == [""] or all(file.lower().endswith(".gguf") for file in marks):
        return files
    if len(folders) > 1:
        step = f"Choose one, such as {source}/{folders[0]}." if source else "Upload the files of one of them."
        raise Ambiguous(
            f"{files.name} holds {len(folders):,} tokenizers, in {listed(folders)}. {step}",
            [f"{source}/{folder}" for folder in folders if source],
        )
    found = inside(files, folders[0], name=files.name)
    found.notes.append(f"The tokenizer is the one in the folder {folders[0]}.")
    return found


def listed(folders: Sequence[str]) -> str:
    return ", ".join(folders[:8]) + (f" and {len(folders) - 8:,} more" if len(folders) > 8 else "")
