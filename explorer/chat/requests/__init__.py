"""Read a request in any of its usual shapes, and write it back in the same one."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.chat.conversation import REASONING_KEYS, Conversation, Json, function_of, is_text, with_function
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import check_depth, parse_json

#: Where the messages are: Chat Completions and Anthropic, Responses, and ShareGPT.
MESSAGE_KEYS = ("messages", "input", "conversations", "conversation")
REPLY_KEYS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
#: As 20, 20.0 or "20". Anything else, such as llama.cpp's -1, sets no length.
WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0)?")
ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool")} | {"function": "tool"}
SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bot": "assistant", "model": "assistant"}
SHAREGPT_ROLES |= {"observation": "tool", "function_response": "tool"}
#: Where a message's text is, in order of choice. Data sets mix ShareGPT's keys with OpenAI's.
CONTENT_KEYS = ("content", "value", "text", "parts", "refusal")
TEXT_TYPES = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
MEDIA = ("image", "audio", "video")
SHAPES = 'Give a list such as [{"role": "user", "content": "Hi"}], or an OpenAI, Anthropic or ShareGPT request.'


@dataclass(frozen=True)
class Request:
    conversation: Conversation
    #: What was given, as plain JSON, and the keys that lead to its list of messages.
    source: Any
    path: tuple[str, ...]
    #: For each message, the items of that list it came from: none for a system prompt given beside the list.
    origins: tuple[list[int], ...]
    #: The reply's length, if the request sets it.
    reserve: int = 0

    def without(self, dropped: Collection[int]) -> Any:
        """The request as it came, less the items that these messages came from."""
        gone = {origin for index in dropped for origin in self.origins[index]}

        def pruned(value: Any, path: tuple[str, ...]) -> Any:
            if path:
                return value | {path[0]: pruned(value[path[0]], path[1:])}
            return [item for index, item in enumerate(value) if index not in gone]

        return pruned(self.source, self.path) if gone else self.source

    @property
    def uncounted(self) -> Counter[str]:
        """How many images, sounds and other attachments there are, by kind."""
        contents = (message.get("content") for message in self.conversation.messages)
        parts = (part for content in contents if isinstance(content, list) for part in content)
        return Counter(media_kind(part) for part in parts if not is_text(part))


def read_request(given: Any, *, tools: Any = None, documents: Any = None, ends_open: bool | None = True) -> Request:
    """From JSON text or its value. `tools` and `documents` replace the request's own.

    `ends_open` is whether to add the generation prompt if the request doesn't say. With None, a conversation that
    ends with the assistant is taken for a training example, and gets none.
    """
    source = plain(parse_json(given.removeprefix("\ufeff"), "The request") if isinstance(given, str) else given)
    body, path = _body(source)
    items = body.get(path[-1], []) if path else body["messages"]
    if isinstance(items, str) and path[-1] == "input":
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list):
        raise ExplorerError(f"The request's messages are not a list. {SHAPES}")
    limits.CHAT_ITEMS.check(len(items))
    system = body.get("system") or body.get("instructions")
    messages = list(_convert({"role": "system", "content": system}, "The system prompt")) if system else []
    origins: list[list[int]] = [[] for _ in messages]
    for origin, item in enumerate(items):
        for message in _convert(item, f"Item {origin} of the messages"):
            if origin and messages and _is_one_reply(messages[-1], message, items[origin - 1], item):
                _merge(messages[-1], message)
                origins[-1].append(origin)
            else:
                messages.append(message)
                origins.append([origin])
        limits.CHAT_ITEMS.check(len(messages))
    if tools is None:
        legacy = [{"type": "function", "function": each} for each in _objects(body.get("functions"), "functions") or []]
        tools = body.get("tools") or legacy or None
    if ends_open is None:
        ends_open = not messages or messages[-1]["role"] != "assistant"
    variables = body.get("chat_template_kwargs") or {}
    if not isinstance(variables, dict):
        raise ExplorerError('chat_template_kwargs must be an object, such as {"enable_thinking": false}.')
    reasoning = body.get("reasoning")
    effort = reasoning.get("effort") if isinstance(reasoning, dict) else body.get("reasoning_effort")
    if isinstance(effort, str):
        variables = {"reasoning_effort": effort} | variables
    continued = bool(body.get("continue_final_message"))
    conversation = Conversation(
        messages,
        _tools(tools),
        _documents(body.get("documents") if documents is None else plain(documents)),
        variables,
        bool(body.get("add_generation_prompt", ends_open)) and not continued,
        continued,
    )
    reserve = next((int(found[1]) for key in REPLY_KEYS if (found := WHOLE_NUMBER.fullmatch(str(body.get(key))))), 0)
    return Request(conversation, source, path, tuple(origins), reserve)


def plain(value: Any) -> Any:
    """A copy made of JSON's types alone, so that a template can reach no other object's methods."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=_fields)
    except RecursionError:
        raise limits.JSON_DEPTH.error() from None
    except (TypeError, ValueError) as error:
        raise ExplorerError(f"The request can't be written as JSON: {error}. Give lists, dicts and text.") from None
    limits.TEXT.check(len(text))
    copy = json.loads(text)
    check_depth(copy)
    return copy


def media_kind(part: Json) -> str:
    return next((kind for kind in MEDIA if kind in str(part.get("type", list(part)))), "attachment")


def _fields(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if callable(value):
        raise TypeError(f"{getattr(value, '__name__', 'a tool')} is a function, where its JSON schema is needed")
    if hasattr(value, "model_dump"):
        return value.model_dump()
    # A NumPy scalar, or else an image or an array, which templates only test for.
    return value.item() if getattr(value, "shape", None) == () else f"<{type(value).__name__}>"


def _body(source: Any) -> tuple[Json, tuple[str, ...]]:
    if isinstance(source, list):
        is_tool_list = source and all(_is_tool(item) for item in source)
        return {"messages": [], "tools": source} if is_tool_list else {"messages": source}, ()
    if isinstance(source, dict):
        if "role" in source:
            return {"messages": [source]}, ()
        if isinstance(source.get("input"), str) and ("instruction" in source or "output" in source):
            raise ExplorerError(f"This is an instruction record, whose layout is up to its trainer. {SHAPES}")
        if key := next((key for key in MESSAGE_KEYS if isinstance(source.get(key), list | str)), None):
            return source, (key,)
        # A line of a batch file, and an MCP server's answer.
        for wrapper in ("body", "params", "result"):
            if isinstance(source.get(wrapper), dict):
                body, path = _body(source[wrapper])
                return body, (wrapper, *path) if path else ()
        if "tools" in source:
            return source | {"messages": []}, ()
    raise ExplorerError(f"There are no messages in this JSON. {SHAPES}")


def _is_tool(item: Any) -> bool:
    schemas = ("inputSchema", "input_schema", "parameters")
    return isinstance(item, dict) and "role" not in item and any(key in function_of(item) for key in schemas)


def _objects(value: Any, name: str) -> list[Json] | None:
    if isinstance(value, str):
        value = parse_json(value, f"The list of {name}")
        check_depth(value)
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ExplorerError(f"The {name} must be a list of JSON objects. Put them in [ ], each in {{ }}.")
    limits.CHAT_ITEMS.check(len(value or []))
    return value


def _documents(documents: Any) -> list[Json] | None:
    if isinstance(documents, list):
        documents = [{"text": each} if isinstance(each, str) else each for each in documents]
    return _objects(documents, "documents")


def _tools(given: Any) -> list[Json] | None:
    tools = plain(given)
    if isinstance(tools, dict) and ("tools" in tools or "result" in tools):
        tools = _body(tools)[0].get("tools")
    tools = _objects(tools, "tools")
    return tools and [_tool(tool) for tool in tools]


def _tool(tool: Json) -> Json:
    """Anthropic's, MCP's and the Responses API's tools in the Chat Completions shape. Any other is left as it is."""
    schema = next((tool[key] for key in ("input_schema", "inputSchema") if key in tool), None)
    if schema is not None:
        function = {key: tool[key] for key in ("name", "description") if tool.get(key) is not None}
        function["parameters"] = schema
    elif tool.get("type") == "function" and "function" not in tool:
        function = {key: value for key, value in tool.items() if key != "type"}
    else:
        return tool
    return {"type": "function", "function": function}


def _convert(item: Any, name: str) -> Iterator[Json]:
    """The messages that one item stands for. An Anthropic message can hold several tool results, then text."""
    if not isinstance(item, dict):
        raise ExplorerError(f"{name} is not an object. {SHAPES}")
    message = _as_message({key: value for key, value in item.items() if value is not None}, name)
    content = message.get("content")
    if isinstance(content, list) and all(_is_part(part, message["role"]) for part in content):
        limits.CHAT_ITEMS.check(len(content))
        parts = []
        for part in content:
            part = {"type": "text", "text": part} if isinstance(part, str) else part
            kind = part.get("type", "text" if "text" in part else None)
            if kind == "tool_result":
                result = {"role": "tool", "tool_call_id": part.get("tool_use_id"), "content": part.get("content") or ""}
                yield from _convert(result, name)
            elif kind == "tool_use":
                _merge(message, {"tool_calls": [_call(part.get("id"), part.get("name"), part.get("input"))]})
            elif kind == "thinking":
                _merge(message, {"reasoning_content": _joined(part.get("thinking"))})
            elif kind in TEXT_TYPES:
                parts.append({"type": "text", "text": _joined(part.get("text", part.get("refusal")))})
            else:
                parts.append(part)
        message["content"] = parts
        if not parts and ("tool_calls" in message or "reasoning_content" in message):
            del message["content"]
        elif not parts and content:
            return
    elif content is not None and not isinstance(content, str | dict):
        message["content"] = json.dumps(content, ensure_ascii=False)
    if isinstance(old := message.pop("function_call", None), dict):
        message["tool_calls"] = [_call(None, old.get("name"), old.get("arguments"))]
    if calls := _objects(message.get("tool_calls"), "tool calls"):
        message["tool_calls"] = list(map(_parsed_call, calls))
    elif calls is not None:
        del message["tool_calls"]
    yield message


def _as_message(item: Json, name: str) -> Json:
    kind, by_key = item.get("type"), {key.lower(): value for key, value in item.items()}
    content = next(({"content": by_key[key]} for key in CONTENT_KEYS if key in by_key), {})
    if "from" in item and "role" not in item:
        role, value = str(item["from"]).strip().lower(), content.get("content", "")
        if role != "function_call":
            weight = {"weight": item["weight"]} if "weight" in item else {}
            return {"role": SHAREGPT_ROLES.get(role, role), "content": value} | weight
        calls = parse_json(value, name) if isinstance(value, str) else value
        calls = _objects(calls if isinstance(calls, list) else [calls], "function calls") or []
        return {"role": "assistant", "tool_calls": [_call(None, c.get("name"), c.get("arguments")) for c in calls]}
    if kind in ("function_call", "custom_tool_call"):
        call = _call(item.get("call_id"), item.get("name"), item.get("arguments", item.get("input")))
        return {"role": "assistant", "tool_calls": [call]}
    if kind in ("function_call_output", "custom_tool_call_output"):
        return {"role": "tool", "tool_call_id": item.get("call_id", ""), "content": item.get("output", "")}
    if kind == "reasoning":
        return {"role": "assistant", "reasoning_content": _joined(item.get("content") or item.get("summary"))}
    if not isinstance(item.get("role"), str):
        if "role" in item or not isinstance(kind, str) or kind == "message":
            raise ExplorerError(f'{name} has no role. Add one, such as "role": "user".')
        # What a hosted tool did, such as a web search.
        return {"role": "assistant", "content": [{"type": kind}]}
    return item | content | {"role": ROLES.get(item["role"].strip().lower(), item["role"])}


def _is_part(part: Any, role: str) -> bool:
    """A list of anything else, such as a tool's rows, is data."""
    if not isinstance(part, dict):
        return isinstance(part, str) and role != "tool"
    if role == "tool":
        return any(word in str(part.get("type")) for word in ("text", "file", "document", "resource", *MEDIA))
    return any(key in part for key in ("type", "text", *MEDIA))


def _joined(text: Any) -> str:
    if isinstance(text, list):
        return "\n".join(_joined(part.get("text") if isinstance(part, dict) else part) for part in text)
    return "" if text is None else str(text)


def _call(call_id: Any, name: Any, arguments: Any) -> Json:
    call = {"type": "function", "function": {"name": name or "", "arguments": arguments}}
    return call if call_id is None else {"id": call_id} | call


def _parsed_call(call: Json) -> Json:
    if isinstance(custom := call.get("custom"), dict):
        call = _call(call.get("id"), custom.get("name"), custom.get("input"))
    return with_function(call, arguments=_arguments(function_of(call).get("arguments")))


def _arguments(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    try:
        parsed = json.loads(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return arguments
    check_depth(parsed)
    return parsed if isinstance(parsed, dict) else arguments


def _is_one_reply(earlier: Json, message: Json, *items: Json) -> bool:
    """The Responses API lists one reply's reasoning, searches, text and calls apart. Only the text has a role."""
    return earlier["role"] == message["role"] == "assistant" and any(not {"role", "from"} & set(each) for each in items)


def _merge(message: Json, more: Json) -> None:
    for key in ("tool_calls", REASONING_KEYS[0], "content"):
        if key in more:
            old, new = message.get(key, ()), more[key]
            if key == "content" and key in message:
                old, new = ([{"type": "text", "text": str(x)}] if not isinstance(x, list) else x for x in (old, new))
            message[key] = old + new if type(old) is type(new) and type(new) in (str, list) else new
