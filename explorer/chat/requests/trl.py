"""TRL's records: a prompt with its completion, or with a chosen and a rejected reply. OpenAI's have both too."""

from typing import Any

from explorer.chat.conversation import Json
from explorer.chat.requests import chat_completions, sharegpt
from explorer.chat.requests.paths import JsonPath
from explorer.chat.requests.reader import Reader
from explorer.chat.requests.values import as_list, names

VARIANTS = ("chosen", "rejected")
#: OpenAI's preference files have a request under "input", and each variant's reply beside it.
OPENAI_REPLIES = {"chosen": "preferred_output", "rejected": "non_preferred_output"}
SECOND_CONVERSATION = "a second conversation, which is counted when its data set is checked"
RECORD_KEYS = names("prompt completion chosen rejected label conversations")
QUESTION_KEYS = ("question", "instruction", "input", "query")


def is_preference(record: Json) -> bool:
    return all(record.get(key) is not None for key in VARIANTS)


def is_openai_preference(record: Json) -> bool:
    return isinstance(record.get("input"), dict) and all(record.get(key) for key in OPENAI_REPLIES.values())


def is_record(record: Json) -> bool:
    prompt = record.get("prompt")
    has_completion = prompt is not None and record.get("completion") is not None
    has_messages = isinstance(prompt, list) and bool(prompt) and isinstance(prompt[0], dict)
    return is_preference(record) or has_completion or has_messages


def list_key(record: Json) -> str:
    """The column that has the start of the conversation."""
    if isinstance(record.get("conversations"), list):
        return "conversations"
    if _has_whole_conversations(record) and not isinstance(record.get("prompt"), list):
        # Some sets repeat the question beside them, as text or as messages.
        return "chosen"
    return next((key for key in ("prompt", "messages") if record.get(key) is not None), "chosen")


def _has_whole_conversations(record: Json) -> bool:
    return len(as_list(record.get("chosen"))) > 1


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    record, base = reader.body, reader.base
    reply_key = (reader.options.variant or "chosen") if is_preference(record) else "completion"
    reader.system(record.get("system"), (*base, "system"), chat_completions.read_part)
    if path[-1] == "chosen":
        _whole_conversation(reader, reply_key)
        for key in QUESTION_KEYS:
            if record.get(key) and not _has_whole_conversations(record):
                reader.skip((*base, key), 'a question that TRL reads only if its column is named "prompt"', "key")
    else:
        _column(reader, items, path, "user")
        reader.prompt_messages = len(reader.messages)
        _column(reader, record.get(reply_key), (*base, reply_key), "assistant")
    for detail in reader.details[reader.prompt_messages :]:
        detail.is_pinned = True
    reader.is_plain_text = isinstance(items, str) and isinstance(record.get(reply_key), str)
    if is_preference(record) and not reader.options.variant:
        reader.skip((*base, "rejected"), SECOND_CONVERSATION)
    chat_completions.read_settings(reader, RECORD_KEYS)


def read_openai_reply(reader: Reader, record: Json) -> None:
    """After the record's request has been read."""
    key = OPENAI_REPLIES[reader.options.variant or "chosen"]
    reader.prompt_messages = len(reader.messages)
    _column(reader, record[key], (key,), "assistant")
    for detail in reader.details[reader.prompt_messages :]:
        detail.is_pinned = True
    if not reader.options.variant:
        reader.skip((OPENAI_REPLIES["rejected"],), SECOND_CONVERSATION)


def _whole_conversation(reader: Reader, key: str) -> None:
    """With no prompt column, the prompt is the messages that both conversations start with."""
    other = "rejected" if key == "chosen" else "chosen"
    _column(reader, reader.body[key], (*reader.base, key), "assistant")
    shared = 0
    for one, twin in zip(as_list(reader.body[key])[:-1], as_list(reader.body[other]), strict=False):
        if one != twin:
            break
        shared += 1
    reader.prompt_messages = 0
    for origin, detail in zip(reader.origins, reader.details, strict=True):
        if origin and origin[0] >= shared:
            break
        reader.prompt_messages += 1
        # So that a turn is dropped from both.
        detail.items += [(*reader.base, other, number) for number in origin]


def _column(reader: Reader, given: Any, path: JsonPath, role: str) -> None:
    if isinstance(given, str):
        with reader.item(role, path):
            reader.whole_text(given, path)
    elif isinstance(given, dict):
        sharegpt.read_message(reader, given, path)
    elif given is not None:
        for item, item_path in reader.items(given, path):
            sharegpt.read_message(reader, item, item_path)
