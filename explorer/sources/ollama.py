"""The models in Ollama's store: a manifest for each name, which lists blobs by their hashes."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, BinaryIO

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file, parse_json
from explorer.core.wording import first_few, shorten
from explorer.sources import layout
from explorer.sources.disk import reading
from explorer.sources.files import Files

PREFIX = "ollama:"
_HOST, _NAMESPACE, _TAG = "registry.ollama.ai", "library", "latest"
#: Where Linux's Ollama service keeps its models.
_SERVICE_STORE = Path("/usr/share/ollama/.ollama/models")
_GGUF = "model.gguf"


class OllamaFiles(Files):
    def __init__(self, name: str, manifest: Path) -> None:
        self.manifest, store = manifest, manifest.parents[4]
        self.blobs = {file: store / "blobs" / blob for file, blob in _blob_names(name, manifest).items()}
        if missing := [file for file, blob in self.blobs.items() if not blob.is_file()]:
            raise ExplorerError(f"Ollama's copy of {name} lacks its {missing[0]}. Run `ollama pull {name}`.")
        if not any(map(layout.marks_tokenizer, self.blobs)):
            raise ExplorerError(f"{name} has no tokenizer on this machine, as with a cloud model. Open its Hub repo.")
        super().__init__(
            PREFIX + name,
            {file: blob.stat().st_size for file, blob in self.blobs.items()},
            chosen=_GGUF if _GGUF in self.blobs else None,
            identity=tuple(self.blobs.items()),
        )
        whose = "the GGUF's" if self.chosen else "the model's"
        self.notes.append(
            f"Chat uses {whose} own template. Ollama renders with a Go template or built-in code, which may differ."
        )

    def original(self, file: str) -> Path:
        return self.manifest

    def fetch(self, file: str) -> Path:
        return self.blobs[file]

    def open(self, file: str) -> BinaryIO:
        with reading(self.blobs[file]):
            return self.blobs[file].open("rb")


def files(source: str) -> Files:
    """`source` is ollama:[HOST/][NAMESPACE/]NAME[:TAG], in any case."""
    typed, known = source[len(PREFIX) :].strip().removeprefix("//"), manifests()
    path, _, tag = typed.lower().partition(":")
    wanted = _short_name(path, tag or _TAG)
    for name, manifest in known.items():
        if name.lower() == wanted:
            with reading(manifest):
                return OllamaFiles(name, manifest)
    typed = shorten(typed, 200) or "NAME"
    other_tags = [name for name in known if name.lower().partition(":")[0] == path]
    similar = other_tags or get_close_matches(wanted, known) or list(known)
    if not similar:
        raise ExplorerError(f"Ollama has no models in {_stores()[0]}. Run `ollama pull {typed}`, or set OLLAMA_MODELS.")
    raise ExplorerError(f"Ollama has no model {typed} here. It has {first_few(similar, 5)}. Choose one, or pull it.")


def manifests() -> dict[str, Path]:
    """Each model's manifest, by the shortest name that Ollama knows it by."""
    found: dict[str, Path] = {}
    for store in _stores():
        if os.access(store / "manifests", os.R_OK):
            for path in sorted(store.glob("manifests/*/*/*/[!.]*")):
                found.setdefault(_short_name("/".join(path.parts[-4:-1]), path.name), path)
    return found


def _stores() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS", "").strip("\"' "):
        return [Path(os.path.expanduser(chosen)).absolute()]  # noqa: PTH111 (Path's raises for an unknown ~user)
    return [Path.home() / ".ollama/models", _SERVICE_STORE]


def _short_name(path: str, tag: str) -> str:
    """Leave out what Ollama would fill in.

    >>> _short_name("registry.ollama.ai/library/qwen3", "latest"), _short_name("hf.co/a/b", "Q8_0")
    ('qwen3', 'hf.co/a/b:Q8_0')
    """
    name = path.removeprefix(f"{_HOST}/").removeprefix(f"{_NAMESPACE}/")
    return name if tag == _TAG else f"{name}:{tag}"


def _blob_names(name: str, manifest: Path) -> dict[str, str]:
    """A model is one GGUF or, if it was imported from safetensors, tensors beside its files under their own names."""
    limits.TOKENIZER_FILE.check(manifest.stat().st_size)
    what = f"Ollama's manifest of {name}"
    content: Any = parse_json(decode_file(manifest.read_bytes(), what), what)
    blobs: dict[str, str] = {}
    try:
        for layer in content["layers"] or ():
            if not re.fullmatch("sha256[:-][0-9a-f]{64}", layer["digest"]):
                raise ValueError
            if layer["mediaType"] == "application/vnd.ollama.image.model":
                return {_GGUF: layer["digest"].replace(":", "-")}
            if layer["mediaType"] != "application/vnd.ollama.image.tensor" and layer.get("name"):
                blobs[str(layer["name"])] = layer["digest"].replace(":", "-")
    except (LookupError, TypeError, ValueError):
        raise ExplorerError(f"{what} is damaged. Run `ollama pull {name}`.") from None
    return blobs
