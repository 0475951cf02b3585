"""Where in a repo, folder or zip the tokenizer is, judged by names alone."""

import re
from collections.abc import Iterable, Sequence
from posixpath import basename, dirname

from explorer.core.errors import ExplorerError
from explorer.core.wording import first_few, shorten
from explorer.sources.files import Files, Selection

_VOCABULARY = re.compile(
    r"tokenizer\.json|vocab\.(json|txt)|tekken.*\.json|.*\.(model(\.v\w+)?|spm|tiktoken|gguf)"
    r"|rwkv_vocab.*\.txt|vocab-src\.json|prophetnet\.tokenizer",
    re.IGNORECASE,
)
#: Besides vocabularies and configs: merges, dictionaries, word lists and templates, under each model's own names.
_OTHER_PARTS = re.compile(
    r".*(token|vocab|merges|bpe|dict|encoder|emoji|normalizer|piece).*\.(json|txt|codes)|.*\.(jinja|tokenizer|bpe)"
    r"|sentence_\w+_config\.json|tokenization_\w+\.py|byte_maps\.json",
    re.IGNORECASE,
)
_WEIGHTS = (".safetensors", ".safetensors.index.json", ".onnx")
#: How a model is run: where it stops, how it sees images, and how much text it embeds.
USAGE_CONFIGS = (
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "sentence_bert_config.json",
)
#: Names that say nothing about which tokenizer a file or folder holds.
_GENERIC = re.compile(r"tokenizer(_\d+)?|checkpoint-\d+|original|final|model|onnx", re.IGNORECASE)

#: In a GGUF's name: an image encoder, or an importance matrix. A model made with one also names its quantization.
NOT_A_MODEL = re.compile(r"mmproj|^(?!.*[-_.]i?q\d).*imatrix", re.IGNORECASE)
#: The names that many tokenizers' vocabularies share.
USUAL_VOCABULARIES = (
    "tokenizer.json",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
    "tekken.json",
    "spiece.model",
    "spm.model",
    "sentencepiece.model",
    "sentencepiece.bpe.model",
    "tiktoken.model",
)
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
COMPANIONS = (*SETTINGS, "config.json", *USAGE_CONFIGS, ADAPTER_CONFIG, "merges.txt", "README.md")


class Ambiguous(ExplorerError):
    """A source that holds several tokenizers. Each of `choices` is a source that opens one."""

    def __init__(self, message: str, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices = tuple(choices)


def is_vocabulary(file: str) -> bool:
    return bool(_VOCABULARY.fullmatch(basename(file)))


def is_gguf(file: str) -> bool:
    return file.lower().endswith(".gguf")


def is_part(file: str) -> bool:
    """Whether loading a tokenizer might read this file."""
    name = basename(file)
    if is_gguf(name):
        return not NOT_A_MODEL.search(name)
    return is_vocabulary(name) or (name in COMPANIONS and name != "README.md") or bool(_OTHER_PARTS.fullmatch(name))


def marks_tokenizer(file: str) -> bool:
    # A byte or character tokenizer has only its config, and an adapter only the name of its base model.
    return is_vocabulary(file) or basename(file) in ("tokenizer_config.json", ADAPTER_CONFIG)


def means_folder(file: str) -> bool:
    return file in COMPANIONS or file.endswith(_WEIGHTS)


def folder_of(path: str) -> str:
    """The folder that a path means, where there is no listing to say whether it is a file."""
    return dirname(path) if is_vocabulary(path) or means_folder(basename(path)) else path


def name_of(parts: Sequence[str]) -> str:
    """The end of a path, back to the first name that tells one tokenizer from another.

    >>> name_of(["runs", "lora-8", "checkpoint-500", "tokenizer.json"]), name_of(["runs", "llama.gguf"])
    ('lora-8/checkpoint-500/tokenizer.json', 'llama.gguf')
    >>> name_of(["hub", "models--Qwen--Qwen3-8B", "snapshots", "b968826d9c46dd6066d109eabc6255188de91218"])
    'Qwen/Qwen3-8B@b968826'
    """
    if len(parts) >= 3 and parts[-2] == "snapshots" and parts[-3].startswith("models--"):
        return f"{parts[-3].removeprefix('models--').replace('--', '/')}@{parts[-1][:7]}"
    if len(parts) > 1 and (parts[-1] in USUAL_VOCABULARIES or _GENERIC.fullmatch(parts[-1])):
        return f"{name_of(parts[:-1])}/{parts[-1]}"
    return parts[-1] if parts else "/"


def tokenizer_folders(paths: Iterable[str]) -> list[str]:
    """The outermost folders that hold a tokenizer. "" is the top.

    >>> tokenizer_folders(["a/tokenizer.json", "a/original/tokenizer.model", "b/c/vocab.txt", "d/config.json"])
    ['a', 'b/c']
    """
    return outermost_folders(filter(marks_tokenizer, paths))


def outermost_folders(paths: Iterable[str]) -> list[str]:
    folders = set(map(dirname, paths))
    return sorted(folder for folder in folders if folders.isdisjoint(_parents(folder)))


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
            f"{files.name} has no file or folder {shorten(path, 200)}. "
            + (f"It has a tokenizer in {offer}." if offer else "Check the spelling, or leave that part out.")
        )
    return Selection(name, origins, chosen=None if not chosen or means_folder(chosen) else chosen)


def descend(files: Files, source: str | None) -> Files:
    """The one tokenizer among these files, in a subfolder if need be. `source` is what opens them again, if any."""
    marks = [file for file in files.sizes if marks_tokenizer(file)]
    folders = tokenizer_folders(marks)
    # Folders of GGUF files are one model's quantizations, among which the format chooses.
    if files.chosen or folders == [""] or all(map(is_gguf, marks)):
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
    return first_few(folders, 8)
