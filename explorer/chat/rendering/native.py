"""Chat encodings that are code and not a template: each lays a conversation out as texts and control tokens."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from explorer.chat.attribution.survey import Survey, survey
from explorer.chat.conversation import SYSTEM_ROLES, Conversation, Json, Rendered, as_text, function_of, text_of
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer

if TYPE_CHECKING:
    from explorer.chat.rendering.mistral import Rules

Pieces = Iterator[str | int]

CHATGLM3_ROLES = {"developer": "system", "tool": "observation"}
#: Tokens besides the text, from "How to count tokens with tiktoken" in OpenAI's cookbook.
PER_FUNCTION, PER_FUNCTION_CL100K, PER_PROPERTY_LIST, PER_PROPERTY, PER_ENUM_ITEM, AFTER_FUNCTIONS = 7, 10, 3, 3, 3, 12
ESTIMATE = (
    "This is an estimate: OpenAI publishes the overhead of messages and tools, but not their format. "
    "Spaces and newlines stand in for its markers."
)

_mistral_rules: WeakKeyDictionary[Tokenizer, "Rules"] = WeakKeyDictionary()


class NativeFormat:
    name: str
    source = None
    is_estimate = False

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def variables(self) -> tuple[str, ...]:
        return ()

    def prepared(self, conversation: Conversation) -> tuple[Conversation, list[str]]:
        return conversation, [ESTIMATE] * self.is_estimate

    def render(self, conversation: Conversation) -> Rendered:
        pieces = [piece for piece in self._pieces(conversation) if piece != ""]
        spellings = self.tokenizer.vocabulary.spellings
        return Rendered("".join(p if isinstance(p, str) else spellings[p] or "" for p in pieces), pieces=pieces)

    def survey(self, conversation: Conversation) -> Survey:
        return survey(self.render, conversation)

    def _pieces(self, conversation: Conversation) -> Pieces:
        raise NotImplementedError


class MistralFormat(NativeFormat):
    def __init__(self, tokenizer: Tokenizer) -> None:
        # Imported here because mistral-common is slow to import.
        from explorer.chat.rendering.mistral import Rules

        super().__init__(tokenizer)
        if tokenizer not in _mistral_rules:
            assert tokenizer.info.native_chat
            _mistral_rules[tokenizer] = Rules(tokenizer.info.native_chat)
        self._rules = _mistral_rules[tokenizer]
        self.name = f"Mistral's {self._rules.version.value} encoding"

    def variables(self) -> tuple[str, ...]:
        return self._rules.variables

    def prepared(self, conversation: Conversation) -> tuple[Conversation, list[str]]:
        conversation, notes = self._rules.prepared(conversation)
        self._rules.validate(self.tokenizer, conversation)
        return conversation, notes

    def _pieces(self, conversation: Conversation) -> Pieces:
        yield from self._rules.pieces(self.tokenizer, conversation)


class ChatGlm3Format(NativeFormat):
    name = "ChatGLM3's encoding"

    def _pieces(self, conversation: Conversation) -> Pieces:
        yield from (self._control("[gMASK]"), self._control("sop"))
        messages = list(conversation.messages)
        if conversation.tools:
            if messages[0]["role"] not in SYSTEM_ROLES:
                messages.insert(0, {"role": "system", "content": ""})
            messages[0] = messages[0] | {"tools": [function_of(tool) for tool in conversation.tools]}
        for message in messages:
            role, content = CHATGLM3_ROLES.get(message["role"], message["role"]), text_of(message)
            marker, calls = self._control(f"<|{role}|>"), message.get("tool_calls", [])
            if role == "system" and "tools" in message:
                content += "\n" + json.dumps(message["tools"], indent=4, ensure_ascii=False)
            if content or not calls:
                yield from (marker, f"{message.get('metadata', '')}\n", content)
            for call in map(function_of, calls):
                given = call["arguments"]
                arguments = ", ".join(f"{k}={v!r}" for k, v in given.items()) if isinstance(given, dict) else given
                yield from (marker, f"{call.get('name', '')}\n", f"```python\ntool_call({arguments})\n```")
        if conversation.add_generation_prompt:
            yield self._control("<|assistant|>")

    def _control(self, token: str) -> int:
        token_id = self.tokenizer.engine.token_id(token)
        if token_id is None:
            raise ExplorerError(f"ChatGLM3 has no {token}. Use the roles system, user, assistant and tool.")
        return token_id


class OpenAiFormat(NativeFormat):
    """Three tokens and the role for a message, one more for a name, and three to open the reply."""

    name = "OpenAI's published overhead"
    is_estimate = True

    def _pieces(self, conversation: Conversation) -> Pieces:
        if conversation.tools:
            yield from self._tools(conversation.tools)
        for index, message in enumerate(conversation.messages, 1):
            yield from ("\n", message["role"])
            if "name" in message:
                yield from (" ", as_text(message["name"]))
            yield from ("\n", text_of(message))
            for call in map(function_of, message.get("tool_calls", [])):
                yield from (as_text(call.get("name", "")), as_text(call["arguments"]))
            if not (conversation.continue_final_message and index == len(conversation.messages)):
                yield "\n"
        if conversation.add_generation_prompt:
            yield from ("\n", "assistant", "\n")

    def _tools(self, tools: Sequence[Json]) -> Pieces:
        # Each character of a run of spaces is yielded alone, and so is one token.
        is_cl100k = self.tokenizer.vocab_size < 150_000
        for function in map(function_of, tools):
            yield from "\n".ljust(PER_FUNCTION_CL100K if is_cl100k else PER_FUNCTION)
            yield f"{function.get('name', '')}:{_described(function)}"
            properties = _object(_object(function.get("parameters")).get("properties"))
            yield from " " * PER_PROPERTY_LIST * bool(properties)
            for name, given in properties.items():
                schema = _object(given)
                values = schema["enum"] if isinstance(schema.get("enum"), list) else []
                yield from "\n".ljust(PER_PROPERTY)
                yield f"{name}:{schema.get('type', '')}:{_described(schema)}"
                for number, value in enumerate(values):
                    yield from " " * PER_ENUM_ITEM * bool(number)
                    yield as_text(value)
        yield from "\n".rjust(AFTER_FUNCTIONS)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _described(schema: Json) -> str:
    return as_text(schema.get("description") or "").removesuffix(".")


NATIVE_FORMATS = {"mistral": MistralFormat, "chatglm3": ChatGlm3Format, "openai": OpenAiFormat}
