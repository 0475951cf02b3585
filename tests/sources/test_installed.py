"""Models that Ollama, LM Studio and the Hub library have put on this machine."""

import hashlib
import json
from pathlib import Path

import pytest

import explorer
from explorer import ExplorerError, sources
from explorer.sources import cache, installed, ollama
from tests.sources.test_hub import same_ids, save_in_library_cache
from tests.sources.test_sources import write
from tests.support.mock_hub import read_folder


@pytest.fixture
def home(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("OLLAMA_MODELS", raising=False)
    monkeypatch.setattr(ollama, "_SERVICE_STORE", tmp_path / "service")
    return tmp_path


def pull(store, name, layers):
    """`layers` are (kind, content, name)."""
    listed = []
    for kind, content, file in layers:
        digest = hashlib.sha256(content).hexdigest()
        write(store, {f"blobs/sha256-{digest}": content})
        listed.append({"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}", "name": file})
    write(store, {f"manifests/{name}": json.dumps({"schemaVersion": 2, "layers": listed}).encode()})


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("qwen3", "registry.ollama.ai/library/qwen3/latest"),
        ("Qwen3:8B", "registry.ollama.ai/library/qwen3/8b"),
        ("library/qwen3:latest", "registry.ollama.ai/library/qwen3/latest"),
        ("me/tuned", "registry.ollama.ai/me/tuned/latest"),
        ("hf.co/acme/model-gguf:q8_0", "hf.co/acme/Model-GGUF/Q8_0"),
    ],
)
def test_an_ollama_name_opens_its_gguf(home, typed, stored):
    pull(home / ".ollama/models", "registry.ollama.ai/library/qwen3/other", [("model", b"GGUF other", None)])
    pull(home / ".ollama/models", stored, [("template", b"{{ .Prompt }}", None), ("model", b"GGUF wanted", None)])
    files = sources.resolve(f"ollama:{typed}", sources.Access())
    assert files.head(files.chosen) == b"GGUF wanted"
    assert "GGUF's own template" in files.notes[0]
    assert sources.resolve(files.name, sources.Access()).key == files.key
    with pytest.raises(ExplorerError, match="aren't opened from here"):
        sources.resolve(f"ollama:{typed}", sources.VISITOR)


def test_ollama_models_names_the_store_and_a_safetensors_model_opens(home, folders, tiny_bpe, monkeypatch):
    layers = [("json", content, file) for file, content in read_folder(folders["bpe"]).items()]
    pull(home / "elsewhere", "registry.ollama.ai/library/tiny/mlx", [("tensor", b"0", "a.weight"), *layers])
    with pytest.raises(ExplorerError, match="no models in"):
        explorer.load("ollama:tiny:mlx")
    monkeypatch.setenv("OLLAMA_MODELS", str(home / "elsewhere"))
    assert same_ids(explorer.load("ollama:tiny:mlx"), tiny_bpe)
    with pytest.raises(ExplorerError, match="It has tiny:mlx"):
        explorer.load("ollama:tiny")


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"layers": None}, "cloud model"),
        ([], "damaged"),
        ({"layers": [{"mediaType": "application/vnd.ollama.image.model", "digest": "../../x"}]}, "damaged"),
        ({"layers": [{"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:" + "0" * 64}]}, "lacks"),
    ],
)
def test_an_unusable_manifest_is_named(home, manifest, message):
    write(home, {".ollama/models/manifests/registry.ollama.ai/library/m/latest": json.dumps(manifest).encode()})
    with pytest.raises(ExplorerError, match=message):
        explorer.load("ollama:m")


def test_each_programs_models_are_listed(home, folders):
    assert installed.models() == []
    pull(home / ".ollama/models", "registry.ollama.ai/library/qwen3/8b", [("model", b"GGUF", None)])
    moved = json.dumps({"downloadsFolder": str(home / "disk")}).encode()
    write(home, {".lmstudio/models/a/b-GGUF/b.gguf": b"", ".lmstudio/models/a/eyes/mmproj.gguf": b""})
    write(home, {".lmstudio/settings.json": moved, "disk/mlx/c/tokenizer.json": b""})
    save_in_library_cache("acme/saved", "a" * 40, read_folder(folders["bpe"]))
    save_in_library_cache("acme/weights", "a" * 40, {"model.safetensors": b""})
    assert [(model.source, model.program) for model in installed.models()] == [
        ("ollama:qwen3:8b", "Ollama"),
        (str(Path(home, ".lmstudio/models/a/b-GGUF")), "LM Studio"),
        (str(Path(home, "disk/mlx/c")), "LM Studio"),
        ("acme/saved", "Hub cache"),
    ]


def test_a_store_or_cache_in_an_unknown_home_is_named(monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", "~nobody-here/models")
    with pytest.raises(ExplorerError, match="set OLLAMA_MODELS"):
        explorer.load("ollama:qwen3")
    monkeypatch.setenv("EXPLORER_CACHE", "~nobody-here/cache")
    assert cache.recall("a") is None
    with pytest.raises(ExplorerError, match="Set EXPLORER_CACHE"):
        cache.cached_file("a", bytes)
