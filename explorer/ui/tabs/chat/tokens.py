"""The Chat tab's token pane, shaded by part or by the loss mask."""

from collections.abc import Callable, Sequence

import numpy as np

from explorer.chat import Prompt
from explorer.reports import chat as reports
from explorer.ui.framework.nodes import Child, h, row, segments, spacer, whitespace_toggle
from explorer.ui.framework.page import Field, Page
from explorer.ui.tabs.chat.budget_bar import SHADES
from explorer.ui.tabs.chat.selection import selection
from explorer.ui.widgets.token_view import MODES, Fold, TokenView, token_details, token_view

FIELDS = {"chat_shading": Field("parts"), "chat_mode": Field("text"), "chat_whitespace": Field(False)}


def token_side(page: Page, prompt: Prompt | None, blocked: Child) -> Child:
    """`blocked` says why there is no prompt."""
    is_estimate = prompt is not None and prompt.is_estimate
    tools = row(
        h("span.quiet", "Texts only, without the overhead")
        if is_estimate
        else segments(page, "Shading", "chat_shading", {"parts": "Parts", "mask": "Loss mask"}),
        spacer(),
        segments(page, "View", "chat_mode", MODES),
        whitespace_toggle(page, "chat_whitespace"),
        key="looks",
    )
    if prompt is None:
        return h(".stack", tools, h(".card.pane", blocked, id="chat-blocked"), key="tokens")
    looks = {"mode": page["chat_mode"], "whitespace": page["chat_whitespace"]}
    by_mask = _is_by_mask(page, prompt)
    view = page.memo(
        "chat view",
        (prompt, by_mask, *looks.values()),
        lambda: TokenView("chat", prompt.encoding, shades=_shades(prompt, by_mask), folds=_folds(prompt), **looks),
    )
    selected, reveal = None, None
    if chosen := selection(page, prompt):
        selected, reveal = chosen.tokens(), (chosen.token, chosen.clicks)
    tokens = token_view(page, view, "The prompt's tokens", selected=selected, reveal=reveal, id="chat-tokens")
    return h(".stack", tools, tokens, key="tokens")


def details(page: Page, prompt: Prompt | None) -> Child:
    if prompt is None:
        return None
    mask = _is_by_mask(page, prompt) and f"A trainer learns the bold ones: {reports.mask_summary(prompt)}."
    return [token_details(), h("small", mask)]


def _is_by_mask(page: Page, prompt: Prompt) -> bool:
    return page["chat_shading"] == "mask" and not prompt.is_estimate


def _shades(prompt: Prompt, by_mask: bool) -> Callable[[slice], Sequence[str]]:
    def by_part(number: int) -> str:
        group = reports.group_of(prompt, prompt.parts[number])
        return "faint" if group == "template" else f"shade-{SHADES[group]}"

    def shades(window: slice) -> list[str]:
        if by_mask:
            return ["shade-3 learned" if is_learned else "faint" for is_learned in prompt.assistant_mask[window]]
        numbers = prompt.part_numbers[window]
        names = {number: by_part(number) for number in np.unique(numbers).tolist()}
        return [names[number] for number in numbers.tolist()]

    return shades


def _folds(prompt: Prompt) -> list[Fold]:
    folds = []
    for part in prompt.parts if prompt.request.images else ():
        token_count = part.token_count - part.overhead
        if part.kind == "image" and part.index is not None and part.first_token is not None and token_count > 1:
            image = prompt.request.images[part.index]
            folds.append(Fold(part.first_token, token_count, f"image {image.width}×{image.height}"))
    return sorted(folds)
