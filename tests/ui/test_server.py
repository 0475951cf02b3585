"""What the page's routes promise to a host and to its visitors."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from explorer.manager import Manager
from explorer.ui.app import launch
from explorer.ui.framework import share
from explorer.ui.tabs.compare import conversion
from explorer.ui.tabs.explore import typed_text
from explorer.ui.widgets import header, picker
from tests.support import tiny
from tests.support.browser import free_port
from tests.support.typist import Typist


def serving(manager):
    server = launch(manager, host="127.0.0.1", port=free_port())
    yield server
    server.close()


@pytest.fixture(scope="module")
def local(folders):
    yield from serving(Manager(offered=[str(folders["bpe"])]))


@pytest.fixture(scope="module")
def hosted(folders):
    yield from serving(Manager(hosted=True, offered=[str(folders["bpe"])]))


def test_a_visitor_gets_the_offered_tokenizer_and_no_other_path(hosted, local, folders):
    path = str(folders["wordpiece"])
    link = share.pack({"fields": {"tokenizer": path}})
    assert Typist(local.url).send([picker.pick, "tokenizer", path], text="the foxes").count == 5
    for attempt in (
        Typist(hosted.url).send([picker.pick, "tokenizer", path], text="the foxes"),
        Typist(hosted.url).send(tokenizer=path, text="the foxes"),
        Typist(hosted.url).send([header.open_link, link], text="the foxes"),
    ):
        assert attempt.errors and attempt.count == 4


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Origin": "https://site.invalid"},
        {"Host": "site.invalid"},
    ],
)
@pytest.mark.parametrize("route", ["explorer/update", "gradio_api/call/count"])
def test_another_website_cannot_use_a_local_server(local, headers, route):
    answer = httpx2.post(local.url + route, json={"tab": "explore", "data": ["a"]}, headers=headers, trust_env=False)
    assert answer.status_code == 403


@pytest.mark.parametrize(
    "route", ["file=", "proxy=", "deep_link?session_hash=", "upload_progress?upload_id=", "new?a="]
)
def test_only_listed_routes_answer(hosted, route):
    hosted.blocks.app.add_api_route("/gradio_api/new", lambda: "a route that a later Gradio adds")
    answer = httpx2.get(f"{hosted.url}gradio_api/{route}{hosted.url}config", trust_env=False)
    assert (answer.status_code, answer.json()) == (404, {"refused": "This app doesn't use that route."})


def test_an_upload_stays_in_its_session_and_ends_with_it(hosted, folders):
    owner, other = Typist(hosted.url), Typist(hosted.url)
    batch = owner.upload(*folders["wordpiece"].iterdir())
    assert "Choose the file again" in other.send([picker.open_files, "tokenizer", batch]).errors
    assert "Choose the file again" in other.send([picker.open_files, "tokenizer", f"../{batch}"]).errors
    assert owner.send([picker.open_files, "tokenizer", batch], text="the foxes").count == 5
    session = hosted.manager.sessions[owner.session]
    folder = session.upload_folder(batch)
    hosted.manager.close(session)
    assert not folder.parent.exists()
    assert "session that has ended" in owner.send().errors


def test_an_upload_cannot_name_a_place_outside_its_folder(hosted):
    visitor = Typist(hosted.url).send()
    query = {"batch": "b", "name": "../../escaped"}
    httpx2.post(visitor.url + "upload", params=query, headers={"x-session": visitor.session}, content=b"x")
    assert [file.name for file in hosted.manager.sessions[visitor.session].upload_folder("b").iterdir()] == ["escaped"]


@pytest.mark.parametrize(("limit", "named"), [("UPLOAD", "one session's uploads"), ("ALL_UPLOADS", "all sessions'")])
def test_uploads_past_a_limit_are_refused_by_name(hosted, folders, lower, limit, named):
    lower(limit, 100)
    assert named in Typist(hosted.url).upload(folders["bpe"] / "tokenizer.json")


def test_a_full_disk_refuses_an_upload_and_the_next_one_works(hosted, folders, monkeypatch):
    visitor, file, real_open = Typist(hosted.url), folders["bpe"] / "tokenizer.json", Path.open

    def full(path, mode="r", *rest, **options):
        if mode == "wb":
            raise OSError(28, "No space left on device")
        return real_open(path, mode, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        assert "No space left" in visitor.send().upload(file)
    assert hosted.manager.sessions[visitor.session].uploaded_bytes == 0
    assert visitor.send([picker.open_files, "tokenizer", visitor.upload(file)], text="the").count == 1


@pytest.mark.parametrize(
    ("limit", "named"), [("TEXT", "size of a text"), ("REQUEST", "one request"), ("REQUESTS_IN_FLIGHT", "all requests")]
)
def test_limits_hold_on_the_typing_path(hosted, lower, limit, named):
    visitor = Typist(hosted.url).send(text="the")
    lower(limit, 1000)
    assert named in visitor.send(edits={"text": (0, 0, "a" * 2000)}).errors
    assert visitor.send(text="the").count == 1


def test_typed_text_and_a_hub_token_reach_no_disk_log_or_link(hosted, caplog, capfd, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    visitor = Typist(hosted.url).send(text="private words", hub_token="hf_private")
    visitor.send([typed_text.export, "csv"], [picker.pick, "tokenizer", "mistral-v1"])
    visitor.send([header.copy_link])
    linked = share.unpack(visitor.answer["copy"]["fragment"])["fields"]
    assert linked["text"] == "private words" and "hf_private" not in str(linked)
    assert visitor.answer["set"] == {} and "private" not in caplog.text + str(capfd.readouterr())
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"private" in file.read_bytes()]


def test_a_hostile_pattern_is_stopped_while_others_type(hosted, tmp_path, lower):
    split = {
        "type": "Split",
        "pattern": {"Regex": r"(?:a|(?=a)a){1,9}(?=a*b)"},
        "behavior": "Isolated",
        "invert": False,
    }
    stages = {"type": "Sequence", "pretokenizers": [split, tiny.BYTE_LEVEL | {"use_regex": False}]}
    folder = tiny.write_folder(tmp_path, tiny.byte_bpe(pre_tokenizer=stages))
    hostile, other = Typist(hosted.url), Typist(hosted.url)
    assert hostile.send([picker.open_files, "tokenizer", hostile.upload(*folder.iterdir())], text="the").count == 1
    lower("PATTERN_TIME", 2)
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(hostile.send, text="a" * 1_000_000)
        assert other.send(text="the fox").count == 2
        assert "unfamiliar pattern's time" in stalled.result().errors
    lower("PATTERN_TIME", 30)
    assert hostile.send(text="the fox").count == 2


def test_a_visitors_conversion_check_runs_outside_the_server(hosted, tmp_path, monkeypatch):
    monkeypatch.delattr(conversion, "diff")
    visitor = Typist(hosted.url)
    for field, words in {"tokenizer": ["the", "Ġfox"], "compare_b": ["the"]}.items():
        folder = tiny.write_folder(tmp_path / field, tiny.byte_bpe(words, specials=()))
        visitor.send([picker.open_files, field, visitor.upload(*folder.iterdir())], tab="compare")
    visitor.send(tab="compare", compare_question="conversion")
    visitor.send([conversion.copy_input, 0], tab="compare")
    assert (visitor.errors, visitor.answer["copy"]["text"]) == ("", " f")
