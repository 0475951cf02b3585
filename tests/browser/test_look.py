"""Every tab, in both themes and at two widths: nothing overflows, and axe-core finds nothing serious."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from explorer.ui.app import TABS

# Preloading would fetch the style sheet's imports from the wrong folder, and log that as an error.
AXE_OPTIONS = {"preload": False, "resultTypes": ["violations"]}
SCREENS = {"light": {"width": 1280, "height": 720}, "dark": {"width": 390, "height": 844}}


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
