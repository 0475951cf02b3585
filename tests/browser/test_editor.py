"""The editors: line ends, search, line numbers and folded base64."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from explorer.manager import Manager
from explorer.ui.app import launch
from explorer.ui.framework.nodes import editor, h
from explorer.ui.framework.page import Field, Tab
from explorer.ui.tabs import explore
from tests.support.browser import free_port

AFTER_KEYS = {
    "End X": "one\r\ntwoX\r\nend",
    "Home Backspace": "onetwo\r\nend",
    "End Delete": "one\r\ntwoend",
    "End Backspace": "one\r\ntw\r\nend",
    "End Enter": "one\r\ntwo\r\n\r\nend",
    "End ArrowRight X": "one\r\ntwo\r\nXend",
    "Home ArrowLeft X": "oneX\r\ntwo\r\nend",
    "Home Shift+End X": "one\r\nX\r\nend",
    "ControlOrMeta+End Enter": "one\r\ntwo\r\nend\r\n",
    "ControlOrMeta+End Alt+ArrowUp": "one\r\ntwo\r\nend",
}


def test_crlf_is_edited_as_one_line_end(user):
    results = {}
    for keys in AFTER_KEYS:
        user.write("one\r\ntwo\r\nend")
        for key in ["ArrowUp", *keys.split()]:
            user.page.keyboard.press(key)
        results[keys] = user.text()
    assert results == AFTER_KEYS


def test_search_finds_what_is_not_drawn_and_selects_its_token(user):
    user.write("Needle (1)\n" + "hay\n" * 5000 + "needle (1)\n" + "hay\n" * 5000)
    user.page.keyboard.press("ControlOrMeta+f")
    user.page.keyboard.type("needle (1")
    expect(user.page.locator(".find")).to_contain_text("1 of 2")
    user.page.keyboard.press("Enter")
    expect(user.page.locator(".find")).to_contain_text("2 of 2")
    expect(user.page.locator("#text-input").get_by_text("needle (1)", exact=True)).to_be_in_viewport()
    expect(user.page.locator("#tokens .selected").first).to_contain_text("need")
    expect(user.page.locator("#tokens .selected").first).to_be_in_viewport()
    user.page.keyboard.type("x")
    expect(user.page.locator(".find")).to_contain_text("No match")
    user.page.keyboard.press("Escape")
    expect(user.page.locator("#text-input .cm-content")).to_be_focused()


@pytest.fixture
def controls(visit, monkeypatch):
    """A tab with a code editor and a textarea, which shows what the server holds."""

    def render(page):
        box = h("textarea", data_field="note", aria_label="Note")
        return [editor("code", "Code", code=True, id="code"), box, h("p", repr(page["note"]), id="held")]

    fields = explore.TAB.fields | {"code": Field(""), "note": Field("one\r\ntwo")}
    monkeypatch.setattr(explore, "TAB", Tab("explore", "Explore", render, fields))
    with closing(launch(Manager(), host="127.0.0.1", port=free_port())) as server:
        user = visit(server.url)
        yield user
        user.page.close()


def test_code_has_line_numbers_and_folded_base64_and_a_textarea_keeps_crlf(controls):
    text = '{\n"url": "data:image/png;base64,' + "iVBO" * 50_000 + '"\n}'
    controls.write(text, "#code")
    expect(controls.page.locator("#code .folded")).to_have_text("… 199,984 more characters of base64")
    expect(controls.page.locator("#code .cm-lineNumbers")).to_contain_text("123")
    assert controls.text("#code") == text
    controls.page.get_by_label("Note").focus()
    controls.page.keyboard.press("ControlOrMeta+End")
    controls.page.keyboard.type("!\nx")
    expect(controls.page.locator("#held")).to_have_text(repr("one\r\ntwo!\r\nx"))
