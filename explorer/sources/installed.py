"""The models that other programs have put on this machine."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from explorer.sources import hub_library, layout, ollama


class Installed(NamedTuple):
    name: str
    source: str
    program: str


def models() -> list[Installed]:
    found: list[Installed] = []
    for program in (_ollama, _lm_studio, _hub_cache):
        with suppress(OSError):
            found += program()
    return found


def _ollama() -> Iterator[Installed]:
    for name in ollama.manifests():
        yield Installed(name, ollama.PREFIX + name, "Ollama")


def _hub_cache() -> Iterator[Installed]:
    for repo in hub_library.models():
        yield Installed(repo, repo, "Hub cache")


def _lm_studio() -> Iterator[Installed]:
    """Its folder has PUBLISHER/MODEL/, with GGUF files or an MLX model's files."""
    for root in _lm_studio_folders():
        files = (file for file in root.glob("*/*/*") if not layout.NOT_A_MODEL.search(file.name))
        for folder in sorted({file.parent for file in files if layout.marks_tokenizer(file.name)}):
            yield Installed(folder.relative_to(root).as_posix(), str(folder), "LM Studio")


def _lm_studio_folders() -> list[Path]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache/lm-studio"]
    with suppress(OSError, ValueError):
        homes.insert(0, Path((Path.home() / ".lmstudio-home-pointer").read_text(encoding="utf-8").strip('"\r\n ')))
    folders = [home / "models" for home in homes]
    for home in homes:
        with suppress(OSError, ValueError, LookupError, TypeError):
            folders.append(Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"]))
    return list(dict.fromkeys(folders))
