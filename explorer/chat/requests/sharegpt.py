"""ShareGPT's records, with the roles that LLaMA-Factory adds for tools."""

from typing import Any

from explorer.chat.conversation import Json
from explorer.chat.requests import chat_completions
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import Reader
from explorer.chat.requests.values import as_list, names, objects, parsed

LIST_KEYS = ("conversations", "conversation")
#: A record is no API's request, and these columns only describe it.
RECORD_KEYS = {*LIST_KEYS} | names("id source category language")
ROLES = {
    "human": "user",
    **dict.fromkeys(("gpt", "chatgpt", "bot", "model", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "function_response"), "tool"),
}


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    reader.system(reader.body.get("system"), (*reader.base, "system"), chat_completions.read_part)
    for item, item_path in reader.items(items, path):
        read_message(reader, item, item_path)
    chat_completions.read_settings(reader, frozenset(RECORD_KEYS))


def read_message(reader: Reader, item: Json, path: JsonPath) -> None:
    if "from" not in item or "role" in item:
        chat_completions.read_message(reader, item, path)
        return
    speaker = str(item["from"]).strip().lower()
    fields = {key: value for key, value in item.items() if key != "from"}
    with reader.item(ROLES.get(speaker, speaker), path):
        if speaker == "function_call":
            _calls(reader, fields, path)
        else:
            chat_completions.read_fields(reader, fields, path)
            reader.message().setdefault("content", "")


def _calls(reader: Reader, fields: Json, path: JsonPath) -> None:
    key = next((key for key in chat_completions.CONTENT_KEYS if key in fields), "value")
    given = fields.get(key, "")
    calls = parsed(given, place_of((*path, key))) if isinstance(given, str) else given
    for call in objects(as_list(calls), "function calls") or []:
        reader.call(None, call.get("name"), call.get("arguments"))
        reader.keys(call, (*path, key), ("name", "arguments"))
    if "weight" in fields:
        reader.message()["weight"] = fields["weight"]
    reader.keys(fields, path, (key, "weight"))
