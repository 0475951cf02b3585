"""Keep a result in place while a job makes the next, so that typing doesn't make the page jump."""

from dataclasses import dataclass

from explorer.ui.framework.nodes import Child, h
from explorer.ui.framework.page import Page


@dataclass
class LastResult:
    drawn: Child = None


def current(page: Page, name: str, content: Child) -> Child:
    page.state(LastResult, name=name).drawn = content
    return h(".stack", content)


def dimmed(page: Page, name: str, *, otherwise: Child) -> Child:
    """What `current` was last given under this name. It takes no clicks, as they would act on the new result."""
    drawn = page.state(LastResult, name=name).drawn
    return h(".stack.outdated", drawn, inert=True) if drawn else otherwise
