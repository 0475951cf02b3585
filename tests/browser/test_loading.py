import base64
import json
import shutil

import pytest
from playwright.sync_api import expect

from explorer.manager import Manager
from explorer.ui.app import launch
from tests.support import tiny
from tests.support.browser import free_port

HOSTILE = ["<img src=x onerror=window.ran=1>", "${window.ran=1}", "{{constructor.constructor('window.ran=1')()}}"]


def open_files(user, *files):
    user.upload(user.page.get_by_label("Open file").first, *files)


def test_a_folder_loads_and_is_described(user, folders):
    user.load(folders["wordpiece"])
    user.write("the foxes")
    assert user.count() == 5
    user.page.get_by_role("button", name="WordPiece ·").click()
    expect(user.page.locator("#tokenizer-info")).to_contain_text("pad_token")


def test_typing_filters_the_list_and_the_keyboard_chooses(user, hub, folders):
    hub.add("google-bert/bert-base-uncased", folders["wordpiece"])
    user.page.focus("#tokenizer-input")
    user.page.keyboard.type("bert")
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        user.page.keyboard.press(key)
    expect(user.page.get_by_role("button", name="WordPiece ·")).to_be_visible()
    expect(user.page.locator("#tokenizer-input")).to_have_value("google-bert/bert-base-uncased")


def test_a_search_that_is_left_gives_the_box_its_tokenizer_back(user):
    user.page.fill("#tokenizer-input", "qwen")
    user.page.click("h1")
    expect(user.page.locator("#tokenizer-input")).to_have_value("mistral-tekken")


def test_a_visitor_finds_a_hub_model_and_later_has_it_in_their_history(visit, hub, folders):
    hub.add("acme/zebra", folders["wordpiece"], downloads=5)
    hub.add("acme/zebra-xl", {}, downloads=1200, gated=True)
    hosted = launch(Manager(hosted=True, offered=[str(folders["bpe"])]), host="127.0.0.1", port=free_port())
    try:
        user = visit(hosted.url)
        options = user.page.get_by_role("listbox").get_by_role("option")
        user.page.fill("#tokenizer-input", "zebra")
        expect(options).to_have_text(["acme/zebra-xlgated · 1,200 downloads", "acme/zebra5 downloads"])
        options.last.click()
        expect(user.page.get_by_role("button", name="WordPiece ·")).to_be_visible()
        user.page.reload()
        user.ready()
        user.page.focus("#tokenizer-input")
        expect(options.nth(1)).to_have_text("acme/zebrarecent")
    finally:
        hosted.close()


@pytest.mark.parametrize("way", ["files", "folder", "drop"])
def test_a_models_folder_is_opened_without_its_weights_and_deleted(user, folders, tmp_path, lower, way):
    lower("UPLOAD", 100_000)
    folder = shutil.copytree(folders["wordpiece"], tmp_path / "my-model")
    (folder / "model.safetensors").write_bytes(bytes(200_000))
    user.write("the foxes")
    if way == "files":
        open_files(user, *folder.iterdir())
    elif way == "folder":
        user.page.focus("#tokenizer-input")
        user.page.get_by_label("Open folder").set_input_files(folder)
    else:
        box, devtools = user.page.locator("#tokenizer-input").bounding_box(), user.context.new_cdp_session(user.page)
        drag = {
            "x": box["x"] + 9,
            "y": box["y"] + 9,
            "data": {"items": [], "files": [str(folder)], "dragOperationsMask": 1},
        }
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": step, **drag})
    name = "tokenizer.json" if way == "files" else "my-model"
    expect(user.page.locator("#tokenizer-input")).to_have_value(f"{name} (this session)")
    expect(user.page.locator("#token-count")).to_have_text("5")
    user.click("Delete")
    user.click("Delete it")
    expect(user.page.locator("#tokenizer-input")).to_have_value("mistral-tekken")


def test_a_failed_load_keeps_the_text_the_tokenizer_and_what_was_typed(user, folders, tmp_path):
    user.load(folders["wordpiece"])
    user.write("the foxes")
    (tmp_path / "tokenizer.json").write_text('{"version": "1.0", "model": {')
    user.load(tmp_path)
    expect(user.page.get_by_role("alert")).to_contain_text("tokenizer.json")
    expect(user.page.locator("#tokenizer-input")).to_have_value(str(tmp_path))
    assert (user.text(), user.count()) == ("the foxes", 5)
    tiny.write_folder(tmp_path, tiny.byte_bpe())
    user.click("Try again")
    assert (user.page.get_by_role("alert").count(), user.count()) == (0, 4)


def test_two_sessions_see_nothing_of_each_other(visit, folders):
    first, second = visit(), visit()
    open_files(first, *folders["wordpiece"].iterdir())
    first.write("the secret")
    name = first.page.input_value("#tokenizer-input")
    assert name.endswith("(this session)") and first.count() == 9
    second.write("the fox")
    assert name not in second.page.content() and "secret" not in second.page.content()
    second.load(name)
    expect(second.page.get_by_role("alert")).to_contain_text("session")
    assert (second.count(), first.count()) == (3, 9)


def test_markup_stays_text_when_typed_or_in_a_vocabulary(user, tmp_path):
    config = {"bos_token": HOSTILE[0], "chat_template": "{{ bos_token }}{{ messages[-1].content }}"}
    folder = tiny.write_folder(tmp_path / "${window.ran=1}<b>", tiny.byte_bpe(specials=HOSTILE), **config)
    user.write(" ".join(HOSTILE))
    assert user.page.inner_text("#tokens") == "<s>" + " ".join(HOSTILE)
    user.load(folder)
    user.page.get_by_role("button", name="BPE ·").click()
    assert user.page.locator("#tokens .special").all_text_contents() == HOSTILE
    user.page.locator("#tokens .special").first.click()
    for control in ("Table", "Ids", "Why these tokens?"):
        user.click(control)
    for tab in user.page.get_by_role("tab").all_text_contents():
        user.tab(tab.strip())
    user.load(f"{tmp_path}/{HOSTILE[0]}/x")
    expect(user.page.get_by_role("alert").first).to_contain_text(HOSTILE[0])
    assert user.page.locator("#explorer img").count() == 0
    assert user.page.evaluate("window.ran") is None


def test_an_unknown_rank_file_asks_for_its_pattern(user, tmp_path):
    tokens = [bytes([byte]) for byte in range(256)] + [b"ab", b" ab"]
    (tmp_path / "own.tiktoken").write_bytes(
        b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens))
    )
    user.write("ab ab")
    open_files(user, tmp_path / "own.tiktoken")
    user.page.get_by_label("Split pattern").fill(r"\w+|\W")
    user.click("Try again")
    assert user.count() == 3


def test_a_tab_that_is_not_showing_does_no_work(user):
    user.tab("Compare")
    user.tab("Explore")
    with user.page.expect_response("**/explorer/update") as answered:
        user.write("typed")
    assert set(json.loads(answered.value.text())["trees"]) == {"header", "explore"}


@pytest.mark.parametrize(("limit", "button"), [("TEXT", "Open a text file"), ("UPLOAD", "Open file")])
def test_a_file_past_a_limit_is_refused_before_it_is_sent(user, lower, limit, button):
    lower(limit, 1000)
    sent = []
    user.page.on("request", lambda request: sent.append(request.url))
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a" * 1001}
    user.page.get_by_label(button).first.set_input_files(file)
    expect(user.page.get_by_role("alert")).to_contain_text("over the limit")
    assert not [url for url in sent if "/upload" in url]


def test_a_refused_text_leaves_no_earlier_token_described(user, lower):
    user.page.locator("#tokens .token").nth(1).click()
    expect(user.page.locator(".token-details").first).to_contain_text("Models")
    lower("TEXT", 1000)
    user.write("a" * 1001)
    expect(user.page.locator(".token-details").first).to_contain_text("Point at a token")
