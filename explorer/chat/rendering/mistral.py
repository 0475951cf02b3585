"""Mistral's encodings, by mistral-common's own rules.

It is lent a stand-in for its tokenizer, which hands back each text that it is asked to encode. So the vocabulary
is loaded once, by us, and the pieces can be traced to their messages.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.chunk import TextChunk, ThinkChunk
from mistral_common.protocol.instruct.messages import AssistantMessage, SystemMessage, ToolMessage, UserMessage
from mistral_common.protocol.instruct.normalize import get_normalizer
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.tool_calls import FunctionCall, Tool, ToolCall
from mistral_common.protocol.instruct.validator import ValidationMode, get_validator
from mistral_common.tokens.tokenizers import instruct
from mistral_common.tokens.tokenizers.base import TokenizerVersion
from mistral_common.tokens.tokenizers.model_settings_builder import ModelSettingsBuilder
from mistral_common.tokens.tokenizers.sentencepiece import get_spm_version
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from explorer.chat.conversation import (
    REASONING_KEYS,
    SYSTEM_ROLES,
    Conversation,
    Json,
    as_text,
    function_of,
    is_text,
    text_of,
)
from explorer.core.errors import ExplorerError
from explorer.core.info import NativeChat
from explorer.core.tokenizer import Tokenizer

THINK_TOKENS = ("[THINK]", "[/THINK]")


class Rules:
    """Which of Mistral's encodings a file has."""

    def __init__(self, native: NativeChat) -> None:
        self.settings: ModelSettingsBuilder | None = None
        try:
            if native.variant.endswith(".json"):
                text = Path(native.path).read_text(encoding="utf-8-sig")
                self.version = TokenizerVersion(_value_of("version", text))
                if self.version.supports_model_settings and (settings := _value_of("model_settings_builder", text)):
                    self.settings = ModelSettingsBuilder.model_validate(settings)
            else:
                self.version = get_spm_version(native.variant)
        except OSError:
            raise ExplorerError(f"{native.variant} is no longer where it was loaded from. Load it again.") from None
        except (ValueError, MistralCommonException):
            raise ExplorerError(
                f"mistral-common doesn't know this {native.variant}'s chat encoding. Upgrade it, or use a template."
            ) from None

    def prepared(self, conversation: Conversation) -> tuple[Conversation, list[str]]:
        """With call ids that this version takes, and a note if any had to change."""
        valid = re.compile("[a-zA-Z0-9]{9}" if self.version < TokenizerVersion.v13 else "(?!null$).+")
        changed = False

        def checked(given: Any, stand_in: str) -> str:
            nonlocal changed
            if isinstance(given, str) and valid.fullmatch(given):
                return given
            changed = True
            return hashlib.sha256(ascii(given or stand_in).encode()).hexdigest()[:9]

        messages, waiting = [], []
        for index, message in enumerate(conversation.messages):
            if calls := message.get("tool_calls"):
                calls = [call | {"id": checked(call.get("id"), f"{index}.{n}")} for n, call in enumerate(calls)]
                message, waiting = message | {"tool_calls": calls}, [call["id"] for call in calls]
            elif message["role"] == "tool":
                given = message.get("tool_call_id") or (waiting.pop(0) if waiting else None)
                message = message | {"tool_call_id": checked(given, str(index))}
            messages.append(message)
        note = "Tool call ids were replaced with nine letters and digits, as Mistral's encoding requires."
        return replace(conversation, messages=messages), [note] * (changed and self.version > TokenizerVersion.v2)

    def validate(self, tokenizer: Tokenizer, conversation: Conversation) -> None:
        with _refusals():
            messages = self._messages(conversation, _Recorder(tokenizer, self))
            # This mode lets a conversation end with the user, as in serving, or the assistant, as in training.
            get_validator(self.version, mode=ValidationMode.agnostic).validate_messages(messages)

    def pieces(self, tokenizer: Tokenizer, conversation: Conversation) -> list[str | int]:
        recorder = _Recorder(tokenizer, self)
        with _refusals():
            messages = self._messages(conversation, recorder)
            functions = [{"name": tool.get("type")} | function_of(tool) for tool in conversation.tools or []]
            tools = [Tool.from_openai({"function": function}) for function in functions]
            settings = {name: value for name, value in conversation.variables.items() if name in self.variables}
            request = ChatCompletionRequest[Any](messages=messages, tools=tools or None, **settings)
            normalized = get_normalizer(self.version, self.settings).from_chat_completion_request(request)
            encoder = getattr(instruct, f"InstructTokenizer{self.version.value.upper()}")(recorder)
            tokens = encoder.encode_instruct(normalized).tokens
        return [recorder.texts[~token] if token < 0 else token for token in tokens]

    @property
    def variables(self) -> tuple[str, ...]:
        return ("reasoning_effort",) if self.settings else ()

    def _messages(self, conversation: Conversation, recorder: "_Recorder") -> list[Any]:
        messages = [self._message(message, recorder.thinks) for message in conversation.messages]
        if conversation.continue_final_message:
            if not isinstance(messages[-1], AssistantMessage):
                raise ExplorerError("Mistral's encoding can continue only an assistant's message. End with one.")
            messages[-1].prefix = True
        return messages

    def _message(self, message: Json, thinks: bool) -> Any:
        role, given = message["role"], message.get("content")
        content: Any = text_of(message)
        if isinstance(given, list):
            content = [TextChunk(text=part["text"]) for part in given if is_text(part)]
        if role in SYSTEM_ROLES:
            return SystemMessage(content=content or "")
        if role == "user":
            return UserMessage(content=content or "")
        if role == "tool":
            return ToolMessage(content=content or "", tool_call_id=message["tool_call_id"], name=message.get("name"))
        if role != "assistant":
            raise ExplorerError(f"Mistral's encoding has no role {role!r}. Use system, user, assistant or tool.")
        calls = []
        for call in message.get("tool_calls", []):
            name, arguments = function_of(call).get("name", ""), as_text(function_of(call)["arguments"])
            calls.append(ToolCall(id=call["id"], function=FunctionCall(name=name, arguments=arguments)))
        if calls and self.version < TokenizerVersion.v7:
            # These versions have no place for text beside a call. The loss is reported as content-dropped.
            content = ""
        if thinks and (reasoning := next((message[key] for key in REASONING_KEYS if message.get(key)), None)):
            chunks = [TextChunk(text=content)] if isinstance(content, str) else content
            content = [ThinkChunk(thinking=as_text(reasoning)), *chunks]
        return AssistantMessage(content=content or None, tool_calls=calls or None, prefix=message.get("prefix") is True)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (MistralCommonException, ValueError, AssertionError, RecursionError) as error:
        reason = " ".join(str(error).split())[:300]
        raise ExplorerError(f"Mistral's encoding refuses this conversation: {reason}") from None


def _value_of(key: str, text: str) -> Any:
    """One value from tekken.json, whose vocabulary takes long to parse. Quotes inside its tokens are escaped."""
    found = re.search(rf'"{key}"\s*:\s*', text)
    return found and json.JSONDecoder().raw_decode(text, found.end())[0]


class _Recorder(Tekkenizer):
    """Encodes the nth text that it is given as the single id `~n`. Later versions insist on this base class."""

    def __init__(self, tokenizer: Tokenizer, rules: Rules) -> None:
        self.texts: list[str] = []
        self._engine = tokenizer.engine
        self._version, self._model_settings_builder = rules.version, rules.settings
        self._special_tokens_reverse_vocab = {
            token: token_id for token in THINK_TOKENS if (token_id := self._engine.token_id(token)) is not None
        }
        self.thinks = rules.version >= TokenizerVersion.v13 and len(self._special_tokens_reverse_vocab) == 2

    def get_special_token(self, s: str) -> int:
        # As sentencepiece answers for a piece that it lacks, such as v2's [PREFIX].
        return self._engine.token_id(s) or 0

    def encode(self, s: str, bos: bool, eos: bool) -> list[int]:
        self.texts.append(s)
        return [~(len(self.texts) - 1)]

    def decode(self, *_: Any, **__: Any) -> str:
        return ""
