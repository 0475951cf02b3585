"""Which column or field holds the text, and the text in one of its values."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from explorer.analysis.documents.streams import UnreadableFile
from explorer.core.wording import first_few, shorten

#: What a column of text is usually called. The first outranks the others.
USUAL_NAMES = (
    *("text", "content", "code", "body", "document", "sentence", "message", "review", "comment"),
    *("messages", "conversation", "conversations"),
)
#: How many records are looked at to find the header and the column.
HEAD = 50
#: Two words, or letters of a script that has no spaces: Thai, Lao, Myanmar, Khmer, Japanese and Chinese.
PHRASE = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


def name_key(name: str) -> str:
    """What names that mean the same column share.

    >>> name_key(' "Review_Text"')
    'review text'
    """
    return re.sub(r"[\s_-]+", " ", name.strip().strip('"')).casefold()


def has_usual_name(names: Iterable[str]) -> bool:
    return any(name_key(name) in USUAL_NAMES for name in names)


def choose_column(names: Sequence[str], samples: Sequence[Sequence[Any]], file: str, wanted: Sequence[str]) -> int:
    """The first wanted column that there is, or with none wanted the one that is plainly the text. Else ask."""
    for name in wanted or USUAL_NAMES[:1]:
        found = [index for index, each in enumerate(names) if each == name]
        found = found or [index for index, each in enumerate(names) if name_key(each) == name_key(name)]
        if len(found) > 1:
            raise UnreadableFile(f"{file} has {len(found)} columns named {name!r}. Rename all but the one to read.")
        if found:
            return found[0]
    if wanted:
        raise column_question(f"{file} has no column {' or '.join(map(repr, wanted))}.", names)
    candidates = _text_columns(names, samples)
    if len(candidates) != 1:
        raise column_question(f"{file} has no one column that is plainly the text.", names)
    return candidates[0]


def column_question(fact: str, names: Sequence[str]) -> UnreadableFile:
    listed = first_few([repr(shorten(name, 40)) for name in names], 20) or "none"
    return UnreadableFile(
        f"{fact} Its columns are {listed}. With its format set to text, it would be read whole. "
        "Name the column to read, or give its number if the file is a table with no header.",
        option="column",
        columns=names,
    )


def _text_columns(names: Sequence[str], samples: Sequence[Sequence[Any]]) -> list[int]:
    """Those with a usual name; with none, those that hold phrases."""
    with_phrases = [index for index, values in enumerate(samples) if any(map(is_phrase, values))]
    usual = [index for index, name in enumerate(names) if name_key(name) in USUAL_NAMES]
    if usual and not with_phrases:
        return usual
    if both := [index for index in usual if index in with_phrases]:
        return both
    # A "code" of one word is a country's or a product's. Any other usual name is a rival to the phrases.
    rivals = [index for index in usual if name_key(names[index]) != "code"]
    if len(names) == 1:
        return [0]
    if len(with_phrases) == 1 and _is_category(samples[with_phrases[0]]):
        return []
    return rivals + with_phrases


def is_phrase(value: Any) -> bool:
    return is_conversation(value) or (isinstance(value, str) and bool(PHRASE.search(value[:200])))


def _is_category(values: Sequence[Any]) -> bool:
    """Labels repeat, and texts seldom do."""
    texts = [value for value in values if isinstance(value, str) and value]
    return len(set(texts)) < 0.8 * len(texts)


def fields_of(records: Iterable[Any]) -> dict[tuple[str, ...], list[Any]]:
    """Each field's values, by its path through nested objects.

    >>> fields_of([{"a": {"b": 1}}, {"a": {"b": 2}, "c": 3}])
    {('c',): [3], ('a', 'b'): [1, 2]}
    """
    found: dict[tuple[str, ...], list[Any]] = {}
    pending: list[tuple[tuple[str, ...], Any]] = [((), record) for record in records if isinstance(record, dict)]
    for path, value in pending:
        if isinstance(value, dict):
            pending += [((*path, str(key)), child) for key, child in value.items()]
        else:
            found.setdefault(path, []).append(value)
    return found


def field_at(record: Any, path: Sequence[str]) -> Any:
    """A field of a nested record, or None. A key may differ from the path's in letter case."""
    for key in path:
        if not isinstance(record, dict):
            return None
        if key not in record:
            key = next((other for other in record if name_key(str(other)) == name_key(key)), key)
        record = record.get(key)
    return record


def usual_text_field(record: Any) -> str | None:
    """A field of a record that has a usual name and holds a phrase."""
    fields = record.items() if isinstance(record, dict) else ()
    return next((name for name, value in fields if has_usual_name([name]) and is_phrase(value)), None)


def is_conversation(value: Any) -> bool:
    """Whether a value is a list of messages, as OpenAI or ShareGPT write them."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(item, dict) and ("role" in item or {"from", "value"} <= item.keys()) for item in value)


def conversation_text(messages: Sequence[dict[str, Any]]) -> str:
    r"""The messages' texts, joined by line ends.

    >>> conversation_text([{"role": "user", "content": [{"text": "Hi"}]}, {"from": "gpt", "value": "Yes?"}])
    'Hi\nYes?'
    """
    texts = []
    for message in messages:
        content = message.get("content") or message.get("value") or message.get("parts") or message.get("text")
        for part in content if isinstance(content, list) else [content]:
            # A tool's result is a part with content of its own.
            texts.append(conversation_text([part]) if isinstance(part, dict) else part)
    return "\n".join(text for text in texts if text and isinstance(text, str))
