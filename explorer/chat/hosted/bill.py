"""A hosted model's count, item by item, and the parts of counting that all vendors share."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from explorer.chat.conversation import Json, PartKind, Uncounted, as_text, function_of, is_text
from explorer.chat.hosted.images import ImageFormula
from explorer.chat.requests import Request, ToolDetail
from explorer.core import limits
from explorer.core.wording import counted


@dataclass(frozen=True)
class Item:
    """It costs the tokens of its text, encoded alone, plus its overhead."""

    kind: PartKind
    #: Which message, tool, document or image, from 0.
    index: int | None
    text: str = ""
    overhead: int = 0
    #: What the overhead is for.
    label: str = ""


@dataclass
class Bill:
    #: In the order that the model reads them.
    items: list[Item] = field(default_factory=list)
    #: What can't be counted for this model, besides what the request itself lists.
    uncounted: list[Uncounted] = field(default_factory=list)
    #: Those that the request lists as uncounted, and that cost nothing here.
    free: list[Uncounted] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class BillWriter:
    def __init__(self, request: Request, model_name: str, image_rule: ImageFormula | None) -> None:
        self.request, self.conversation = request, request.conversation
        self.bill = Bill()
        self._model_name, self._image_rule = model_name, image_rule
        self._images_seen = self._text_size = 0
        self._called = {
            str(call.get("id")): name_of(call) for each in self.conversation.messages for call in calls_of(each)
        }
        self._uncounted_in: dict[int | None, list[Uncounted]] = {}
        for item in request.uncounted:
            self._uncounted_in.setdefault(item.message, []).append(item)
        roles = [message["role"] for message in self.conversation.messages]
        #: The last message of the user's. What follows it is the turn in progress.
        self.last_question = max((index for index, role in enumerate(roles) if role == "user"), default=-1)

    def text(self, kind: PartKind, index: int | None, text: str) -> None:
        self._text_size += len(text)
        limits.TEXT.check(self._text_size)
        if text:
            self.bill.items.append(Item(kind, index, text))

    def overhead(self, tokens: int, label: str, kind: PartKind = "template", index: int | None = None) -> None:
        if tokens:
            self.bill.items.append(Item(kind, index, overhead=tokens, label=label))

    def content(self, index: int, *, image_markers: int = 0, separator: int = 0) -> None:
        """A message's texts and images. `separator` is the cost of each break between two texts."""
        follows_text = False
        for part in parts_of(self.conversation.messages[index]):
            if is_text(part):
                if follows_text:
                    self.overhead(separator, "break between texts")
                self.text("message", index, part["text"])
            elif part.get("type") == "image":
                self._image(part, index, image_markers)
            follows_text = is_text(part)

    def images(self, index: int) -> None:
        """A message's images alone, where its text is counted in another form."""
        for part in parts_of(self.conversation.messages[index]):
            if part.get("type") == "image":
                self._image(part, index, 0)

    def skip(self, index: int) -> None:
        """Pass over a message that the vendor ignores."""
        self._images_seen += sum(part.get("type") == "image" for part in parts_of(self.conversation.messages[index]))
        self.bill.free += self._uncounted_in.get(index, [])

    def _image(self, part: Json, message: int, markers: int) -> None:
        number = self._images_seen
        self._images_seen += 1
        if not part.get("width") or not part.get("height"):
            return
        if self._image_rule is None:
            why = f"{self._model_name} takes no images"
            self.bill.uncounted.append(Uncounted(part.get("place", ""), why, "image", message))
            return
        tokens = self._image_rule.tokens(part["width"], part["height"], part.get("detail"))
        self.overhead(tokens, "image", "image", number)
        self.overhead(markers, "image markers")

    def shown_tools(self) -> Iterator[tuple[int, Json, ToolDetail]]:
        """Each tool that is in the prompt. A deferred one isn't, until a search has found it."""
        called = {name_of(call) for each in self.conversation.messages for call in calls_of(each)}
        deferred = 0
        tools = zip(self.conversation.tools or [], self.request.tool_details, strict=True)
        for index, (tool, detail) in enumerate(tools):
            if detail.deferred and name_of(tool) not in called:
                deferred += 1
            elif detail.kind != "hosted":
                yield index, function_of(tool), detail
        if deferred:
            self.bill.notes.append(
                f"Not in the prompt until a search finds them: {counted(deferred, 'deferred tool')}."
            )

    def documents(self) -> None:
        """No vendor takes these apart from the messages, so they count as they would if pasted in."""
        for index, document in enumerate(self.conversation.documents or []):
            self.text("document", index, "\n".join(as_text(value) for value in document.values()))

    def answered_tool(self, result: Json) -> str:
        """The name of the tool that gave a result."""
        return str(result.get("name") or self._called.get(str(result.get("tool_call_id")), ""))

    def drop_finished_reasoning(self) -> None:
        """For a model that isn't shown its reasoning from before the last question."""
        self.bill.free += [
            item
            for item in self.request.uncounted
            if item.kind == "reasoning" and item.message is not None and item.message < self.last_question
        ]


def parts_of(message: Json) -> list[Json]:
    content = message.get("content")
    if isinstance(content, list):
        return content
    return [] if content is None else [{"type": "text", "text": as_text(content)}]


def calls_of(message: Json) -> list[Json]:
    return list(message.get("tool_calls") or [])


def name_of(tool_or_call: Json) -> str:
    return str(function_of(tool_or_call).get("name", ""))


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
