"""A conversation in the one shape that templates take, and what turns it into a prompt."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten

Json = dict[str, Any]
PartKind = Literal["message", "tool", "document", "image", "schema", "template", "generation_prompt"]
UncountedKind = Literal["image", "reasoning", "tool", "file", "history", "key", "template_key", "other"]

SYSTEM_ROLES = ("system", "developer")
#: The names that a message's reasoning goes by. The first is the one that most templates read.
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")


class TemplateUnusableError(ExplorerError):
    """The template is missing, broken or endless, so there is no point in trying another conversation."""


class EmptyConversationError(ExplorerError):
    """There is nothing to count yet."""


@dataclass(frozen=True)
class Uncounted:
    """Something that a request sends, or refers to, whose tokens can't be counted."""

    #: A JSON path, such as "messages[0].content[1]".
    place: str
    why: str
    kind: UncountedKind = "other"
    #: The message that holds it, if one does.
    message: int | None = None

    def __str__(self) -> str:
        return f"{self.place}: {self.why}"


@dataclass(frozen=True)
class Schema:
    """The form that the reply must take."""

    #: None asks for any JSON.
    schema: Json | None
    name: str = ""
    description: str = ""
    strict: bool = False
    place: str = ""


@dataclass(frozen=True)
class Conversation:
    """What a template may see, in the Chat Completions shape.

    Content is text, or a list of parts. An image's part has its `place`, and its `width`, `height` and `detail` if
    they are known, but never its data. A tool call's arguments are an object, unless they aren't valid JSON.
    """

    messages: Sequence[Json]
    tools: Sequence[Json] | None = None
    documents: Sequence[Json] | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    add_generation_prompt: bool = True
    #: Or the name of the field to continue, such as "reasoning_content".
    continue_final_message: bool | str = False
    schema: Schema | None = None

    def label(self, kind: str, index: int) -> str:
        """How results name a message, a tool or a document."""
        if kind == "message":
            detail = self.messages[index]["role"]
        elif kind == "tool":
            tool = (self.tools or [])[index]
            detail = function_of(tool).get("name") or tool.get("type")
        else:
            detail = (self.documents or [])[index].get("title")
        if detail:
            return f"{kind}s[{index}] ({shorten(str(detail), 60)})"
        return f"{kind}s[{index}]"


def function_of(tool_or_call: Json) -> Json:
    inner = tool_or_call.get("function")
    return inner if isinstance(inner, dict) else tool_or_call


def with_function(tool_or_call: Json, **changes: Any) -> Json:
    changed = function_of(tool_or_call) | changes
    return changed if function_of(tool_or_call) is tool_or_call else tool_or_call | {"function": changed}


def is_text(part: Json) -> bool:
    return part.get("type") == "text"


def text_of(message: Json) -> str:
    """A message's content as one text. Parts are joined by newlines, as inference servers join them."""
    content = message.get("content", "")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if is_text(part))
    return as_text(content)


def reasoning_of(message: Json) -> Any:
    """Under whichever name the message has it."""
    return max((message[key] for key in REASONING_KEYS if key in message), key=bool, default="")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def variable_value(typed: str) -> Any:
    """A template variable as someone types it.

    >>> [variable_value(typed) for typed in ("False", "2", "26 Jul 2024", '["browser"]')]
    [False, 2, '26 Jul 2024', ['browser']]
    """
    word = typed.strip().lower()
    try:
        return json.loads(word if word in ("true", "false") else typed)
    except (ValueError, RecursionError):
        return typed
