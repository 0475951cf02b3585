"""Which tokenizer a field gives, as files change and sessions differ."""

import shutil

import httpx2
import pytest

from explorer.analysis.extend import extend
from explorer.manager import Manager
from explorer.ui.app import launch_on
from explorer.ui.framework import share
from explorer.ui.widgets import header, picker
from tests.support import tiny
from tests.support.browser import free_port
from tests.support.typist import Typist, find, words
from tests.ui.test_server import serving

WHOLE_WORDS, ONLY_THE = tiny.byte_bpe(["the", "Ġfox"], specials=()), tiny.byte_bpe(["the"], specials=())


@pytest.fixture(scope="module")
def local(folders):
    yield from serving(Manager(offered=[str(folders["bpe"])]))


@pytest.fixture(scope="module")
def hosted(folders):
    yield from serving(Manager(hosted=True, offered=[str(folders["bpe"])]))


def pick(user, source):
    return user.send([picker.pick, "tokenizer", str(source)], text="the fox")


def upload(user, folder, spec):
    batch = user.upload(tiny.write_folder(folder, spec) / "tokenizer.json")
    return user.send([picker.open_files, "tokenizer", batch], text="the fox")


def test_a_changed_file_never_gives_the_old_tokenizer(local, tmp_path):
    user = Typist(local.url)
    assert pick(user, tiny.write_folder(tmp_path, WHOLE_WORDS)).count == 2
    pick(user, "mistral-v1")
    assert pick(user, tiny.write_folder(tmp_path, ONLY_THE)).count == 5
    tiny.write_folder(tmp_path, WHOLE_WORDS)
    assert user.send().count == 2
    (tmp_path / "tokenizer.json").write_text("{")
    assert "tokenizer.json" in user.send().errors


def test_a_config_that_is_added_is_read_and_a_deleted_folder_stays_usable(local, tmp_path):
    user, folder = Typist(local.url), tiny.write_folder(tmp_path / "model", WHOLE_WORDS)
    pick(user, folder / "tokenizer.json")
    (folder / "chat_template.jinja").write_text(tiny.CHATML)
    assert "· chat" in words(user.send().answer["trees"]["header"]["tree"])
    shutil.rmtree(folder)
    assert (user.send().count, user.errors) == (2, "")


def test_no_two_tokenizers_of_a_session_share_a_name(local, tmp_path):
    user = Typist(local.url)
    for folder in ("a/run", "b/run", "b/other/tokenizer"):
        pick(user, tiny.write_folder(tmp_path / folder, WHOLE_WORDS) / "tokenizer.json")
    names = [held.tokenizer.name for held in local.manager.sessions[user.session].shared.values()]
    assert names == ["run/tokenizer.json", str(tmp_path / "b/run/tokenizer.json"), "other/tokenizer/tokenizer.json"]


@pytest.mark.parametrize("released", [False, True])
def test_a_link_opens_the_receivers_upload_only_if_it_has_the_same_content(hosted, tmp_path, released):
    sender, receiver = upload(Typist(hosted.url), tmp_path, WHOLE_WORDS), upload(Typist(hosted.url), tmp_path, ONLY_THE)
    link = sender.send([header.copy_link]).answer["copy"]["fragment"]
    if released:
        link = share.pack({"tab": "explore", "fields": {"tokenizer": "tokenizer.json (this session)"}})
    assert "tokenizer.json was uploaded or made in another session" in receiver.send([header.open_link, link]).errors
    assert upload(receiver, tmp_path, WHOLE_WORDS).count == 2
    assert bool(receiver.send([header.open_link, link]).errors) == released


def test_a_deleted_or_failed_upload_frees_its_room(hosted, tmp_path):
    user = upload(Typist(hosted.url), tmp_path, ONLY_THE)
    session, memory = hosted.manager.sessions[user.session], hosted.manager.cache.memory
    assert user.send([picker.ask_to_delete, "tokenizer"], [picker.delete, "tokenizer", False]).count == 5
    assert user.send([picker.ask_to_delete, "tokenizer"], [picker.delete, "tokenizer", True]).count == 2
    assert (session.own, session.uploaded_bytes) == ({}, 0) and hosted.manager.cache.memory < memory
    assert upload(user, tmp_path, {"model": 1}).errors and session.uploaded_bytes
    user.send([picker.dismiss, "tokenizer"])
    assert session.uploaded_bytes == 0


def choices(server, query, **request):
    request |= {"field": "tokenizer", "query": query}
    listing, _ = httpx2.post(f"{server.url}explorer/hub-choices", json=request, trust_env=False).json()["list"]
    return [words(option[2][0]) for option in find(listing, lambda given: given.get("role") == "option")]


def test_visitors_see_only_their_own_history_and_none_of_this_machine(hub, local, hosted, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    (manifest := tmp_path / "manifests/registry.ollama.ai/library/zebra-llm/latest").parent.mkdir(parents=True)
    manifest.write_text("{}")
    folder = tiny.write_folder(tmp_path / "zebra", WHOLE_WORDS)
    pick(Typist(local.url), folder)
    assert choices(local, "zebra") == ["zebra", "zebra-llm"]
    assert choices(hosted, "zebra") == []
    assert choices(hosted, "zebra", history=["me/zebra"]) == ["me/zebra"]


def test_the_page_opens_on_a_live_object_beside_its_origin(tiny_bpe, folders):
    server = launch_on(extend(tiny_bpe, ["the fox"]), port=free_port())
    try:
        user = Typist(server.url).send(text="the fox")
        assert user.count == 1 and pick(user, folders["bpe"]).count == 2
        assert pick(user, server.manager.offered[0]).count == 1
    finally:
        server.close()
