"""The Explore tab: a text and its tokens, or pasted ids and what they say."""

from explorer.ui.framework.nodes import Child, h
from explorer.ui.framework.page import Page, Tab
from explorer.ui.tabs.explore import pasted_ids, typed_text


def render(page: Page) -> Child:
    return h(".stack.screen", pasted_ids.render(page) if page["decode_open"] else typed_text.render(page))


TAB = Tab("explore", "Explore", render, typed_text.FIELDS | pasted_ids.FIELDS)
