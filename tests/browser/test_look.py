"""Every tab, in both themes and at two widths: it fits the window, and axe-core finds nothing serious."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from explorer.ui.app import TABS

# Preloading would fetch the style sheet's imports from the wrong folder, and log that as an error.
AXE_OPTIONS = {"preload": False, "resultTypes": ["violations"]}
SCREENS = {"light": {"width": 1280, "height": 720}, "dark": {"width": 390, "height": 844}}
SECTIONS = {
    "explore": ["Options", "Savings"],
    "chat": ["Options", "Compare models", "Savings", "Split a long text into chunks"],
}
OVERFLOW = "frame => frame.scrollWidth - frame.clientWidth"


@pytest.mark.parametrize("theme", SCREENS)
def test_tabs_are_accessible_and_fit(visit, theme):
    user, faults = visit(color_scheme=theme, viewport=SCREENS[theme]), []
    for name in TABS:
        user.tab(name.title())
        for violation in Axe().run(user.page, options=AXE_OPTIONS).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                faults.append((name, violation["id"], [node["html"][:150] for node in violation["nodes"][:3]]))
        if user.page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((name, "scrolls sideways"))
    assert faults == []


@pytest.mark.parametrize("height", [720, 1200])
def test_panes_take_the_height_that_the_rest_leaves(visit, tmp_path, height):
    user = visit(viewport={"width": 1280, "height": height})

    def check_fit(tab):
        rows = user.page.locator(f"[data-panel={tab}] .screen > *")
        last = rows.last.bounding_box()
        assert height - 40 < last["y"] + last["height"] < height

    for tab, sections in SECTIONS.items():
        user.tab(tab.title())
        check_fit(tab)
        for section in sections:
            user.click(section)
            check_fit(tab)
            user.click(section)
    user.load(tmp_path / "missing.json")
    expect(user.page.get_by_role("button", name="Dismiss")).to_be_visible()
    expect(user.page.get_by_role("button", name="Compare models")).to_be_in_viewport(ratio=1)


def test_a_phone_shows_the_numbers_beside_long_names(visit, tmp_path):
    (tmp_path / f"{'long' * 20}.txt").write_text("the fox")
    user = visit(viewport=SCREENS["dark"])
    tables = [user.tab("Compare").locator("#costliest .table").evaluate(OVERFLOW)]
    corpus = user.tab("Corpus")
    user.click("Files")
    user.load(tmp_path, "[aria-label='Path of a file or folder']")
    tables.append(corpus.locator("#corpus-files").evaluate(OVERFLOW))
    assert tables == [0, 0]
