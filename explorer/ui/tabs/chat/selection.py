"""The part or token that the user chose, which the token view outlines and scrolls to."""

from dataclasses import dataclass

import numpy as np

from explorer.chat import Part, Prompt
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.chat import state


@dataclass
class SelectedToken:
    prompt: Prompt | None = None
    token: int = 0
    #: A place in the prompt's parts.
    part: int | None = None
    #: Counted so that the view scrolls again when the same one is chosen twice.
    clicks: int = 0

    def tokens(self) -> tuple[int, int]:
        """The first and last to outline: the token, and those of its part that follow it."""
        assert self.prompt is not None
        is_part = np.append(self.prompt.part_numbers[self.token :] == self.part, False)
        return self.token, self.token + max(int(is_part.argmin()) - 1, 0)


def selection(page: Page, prompt: Prompt) -> SelectedToken | None:
    chosen = page.state(SelectedToken)
    if chosen.prompt is not prompt:
        chosen.prompt = None
        return None
    return chosen if 0 <= chosen.token < len(prompt.encoding) else None


@action
def show_part(page: Page, number: int) -> None:
    prompt = state.prompt(page)
    if type(number) is not int or not 0 <= number < len(prompt.parts):
        return
    part = prompt.parts[number]
    if part.first_token is not None:
        show_token(page, part.first_token, number)
    _show_message(page, prompt, part)


@action
def show_token(page: Page, token: int, part: int | None = None) -> None:
    chosen, prompt = page.state(SelectedToken), state.prompt(page)
    chosen.prompt, chosen.token, chosen.part = prompt, int(token), part
    chosen.clicks += 1
    if part is None and 0 <= chosen.token < len(prompt.encoding):
        _show_message(page, prompt, prompt.parts[prompt.part_numbers[chosen.token]])


def _show_message(page: Page, prompt: Prompt, part: Part) -> None:
    """Bring the message that a part is in into sight, where it can be edited."""
    if part.index is None or part.kind not in ("message", "image"):
        return
    index = part.index if part.kind == "message" else prompt.request.images[part.index].message
    page["chat_first_message"] = index
    page.reveal(f"chat-message-{index}")
