"""Finding a tokenizer's files on disk, in a zip, in an upload and by name."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError, formats, sources
from explorer.core import limits
from explorer.sources import VISITOR, Access, Ambiguous, address, cache, hosted_names, openai
from tests.support.mock_hub import read_folder


def resolve(source):
    return sources.resolve(str(source), Access())


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def write_zip(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def lower(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, replace(getattr(limits, limit), value=value))


@pytest.fixture
def bpe(folders):
    return read_folder(folders["bpe"])


def test_a_built_in_is_found_without_importing_anything_slow():
    script = """
import sys
from explorer import sources
print(*(sources.resolve(name, sources.VISITOR).chosen for name in ("Mistral Tekken", "MISTRAL-V1")))
print(*{"mistral_common", "httpx2", "huggingface_hub"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["tekken_240911.json", "tokenizer.model.v1"]


def test_a_folder_named_like_a_built_in_is_pointed_out(bpe, tmp_path, monkeypatch):
    write(tmp_path / "mistral-v1", bpe)
    monkeypatch.chdir(tmp_path)
    assert "write ./mistral-v1" in resolve("mistral-v1").notes[0]
    assert "tokenizer.json" in resolve("./mistral-v1")
    assert "tokenizer.json" in explorer.load(Path("mistral-v1")).info.files


@pytest.mark.parametrize("preset", sources.PRESETS, ids=lambda preset: preset.source)
def test_a_preset_opens_by_its_label_or_its_source(hub, bpe, preset):
    if preset.source.startswith(("claude", "gemini")):
        assert hosted_names.parse(preset.source)
        return
    if "/" in preset.source:
        hub.add(str(address.parse(preset.source)), bpe)
    assert resolve(preset.label).identity == resolve(preset.source).identity


def test_a_chosen_file_sees_its_companions_in_a_crowded_folder(bpe, tmp_path):
    others = {"merges.txt": b"", "additional_chat_templates/rag.jinja": b"", "deep/tokenizer.json": b""}
    write(tmp_path, {f"photo-{n}": b"" for n in range(2500)} | bpe | others)
    files = resolve(tmp_path / "tokenizer.json")
    assert files.chosen == "tokenizer.json"
    assert {"tokenizer_config.json", "merges.txt", "additional_chat_templates/rag.jinja"} <= set(files.sizes)
    assert "deep/tokenizer.json" not in files and len(files.sizes) < 2500


def test_a_link_into_the_hub_cache_keeps_its_name_and_companions(bpe, tmp_path):
    snapshot = tmp_path / "snapshots/abc"
    snapshot.mkdir(parents=True)
    for n, (name, data) in enumerate(bpe.items()):
        (snapshot / name).symlink_to(write(tmp_path / "blobs", {str(n): data}) / str(n))
    (snapshot / "config.json").symlink_to(tmp_path / "gone")
    for source in (snapshot / "tokenizer.json", snapshot / "tokenizer_config.json", tmp_path):
        assert explorer.load(source).info.chat_templates


def test_a_tree_is_not_walked_below_a_tokenizer_or_past_the_limit(bpe, tmp_path, monkeypatch):
    lower(monkeypatch, "FILES_LISTED", 20)
    write(tmp_path / "data", {str(n): b"" for n in range(30)})
    with pytest.raises(ExplorerError, match="number of files"):
        resolve(tmp_path)
    assert set(resolve(write(tmp_path, bpe)).sizes) == set(bpe)


def test_checkpoints_are_offered(folders, tmp_path):
    for name in ("checkpoint-1", "checkpoint-2", ".trash"):
        shutil.copytree(folders["bpe"], tmp_path / name)
    with pytest.raises(Ambiguous) as caught:
        resolve(tmp_path)
    assert caught.value.choices == (str(tmp_path / "checkpoint-1"), str(tmp_path / "checkpoint-2"))


def test_a_local_adapter_may_have_a_local_base_model(folders, tmp_path):
    config = {"base_model_name_or_path": str(folders["bpe"]), "revision": "main"}
    write(tmp_path, {"adapter_config.json": json.dumps(config).encode()})
    assert explorer.load(tmp_path).info.notes == ("This is an adapter. The tokenizer is that of bpe.",)


def test_the_key_changes_when_a_file_does(bpe, tmp_path):
    before = resolve(write(tmp_path, bpe)).key
    assert resolve(tmp_path).key == before
    os.utime(tmp_path / "tokenizer_config.json", ns=(1, 1))
    assert resolve(tmp_path).key != before


@pytest.mark.parametrize("source", ["./gone", "/gone/model", "~nobody-here/x", "tokenizer.json", "C:\\models\\x"])
def test_a_missing_path_is_not_sent_to_the_hub(hub, source):
    with pytest.raises(ExplorerError, match="no file or folder"):
        resolve(source)
    assert hub.requests == []


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "tokenizer.json")
    with pytest.raises(ExplorerError, match="not an ordinary file"):
        resolve(tmp_path / "tokenizer.json")


PIECES = ["a", "b/", "/", "@", ":", "%", "%00", "..", "\0", "\ud800", "é", " ", "[", "?", "#", "~", ".zip", "x" * 300]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.sampled_from(["", "a/b", "a/b@", "hf://", "hf.co/", "hf.co/a/b/tree/", "https://", "file://"]),
    st.lists(st.sampled_from(PIECES), max_size=4).map("".join),
)
def test_nothing_typed_gives_another_kind_of_error(hub, start, rest):
    with pytest.raises(ExplorerError):
        sources.resolve(start + rest, VISITOR)


@pytest.mark.parametrize("source", ["", "a\0b", "x" * 300, "\ud800", "/\ud800", "a.zip/\0", None])
def test_nonsense_is_refused(hub, source):
    with pytest.raises(ExplorerError):
        explorer.load(source)


@pytest.mark.parametrize("start", ["", "./", "a/b/", "a/b@", "ollama:", "a.zip/"])
@pytest.mark.parametrize("length", [300, 4000, 100_000])
def test_a_long_name_gets_a_short_error(hub, start, length):
    with pytest.raises(ExplorerError) as caught:
        explorer.load(start + "x" * length)
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize("prefix", ["", "model/", "./", "model\\"])
def test_a_zip_opens_from_disk_and_as_an_upload(bpe, tmp_path, prefix):
    members = {prefix + name: data for name, data in bpe.items()} | {"__MACOSX/a/._tokenizer.json": b"junk"}
    path = write_zip(tmp_path / "Saved.ZIP", members)
    for files in (resolve(path), sources.uploaded(tmp_path), sources.uploaded(tmp_path)):
        info = formats.build(files).info
        assert (info.name, info.notes, list(info.chat_templates)) == ("Saved", (), ["default"])


def test_a_zip_of_two_tokenizers(folders, tmp_path):
    path = write_zip(tmp_path / "two.zip", read_folder(folders["bpe"], "a/") | read_folder(folders["unigram"], "b/"))
    with pytest.raises(Ambiguous) as caught:
        resolve(path)
    assert explorer.load(caught.value.choices[0]).info.chat_templates
    with pytest.raises(Ambiguous, match="Upload the files of one") as caught:
        sources.uploaded(tmp_path)
    assert caught.value.choices == ()


def test_a_folder_in_a_zip_counts_as_local_for_a_share_link(bpe, tmp_path, monkeypatch):
    from explorer.ui.framework.share import is_local

    monkeypatch.chdir(tmp_path)
    assert not is_local("saved.zip/a")
    write_zip(tmp_path / "saved.zip", {"a/vocab.txt": b"", "b/vocab.txt": b""})
    assert is_local("saved.zip/a") and "vocab.txt" in resolve("saved.zip/a")


def test_an_uploaded_zip_writes_only_inside_its_folder(hub, bpe, tmp_path):
    (upload := tmp_path / "upload").mkdir()
    write_zip(upload / "a.zip", bpe | {"../outside.json": b"{}", f"{tmp_path}/absolute.json": b"{}"})
    files = sources.uploaded(upload)
    assert {files.path(file).parent for file in files.sizes} == {upload}
    assert set(files.sizes) == set(bpe)
    assert list(tmp_path.iterdir()) == [upload] and not cache.folder().exists()


def test_what_an_uploaded_zip_unpacks_to_counts_as_uploaded(tmp_path):
    write_zip(tmp_path / "a.zip", {"small": bytes(10), "large": bytes(5000)})
    files = sources.uploaded(tmp_path, reserve=replace(limits.UPLOAD, value=100).check)
    assert files.read("small") == bytes(10)
    with pytest.raises(ExplorerError, match="uploads"):
        files.read("large")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_zip_is_unpacked_within_limits(tmp_path, monkeypatch):
    lower(monkeypatch, "TOKENIZER_FILE", 1000)
    lower(monkeypatch, "FILES_READ", 2)
    files = resolve(
        write_zip(tmp_path / "a.zip", {"big": bytes(1001), "a": bytes(600), "b": bytes(600), "c": "", "d": ""})
    )
    files.read("a")
    for read, file in [(files.head, "big"), (files.read, "big"), (files.read, "b")]:
        with pytest.raises(ExplorerError, match="size of a tokenizer file"):
            read(file)
    files.read("c")
    with pytest.raises(ExplorerError, match="number of files"):
        files.read("d")


def test_a_damaged_or_unusual_zip(bpe, tmp_path):
    data = write_zip(tmp_path / "a.zip", bpe).read_bytes()
    for damaged in (data[:-40], data[:200] + bytes(50) + data[250:]):
        with pytest.raises(ExplorerError, match="can't be read as a zip"):
            explorer.load(write(tmp_path, {"a.zip": damaged}) / "a.zip")
    with pytest.raises(ExplorerError, match="unusual compression"):
        explorer.load(write_zip(tmp_path / "a.zip", bpe, zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(
    ("names", "chosen", "seen"),
    [
        ("mine.bin", "mine.bin", "mine.bin"),
        ("mine.json,tokenizer_config.json", "mine.json", "mine.json,tokenizer_config.json"),
        ("tokenizer_config.json", None, "tokenizer_config.json"),
        ("tokenizer (1).json,Tokenizer_Config 2.json", "tokenizer.json", "tokenizer.json,tokenizer_config.json"),
        ("tokenizer.json,tokenizer.model", None, "tokenizer.json,tokenizer.model"),
    ],
)
def test_uploaded_files(tmp_path, names, chosen, seen):
    files = sources.uploaded(write(tmp_path, dict.fromkeys(names.split(","), b"")))
    assert (files.chosen, set(files.sizes)) == (chosen, set(seen.split(",")))


def test_an_empty_or_doubled_upload(tmp_path):
    with pytest.raises(ExplorerError, match="No file was uploaded"):
        sources.uploaded(tmp_path)
    with pytest.raises(ExplorerError, match="Upload only one"):
        sources.uploaded(write(tmp_path, {"vocab.txt": b"", "vocab (1).txt": b""}))


def test_equal_uploads_have_different_keys(bpe, tmp_path):
    assert sources.uploaded(write(tmp_path / "a", bpe)).key != sources.uploaded(write(tmp_path / "b", bpe)).key


def test_the_rank_files_are_the_ones_tiktoken_fetches(monkeypatch):
    from tiktoken_ext import openai_public

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: (url, expected_hash))
    theirs = {name: make() for name, make in openai_public.ENCODING_CONSTRUCTORS.items() if name != "gpt2"}
    ours = {name: (f"{openai.ENDPOINT}/{r.name}.tiktoken", r.sha256) for name, r in openai.ENCODINGS.items()}
    assert ours == {name: encoding["mergeable_ranks"] for name, encoding in theirs.items()}


RANKS = b"YQ== 0\nYg== 1\n"


@pytest.fixture
def rank_server(hub, monkeypatch, tmp_path):
    ranks = openai.RankFile("o200k_base", len(RANKS), hashlib.sha256(RANKS).hexdigest())
    monkeypatch.setattr(openai, "ENDPOINT", hub.url)
    monkeypatch.setattr(openai, "ENCODINGS", {"o200k_base": ranks, "o200k_harmony": ranks})
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", "hf_host")
    return hub


def read_ranks(name):
    files = resolve(name)
    return files.read(files.chosen)


def test_a_rank_file_is_checked_and_downloaded_once(rank_server):
    with pytest.raises(ExplorerError, match="error 404"):
        read_ranks("gpt-4o")
    rank_server.static["/o200k_base.tiktoken"] = RANKS.swapcase()
    with pytest.raises(ExplorerError, match="wrong hash"):
        read_ranks("gpt-4o")
    rank_server.static["/o200k_base.tiktoken"] = RANKS
    assert read_ranks("gpt-4o") == read_ranks("o200k_harmony") == RANKS
    assert [request.token for request in rank_server.requests] == [None] * 3


def test_tiktokens_own_cache_is_used_if_it_is_sound(rank_server, tmp_path):
    kept = tmp_path / hashlib.sha1(f"{rank_server.url}/o200k_base.tiktoken".encode()).hexdigest()
    rank_server.stop()
    kept.write_bytes(RANKS)
    assert read_ranks("gpt-4o") == RANKS
    kept.write_bytes(RANKS[:-1])
    with pytest.raises(ExplorerError, match="can't be reached"):
        read_ranks("gpt-4o")


def test_the_cache_drops_what_was_used_longest_ago_and_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORER_CACHE", str(write(tmp_path, {"thesis.txt": b"mine", "tmpleft.partial": b""})))
    lower(monkeypatch, "DISK_CACHE", 2 * limits.MB)
    old, older = (cache.cached_file(key, lambda: bytes(limits.MB)) for key in "ab")
    for age, path in enumerate([tmp_path / "thesis.txt", tmp_path / "tmpleft.partial", old, older]):
        os.utime(path, (age, age))
    assert cache.cached_file("a", pytest.fail) == old
    new = cache.cached_file("c", lambda: bytes(limits.MB))
    assert set(tmp_path.iterdir()) == {tmp_path / "thesis.txt", old, new}


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORER_CACHE", str(write(tmp_path, {"file": b""}) / "file/cache"))
    with pytest.raises(ExplorerError, match="set EXPLORER_CACHE"):
        cache.cached_file("a", lambda: b"")
    cache.remember("a", b"")
    assert cache.recall("a") is None


def test_a_failure_to_make_a_file_is_not_kept():
    with suppress(ZeroDivisionError):
        cache.cached_file("fails at first", lambda: bytes(1 // 0))
    assert cache.cached_file("fails at first", lambda: b"ok").read_bytes() == b"ok"
