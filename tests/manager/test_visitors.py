"""What someone who isn't this machine's user can and can't reach through a source."""

import json
import logging
import traceback
from dataclasses import replace

import pytest

import explorer
from explorer import ExplorerError, formats, sources
from explorer.core import limits
from explorer.sources import VISITOR, Access, cache
from tests.sources.test_hub import save_in_library_cache
from tests.support.mock_hub import read_folder

ALICE = Access(disk=False, token="hf_alice_secret")


def load(source, access):
    return formats.build(sources.resolve(source, access))


@pytest.mark.parametrize("form", ["{}", "{}/tokenizer.json", "file://{}", " '{}' ", "bpe", "./bpe", "bpe/../bpe", "~"])
def test_no_path_is_opened_or_shown_to_exist(hub, folders, monkeypatch, tmp_path, form):
    def refusal():
        with pytest.raises(ExplorerError) as caught:
            load(source, VISITOR)
        return str(caught.value)

    source = form.format(folders["bpe"])
    monkeypatch.setenv("HOME", str(folders["bpe"]))
    monkeypatch.chdir(folders["bpe"].parent)
    assert load(source, Access())
    where_it_exists = refusal()
    monkeypatch.chdir(tmp_path)
    assert refusal() == where_it_exists


def test_an_uploaded_adapter_cannot_point_at_the_disk(hub, folders, tmp_path):
    config = tmp_path / "adapter_config.json"
    config.write_text(json.dumps({"base_model_name_or_path": str(folders["bpe"])}))
    with pytest.raises(ExplorerError, match="paths aren't opened"):
        sources.uploaded(tmp_path, Access())
    hub.add("acme/base", folders["bpe"], private=True, readers=[ALICE.token])
    config.write_text(json.dumps({"base_model_name_or_path": "acme/base"}))
    assert "tokenizer.json" in sources.uploaded(tmp_path, ALICE)
    with pytest.raises(ExplorerError, match="not found"):
        sources.uploaded(tmp_path)


@pytest.mark.parametrize("token", [False, "", " "])
def test_the_hosts_token_is_never_sent(hub, folders, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", "hf_host")
    hub.add("acme/open", folders["bpe"])
    load("acme/open", Access(disk=False, token=token))
    assert {request.token for request in hub.requests} == {None}
    explorer.load("acme/open")
    assert hub.requests[-1].token == "hf_host"


def test_the_hosts_hub_cache_is_never_served(hub, folders):
    files = read_folder(folders["bpe"])
    save_in_library_cache("acme/open", hub.add("acme/open", files), {f: b"x" * len(data) for f, data in files.items()})
    assert sources.resolve("acme/open", VISITOR).read("tokenizer.json") == files["tokenizer.json"]
    save_in_library_cache("acme/other", hub.add("acme/other", files), files)
    hub.stop()
    with pytest.raises(ExplorerError, match="can't be reached"):
        sources.resolve("acme/other", VISITOR)


@pytest.mark.parametrize("restriction", ["gated", "private"])
@pytest.mark.parametrize("loader", [ALICE, Access(token=ALICE.token)], ids=["visitor", "host"])
@pytest.mark.parametrize("other", [VISITOR, Access(disk=False, token="hf_bob")], ids=["anonymous", "bob"])
def test_what_one_loaded_is_not_served_to_another(hub, folders, restriction, loader, other):
    files = {"README.md": "", "LICENSE": ""} | read_folder(folders["bpe"])
    commit = hub.add("acme/closed", files, readers=[ALICE.token], **{restriction: True})
    hub.add("acme/lora", {"adapter_config.json": {"base_model_name_or_path": "acme/closed"}})
    ways = ["acme/closed", f"acme/closed@{commit}", "acme/closed/README.md", "acme/closed/LICENSE", "acme/lora"]
    for source in ways:
        sources.resolve(source, loader).read("tokenizer.json")
    for source in ways:
        with pytest.raises(ExplorerError, match=r"gated|not found"):
            sources.resolve(source, other)
    hub.fail("resolve", 503)
    with pytest.raises(ExplorerError, match="error 503"):
        sources.resolve("acme/closed", other)


def test_access_that_is_withdrawn_ends(hub, folders):
    hub.add("acme/gated", folders["bpe"], gated=True, readers=[ALICE.token])
    load("acme/gated", ALICE)
    hub.repos["acme/gated"].readers.clear()
    with pytest.raises(ExplorerError, match="no access"):
        sources.resolve("acme/gated", ALICE)


def test_a_token_is_neither_logged_nor_stored_nor_carried_over(hub, folders, caplog):
    caplog.set_level(logging.INFO)
    hub.add("acme/gated", folders["bpe"], gated=True, readers=[ALICE.token])
    hub.add("acme/open", folders["bpe"])
    files = sources.resolve("acme/gated", ALICE)
    info = formats.build(files).info
    stored = [path.read_text() for path in cache.folder().parent.rglob("*") if path.is_file()]
    hub.requests.clear()
    load("acme/open", VISITOR)
    assert stored
    assert ALICE.token not in repr((caplog.text, ALICE, files.key, info, stored, hub.requests))


def test_a_mistyped_token_is_not_repeated(hub):
    mistyped = Access(disk=False, token=f"{ALICE.token}\né")
    with pytest.raises(ExplorerError, match="Copy it again") as caught:
        sources.resolve("acme/model", mistyped)
    assert ALICE.token not in "".join(traceback.format_exception(caught.value))


def test_downloads_stay_within_the_disk_limit(hub, monkeypatch):
    monkeypatch.setattr(limits, "DISK_CACHE", replace(limits.DISK_CACHE, value=3 * limits.MB))
    for n in range(8):
        hub.add(f"acme/m{n}", {"vocab.txt": b"x" * limits.MB})
        assert len(sources.resolve(f"acme/m{n}", VISITOR).read("vocab.txt")) == limits.MB
    on_disk = sum(path.stat().st_size for path in cache.folder().parent.rglob("*") if path.is_file())
    assert limits.MB <= on_disk <= 3 * limits.MB
