"""Change a request's JSON, as a message editor does."""

import copy
from typing import Any

from explorer.chat.conversation import Json, is_text
from explorer.chat.requests import MESSAGE_KEYS, Request

#: What a request's messages and tools replace, when it is rewritten.
REWRITTEN = (*MESSAGE_KEYS, "system", "instructions", "functions", "tools")


class Draft:
    """A request whose list has one item for each message. One that didn't becomes a Chat Completions request."""

    def __init__(self, request: Request) -> None:
        self.value: Any = copy.deepcopy(request.source)
        self._body: Json = self.value if request.path else {"messages": self.value}
        for key in request.path[:-1]:
            self._body = self._body[str(key)]
        chat, items = request.conversation, self._body.get("messages")
        is_plain = isinstance(items, list) and all(map(_is_plain, items))
        self.is_rewritten = not is_plain or request.origins != tuple([n] for n in range(len(items or [])))
        if self.is_rewritten:
            kept = self._body if request.path else {}
            self.value = self._body = {key: item for key, item in kept.items() if key not in REWRITTEN}
            self._body |= copy.deepcopy({"messages": chat.messages} | ({"tools": chat.tools} if chat.tools else {}))
        self.messages: list[Json] = self._body["messages"]

    def add(self) -> None:
        asked = bool(self.messages) and self.messages[-1]["role"] in ("user", "tool")
        self.messages.append({"role": "assistant" if asked else "user", "content": ""})

    def move(self, index: int, to: int) -> None:
        self.messages.insert(max(to, 0), self.messages.pop(index))

    def set_text(self, index: int, text: str) -> None:
        """Images and other parts stay where they are. The texts among them become one."""
        content = self.messages[index].get("content")
        if not isinstance(content, list):
            self.messages[index]["content"] = text
            return
        first = next((n for n, part in enumerate(content) if is_text(part)), len(content))
        edited = (content[first] if first < len(content) else {"type": "text"}) | {"text": text}
        rest = [part for part in content[first + 1 :] if not is_text(part)]
        self.messages[index]["content"] = [*content[:first], edited, *rest]


def setting(request: Request, keys: list[str]) -> Any:
    """A value beside the messages, such as ["tools"] or ["chat_template_kwargs", "enable_thinking"], or None."""
    value = request.source
    for key in (*request.path[:-1], *keys):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_setting(request: Request, keys: list[str], value: Any) -> Any:
    """The request's JSON with that value set, or removed if it is None."""

    def changed(holder: Any, path: tuple[Any, ...]) -> Json:
        inner = changed(holder.get(path[0]) or {}, path[1:]) or None if path[1:] else value
        return {key: item for key, item in (holder | {path[0]: inner}).items() if key != path[0] or item is not None}

    source = request.source if request.path else Draft(request).value
    return changed({"messages": source} if isinstance(source, list) else source, (*request.path[:-1], *keys))


def _is_plain(item: Json) -> bool:
    content = item.get("content")
    parts = content if isinstance(content, list) else []
    kinds = [part.get("type") if isinstance(part, dict) else None for part in parts]
    return "role" in item and all(kind not in (None, "tool_result", "input_text", "output_text") for kind in kinds)
