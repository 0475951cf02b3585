"""From what a user typed or uploaded to the files of one tokenizer."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import quote, unquote

from explorer.core.errors import ExplorerError
from explorer.sources import builtin, layout, openai
from explorer.sources.access import VISITOR, Access
from explorer.sources.archive import Scratch, ZipFiles, is_zip
from explorer.sources.disk import DiskFiles
from explorer.sources.files import Files, Selection

_LONGEST_SOURCE = 4096
#: What copying from a page, a script or a file manager leaves around a name.
_WRAPPING = " \t\r\n\u00a0\u200b\ufeff\"'`“”‘’<>"
_LABELS = {preset.label.lower(): preset.source for preset in builtin.PRESETS}
_PATH = re.compile(r"[/\\~.]|[a-z]:[/\\]|file:|[^/]*\.(json|txt|model(\.v\w+)?|tiktoken|gguf|zip)$", re.IGNORECASE)
_UNPUBLISHED = re.compile(r"(anthropic/)?claude\b[^/]*|(google/)?gemini\b[^/]*", re.IGNORECASE)
#: What a browser or file manager adds to the name of a second copy.
_COPY_MARK = re.compile(r"( ?\(\d+\)| \d+|-\d|( -)? copy)(?=\.\w+$)")
_ADAPTERS_DEEP = 4


def resolve(source: str, access: Access) -> Files:
    """The files that `source` names. Every call checks again that `access` may read them."""
    return _with_base_model(_locate(source, access), access)


def uploaded(folder: Path, access: Access = VISITOR, *, reserve: Callable[[int], None] = lambda size: None) -> Files:
    """The files that were uploaded into `folder`.

    `access` is for an adapter's base model, which is never a path. `reserve` is asked for the room to unpack a zip.
    """
    found = DiskFiles(folder, name="upload")
    names = [file for file in found.sizes if not file.startswith(".")]
    if not names:
        raise ExplorerError("No file was uploaded. Choose a tokenizer.json, or all of a tokenizer's files.")
    if len(names) == 1 and is_zip(folder / names[0]):
        files: Files = ZipFiles(folder / names[0], scratch=Scratch(folder, reserve))
    else:
        origins = _under_usual_names(found, names)
        candidates = [file for file in origins if not layout.means_folder(file)]
        lone = candidates[0] if len(candidates) == 1 and "/" not in candidates[0] else None
        name = lone or next(filter(layout.is_vocabulary, origins), found.name)
        files = Selection(name, origins, chosen=lone)
    return _with_base_model(layout.descend(files, None), replace(access, disk=False))


def _under_usual_names(files: Files, names: list[str]) -> dict[str, tuple[Files, str]]:
    """A config saved as "tokenizer_config (1).json" would otherwise be passed over without a word."""
    origins: dict[str, tuple[Files, str]] = {}
    for name in names:
        usual = _COPY_MARK.sub("", name.lower())
        if usual not in (*layout.COMPANIONS, "tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt"):
            usual = name
        if usual in origins:
            raise ExplorerError(f"{origins[usual][1]} and {name} are both a {usual}. Upload only one of them.")
        origins[usual] = files, name
    return origins


def _locate(typed: str, access: Access) -> Files:
    source = typed.strip(_WRAPPING)
    if not source or len(source) > _LONGEST_SOURCE:
        raise ExplorerError("That names no tokenizer. Give a Hub id such as openai-community/gpt2, or a preset.")
    local = (_on_disk(typed) or _on_disk(source)) if access.disk else None
    if source.lower() in builtin.BUILTINS:
        files = builtin.files(source.lower())
        if local:
            files.notes.append(f"This is the built-in. For the file or folder of that name, write ./{source}.")
        return files
    if local:
        return _local(*local)
    if _PATH.match(source):
        raise _no_such_path(source, access)
    if named := openai.files(source, access):
        return named
    if preset := _LABELS.get(source.lower()):
        return _locate(preset, access)
    return _remote(source, access)


def _on_disk(source: str) -> tuple[Path, str] | None:
    """The path that exists and, if it is a zip, the path inside it."""
    if source.startswith("file://"):
        source = unquote(source.removeprefix("file://"))
    elif "://" in source:
        return None
    # Unlike pathlib's, these functions take an unknown user, a NUL or an overlong name for a missing file.
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return path, ""
    for parent in path.parents:
        if parent.suffix.lower() == ".zip" and os.path.isfile(parent):  # noqa: PTH113
            return parent, path.relative_to(parent).as_posix()
    return None


def _local(path: Path, member: str) -> Files:
    files = ZipFiles(path) if is_zip(path) else DiskFiles(path)
    source = path if path.is_dir() or is_zip(path) else path.parent
    if member:
        return layout.descend(layout.inside(files, member, name=f"{files.name}/{member}"), str(source / member))
    return layout.descend(files, str(source))


def _no_such_path(source: str, access: Access) -> ExplorerError:
    if access.disk:
        return ExplorerError(f"There is no file or folder {source}. Check the path.")
    return ExplorerError(f"{source} is a path, and paths aren't opened from here. Upload the files, or give a Hub id.")


def _remote(source: str, access: Access) -> Files:
    # These import the HTTP client, which a local tokenizer shouldn't wait for.
    from explorer.sources import address, hub, hub_api

    if _UNPUBLISHED.fullmatch(source):
        raise ExplorerError(f"The tokenizer of {source} isn't published. Use its maker's API to count tokens.")
    if (where := address.parse(source)) is None:
        kinds = "a file, a folder, a Hub id" if access.disk else "a Hub id"
        raise ExplorerError(f"{source} is not {kinds} or a preset. A Hub id looks like openai-community/gpt2.")
    try:
        files = hub.files(where, access)
    except hub_api.NoSuchRepo as error:
        known = [*(preset.source for preset in builtin.PRESETS), *openai.ENCODINGS]
        if (close := get_close_matches(source, known, n=1, cutoff=0.85)) and close != [source]:
            raise hub_api.NoSuchRepo(f"{error} Did you mean {close[0]}?") from None
        if access.disk and not re.search("[:@]|^(hf|huggingface)\\.co/", source):
            raise hub_api.NoSuchRepo(f"{error} Nor is there a file or folder {source} here.") from None
        raise
    return layout.descend(files, files.name)


def _with_base_model(files: Files, access: Access, depth: int = 0) -> Files:
    """An adapter that has no vocabulary of its own uses its base model's, under any settings that it saved."""
    here = [file for file in files.sizes if "/" not in file]
    # A GGUF file beside an adapter's config is the adapter's weights.
    has_own = any(layout.is_vocabulary(file) and not file.lower().endswith(".gguf") for file in here)
    if files.chosen or has_own or layout.ADAPTER_CONFIG not in files:
        return files
    config = files.json(layout.ADAPTER_CONFIG)
    source, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not source or not isinstance(source, str) or depth == _ADAPTERS_DEEP:
        raise ExplorerError(f"{files.name} is an adapter whose config leads to no base model. Open that model itself.")
    # A path in a stranger's repo is a path on the stranger's machine.
    reach = replace(access, disk=False) if files.commit else access
    if revision and isinstance(revision, str) and not (reach.disk and _on_disk(source)):
        source += f"@{quote(revision, safe='', errors='replace')}"
    try:
        base = _with_base_model(_locate(source, reach), reach, depth + 1)
    except ExplorerError as error:
        if not depth:
            error.args = (f"{files.name} is an adapter, and its base model can't be opened. {error}",)
        raise
    own = [file for file in files.sizes if file in layout.SETTINGS or file.startswith(f"{layout.TEMPLATE_FOLDER}/")]
    origins = {file: (base, file) for file in base.sizes} | {file: (files, file) for file in own}
    if not origins:
        return base
    found = Selection(files.name, origins, chosen=base.chosen)
    with_own = f", with the adapter's own {layout.listed(own)}" if own else ""
    found.notes = [*files.notes, f"This is an adapter. The tokenizer is that of {base.name}{with_own}.", *base.notes]
    return found
