"""Whether two tokenizers would send a model the same prompts, and stop it at the same tokens."""

from dataclasses import dataclass
from typing import Any

from explorer.chat.conversation import TemplateUnusableError
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress
from explorer.core.tokenizer import Tokenizer

SYSTEM = {"role": "system", "content": "You are a travel assistant."}
QUESTION = {"role": "user", "content": "Will it rain in Zürich?"}
ANSWER = {"role": "assistant", "content": "No, it won't.\n"}
FOLLOW_UP = {"role": "user", "content": " And tomorrow?"}
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "The city's name."}},
    "required": ["city"],
}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "A forecast.", "parameters": PARAMETERS}}]
# Mistral's encodings take only ids of nine letters and digits.
CALL = {"id": "call12345", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Zürich"}'}}
TOOL_USE = [
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": CALL["id"], "name": "weather", "content": '{"rain": false}'},
]
#: The simplest first.
CONVERSATIONS: dict[str, dict[str, Any]] = {
    "one question": {"messages": [QUESTION]},
    "a system prompt": {"messages": [SYSTEM, QUESTION]},
    "several turns": {"messages": [QUESTION, ANSWER, FOLLOW_UP]},
    "a finished conversation": {"messages": [QUESTION, ANSWER], "add_generation_prompt": False},
    "tools": {"messages": [QUESTION], "tools": TOOLS},
    "a tool call and its result": {"messages": [QUESTION, *TOOL_USE], "tools": TOOLS},
}


@dataclass(frozen=True)
class ChatOutcome:
    """One side's prompt for a conversation, or its reason for giving none."""

    text: str | None = None
    ids: tuple[int, ...] | None = None
    error: str | None = None


@dataclass(frozen=True)
class ChatDifference:
    conversation: str
    request: dict[str, Any]
    a: ChatOutcome
    b: ChatOutcome


@dataclass(frozen=True)
class StopDifference:
    """The tokens at which only one side stops, as that side spells them."""

    only_a: list[str]
    only_b: list[str]


def has_chat(tokenizer: Tokenizer) -> bool:
    return bool(tokenizer.info.chat_templates or tokenizer.info.native_chat)


def compare_chats(a: Tokenizer, b: Tokenizer, progress: Progress) -> list[ChatDifference]:
    """The conversations that only one side renders, or that become another text with other ids.

    Another text alone may be two spellings of one control token, and other ids alone are the probes' to explain.
    """
    outcomes = zip(CONVERSATIONS.items(), _outcomes(a, progress), _outcomes(b, progress), strict=True)
    return [
        ChatDifference(name, request, first, second)
        for (name, request), first, second in outcomes
        if first.text != second.text and first.ids != second.ids
    ]


def _outcomes(tokenizer: Tokenizer, progress: Progress) -> list[ChatOutcome]:
    if not has_chat(tokenizer):
        return [ChatOutcome(error="It has no chat template.")] * len(CONVERSATIONS)
    outcomes: list[ChatOutcome] = []
    for done, request in enumerate(CONVERSATIONS.values()):
        progress("Rendering conversations", done, len(CONVERSATIONS))
        try:
            prompt = tokenizer.chat(request)
            outcomes.append(ChatOutcome(prompt.text, tuple(prompt.encoding.ids.tolist())))
        except TemplateUnusableError as error:
            # An endless template would use up its time limit again on each conversation.
            return outcomes + [ChatOutcome(error=str(error))] * (len(CONVERSATIONS) - done)
        except ExplorerError as error:
            outcomes.append(ChatOutcome(error=str(error)))
    return outcomes


def compare_stops(a: Tokenizer, b: Tokenizer) -> StopDifference | None:
    only_a, only_b = _stops_only_in(a, b), _stops_only_in(b, a)
    return StopDifference(only_a, only_b) if only_a or only_b else None


def stop_tokens(tokenizer: Tokenizer) -> list[str]:
    stops, spellings = tokenizer.info.stop_tokens, tokenizer.vocabulary.spellings
    ids = stops.ids if stops else ()
    return [(spellings[each] if 0 <= each < len(spellings) else None) or f"id {each}" for each in ids]


def _stops_only_in(one: Tokenizer, other: Tokenizer) -> list[str]:
    extra = [token for token in stop_tokens(one) if token not in stop_tokens(other)]
    if one.info.format == other.info.format or one.info.format != "GGUF":
        return extra
    # llama.cpp also stops at every token with a well-known name, such as <|fim_pad|>, however faithful the file is.
    return [token for token in extra if token == one.info.special_tokens.get("eos_token")]
