"""Edit a request in place. Each function returns a new source, in which only what it names has changed."""

from collections.abc import Callable, Sequence
from typing import Any

from explorer.chat.conversation import Json, function_of
from explorer.chat.requests.paths import JsonPath, value_at, with_values
from explorer.chat.requests.request import Request, Shape
from explorer.chat.requests.spelling import CHAT_COMPLETIONS, SPELLINGS, Spelling
from explorer.chat.requests.tools import is_tool
from explorer.chat.requests.values import as_list, as_name, as_object
from explorer.core.errors import ExplorerError

#: The shapes that take one text in place of a list of messages, and a list just as well.
LISTED_SHAPES = (Shape.RESPONSES, Shape.GEMINI)


def with_texts_changed(request: Request, change: Callable[[str], str]) -> Any:
    """Change each text of the system prompt, the messages and the tool results. Reasoning and calls stay."""
    paths = [path for detail in request.details for path in detail.texts]
    texts = {path: text for path in paths if isinstance(text := value_at(request.source, path), str)}
    return with_values(request.source, {path: change(text) for path, text in texts.items()})


def roles_for(request: Request, index: int) -> list[str]:
    """The roles that a message can take and still be valid in its shape. Empty if it must keep its own."""
    detail, message = request.details[index], request.conversation.messages[index]
    spelling = spelling_of(request, index)
    item = as_object(value_at(request.source, detail.items[0]))
    is_alone = len(detail.items) == 1 and len(_sharing(request, index)) == 1
    has_blocks_of_its_role = "tool_calls" in message or detail.refers_to or detail.reasoning or detail.is_summary
    is_result_block = message["role"] == "tool" and "tool" not in spelling.roles
    if spelling.role_key not in item or not is_alone or has_blocks_of_its_role or is_result_block:
        return []
    if request.shape is Shape.RESPONSES and isinstance(item.get("content"), list):
        # The assistant's parts have types of their own.
        return [] if message["role"] == "assistant" else [role for role in spelling.roles if role != "assistant"]
    return list(spelling.roles)


def with_role(request: Request, index: int, role: str) -> Any:
    if role not in roles_for(request, index):
        raise ExplorerError(f"This message of a {request.shape} request can't take that role. Add a new message.")
    spelling = spelling_of(request, index)
    return with_values(request.source, {(*request.details[index].items[0], spelling.role_key): spelling.roles[role]})


def without_message(request: Request, index: int) -> Any:
    """Of an item that holds several messages, such as two tool results, only this one's blocks go."""
    detail, group = request.details[index], _sharing(request, index)
    if len(group) > 1 and detail.blocks and request.shape is not Shape.RESPONSES:
        return with_values(request.source, dict.fromkeys(detail.blocks))
    if request.path in detail.items:
        return with_values(request.source, {request.path: [] if request.shape in LISTED_SHAPES else ""})
    return request.without([index])


def can_move(request: Request, index: int, step: int) -> bool:
    return _swap(request, index, step) is not None


def with_message_moved(request: Request, index: int, step: int) -> Any:
    """Move it past the one before (-1) or after (1), with the messages that share its items."""
    if (swap := _swap(request, index, step)) is None:
        raise ExplorerError("That message can't be moved there.")
    path, first, middle, end = swap
    items = value_at(request.source, path)
    return with_values(request.source, {path: items[:first] + items[middle:end] + items[first:middle] + items[end:]})


def with_new_message(request: Request) -> Any:
    """End with an empty message from whoever speaks next."""
    messages = request.conversation.messages
    is_asked = bool(messages) and messages[-1]["role"] in ("user", "tool")
    source, path = listed(request)
    new = spelling_of(request, len(messages) - 1).message("assistant" if is_asked else "user")
    return with_values(source, {path: [*as_list(value_at(source, path)), new]})


def with_reserve(request: Request, source: Any, reserve: int) -> Any:
    """Set the reply's length in `source`, wherever the request sets it."""
    if reserve == request.reserve:
        return source
    if request.shape in (Shape.ANTHROPIC, Shape.BEDROCK) and reserve <= (request.thinking.budget or -1):
        raise ExplorerError(
            f"The reply's {reserve:,} tokens leave no room beyond the request's thinking budget of "
            f"{request.thinking.budget:,}. Reserve more, or lower the budget."
        )
    # Only Anthropic requires a length.
    length = reserve if reserve or request.shape is Shape.ANTHROPIC else None
    return with_values(source, dict.fromkeys(request.reserve_paths, length))


def setting(request: Request, keys: Sequence[str]) -> Any:
    """A value beside the messages, such as ["tools"] or ["chat_template_kwargs", "enable_thinking"], or None."""
    return value_at(request.body, _spelled(request, keys))


def with_setting(request: Request, keys: Sequence[str], value: Any) -> Any:
    """Set that value, or remove it if it is None. A bare list of messages becomes a request, to hold it."""
    source, base = _with_body(request), request.path[:-1]
    path = (*base, *_spelled(request, keys))
    source = with_values(source, {path: value})
    if len(path) > len(base) + 1 and not value_at(source, path[:-1]):
        return with_values(source, {path[:-1]: None})
    return source


def with_tools_added(request: Request, tools: Sequence[Json]) -> Any:
    """Add functions in the Chat Completions shape, written as the request's own shape has them."""
    own = setting(request, ["tools"])
    if isinstance(own, str | dict):
        own = SPELLINGS[request.shape].tools([function_of(tool) for tool in request.conversation.tools or []])
    names = {as_name(function_of(tool).get("name")) for tool in request.conversation.tools or []}
    added = [function for function in map(function_of, tools) if as_name(function.get("name")) not in names]
    if not added:
        return request.source
    return with_setting(request, ["tools"], [*as_list(own), *SPELLINGS[request.shape].tools(added)])


def listed(request: Request) -> tuple[Any, JsonPath]:
    """The source with its messages as a list, and the path of the list that ends the conversation."""
    if not request.path and request.body:
        return _with_body(request), ("messages",)
    last = request.details[-1].items[0] if request.details else ()
    path = last[:-1] if last and isinstance(last[-1], int) else request.path
    items = value_at(request.source, path)
    if isinstance(items, str) and request.shape in LISTED_SHAPES:
        return with_values(request.source, {path: [SPELLINGS[request.shape].message("user", items)]}), path
    if items is not None and not isinstance(items, list):
        raise ExplorerError(f"This {request.shape} request has no list of messages to add to. Edit its JSON.")
    return request.source, path


def spelling_of(request: Request, index: int) -> Spelling:
    """Data sets mix ShareGPT's messages with OpenAI's, so there the message itself decides."""
    if request.shape not in (Shape.SHAREGPT, Shape.TRL) or index < 0:
        return SPELLINGS[request.shape]
    item = as_object(value_at(request.source, request.details[index].items[0]))
    if "role" in item:
        return CHAT_COMPLETIONS
    return SPELLINGS[Shape.SHAREGPT if "from" in item else request.shape]


def _with_body(request: Request) -> Any:
    if not isinstance(request.source, list):
        return request.source
    if request.source and is_tool(request.source[0]):
        return {"messages": [], "tools": request.source}
    key = {Shape.RESPONSES: "input", Shape.GEMINI: "contents"}.get(request.shape, "messages")
    return {key: request.source}


def _spelled(request: Request, keys: Sequence[str]) -> tuple[str, ...]:
    if list(keys) != ["tools"]:
        return tuple(keys)
    if request.shape is Shape.GEMINI and "config" in request.body:
        return ("config", "tools")
    return SPELLINGS[request.shape].tools_keys


def _sharing(request: Request, index: int) -> range:
    """The run of messages, around this one, that have items in common."""
    origins = request.origins

    def is_joined(later: int) -> bool:
        return bool(origins[later]) and origins[later][0] in origins[later - 1]

    first, last = index, index
    while first > 0 and is_joined(first):
        first -= 1
    while last + 1 < len(origins) and is_joined(last + 1):
        last += 1
    return range(first, last + 1)


def _swap(request: Request, index: int, step: int) -> tuple[JsonPath, int, int, int] | None:
    """The list that has a message and its neighbour, where the two start in it, and where the second ends."""
    own = _sharing(request, index)
    neighbour = own.start - 1 if step < 0 else own.stop
    if not 0 <= neighbour < len(request.details):
        return None
    earlier, later = sorted([own, _sharing(request, neighbour)], key=lambda group: group.start)
    details = request.details
    paths = [details[earlier.start].items[0], details[later.start].items[0], details[later.stop - 1].items[-1]]
    numbers = [path[-1] for path in paths if isinstance(path[-1], int) and path[:-1] == paths[0][:-1]]
    if len(numbers) < len(paths):
        return None
    return paths[0][:-1], numbers[0], numbers[1], numbers[2] + 1
