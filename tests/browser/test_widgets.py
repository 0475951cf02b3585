"""What tabs ask of the token view and of charts."""

from contextlib import closing

from playwright.sync_api import expect

from explorer.manager import Manager
from explorer.ui.app import launch
from explorer.ui.framework.nodes import call, chart, h, set_field
from explorer.ui.framework.page import Field, Tab
from explorer.ui.tabs import explore
from explorer.ui.widgets.token_view import Fold, TokenView, token_details, token_view
from tests.support.browser import free_port


def test_a_fold_a_shared_cells_shade_and_a_treemaps_click(visit, monkeypatch, tiny_bpe):
    encoding = tiny_bpe.encode("中" + "<s>" * 5000 + " the")
    shades = ["faint", "shade-2", *["faint"] * 5002]
    tiles = {"type": "treemap", "labels": ["tile"], "parents": [""], "values": [1], "customdata": ["a.txt"]}

    def render(page):
        view = TokenView("view", encoding, shades=shades.__getitem__, folds=[Fold(3, 5000, "image")])
        return [
            chart("tiles", "Tiles", [tiles], {"height": 100}, click=call(set_field, "clicked")),
            h("p", page["clicked"], id="clicked"),
            token_view(page, view, "Tokens", id="tokens"),
            token_details(),
        ]

    monkeypatch.setattr(explore, "TAB", Tab("explore", "Explore", render, {"clicked": Field("")}))
    with closing(launch(Manager(), host="127.0.0.1", port=free_port())) as server:
        page = visit(server.url).page
        expect(page.locator("#tokens .token")).to_have_text(["中", "image", " the"])
        expect(page.locator("#tokens .shade-2")).to_have_text("中")
        expect(page.locator("#tokens .folded")).to_have_attribute("data-count", "5,000")
        page.click("#tokens .folded")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".token-details")).to_contain_text("#5003")
        page.click(".treemaplayer .slice")
        expect(page.locator("#clicked")).to_have_text("a.txt")
        page.close()
