"""What comparing two tokenizers and comparing two texts share: two token views, and stepping through differences."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from explorer.core.encoding import Encoding
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.ui.framework.nodes import Child, button, h, row, segments, stat, toggle, whitespace_toggle
from explorer.ui.framework.page import Action, Loading, Page
from explorer.ui.reencoding import Reencoder
from explorer.ui.tabs.savings import encode_options
from explorer.ui.widgets.token_view import TokenView, token_view

T = TypeVar("T")
SHADES = 5
#: The most characters that a slow tokenizer is given while the page waits.
SLOW_TEXT = 50_000


class Tokenizing(Loading):
    """A slow tokenizer is at work on a long text."""

    def __init__(self, job: Job[Any]) -> None:
        self.job = job


def tokenized(
    page: Page, name: str, key: Hashable, make: Callable[[], T], *, by: Sequence[Tokenizer], characters: int
) -> T:
    """`page.memo`, or a job where a slow tokenizer would hold up the typing."""
    if characters <= SLOW_TEXT or not any(tokenizer.engine.is_slow for tokenizer in by):
        page.drop_job(name)
        return page.memo(name, key, make)
    # A running one can't be stopped, so keystrokes wait for it and don't each start another.
    job: Job[T] | None = page.current_job(name)
    if job is None or not job.running:
        job = page.job(name, key, lambda _: make())
    if job.key == key and job.error:
        raise job.error
    if job.key != key or job.result is None:
        raise Tokenizing(job)
    return job.result


def encoder(page: Page, name: str, tokenizer: Tokenizer) -> Callable[[str], Encoding]:
    """For one side's text. After a keystroke it encodes only what lies around the edit."""
    options = encode_options(page)
    return page.memo(f"{name} encoder", (tokenizer, *options.values()), lambda: Reencoder(tokenizer, **options)).encode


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
