"""From what a user typed or uploaded to the files of one tokenizer."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten
from explorer.sources import builtin, environment, hosted_models, layout, openai
from explorer.sources.access import VISITOR, Access
from explorer.sources.disk import DiskFiles
from explorer.sources.files import Files, Selection

_LONGEST_SOURCE = 4096
#: How much of a source an error repeats.
_SHOWN = 300
#: What copying from a page, a script or a file manager leaves around a name.
_WRAPPING = " \t\r\n\u00a0\u200b\ufeff\"'`“”‘’<>"
_LABELS = {preset.label.lower(): preset.source for preset in builtin.PRESETS}
_PATH = re.compile(r"[/\\~.]|[a-z]:[/\\]|file:|[^/]*\.(json|txt|model(\.v\w+)?|tiktoken|gguf|zip)$", re.IGNORECASE)
_ADAPTERS_DEEP = 4


def resolve(source: str, access: Access) -> Files:
    """The files that `source` names. Every call checks again that `access` may read them."""
    environment.round_timeouts()
    return _with_base_model(_locate(source, access), access)


def uploaded(
    folder: Path, access: Access = VISITOR, *, name: str = "", reserve: Callable[[int], None] = lambda size: None
) -> Files:
    """The files that were uploaded into `folder`. `name` is that of the user's own folder, if they chose one.

    `access` is for an adapter's base model, which is never a path. `reserve` is asked for the room to unpack a zip.
    """
    from explorer.sources import uploads

    return _with_base_model(layout.descend(uploads.read(folder, name, reserve), None), replace(access, disk=False))


def looks_like_path(source: str) -> bool:
    return bool(_PATH.match(source))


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
    if source.lower().startswith("ollama:"):
        return _ollama(source, access)
    if looks_like_path(source):
        raise _no_such_path(source, access)
    if named := hosted_models.files(source, access):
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
    files: Files
    # By name, since PyTorch's pickles are zips too.
    if path.suffix.lower() == ".zip" and path.is_file():
        from explorer.sources.archive import ZipFiles

        files, source = ZipFiles(path), path
    else:
        files, source = DiskFiles(path), path if path.is_dir() else path.parent
    if member:
        return layout.descend(layout.inside(files, member, name=f"{files.name}/{member}"), str(source / member))
    return layout.descend(files, str(source))


def _ollama(source: str, access: Access) -> Files:
    from explorer.sources import ollama

    if not access.disk:
        raise ExplorerError("Ollama's models aren't opened from here. Upload the model's GGUF, or give its Hub id.")
    return layout.descend(ollama.files(source), None)


def _no_such_path(source: str, access: Access) -> ExplorerError:
    source = shorten(source, _SHOWN)
    if access.disk:
        return ExplorerError(f"There is no file or folder {source}. Check the path.")
    return ExplorerError(f"{source} is a path, and paths aren't opened from here. Upload the files, or give a Hub id.")


def _remote(source: str, access: Access) -> Files:
    environment.check_timeouts()
    from difflib import get_close_matches

    # These import the HTTP client, which a local tokenizer shouldn't wait for.
    from explorer.sources import address, hub, hub_api

    if (where := address.parse(source)) is None:
        kinds = "a file, a folder, a Hub id" if access.disk else "a Hub id"
        raise ExplorerError(
            f"{shorten(source, _SHOWN)} is not {kinds} or a preset. A Hub id looks like openai-community/gpt2."
        )
    try:
        files = hub.files(where, access)
    except hub_api.NoSuchRepo as error:
        known = [*(preset.source for preset in builtin.PRESETS), *openai.ENCODINGS]
        if (close := get_close_matches(source, known, n=1, cutoff=0.85)) and close != [source]:
            raise hub_api.NoSuchRepo(f"{error} Did you mean {close[0]}?") from None
        if access.disk and not re.search("[:@]|^(hf|huggingface)\\.co/", source):
            raise hub_api.NoSuchRepo(f"{error} Nor is there a file or folder {shorten(source, _SHOWN)} here.") from None
        raise
    return layout.descend(files, files.name)


def _with_base_model(files: Files, access: Access, depth: int = 0) -> Files:
    """An adapter that has no vocabulary of its own uses its base model's, under any settings that it saved."""
    here = [file for file in files.sizes if "/" not in file]
    # A GGUF file beside an adapter's config is the adapter's weights.
    has_own = any(layout.is_vocabulary(file) and not layout.is_gguf(file) for file in here)
    if files.chosen or has_own or layout.ADAPTER_CONFIG not in files:
        return files
    config = files.json(layout.ADAPTER_CONFIG)
    source, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not source or not isinstance(source, str) or depth == _ADAPTERS_DEEP:
        raise ExplorerError(f"{files.name} is an adapter whose config leads to no base model. Open that model itself.")
    # A path in a stranger's repo is a path on the stranger's machine.
    allowed = replace(access, disk=False) if files.commit else access
    if revision and isinstance(revision, str) and not (allowed.disk and _on_disk(source)):
        source += f"@{quote(revision, safe='', errors='replace')}"
    try:
        base = _with_base_model(_locate(source, allowed), allowed, depth + 1)
    except ExplorerError as error:
        if not depth:
            error.args = (f"{files.name} is an adapter, and its base model can't be opened. {error}",)
        raise
    settings = (*layout.SETTINGS, *layout.USAGE_CONFIGS)
    own = [file for file in files.sizes if file in settings or file.startswith(f"{layout.TEMPLATE_FOLDER}/")]
    origins = {file: (base, file) for file in base.sizes} | {file: (files, file) for file in own}
    if not origins:
        return base
    found = Selection(files.name, origins, chosen=base.chosen)
    with_own = f", with the adapter's own {layout.listed(own)}" if own else ""
    found.notes = [*files.notes, f"This is an adapter. The tokenizer is that of {base.name}{with_own}.", *base.notes]
    return found
