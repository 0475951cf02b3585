"""Uploaded files: which ones to ask the browser for, and reading those that came."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from posixpath import basename

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.sources import layout
from explorer.sources.archive import Scratch, ZipFiles
from explorer.sources.disk import DiskFiles
from explorer.sources.files import Files, Selection

#: Stands for "/" in an upload's name, since its files all land in one folder.
_SLASH = "%2F"
#: What a browser or file manager adds to the name of a second copy.
_COPY_MARK = re.compile(r"( ?\(\d+\)| \d+|-\d|( -)? copy)(?=\.\w+$)")
_WEIGHTS = re.compile(
    r".*\.(safetensors|onnx|pt|pth|ckpt|h5|msgpack)|.*\.index\.json|(pytorch|adapter)_model.*\.bin", re.IGNORECASE
)


def needed(sizes: Mapping[str, int]) -> dict[str, str]:
    """Of the files that a user chose or dropped, by path, those that a tokenizer needs, each with a name to send it as.

    >>> needed({"run/tokenizer.json": 9, "run/model.safetensors": 9, "run/checkpoint-5/tokenizer.json": 9})
    {'run/tokenizer.json': 'tokenizer.json'}
    """
    limits.FILES_LISTED.check(len(sizes))
    paths = [path for path in sizes if not basename(path).startswith(".") and not _WEIGHTS.fullmatch(basename(path))]
    if len(paths) == 1:
        # A file on its own is judged by its content, whatever its name.
        return {paths[0]: basename(paths[0])}
    parts = [path for path in paths if layout.is_part(_usual_name(basename(path)))]
    if not any(layout.is_vocabulary(_usual_name(path)) for path in parts):
        # The vocabulary may have a name of the user's own.
        parts += [path for path in paths if path.lower().endswith((".json", ".txt")) and path not in parts]
    folders = layout.tokenizer_folders(_usual_name(path) for path in parts) or layout.outermost_folders(parts)
    if len(folders) > 1 and not all(layout.is_gguf(path) for path in parts if layout.marks_tokenizer(path)):
        raise layout.Ambiguous(
            f"That folder holds {len(folders):,} tokenizers, in {layout.listed(folders)}. Choose one of those."
        )
    if not folders:
        raise ExplorerError(
            "None of those files is part of a tokenizer, and weights hold none. "
            "Choose the model's folder, or its tokenizer.json and config files."
        )
    prefix = f"{folders[0]}/" if folders[0] else ""
    names = {path: path.removeprefix(prefix) for path in parts if path.startswith(prefix)}
    names = {path: name for path, name in names.items() if "/" not in name.removeprefix(f"{layout.TEMPLATE_FOLDER}/")}
    if any(layout.is_vocabulary(_usual_name(name)) and not layout.is_gguf(name) for name in names.values()):
        names = {path: name for path, name in names.items() if not layout.is_gguf(name)}
    return {path: name.replace("/", _SLASH) for path, name in names.items()}


def read(folder: Path, name: str, reserve: Callable[[int], None]) -> Files:
    found = DiskFiles(folder, name="upload")
    names = [file for file in found.sizes if not file.startswith(".")]
    if not names:
        raise ExplorerError("No file was uploaded. Choose a tokenizer.json, or all of a tokenizer's files.")
    if len(names) == 1 and names[0].lower().endswith(".zip"):
        return ZipFiles(folder / names[0], scratch=Scratch(folder, reserve))
    origins: dict[str, tuple[Files, str]] = {}
    for sent in names:
        usual = _usual_name(sent.replace(_SLASH, "/"))
        if usual in origins:
            raise ExplorerError(f"{origins[usual][1]} and {sent} are both a {usual}. Upload only one of them.")
        origins[usual] = found, sent
    candidates = [file for file in origins if not layout.means_folder(file)]
    lone = candidates[0] if len(candidates) == 1 and "/" not in candidates[0] else None
    return Selection(name or lone or next(filter(layout.is_vocabulary, origins), found.name), origins, chosen=lone)


def _usual_name(path: str) -> str:
    """A config saved as "tokenizer_config (1).json" would otherwise be passed over without a word."""
    folder, slash, name = path.rpartition("/")
    usual = _COPY_MARK.sub("", name.lower())
    if usual in (*layout.COMPANIONS, *layout.USUAL_VOCABULARIES):
        return folder + slash + usual
    return path
