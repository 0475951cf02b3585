"""Find the request inside whatever wraps it, and tell which shape it has."""

from dataclasses import dataclass
from typing import Any

from explorer.chat.conversation import Json
from explorer.chat.requests import anthropic, bedrock, openai_common, sharegpt, trl
from explorer.chat.requests.paths import JsonPath
from explorer.chat.requests.reader import SHAPES
from explorer.chat.requests.request import Shape
from explorer.chat.requests.tools import is_tool
from explorer.chat.requests.values import as_list, as_name, as_object, names
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted

#: A line of OpenAI's, Anthropic's, Gemini's or Bedrock's batch file, a request for a count, an MCP server's answer.
WRAPPERS = ("body", "params", "request", "modelInput", "generateContentRequest", "input", "converse", "result")
#: Keys of a request that only one shape has.
OLLAMA_KEYS = names("options format think keep_alive")
BEDROCK_KEYS = names("modelId inferenceConfig toolConfig additionalModelRequestFields outputConfig guardrailConfig")
OPENAI_KEYS = names(
    """response_format functions max_completion_tokens reasoning_effort n seed stop stream_options frequency_penalty
    presence_penalty parallel_tool_calls user images"""
)
ANTHROPIC_KEYS = names("system thinking output_config output_format stop_sequences anthropic_version mcp_servers")
ANTHROPIC_ROLES = ("user", "assistant", "system")


@dataclass(frozen=True)
class Found:
    shape: Shape
    body: Json
    #: Where the body is, and where its messages are.
    base: JsonPath
    path: JsonPath
    items: Any


def find_request(source: Any, base: JsonPath = ()) -> Found:
    if isinstance(source, list) and not base:
        if source and all(map(is_tool, source)):
            return Found(Shape.CHAT_COMPLETIONS, {"tools": source}, (), (), [])
        return Found(_shape_of_messages({}, source), {}, (), (), source)
    body = as_object(source)
    is_instruction = isinstance(body.get("input"), str) and ("instruction" in body or "output" in body)
    if is_instruction and not (trl.is_record(body) or "messages" in body or "conversations" in body):
        raise ExplorerError(f"This is an instruction record, whose layout is up to its trainer. {SHAPES}")
    if listed := _listed(body):
        shape, key = listed
        return Found(shape, body, base, (*base, key), body[key])
    for wrapper in WRAPPERS:
        if isinstance(body.get(wrapper), dict):
            return find_request(body[wrapper], (*base, wrapper))
    if isinstance(batch := body.get("requests"), list) and batch:
        if len(batch) > 1:
            raise ExplorerError(f"This is a batch of {counted(len(batch), 'request')}. Give them as JSONL, one a line.")
        return find_request(batch[0], (*base, "requests", 0))
    if body.get("previous_response_id") or isinstance(body.get("prompt"), dict):
        return Found(Shape.RESPONSES, body, base, (*base, "input"), [])
    if "tools" in body:
        return Found(Shape.CHAT_COMPLETIONS, body, base, (*base, "messages"), [])
    raise ExplorerError(f"There are no messages in this JSON. {SHAPES}")


def is_request(value: Any) -> bool:
    """Whether this is a whole request or record, and not a message or a tool."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict) and not is_tool(value[0])
    if not isinstance(value, dict) or "role" in value:
        return False
    return _listed(value) is not None or any(is_request(as_object(value.get(key))) for key in WRAPPERS if key in value)


def _listed(body: Json) -> tuple[Shape, str] | None:
    """The shape, and the key that has the messages."""
    if trl.is_preference(body):
        return Shape.TRL, trl.list_key(body)
    if isinstance(body.get("messages"), list | str):
        return _shape_of_messages(body, as_list(body["messages"])), "messages"
    if body.get("contents") is not None:
        return Shape.GEMINI, "contents"
    if isinstance(body.get("input"), list | str):
        return Shape.RESPONSES, "input"
    for key in sharegpt.LIST_KEYS:
        if isinstance(body.get(key), list):
            return Shape.SHAREGPT, key
    if trl.is_record(body):
        return Shape.TRL, trl.list_key(body)
    if isinstance(body.get("prompt"), str) and "model" in body and body.keys() & (OLLAMA_KEYS | {"images", "system"}):
        return Shape.OLLAMA, "prompt"
    return None


def _shape_of_messages(body: Json, items: list[Any]) -> Shape:
    """Most shapes call their list `messages`. One that mixes them is read as Chat Completions, which allows that."""
    messages = [item for item in items if isinstance(item, dict)]
    settings = {key for key, value in body.items() if value is not None}
    keys = {key for message in messages for key, value in message.items() if value is not None}
    contents = [message["content"] for message in messages if isinstance(message.get("content"), list)]
    blocks = [block for content in contents for block in content if isinstance(block, dict)]
    types = {as_name(block.get("type")) for block in blocks}
    tools = [as_object(tool) for tool in as_list(body.get("tools"))]

    if "from" in keys:
        return Shape.SHAREGPT
    if keys and keys <= {"role", "parts"} and not any("type" in as_object(part) for part in _parts(messages)):
        return Shape.GEMINI if "parts" in keys else Shape.CHAT_COMPLETIONS
    if any("role" not in message and "type" in message for message in messages) or (
        not body and types & {"input_text", "input_image", "input_file", "output_text"}
    ):
        return Shape.RESPONSES
    if settings & OLLAMA_KEYS or keys & {"images", "tool_name"}:
        return Shape.OLLAMA
    if settings & BEDROCK_KEYS or any(_is_bedrock_block(block) for block in blocks):
        return Shape.BEDROCK
    has_only_bare_texts = bool(blocks) and len(contents) == len(messages) and all(list(b) == ["text"] for b in blocks)
    if has_only_bare_texts and keys == {"role", "content"} and settings <= {"messages", "system"}:
        return Shape.BEDROCK

    has_openai_messages = (
        not keys <= {"role", "content", "clear_at", "output_config"}
        or any(message.get("role") not in ANTHROPIC_ROLES for message in messages)
        or bool(types & (openai_common.PARTS.keys() - {"text"}))
        or any(block.get("type") in ("image", None) and "source" not in block for block in blocks)
    )
    has_openai_tools = isinstance(body.get("tool_choice"), str) or any("function" in tool for tool in tools)
    if has_openai_messages or has_openai_tools or settings & OPENAI_KEYS:
        return Shape.CHAT_COMPLETIONS
    if (
        settings & ANTHROPIC_KEYS
        or "claude" in as_name(body.get("model"))
        or types & (anthropic.BLOCKS.keys() - {"text"})
        or any("input_schema" in tool or as_name(tool.get("type"))[-8:].isdigit() for tool in tools)
    ):
        return Shape.ANTHROPIC
    return Shape.CHAT_COMPLETIONS


def _parts(messages: list[Json]) -> list[Any]:
    return [part for message in messages for part in as_list(message.get("parts"))]


def _is_bedrock_block(block: Json) -> bool:
    kinds = (*bedrock.BLOCKS, "image", "video", "cachePoint")
    return "type" not in block and any(isinstance(block.get(kind), dict) for kind in kinds)
