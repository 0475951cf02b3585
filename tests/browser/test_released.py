"""Share links made by release 0.1.0 open whole. tests/released/links.json is never made again."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from explorer.ui.framework import share

LINKS = json.loads((Path(__file__).parents[1] / "released/links.json").read_text(encoding="utf-8"))
#: What the release showed for each link, by element.
SHOWN = {
    "explore": {"#token-count": "12", "#why": "berry"},
    "explore decode": {"#decoded": "Hello world"},
    "compare": {"#difference-count": "3", "#compare-text": "नमस्ते दुनिया, 12345"},
    "compare conversion": {"#compare-text": "Models read tokens"},
    "chat": {"#chat-count": "14", "#chat-left": "3,982", "#chat-compared": "mistral-v1", "#split-count": "2 chunks"},
    "chat template": {"#chat-count": "15"},
    "chat set": {"#chat-count": "38"},
    "vocabulary": {"#vocab-rows": "straw", "#adapt": "Zürich"},
    "corpus": {"#corpus-result": "Hindi"},
    "corpus train": {"[role=tab][aria-selected=true]": "Corpus"},
}
#: The second tokenizer joins the table of models, where SHOWN finds it.
MOVED = {"chat_other"}


@pytest.mark.parametrize("name", LINKS)
def test_a_released_link_opens_whole(visit, server, name):
    user = visit(f"{server.url}#{LINKS[name]}")
    for element, text in SHOWN[name].items():
        expect(user.page.locator(element).first).to_contain_text(text)
    released, held = share.unpack(LINKS[name]), shared_fields(user)
    if held.get("decode_open"):
        # A link holds what its view uses, and pasted ids now have a view of their own.
        user.click("Back to the text")
        held = shared_fields(user) | held
    kept = {field: value for field, value in released["fields"].items() if field not in MOVED}
    assert {field: held.get(field) for field in kept} == kept


def shared_fields(user):
    user.page.evaluate("document.querySelector('.toast')?.replaceChildren()")
    user.click("Share")
    return share.unpack(user.clipboard().rpartition("#")[2])["fields"]
