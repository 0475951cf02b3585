"""The tab that docs/tabs.md builds, which also tries the table."""

import re
import sys
from contextlib import closing
from types import ModuleType

from playwright.sync_api import expect

from explorer.manager import Manager
from explorer.ui import app
from tests.support.browser import free_port
from tests.support.installed import ROOT


def test_the_guides_tab_works(visit, monkeypatch):
    module = ModuleType("explorer.ui.tabs.longest")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/tabs.md").read_text(), re.DOTALL)[1], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(app, "TABS", [*app.TABS, "longest"])
    with closing(app.launch(Manager(), host="127.0.0.1", port=free_port())) as server:
        user = visit(server.url)
        tab = user.tab("Longest")
        user.write("a" + " the" * 150 + " international", "[data-panel=longest] .editor")
        tokens = tab.locator("tbody td:first-child")
        expect(tokens).to_have_count(100)
        user.click("Next")
        expect(tokens.last).to_have_text("Ġinternational")
        for first in ("Ġinternational", "a"):
            user.click("Length")
            expect(tokens.first).to_have_text(first)
        user.click("Clear")
        expect(tokens).to_have_text(["<s>"])
        user.click("Undo")
        expect(tab).to_contain_text("1 to 100 of 153")
        user.page.close()
