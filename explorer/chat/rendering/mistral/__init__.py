"""Mistral's chat encodings, v1 to v15. The tests hold them equal to mistral-common, which is slow to import and run."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from explorer.chat.conversation import SYSTEM_ROLES, Conversation, Json, as_text, function_of, is_text, text_of
from explorer.chat.images.grids import Grid, within_side
from explorer.chat.rendered import Control, Rendered
from explorer.chat.rendering.mistral.files import MistralSettings
from explorer.chat.rendering.mistral.thoughts import is_thought
from explorer.chat.rendering.mistral.validation import NO_ID, refuse, role_of
from explorer.core.errors import ExplorerError

Pieces = Iterable[str | Control]
#: A stretch of a message: a text, or the part that holds an image or a thought.
Chunk = str | Json

BETWEEN_MESSAGES = "\n\n"
END_OF_REPLY = Control("</s>")
ANY_JSON = {"anyOf": [{"type": "object"}, {"type": "array"}]}


class Turn(NamedTuple):
    """Consecutive user or assistant messages, which become one, or a single system or tool message."""

    role: str
    messages: Sequence[Json]
    calls: Sequence[Json] = ()


@dataclass(frozen=True)
class MistralRenderer:
    settings: MistralSettings
    #: Whether the vocabulary has [THINK] and [/THINK].
    has_think_tokens: bool

    def __call__(self, conversation: Conversation) -> Rendered:
        return Rendered.of_pieces([Control("<s>"), *self._pieces(conversation)])

    @property
    def image_roles(self) -> tuple[str, ...]:
        if self.settings.image_sizes is None:
            return ()
        return ("user", "tool") if self.settings.version >= 15 else ("user",)

    @property
    def thinking_roles(self) -> tuple[str, ...]:
        if not self.has_think_tokens or self.settings.version < 13:
            return ()
        return ("assistant",) if self.settings.version >= 15 else ("system", "assistant")

    def image_grid(self, width: int, height: int) -> Grid:
        assert self.settings.image_sizes
        return within_side(width, height, *self.settings.image_sizes, rounds=True)

    def _pieces(self, conversation: Conversation) -> Pieces:
        version, turns = self.settings.version, self._turns(conversation.messages)
        last = conversation.messages[-1]
        if conversation.continue_final_message and last["role"] != "assistant":
            raise ExplorerError("Mistral's encoding can continue only an assistant's message. End with one.")
        is_open = bool(conversation.continue_final_message) or last.get("prefix") is True
        questions = [number for number, turn in enumerate(turns) if turn.role == "user"] or [-1]
        # Before v7 the system prompt is part of a question.
        system = self._system_text(conversation.messages) if version < 7 else ""
        with_system = questions[0] if version == 1 else questions[-1]
        with_tools = questions[0] if version >= 13 else questions[-1]
        preamble = list(self._preamble(conversation))
        for number, turn in enumerate(turns):
            is_tool_use = turn.role == "tool" or turn.calls
            if is_tool_use and version == 1:
                refuse("v1 has no tool calls. Use a later tokenizer.")
            if is_tool_use and version == 2 and number < questions[-1]:
                continue
            if turn.role == "user":
                if number == with_tools and version > 1:
                    yield from preamble
                yield from self._question(turn, system if number == with_system else "")
            elif turn.role == "assistant":
                yield from self._reply(turn)
                if not (is_open and number == len(turns) - 1):
                    yield END_OF_REPLY
            elif turn.role == "tool":
                if version == 2 and turns[number - 1].role == "tool":
                    refuse("v2 takes one tool result for each reply. Use a later tokenizer.")
                yield from _between("TOOL_RESULTS", self._result(turn))
            else:
                yield from _between("SYSTEM_PROMPT", self._written(self._chunks(turn)))

    def _turns(self, messages: Sequence[Json]) -> list[Turn]:
        turns: list[Turn] = []
        call_order: dict[str, int] = {}
        for role, group in groupby(messages, role_of):
            run = list(group)
            if role in ("user", "assistant"):
                calls: list[Json] = []
                for message in run:
                    calls += message.get("tool_calls", ())
                turns.append(Turn(role, run, calls))
                if calls:
                    call_order = {call["id"]: place for place, call in enumerate(calls)}
            elif role == "tool" or self.settings.version >= 7:
                if role == "tool" and self.settings.version >= 11:
                    # Results go in the order of their calls.
                    run.sort(key=lambda message: call_order.get(message["tool_call_id"], len(call_order)))
                turns += [Turn(role, [message]) for message in run]
        if not turns or (self.settings.version < 7 and turns[0].role != "user"):
            turns.insert(0, Turn("user", []))
        return turns

    def _system_text(self, messages: Sequence[Json]) -> str:
        given = [Turn("system", [m]) for m in messages if m["role"] in SYSTEM_ROLES and m.get("content")]
        return BETWEEN_MESSAGES.join(map(self._text, given))

    def _preamble(self, conversation: Conversation) -> Pieces:
        if conversation.tools:
            tools = [{"type": "function", "function": _function(tool)} for tool in conversation.tools]
            yield from _between("AVAILABLE_TOOLS", [as_text(tools)])
        chosen: Json = {}
        if self.settings.reads_schema and conversation.schema:
            schema = conversation.schema.schema
            chosen["json_schema"] = ANY_JSON if schema is None else schema
        if self.settings.efforts:
            effort = conversation.variables.get("reasoning_effort") or self.settings.default_effort
            if effort not in self.settings.efforts:
                refuse(f"reasoning_effort is {effort!r:.40}. Give one of {', '.join(self.settings.efforts)}.")
            chosen["reasoning_effort"] = effort
        if chosen:
            yield from _between("MODEL_SETTINGS", [as_text(chosen)])

    def _question(self, turn: Turn, system: str) -> Pieces:
        opening = system + BETWEEN_MESSAGES if system else ""
        if self.settings.version == 1:
            return [f"[INST] {opening}{self._text(turn)} [/INST]"]
        chunks = self._chunks(turn) or [""]
        if len(chunks) == 1 and isinstance(chunks[0], str):
            return _between("INST", [opening + chunks[0]])
        if len(chunks) == 2 and isinstance(chunks[0], str):
            chunks.reverse()  # A lone image goes before its text.
        return _between("INST", [opening, *self._written(chunks)])

    def _reply(self, turn: Turn) -> Pieces:
        version, chunks = self.settings.version, self._chunks(turn)
        if turn.calls and version < 7:
            # These versions have no place for text beside a call. The loss is reported as content-dropped.
            chunks = []
        if not chunks and not turn.calls:
            refuse("A reply has neither text nor a tool call. Write one, or remove the message.")
        if len(chunks) == 1 and isinstance(chunks[0], str) and version > 1:
            chunks = [chunks[0].rstrip(" ")]
        return [*self._written(chunks), *self._calls(turn.calls)] if turn.calls else self._written(chunks)

    def _calls(self, calls: Sequence[Json]) -> Pieces:
        version = self.settings.version
        described = [
            {"name": function_of(call).get("name", ""), "arguments": _parsed(as_text(function_of(call)["arguments"]))}
            | ({"id": call["id"]} if 3 <= version < 13 and call["id"] != NO_ID else {})
            for call in calls
        ]
        if version < 11:
            yield from (Control("[TOOL_CALLS]"), as_text(described))
            return
        for call in described:
            yield from (Control("[TOOL_CALLS]"), call["name"])
            if "id" in call:
                yield from (Control("[CALL_ID]"), call["id"])
            yield from (Control("[ARGS]"), json.dumps(call["arguments"], ensure_ascii=False))

    def _result(self, turn: Turn) -> Pieces:
        version, (message,) = self.settings.version, turn.messages
        if version == 2:
            yield as_text([{"name": message.get("name"), "content": _parsed(self._text(turn))}])
        elif version == 3:
            yield as_text({"content": _parsed(self._text(turn)), "call_id": message["tool_call_id"]})
        else:
            if version < 13:
                yield from (message["tool_call_id"], Control("[TOOL_CONTENT]"))
            yield from self._written(self._chunks(turn))

    def _text(self, turn: Turn) -> str:
        """Of a turn that can hold nothing else."""
        return "".join(map(str, self._chunks(turn)))

    def _chunks(self, turn: Turn) -> list[Chunk]:
        """With neighbouring texts joined, and empty ones left out."""
        if len(turn.messages) == 1 and turn.messages[0].keys() == {"role", "content"}:
            # Nearly every turn of a long conversation.
            content = turn.messages[0]["content"]
            if content and isinstance(content, str):
                return [content]
        between_parts = "" if self.settings.version >= 15 else BETWEEN_MESSAGES
        chunks: list[Chunk] = []
        texts: list[str] = []
        for message in turn.messages:
            separator = BETWEEN_MESSAGES
            for chunk in filter(None, self._parts(turn.role, message)):
                if isinstance(chunk, str):
                    texts += [separator, chunk] if texts else [chunk]
                    separator = between_parts
                else:
                    chunks += ["".join(texts), chunk]
                    texts = []
        return [chunk for chunk in [*chunks, "".join(texts)] if chunk]

    def _parts(self, role: str, message: Json) -> Iterator[Chunk]:
        if not isinstance(content := message.get("content"), list):
            yield text_of(message)
            return
        for part in content:
            if is_text(part):
                yield part if is_thought(part) else part["text"]
            elif "width" in part and role in self.image_roles:
                yield part

    def _written(self, chunks: Sequence[Chunk]) -> Pieces:
        for chunk in chunks:
            if isinstance(chunk, str):
                yield chunk
            elif is_thought(chunk):
                yield from (Control("[THINK]"), chunk["text"])
                if chunk["closed"]:
                    yield Control("[/THINK]")
            else:
                rows, columns = self.image_grid(chunk["width"], chunk["height"])
                row = Control("[IMG]", columns, chunk["place"])
                yield from [row, Control("[IMG_BREAK]", 1, chunk["place"])] * (rows - 1)
                yield from (row, Control("[IMG_END]", 1, chunk["place"]))


def _between(tag: str, pieces: Pieces) -> Pieces:
    opening, closing = _tags(tag)
    return opening, *pieces, closing


@cache
def _tags(tag: str) -> tuple[Control, Control]:
    return Control(f"[{tag}]"), Control(f"[/{tag}]")


def _function(tool: Json) -> Json:
    function = function_of(tool)
    return {
        "name": function.get("name", tool.get("type")),
        "description": function.get("description") or "",
        "parameters": function.get("parameters") or {},
    }


def _parsed(text: str) -> Any:
    """Arguments and results are written as the JSON that they hold, if they do. An empty one is {}."""
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text
