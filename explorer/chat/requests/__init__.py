"""Read a request in any vendor's shape. All that it holds is counted, known to cost nothing, or listed as uncounted.

`detection` tells the shape, that shape's module writes to a `Reader`, and the result is a `Request`. Each text keeps
its path in the source, so `editing` changes a request without rewriting it.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from explorer.chat.conversation import Conversation, Json, is_text
from explorer.chat.requests import anthropic, bedrock, chat_completions, gemini, ollama, responses, sharegpt, trl
from explorer.chat.requests.detection import find_request, is_request
from explorer.chat.requests.paths import JsonPath, value_at
from explorer.chat.requests.reader import SHAPES, Reader
from explorer.chat.requests.request import (
    Image,
    MessageDetail,
    ReadOptions,
    Request,
    Shape,
    Thinking,
    ToolChoice,
    ToolDetail,
)
from explorer.chat.requests.tools import read_given_tools
from explorer.chat.requests.values import Copier, as_object, objects, parsed, plain
from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten

__all__ = [
    "Image",
    "MessageDetail",
    "Request",
    "Shape",
    "Thinking",
    "ToolChoice",
    "ToolDetail",
    "is_request",
    "plain",
    "read_examples",
    "read_request",
    "with_source",
]

READERS: dict[Shape, Callable[[Reader, Any, JsonPath], None]] = {
    Shape.CHAT_COMPLETIONS: chat_completions.read,
    Shape.RESPONSES: responses.read,
    Shape.ANTHROPIC: anthropic.read,
    Shape.GEMINI: gemini.read,
    Shape.BEDROCK: bedrock.read,
    Shape.OLLAMA: ollama.read,
    Shape.SHAREGPT: sharegpt.read,
    Shape.TRL: trl.read,
}
#: What wraps a request is not sent, but these are meant for the model.
BESIDE_A_REQUEST = ("system", "tools")


def read_request(
    given: Any, *, tools: Any = None, documents: Any = None, ends_open: bool | None = True, folder: Path | None = None
) -> Request:
    """From JSON text or its value. `tools` and `documents` replace the request's own.

    `ends_open` is whether to add the generation prompt if the request doesn't say. With None, a conversation that
    ends with the assistant is taken for a training example, and gets none. An image given by its path is opened only
    if there is a `folder` to look in.
    """
    replaced = plain({"tools": tools, "documents": documents})
    return _read(*_source(given), ReadOptions(replaced["tools"], replaced["documents"], ends_open, folder))


def read_examples(
    record: Any, *, tools: Any = None, documents: Any = None, folder: Path | None = None
) -> list[Request]:
    """A data set's record as one conversation, or as two if it has a chosen and a rejected reply."""
    source, has_media = _source(record)
    replaced = plain({"tools": tools, "documents": documents})
    options = ReadOptions(replaced["tools"], replaced["documents"], None, folder, is_example=True)
    columns = as_object(source)
    variants = trl.VARIANTS if trl.is_preference(columns) or trl.is_openai_preference(columns) else [""]
    return [_read(source, has_media, replace(options, variant=variant)) for variant in variants]


def with_source(request: Request, source: Any) -> Request:
    """The request with other messages, and with every setting that was applied to it since it was read."""
    changed = _read(*_source(source), request.options, request.shape)
    return replace(changed, conversation=replace(request.conversation, messages=changed.conversation.messages))


def _source(given: Any) -> tuple[Any, bool]:
    """The request as JSON values, and whether it also holds bytes or images."""
    if isinstance(given, PurePath) or (isinstance(given, str) and given.strip() and not re.search(r"[\[{]", given)):
        raise ExplorerError(f"{shorten(str(given), 40)!r} is a text or a file's name, and not a request. {SHAPES}")
    copier = Copier(keep_media=True)
    source = parsed(given.removeprefix("\ufeff"), "The request") if isinstance(given, str) else copier.copy(given)
    is_one_message = isinstance(source, dict) and "role" in source
    return [source] if is_one_message else source, copier.has_media


def _read(source: Any, has_media: bool, options: ReadOptions, shape: Shape | None = None) -> Request:
    found = find_request(source)
    shape = shape or found.shape
    # A batch line is a request, even in a file of examples.
    reader = Reader(found.body, found.base, replace(options, is_example=False) if found.base else options)
    READERS[shape](reader, found.items, found.path)
    beside = [*BESIDE_A_REQUEST]
    if trl.is_openai_preference(as_object(source)):
        trl.read_openai_reply(reader, source)
    else:
        beside += trl.OPENAI_REPLIES.values()
    for depth in range(len(found.base)):
        wrapper = found.base[:depth]
        for key in beside:
            if value_at(source, (*wrapper, key)):
                reader.skip((*wrapper, key), "a key that is outside the request", "key")
    if options.tools is not None:
        read_given_tools(reader)
    return Request(
        _conversation(reader, has_media),
        source,
        found.path,
        tuple(reader.origins),
        reserve=next(iter(reader.reserves.values()), 0),
        reserve_paths=tuple(reader.reserves),
        context_window=reader.context_window,
        shape=shape,
        model=reader.model or None,
        body=found.body,
        uncounted=tuple(reader.uncounted),
        vendor_only=tuple(reader.vendor_only),
        images=tuple(reader.images),
        details=tuple(reader.details),
        tool_details=tuple(reader.tool_details),
        tool_choice=reader.tool_choice,
        thinking=reader.thinking,
        prompt_messages=reader.prompt_messages,
        is_plain_text=reader.is_plain_text,
        options=options,
    )


def _conversation(reader: Reader, has_media: bool) -> Conversation:
    body, options, messages, tools = reader.body, reader.options, reader.messages, reader.tools
    variables = body.get("chat_template_kwargs") or {}
    if not isinstance(variables, dict):
        raise ExplorerError('chat_template_kwargs must be an object, such as {"enable_thinking": false}.')
    documents = _documents(body.get("documents") if options.documents is None else options.documents)
    if has_media:
        messages, tools, documents, variables = plain([messages, tools, documents, variables])
    ends_open = options.ends_open
    if ends_open is None:
        ends_open = not messages or messages[-1]["role"] != "assistant"
    is_prefill = reader.takes_prefill and not reader.options.is_example and _ends_in_assistant_text(messages)
    continued = bool(body.get("continue_final_message", is_prefill and not body.get("add_generation_prompt")))
    opened = bool(body.get("add_generation_prompt", ends_open)) and not continued
    return Conversation(messages, tools, documents, reader.variables | variables, opened, continued, reader.schema)


def _ends_in_assistant_text(messages: list[Json]) -> bool:
    if not messages or messages[-1]["role"] != "assistant" or "tool_calls" in messages[-1]:
        return False
    content = messages[-1].get("content")
    return isinstance(content, str) or (isinstance(content, list) and bool(content) and is_text(content[-1]))


def _documents(documents: Any) -> list[Json] | None:
    if isinstance(documents, list):
        documents = [{"text": each} if isinstance(each, str) else each for each in documents]
    return objects(documents, "documents")
