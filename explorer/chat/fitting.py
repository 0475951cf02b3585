"""Drop a conversation's oldest turns until its prompt fits the window."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explorer.chat.numbers import whole_number
from explorer.chat.prompt import Prompt
from explorer.chat.requests import with_source
from explorer.chat.requests.editing import with_reserve
from explorer.chat.requests.turns import droppable
from explorer.core.errors import ExplorerError
from explorer.core.wording import first_few


@dataclass(frozen=True)
class Fit:
    original: Prompt
    #: If even the shortest prompt is too long, this is that one, and it has an over-budget warning.
    prompt: Prompt
    #: Places in the original's messages.
    dropped: Sequence[int]
    #: The shortened request, in the shape that it came in. Where it sets the reply's length, that is the reserve.
    request: Any

    @property
    def fits(self) -> bool:
        return self.prompt.fits is True


def fit(prompt: Prompt, *, max_tokens: int | None = None) -> Fit:
    """Drop as little as will do. System messages, summaries and the last turn stay, and a call goes with its results.

    A count that is only a lower bound is refused, since nothing could be said to fit.
    """
    window = prompt.context_window
    if max_tokens is not None:
        wanted = whole_number("max_tokens", max_tokens, 1) + prompt.reserve
        window = min(window or wanted, wanted)
    if window is None:
        raise ExplorerError(f"The context window of {prompt.tokenizer.name} isn't known. Give one to fit into.")
    if prompt.is_lower_bound:
        places = first_few([each.place for each in prompt.uncounted], 3)
        raise ExplorerError(
            f"The count leaves out {places}, so nothing can be said to fit. Give a number of tokens to assume for each."
        )
    request, room = prompt.request, window - prompt.reserve
    groups = droppable(request) if len(prompt) > room else []

    def oldest(number: int) -> list[int]:
        return sorted(index for group in groups[:number] for index in group)

    def fits(number: int) -> bool:
        return len(prompt.with_request(with_source(request, request.without(oldest(number))))) <= room

    dropped = oldest(bisect_left(range(len(groups)), True, lo=min(1, len(groups)), key=fits))
    source = with_reserve(request, request.without(dropped), prompt.reserve)
    shorter = with_source(request, source) if dropped else request
    return Fit(prompt, prompt.with_request(shorter, window), dropped, source)
