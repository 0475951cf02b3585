"""What every shape's module writes to: it collects messages, and lists whatever can't be counted."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from explorer.chat.conversation import Json, Schema, Uncounted, UncountedKind
from explorer.chat.requests import media
from explorer.chat.requests.paths import JsonPath, place_of, value_at
from explorer.chat.requests.request import (
    Image,
    MessageDetail,
    ReadOptions,
    ReasoningKind,
    Thinking,
    ToolChoice,
    ToolDetail,
)
from explorer.chat.requests.values import arguments_of, as_name, json_text, names
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten

SHAPES = 'Give a list such as [{"role": "user", "content": "Hi"}], or a request as its vendor\'s API takes it.'
#: As 20, 20.0 or "20". Anything else, such as llama.cpp's -1, sets no length.
WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0)?")
UNKNOWN_KEY = "a key that is not known"
STORED_FILE = "a file that the vendor stores"
STORED_TURNS = "earlier turns that the vendor stores"
HOSTED_TOOL = "a tool whose definition only the vendor knows"
TOOL_CHANGE = "a change of tools, whose wording only the vendor knows"
#: A data set's other columns only describe a record, but a trainer or a client sends these to the model.
SENT_COLUMNS = names("image images video videos audios completion extra_body")

ReadBlock = Callable[["Reader", Json, JsonPath], None]


class Reader:
    def __init__(self, body: Json, base: JsonPath, options: ReadOptions) -> None:
        self.body, self.base, self.options = body, base, options
        self.messages: list[Json] = []
        self.details: list[MessageDetail] = []
        self.origins: list[list[int]] = []
        self.images: list[Image] = []
        self.uncounted: list[Uncounted] = []
        self.vendor_only: list[Uncounted] = []
        self.tools: list[Json] | None = None
        self.tool_details: list[ToolDetail] = []
        self.tool_choice: ToolChoice | None = None
        self.thinking = Thinking()
        self.schema: Schema | None = None
        self.variables: Json = {}
        self.model = as_name(body.get("model"))
        self.context_window: int | None = None
        self.reserves: dict[JsonPath, int] = {}
        #: Whether the API goes on from a last message by the assistant.
        self.takes_prefill = False
        self.prompt_messages: int | None = None
        self.is_plain_text = False
        self._role = ""
        self._item: JsonPath = ()
        self._is_listed = False
        self._item_count = 0
        self._is_open = False
        self._in_result = False

    # Items and messages

    def items(self, given: Any, path: JsonPath) -> Iterator[tuple[Json, JsonPath]]:
        """Each object in a list of messages, less its nulls."""
        if not isinstance(given, list):
            raise ExplorerError(f"The request's messages are not a list. {SHAPES}")
        limits.CHAT_ITEMS.check(len(given))
        for number, item in enumerate(given):
            if not isinstance(item, dict):
                raise ExplorerError(f"Item {number} of the messages is not an object. {SHAPES}")
            yield {key: value for key, value in item.items() if value is not None}, (*path, number)

    def role(self, item: Json, path: JsonPath) -> str:
        role = item.get("role")
        if not isinstance(role, str):
            raise ExplorerError(f'{place_of(path)} has no role. Add one, such as "role": "user".')
        return role

    @contextmanager
    def item(self, role: str, path: JsonPath, *, joins: bool = False, is_listed: bool = True) -> Iterator[None]:
        """Read one item, which gives at least one message. With `joins`, it goes on with the last one of its role."""
        self._role, self._item, self._is_listed = role, path, is_listed
        before = len(self.messages)
        if is_listed:
            self._item_count += 1
        self._is_open = joins and bool(self.messages) and self.messages[-1]["role"] == role
        if self._is_open:
            self._add_origin()
        yield
        if not self._is_open and len(self.messages) == before:
            self.message()
        self._role, self._is_open = "", False

    def system(self, given: Any, path: JsonPath, read_block: ReadBlock) -> None:
        """A system prompt that is given beside the list of messages."""
        if given not in (None, "", []):
            with self.item("system", path, is_listed=False):
                self.content(given, path, read_block)

    def is_reading(self, role: str) -> bool:
        return self._role == role

    def message(self) -> Json:
        """The message being read. A block that follows a tool's result starts a new one."""
        if not self._is_open:
            self._begin(self._role)
        return self.messages[-1]

    def detail(self) -> MessageDetail:
        self.message()
        return self.details[-1]

    def _begin(self, role: str) -> None:
        self.messages.append({"role": role})
        self.details.append(MessageDetail())
        self.origins.append([])
        limits.CHAT_ITEMS.check(len(self.messages))
        self._is_open = True
        self._add_origin()

    def _add_origin(self) -> None:
        self.details[-1].items.append(self._item)
        if self._is_listed:
            self.origins[-1].append(self._item_count - 1)

    # Content

    def content(self, given: Any, path: JsonPath, read_block: ReadBlock) -> None:
        """A text, or a list of blocks."""
        if isinstance(given, dict):
            read_block(self, given, path)
        elif isinstance(given, list):
            limits.CHAT_ITEMS.check(len(given))
            if not given:
                self.message().setdefault("content", [])
            for number, block in enumerate(given):
                self.block(block, (*path, number), read_block)
        elif given is not None:
            self.whole_text(given, path)

    def block(self, block: Any, path: JsonPath, read_block: ReadBlock) -> None:
        is_nested = self._in_result
        if isinstance(block, dict):
            read_block(self, block, path)
        elif hasattr(block, "getbands"):
            # Gemini's SDK takes a Pillow image as a part.
            self.image(block, path)
        elif block is None or isinstance(block, str | int | float):
            self.text(block, path)
        else:
            self.skip(path, f"a {type(block).__name__} where a block should be", "key")
        if self.details and not is_nested:
            self.details[-1].blocks.append(path)

    def whole_text(self, given: Any, path: JsonPath | None) -> None:
        """Content that is one text, and stays one unless something is added to it."""
        message = self.message()
        if "content" in message:
            self.text(given, path)
            return
        message["content"] = json_text(given)
        self.editable(given, path)

    def text(self, given: Any, path: JsonPath | None = None) -> None:
        """One text part. With its path, it can be edited."""
        if given is not None:
            self._part({"type": "text", "text": json_text(given)})
            self.editable(given, path)

    def editable(self, given: Any, path: JsonPath | None) -> None:
        if path is not None and isinstance(given, str):
            self.detail().texts.append(path)

    def _part(self, part: Json) -> None:
        message = self.message()
        content = message.get("content")
        if not isinstance(content, list):
            content = message["content"] = [{"type": "text", "text": json_text(content)}] if content else []
        content.append(part)

    def image(self, given: Any, path: JsonPath, *keys: str, detail: Any = None, why: str = "") -> None:
        """The block at `path` holds `given` under `keys`. `why` says that it is not the image itself."""
        part: Json = {"type": "image", "place": place_of(path)}
        if not why:
            try:
                part["width"], part["height"] = media.image_size(given, self.options.folder)
            except media.UnsizedImageError as error:
                why = str(error)
        if as_name(detail):
            part["detail"] = detail
        self._part(part)
        size = part.get("width"), part.get("height")
        self.images.append(Image(part["place"], len(self.messages) - 1, *size, part.get("detail"), (*path, *keys)))
        if why:
            self.skip(path, why, "image")

    def recording(self, kind: str, path: JsonPath) -> None:
        """Audio or video. A template may still write a placeholder for it."""
        self._part({"type": kind})
        self.skip(path, f"{kind}, whose length is not measured", "file")

    def file(self, given: Any, media_type: str, path: JsonPath) -> None:
        """An attached file, as base64 or bytes, or None if the request only refers to it."""
        if (text := media.text_file(given, media_type)) is not None:
            self.text(text)
        elif given is None:
            self.skip(path, "a file that is not in the request", "file")
        else:
            self.skip(path, "a PDF or another file that the vendor converts", "file")

    def reasoning(self, text: Any, kind: ReasoningKind = "plain") -> None:
        message, detail = self.message(), self.detail()
        message["reasoning_content"] = as_name(message.get("reasoning_content")) + json_text(text or "")
        if detail.reasoning != "encrypted":
            detail.reasoning = kind

    def encrypted_reasoning(self, path: JsonPath) -> None:
        self.detail().reasoning = "encrypted"
        self.skip(path, "reasoning that only the vendor can read", "reasoning")

    def summary(self) -> None:
        detail = self.detail()
        detail.is_summary = detail.is_pinned = True

    # Calls and results

    def call(self, call_id: Any, name: Any, arguments: Any) -> None:
        call = {"type": "function", "function": {"name": name or "", "arguments": arguments_of(arguments)}}
        self.add_call(call if call_id is None else {"id": call_id} | call, arguments)

    def add_call(self, call: Json, written: Any) -> None:
        """A call in the Chat Completions shape, and its arguments as they were written."""
        self.message().setdefault("tool_calls", []).append(call)
        detail = self.detail()
        detail.arguments.append(json_text({} if written is None else written))
        if call.get("id"):
            detail.ids.append(str(call["id"]))

    @contextmanager
    def result(self, call_id: Any, *, name: Any = None, is_error: bool = False) -> Iterator[None]:
        """What is read inside this is a tool's message."""
        was_in_result = self._in_result
        self._begin("tool")
        message, self._in_result = self.message(), True
        self.detail().is_error = is_error
        if call_id is not None:
            message["tool_call_id"] = call_id
            self.refer_to(call_id)
        if name:
            message["name"] = name
        yield
        if not message.get("content"):
            message["content"] = ""
        self._is_open, self._in_result = False, was_in_result

    def refer_to(self, earlier_id: Any) -> None:
        if earlier_id:
            self.detail().refers_to.append(str(earlier_id))

    # Settings

    def reserve(self, *keys: str) -> None:
        given = value_at(self.body, keys)
        if isinstance(given, int | float | str) and (found := WHOLE_NUMBER.fullmatch(str(given))):
            self.reserves[(*self.base, *keys)] = int(found[1])

    def settings(self, known: Collection[str], uncounted: Mapping[str, tuple[str, UncountedKind]]) -> None:
        """Account for each key of the request itself. `uncounted` has those that bring in what it doesn't hold."""
        for key, (why, kind) in uncounted.items():
            if self.body.get(key) not in (None, "", []):
                self.skip((*self.base, key), why, kind)
        others = {key: value for key, value in self.body.items() if key not in uncounted}
        if self.options.is_example:
            others = {key: value for key, value in others.items() if key in SENT_COLUMNS}
        self.keys(others, self.base, known)

    # What can't be counted

    def skip(self, path: JsonPath, why: str, kind: UncountedKind = "other") -> None:
        message = None
        if self._role:
            # It goes with the item's latest message, and makes one only if the item has none yet.
            if not self.details or self.details[-1].items[-1] != self._item:
                self.message()
            message = len(self.messages) - 1
        self.uncounted.append(Uncounted(place_of(path), why, kind, message))

    def keys(self, given: Json, path: JsonPath, known: Collection[str]) -> None:
        """List each key that is not known, unless it is empty."""
        for key, value in given.items():
            if key not in known and value is not None and not (isinstance(value, str | list | dict) and not value):
                self.skip((*path, key), UNKNOWN_KEY, "key")

    def template_keys(self, given: Json, path: JsonPath, keys: Iterable[str]) -> None:
        """List those of `keys` that are given. They are counted only by a format that reads them."""
        for key in keys:
            if given.get(key):
                self.skip((*path, key), "a key that only some chat templates read", "template_key")

    def unknown_block(self, block: Json, path: JsonPath) -> None:
        kind = shorten(as_name(block.get("type")) or next(iter(block), ""), 60)
        self.skip(path, f"a block of a type that is not known ({kind})", "key")
