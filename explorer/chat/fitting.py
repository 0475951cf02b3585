"""Drop a conversation's oldest turns until its prompt fits the window."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.chat.conversation import SYSTEM_ROLES
from explorer.chat.prompt import Prompt, count, whole
from explorer.chat.requests import Request
from explorer.core.errors import ExplorerError


@dataclass(frozen=True)
class Fit:
    original: Prompt
    #: If even the shortest prompt is too long, this is that one, and it has an over-budget warning.
    prompt: Prompt
    #: Places in the original's messages.
    dropped: Sequence[int]
    #: The shortened request, in the shape that it came in.
    request: Any

    @property
    def fits(self) -> bool:
        return (self.prompt.remaining or 0) >= 0


def fit(prompt: Prompt, *, max_tokens: int | None = None) -> Fit:
    """Drop as little as will do. System messages and the last turn stay, and a tool call goes with its results."""
    window = prompt.context_window
    if max_tokens is not None:
        wanted = whole("max_tokens", max_tokens, 1) + prompt.reserve
        window = min(window or wanted, wanted)
    if window is None:
        raise ExplorerError(f"The context window of {prompt.tokenizer.name} isn't known. Give one to fit into.")
    request, room = prompt.request, window - prompt.reserve
    if len(prompt) <= room:
        return Fit(prompt, prompt, [], request.source)
    groups = _droppable(request)

    def first(number: int) -> set[int]:
        return {index for group in groups[:number] for index in group}

    def fits(number: int) -> bool:
        return count(prompt.format, prompt.format.prepared(_less(request, first(number)).conversation)[0]) <= room

    dropped = first(bisect_left(range(len(groups)), True, key=fits))
    shorter = _less(request, dropped)
    fitted = Prompt(shorter, prompt.format, context_window=window, reserve=prompt.reserve)
    return Fit(prompt, fitted, sorted(dropped), request.without(dropped))


def _less(request: Request, dropped: set[int]) -> Request:
    kept = [index for index in range(len(request.origins)) if index not in dropped]
    messages = [request.conversation.messages[index] for index in kept]
    conversation = replace(request.conversation, messages=messages)
    return replace(request, conversation=conversation, origins=tuple(request.origins[index] for index in kept))


def _droppable(request: Request) -> list[list[int]]:
    """Messages that go together, oldest first: each earlier turn, then the earlier tool calls of the last one.

    An agent's run is one question and many calls, so it could not be shortened by whole turns alone.
    """
    messages = request.conversation.messages
    # Each step is a message with what can't be parted from it: its calls' results, or the rest of its item.
    steps: list[list[int]] = []
    caller: dict[str, int] = {}
    for index, message in enumerate(messages):
        if message["role"] in SYSTEM_ROLES:
            continue
        steps.append([index])
        joins = len(steps) - 1
        if message["role"] in ("tool", "ipython", "observation"):
            joins = min(caller.get(str(message.get("tool_call_id")), joins), joins - 1)
        elif index and request.origins[index] == request.origins[index - 1]:
            joins -= 1
        joins = max(joins, 0)
        for step in steps[joins + 1 :]:
            steps[joins] += step
        del steps[joins + 1 :]
        caller |= {str(call["id"]): joins for call in message.get("tool_calls", []) if "id" in call}
    turns: list[list[list[int]]] = []
    for step in steps:
        if not turns or messages[step[0]]["role"] == "user" != messages[turns[-1][-1][-1]]["role"]:
            turns.append([])
        turns[-1].append(step)
    earlier = [[index for step in turn for index in step] for turn in turns[:-1]]
    last = turns[-1][:-1] if turns else []
    return earlier + [step for step in last if all(messages[index]["role"] != "user" for index in step)]
