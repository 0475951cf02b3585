"""What comparing two tokenizers and comparing two texts share: two token views, and stepping through differences."""

from collections.abc import Sequence
from typing import Any

from explorer.ui.framework.nodes import Child, button, h, row, segments, stat, toggle, whitespace_toggle
from explorer.ui.framework.page import Action, Page
from explorer.ui.widgets.token_view import TokenView, token_view

SHADES = 5


def shade_classes(numbers: Sequence[int], differs: Sequence[bool]) -> list[str]:
    """For each token: the colour of its difference, which is the same on both sides, or none if it is in none."""
    return [
        f"differs shade-{number % SHADES + 1}" if is_different else "faint"
        for number, is_different in zip(numbers, differs, strict=True)
    ]


def pane(
    page: Page,
    view: TokenView,
    title: str,
    *,
    count: int,
    chosen: slice | None,
    picked: tuple[int, int] | None = None,
    name: str = "",
    **options: Any,
) -> Child:
    """A token view under its title and count. It outlines and scrolls to `chosen`, or outlines `picked` within it."""
    selected, reveal = picked, None
    if chosen and len(view.encoding):
        # Where this side has no tokens, the place is shown all the same.
        reveal = min(chosen.start, len(view.encoding) - 1), [chosen.start, chosen.stop]
        if picked is None and chosen.start < chosen.stop:
            selected = chosen.start, chosen.stop - 1
    total = stat(f"{count:,}", "token" if count == 1 else "tokens", id=f"count-{title.lower()}")
    tokens = token_view(
        page, view, f"Tokens of {title}", selected=selected, reveal=reveal, id=f"{view.name}-tokens", **options
    )
    return h(".stack", row(h("b", title), bool(name) and h("span.name", name), total), tokens)


def stepper(step: Action, noun: str, count: int, current: int | None) -> Child:
    """How many differences there are, with Previous and Next. `current` counts from 0."""
    return [
        stat(f"{count:,}", noun if count == 1 else f"{noun}s", id=f"{noun}-count"),
        h(
            ".segments",
            button("Previous", step, -1, disabled=not count, aria_label=f"Previous {noun}"),
            button("Next", step, 1, disabled=not count, aria_label=f"Next {noun}"),
        ),
        current is not None and h("span.quiet", f"{current + 1:,} of {count:,}", id=f"{noun}-number"),
    ]


def view_tools(page: Page, *more: Child, has_options: bool = True) -> Child:
    changed = not page["add_special_tokens"] or page["split_special_tokens"]
    return row(
        segments(page, "View", "compare_mode", {"text": "Text", "ids": "Ids"}),
        whitespace_toggle(page, "whitespace"),
        has_options and toggle(page, "Options (changed)" if changed else "Options", "compare_options_open"),
        more,
    )


def looks(page: Page) -> dict[str, Any]:
    return {"mode": page["compare_mode"], "whitespace": page["whitespace"]}
