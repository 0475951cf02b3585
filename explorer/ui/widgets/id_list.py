"""Read the ids in a field, say which list was read, and ask where there are several."""

from explorer.analysis.id_lists import IdList, find_lists
from explorer.core import limits
from explorer.ui.framework.nodes import Child, h, notice, select
from explorer.ui.framework.page import Page

LISTS_OFFERED = 1000


def choose(page: Page, text_field: str, choice_field: str) -> tuple[IdList | None, Child]:
    """The list, or None until the user has chosen one; and what to show beside the box.

    `choice_field` is a `Field("")`. It holds a list's description, so that a choice doesn't carry over to another text.
    """
    text = page[text_field]
    limits.TEXT.check(len(text))
    lists = page.memo(f"lists in {text_field}", text, lambda: find_lists(text))
    if len(lists) == 1:
        only = lists[0]
        return only, only.line is not None and h("p.quiet", f"Read {only.description}.", key="list read")
    offered = {f"{number}. {each.description}": each for number, each in enumerate(lists[:LISTS_OFFERED], 1)}
    chosen = offered.get(page[choice_field])
    if chosen is None:
        page[choice_field] = ""
    choices = {"": "Choose one"} | {label: label for label in offered}
    question = select(f"There are {len(lists):,} lists of ids. Read", choice_field, choices)
    return chosen, notice(question, tone="quiet" if chosen else "warning")
