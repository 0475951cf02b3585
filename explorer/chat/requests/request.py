"""A request in any shape, once it is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from explorer.chat.conversation import Conversation, Json, Uncounted
from explorer.chat.requests.paths import JsonPath, with_values

ReasoningKind = Literal["plain", "signed", "encrypted"]


class Shape(StrEnum):
    CHAT_COMPLETIONS = "Chat Completions"
    RESPONSES = "Responses"
    ANTHROPIC = "Anthropic"
    GEMINI = "Gemini"
    BEDROCK = "Bedrock Converse"
    OLLAMA = "Ollama"
    SHAREGPT = "ShareGPT"
    TRL = "TRL"


@dataclass(frozen=True)
class Image:
    place: str
    message: int
    #: None if the image isn't in the request, or can't be read.
    width: int | None
    height: int | None
    detail: str | None
    #: Where its data, URL or file id is.
    path: JsonPath


@dataclass(frozen=True)
class ToolDetail:
    """What a vendor knows about a tool, and a template doesn't."""

    kind: Literal["function", "custom", "hosted"]
    given: Json
    strict: bool = False
    deferred: bool = False
    examples: Any = None
    #: A custom tool's grammar.
    format: Json | None = None
    output_schema: Any = None
    namespace: str = ""
    namespace_description: str = ""


@dataclass(slots=True)
class MessageDetail:
    """What a vendor knows about a message and a template doesn't, and where the message is in the source."""

    #: Each call's arguments as they were written.
    arguments: list[str] = field(default_factory=list)
    #: A result that was given as an object.
    result: Any = None
    is_error: bool = False
    reasoning: ReasoningKind | None = None
    #: Whether it holds a compaction, which stands for earlier turns.
    is_summary: bool = False
    #: Whether it sets up the turns after it, as a summary or a change of tools does.
    is_pinned: bool = False
    #: The ids that later messages may refer to, and those of earlier messages that this one refers to.
    ids: list[str] = field(default_factory=list)
    refers_to: list[str] = field(default_factory=list)
    #: The items that it came from, its own blocks in them, and each text that may be edited.
    items: list[JsonPath] = field(default_factory=list)
    blocks: list[JsonPath] = field(default_factory=list)
    texts: list[JsonPath] = field(default_factory=list)


@dataclass(frozen=True)
class ToolChoice:
    mode: Literal["auto", "none", "required", "named"]
    #: The tools that the choice is limited to.
    names: tuple[str, ...] = ()
    parallel: bool | None = None


@dataclass(frozen=True)
class Thinking:
    #: The vendor's word, such as "enabled", "adaptive" or "disabled".
    mode: str | None = None
    budget: int | None = None
    effort: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    tools: Any = None
    documents: Any = None
    ends_open: bool | None = True
    folder: Path | None = None
    #: A record of a data set, whose other columns are never sent.
    is_example: bool = False
    #: Which reply of a preference record.
    variant: str = ""


@dataclass(frozen=True)
class Request:
    conversation: Conversation
    #: What was given, and the keys that lead to its list of messages.
    source: Any
    path: JsonPath
    #: For each message, the numbers of the items it came from: none for a system prompt given beside the list.
    origins: tuple[list[int], ...]
    #: The reply's length, if the request sets it, and each place where it does.
    reserve: int = 0
    reserve_paths: tuple[JsonPath, ...] = ()
    #: The window, if the request sets it.
    context_window: int | None = None
    shape: Shape = Shape.CHAT_COMPLETIONS
    model: str | None = None
    #: The request inside any batch wrapper.
    body: Json = field(default_factory=dict)
    uncounted: tuple[Uncounted, ...] = ()
    #: What a hosted model is shown, and no template has a place for.
    vendor_only: tuple[Uncounted, ...] = ()
    images: tuple[Image, ...] = ()
    details: tuple[MessageDetail, ...] = ()
    tool_details: tuple[ToolDetail, ...] = ()
    tool_choice: ToolChoice | None = None
    thinking: Thinking = Thinking()
    #: For a TRL record: how many messages are its prompt, and whether it is text that TRL puts through no template.
    prompt_messages: int | None = None
    is_plain_text: bool = False
    options: ReadOptions = ReadOptions()

    @property
    def variant(self) -> str:
        """Which reply of a preference record this is, "chosen" or "rejected". Empty for any other request."""
        return self.options.variant

    def with_variables(self, variables: Mapping[str, Any]) -> "Request":
        """With these template variables set over its own."""
        merged = {**self.conversation.variables, **variables}
        return replace(self, conversation=replace(self.conversation, variables=merged))

    def detail(self, index: int) -> MessageDetail:
        """An empty one for a message that was added after reading."""
        return self.details[index] if index < len(self.details) else MessageDetail()

    def without(self, dropped: Collection[int]) -> Any:
        """The source, less the items that these messages came from."""
        return with_values(self.source, {item: None for index in dropped for item in self.details[index].items})
