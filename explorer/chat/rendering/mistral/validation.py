"""What mistral-common refuses, whether a conversation ends with the user, as in serving, or with a reply."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NoReturn

from explorer.chat.conversation import SYSTEM_ROLES, Conversation, Json, function_of
from explorer.core.errors import ExplorerError

#: The roles that may follow each.
FOLLOWERS = {
    "system": ("system", "user", "assistant"),
    "user": ("system", "user", "assistant"),
    "assistant": ("user", "assistant", "tool"),
    "tool": ("user", "assistant", "tool"),
}
FUNCTION_NAME = re.compile("[a-zA-Z0-9_-]{1,64}")
#: Before v13, a call in the last message needs no id, as in an example that teaches the call.
NO_ID = "null"
IDS_REPLACED = "Tool call ids were replaced with nine letters and digits, as Mistral's encoding requires."


def refuse(reason: str) -> NoReturn:
    raise ExplorerError(f"Mistral's encoding refuses this conversation: {reason}")


def role_of(message: Json) -> str:
    return "system" if message["role"] in SYSTEM_ROLES else str(message["role"])


def with_valid_ids(conversation: Conversation, version: int) -> tuple[Conversation, list[str]]:
    """With call ids that this version takes, and a note if any that it writes had to change."""
    valid = re.compile("[a-zA-Z0-9]{9}" if version < 13 else "(?!null$).+")
    changed = False

    def checked(given: Any, stand_in: str, *, is_optional: bool = False) -> str:
        nonlocal changed
        if is_optional and given in (None, NO_ID):
            return NO_ID
        if isinstance(given, str) and valid.fullmatch(given):
            return given
        changed = True
        return hashlib.sha256(ascii(given or stand_in).encode()).hexdigest()[:9]

    messages, waiting = [], []
    for index, message in enumerate(conversation.messages):
        if calls := message.get("tool_calls"):
            # From v11 a message's ids must differ, and two missing ones don't.
            is_optional = index == len(conversation.messages) - 1 and (version < 11 or (version, len(calls)) == (11, 1))
            waiting = [checked(call.get("id"), f"{index}.{n}", is_optional=is_optional) for n, call in enumerate(calls)]
            calls = [call | {"id": call_id} for call, call_id in zip(calls, waiting, strict=True)]
            message = message | {"tool_calls": calls}
        elif message["role"] == "tool":
            given = message.get("tool_call_id") or (waiting.pop(0) if waiting else None)
            message = message | {"tool_call_id": checked(given, str(index))}
        messages.append(message)
    notes = [IDS_REPLACED] if changed and version > 2 else []
    return replace(conversation, messages=messages), notes


def validate(messages: Sequence[Json], version: int) -> None:
    roles = list(map(role_of, messages))
    for role in roles:
        if role not in FOLLOWERS:
            raise ExplorerError(f"Mistral's encoding has no role {role!r}. Use system, user, assistant or tool.")
    if roles in (["assistant"], ["tool"]):
        refuse("It must start with a user or system message.")
    for before, role in pairwise(roles):
        if role not in FOLLOWERS[before]:
            refuse(f"Unexpected role {role!r} after role {before!r}. Move or remove that message.")
    for index, message in enumerate(messages):
        names = [function_of(call).get("name", "") for call in message.get("tool_calls", [])]
        if message["role"] == "tool" and "name" in message:
            names.append(message["name"])
        for name in names:
            if not FUNCTION_NAME.fullmatch(str(name)):
                refuse(f"messages[{index}] names a function {name!r:.80}. Use up to 64 letters, digits, _ and -.")
        if message.get("prefix") is True and index < len(messages) - 1:
            refuse(f"messages[{index}] is a prefix, and isn't the last message.")
    _check_results(messages, by_id=version >= 11)


def _check_results(messages: Sequence[Json], *, by_id: bool) -> None:
    """Each call has its result before the next reply. Like mistral-common, this passes over the first message."""
    called: list[str] = []
    answered: list[str] = []
    for index, message in enumerate(messages[1:], 1):
        if message["role"] == "assistant":
            if len(called) != len(answered):
                refuse(f"Not the same number of function calls and responses before messages[{index}].")
            called, answered = [call["id"] for call in message.get("tool_calls", [])], []
            if by_id and len(set(called)) < len(called):
                refuse(f"Two calls in messages[{index}] have the same id.")
        elif message["role"] == "tool":
            call_id = message["tool_call_id"]
            if by_id and (call_id in answered or call_id not in called):
                refuse(f"messages[{index}] answers no call that is waiting for a result. Check its tool_call_id.")
            answered.append(call_id)
