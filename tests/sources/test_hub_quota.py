"""Visitors share this machine's few Hub requests, and saved copies are checked before they are used."""

import hashlib
from pathlib import Path

import pytest
from huggingface_hub import constants

import explorer
from explorer import ExplorerError, sources
from explorer.manager import Manager
from explorer.sources import VISITOR, cache, hub_search, web
from explorer.sources import hub as hub_source
from explorer.sources.hub_search import HubSearch
from tests.sources.test_hub import commit, files, same_ids, save_in_library_cache  # noqa: F401 (fixtures)
from tests.support.mock_hub import git_hash, read_folder

pytestmark = pytest.mark.usefixtures("commit")


def routes(hub):
    return [request.route for request in hub.requests]


def test_a_public_repo_costs_one_api_call_and_then_no_request_for_a_while(hub):
    manager = Manager(hosted=True)
    first = manager.load("acme/model")
    assert [route for route in routes(hub) if route != "resolve"] == ["tree"]
    hub.requests.clear()
    assert manager.load("acme/model") is first and hub.requests == []
    hub.fail("resolve", 429)
    assert manager.open("acme/model", refresh=True).tokenizer is first


def test_a_repo_is_checked_again_when_that_time_is_over(hub, monkeypatch):
    monkeypatch.setattr(hub_source, "PUBLIC_SECONDS", 0)
    manager = Manager(hosted=True)
    manager.load("acme/model")
    hub.repos["acme/model"].private = True
    with pytest.raises(ExplorerError, match="not found"):
        manager.load("acme/model")


def test_asking_again_sees_a_new_commit_or_a_repo_that_has_closed(hub, folders, tiny_unigram):
    manager = Manager(hosted=True)
    manager.load("acme/model")
    hub.add("acme/model", folders["unigram"])
    assert same_ids(manager.open("acme/model", refresh=True).tokenizer, tiny_unigram)
    hub.repos["acme/model"].gated = True
    for refresh in (True, False):
        with pytest.raises(ExplorerError, match="is gated"):
            manager.open("acme/model", refresh=refresh)


def test_a_gated_repo_is_checked_on_every_load(hub, folders):
    hub.add("acme/gated", folders["bpe"], gated=True, readers=["hf_alice"])
    manager = Manager(hosted=True)
    manager.load("acme/gated", token="hf_alice")
    hub.repos["acme/gated"].readers.clear()
    for token in ("hf_alice", None):
        with pytest.raises(ExplorerError, match="is gated"):
            manager.load("acme/gated", token=token)


@pytest.mark.parametrize("status", [403, 404, 429, 501])
@pytest.mark.parametrize("path", ["", "/text", "/text/tokenizer.json"])
def test_a_mirror_with_only_resolve_is_enough(hub, folders, tiny_bpe, status, path):
    hub.add("acme/deep", read_folder(folders["bpe"], "text/") if path else folders["bpe"])
    hub.fail("info", status)
    hub.fail("tree", status)
    tokenizer = explorer.load(f"acme/deep{path}")
    assert same_ids(tokenizer, tiny_bpe) and tokenizer.info.chat_templates
    assert "usual names" in tokenizer.info.notes[0]
    hub.heal()
    assert explorer.load(f"acme/deep{path}").info.notes == ()


def test_the_api_is_left_alone_while_its_header_says_that_nothing_is_left(hub, folders, tiny_bpe):
    hub.add("acme/second", folders["bpe"])
    hub.add("acme/quantized", {"m.gguf": "GGUF"})
    hub.api_quota = 1
    sources.resolve("acme/model", VISITOR)
    hub.requests.clear()
    assert same_ids(Manager(hosted=True).load("acme/second"), tiny_bpe)
    with pytest.raises(ExplorerError, match=r"too many requests.*7\d seconds"):
        sources.resolve("acme/quantized", VISITOR)
    assert set(routes(hub)) == {"resolve"}


def test_a_refusal_gives_the_wait_that_its_header_names(hub):
    hub.add("acme/quantized", {"m.gguf": "GGUF"})
    hub.api_quota = 0
    with pytest.raises(ExplorerError, match="77 seconds"):
        explorer.load("acme/quantized", token="hf_alice")


DAMAGE = [lambda data: data.replace(b"the", b"thx", 1), lambda data: data[:-9], lambda data: b""]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_download_is_fetched_again(hub, damage):
    before = sources.resolve("acme/model", VISITOR).read("tokenizer.json")
    for entry in cache.folder().iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert sources.resolve("acme/model", VISITOR).read("tokenizer.json") == before != damage(before)
    assert hub.downloads() == ["tokenizer.json"] * 2


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("digest", [git_hash, lambda data: hashlib.sha256(data).hexdigest()])
def test_a_damaged_file_in_the_hub_librarys_cache_is_not_used(hub, folders, monkeypatch, damage, digest):
    content = read_folder(folders["bpe"])
    pinned, sound = hub.add("acme/model", content), content["tokenizer.json"]
    save_in_library_cache("acme/model", pinned, content)
    link = Path(constants.HF_HUB_CACHE, "models--acme--model/snapshots", pinned, "tokenizer.json")
    link.symlink_to(link.rename(link.parents[2] / digest(sound)))
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert explorer.load("acme/model")
        link.write_bytes(damage(sound))
        with pytest.raises(ExplorerError, match="HF_HUB_OFFLINE"):
            explorer.load("acme/model")
    assert sources.resolve("acme/model", sources.Access()).read("tokenizer.json") == sound


def test_search_is_by_downloads_cached_and_anonymous_for_visitors(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_host")
    hub.add("acme/model-xl", {}, downloads=9, gated=True)
    hub.add("acme/model-secret", {}, private=True, readers=["hf_host"])
    search = HubSearch()
    assert len(search.models("model", is_owner=True)) == 3
    for words in ("model", "MODEL"):
        found = [(model["id"], model["gated"]) for model in search.models(words, is_owner=False)]
        assert found == [("acme/model-xl", True), ("acme/model", False)]
    assert [request.token for request in hub.requests] == ["hf_host", None]


@pytest.mark.parametrize(
    "typed",
    ["/home/me", "~/x", "./x", "C:\\x", "a\\b", "a/b/c", "my.gguf", "ollama:x", "hf_secret", "runs/secr", "runs"],
)
def test_nothing_like_a_path_or_a_token_is_searched_for(hub, tmp_path, monkeypatch, typed):
    (tmp_path / "runs").mkdir()
    monkeypatch.chdir(tmp_path)
    assert HubSearch().models(typed, is_owner=True) == hub.requests == []


def test_search_leaves_the_quota_to_loads_and_is_quiet_without_the_hub(hub, monkeypatch, lower):
    lower("HUB_SEARCHES", 2)
    capped = HubSearch()
    assert [len(capped.models(words, is_owner=False)) for words in ("ac", "acm", "acme", "ac")] == [1, 1, 0, 1]
    hub.api_quota, near_the_end = hub_search.RESERVED_FOR_LOADS, HubSearch()
    assert [len(near_the_end.models(words, is_owner=False)) for words in ("ac", "acm")] == [1, 0]
    hub.stop()
    monkeypatch.setattr(hub_search, "RESERVED_FOR_LOADS", 0)
    assert HubSearch().models("acme", is_owner=False) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("SSL_CERT_FILE", "/no/such/file"), ("SSL_CERT_FILE", __file__), ("ALL_PROXY", "ftp://me:secret@x")],
)
def test_a_wrong_network_setting_is_named(monkeypatch, name, value):
    monkeypatch.setattr(web, "client", web.client.__wrapped__)
    monkeypatch.setenv(name, value)
    with pytest.raises(ExplorerError, match=name) as caught:
        explorer.load("acme/model")
    assert "secret" not in str(caught.value)
