import json

import pytest
from playwright.sync_api import expect

from tests.support import chats
from tests.support.vendor_requests import PNG, image_file, vendor_request


@pytest.fixture
def editor(user):
    user.tab("Chat")
    return user


def paste(user, text):
    user.click("JSON")
    user.write(text, "#chat-json")
    user.click("Messages")


def json_text(user):
    user.click("JSON")
    text = user.text("#chat-json")
    user.click("Messages")
    return text


def test_typing_changes_only_its_text_and_is_undone_in_one_step(editor):
    text = json.dumps(vendor_request("anthropic-beta", [["call and note"], []]), indent=1)
    paste(editor, text)
    box = editor.page.get_by_label("Text of message 3")
    box.click()
    box.press("End")
    box.press_sequentially(' "é" 🙂', delay=30)
    editor.settle()
    assert json_text(editor) == text.replace('"Cold"', '"Cold \\"é\\" 🙂"')
    expect(editor.page.get_by_label("Role of message 3")).to_be_disabled()
    assert PNG not in editor.page.inner_text("#chat-messages")
    editor.click("Undo")
    assert json_text(editor) == text


def test_a_double_click_removes_one_message_and_each_edit_is_undone(editor):
    messages = [chats.user("a"), chats.assistant("b"), chats.user("c"), chats.assistant("d")]
    paste(editor, json.dumps(messages))
    editor.page.get_by_label("Remove message 1").dblclick(delay=120)
    editor.settle()
    editor.click("Move message 0 down")
    assert [message["content"] for message in json.loads(json_text(editor))] == ["c", "a", "d"]
    editor.click("Undo")
    editor.click("Undo")
    assert json_text(editor) == json.dumps(messages)


def test_an_image_is_added_in_the_requests_own_shape(editor, tmp_path):
    paste(editor, json.dumps({"contents": [{"role": "user", "parts": [{"text": "Q"}]}]}))
    (tmp_path / "a.txt").write_text("No image")
    (tmp_path / "a.png").write_bytes(image_file(64, 48))
    editor.upload(editor.page.get_by_label("Add an image to message 0"), tmp_path / "a.txt")
    expect(editor.page.get_by_text("not a PNG, JPEG, WebP or GIF image")).to_be_visible()
    editor.upload(editor.page.get_by_label("Add an image to message 0"), tmp_path / "a.png")
    expect(editor.page.locator("#chat-messages")).to_contain_text("image 64×48")
    text, image = json.loads(json_text(editor))["contents"][0]["parts"]
    assert (text, image["inlineData"]["mimeType"]) == ({"text": "Q"}, "image/png")
