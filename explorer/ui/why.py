"""The "Why these tokens?" panel of the Explore tab."""

from explorer.core.encoding import Encoding
from explorer.ui.nodes import Child
from explorer.ui.page import Page


def why(page: Page, encoding: Encoding, text: str, selected: tuple[int, int] | None) -> Child:
    """`selected` is the first and last token that the user chose. Without it, the whole text is explained."""
    raise NotImplementedError
