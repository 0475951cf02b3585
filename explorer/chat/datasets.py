"""Check a file of conversations, such as a fine-tuning set."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.chat.checks import ChatWarning
from explorer.chat.conversation import TemplateUnusableError
from explorer.chat.prompt import Prompt
from explorer.chat.requests import MESSAGE_KEYS
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json

MOST_NOTES = 5


@dataclass(frozen=True)
class Example:
    """One conversation's results. It has either an error or a size."""

    #: Its line in a JSONL file, or its place in a JSON list, from 1.
    line: int
    token_count: int = 0
    assistant_token_count: int = 0
    warnings: Sequence[ChatWarning] = ()
    error: str | None = None


@dataclass
class Dataset:
    examples: list[Example] = field(default_factory=list)
    #: The first conversation that rendered, to look at.
    sample: Prompt | None = None
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def rendered(self) -> list[Example]:
        return [example for example in self.examples if example.error is None]

    def lines_with(self, code: str) -> list[int]:
        return [each.line for each in self.examples if any(warning.code == code for warning in each.warnings)]


def numbered_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def conversations_in(text: str) -> list[tuple[int, str]] | None:
    """Each conversation's number and JSON, if the text holds several: as JSONL, or as a list."""
    text = text.removeprefix("\ufeff").rstrip()
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        # Not splitlines(): JSON may hold U+2028 unescaped.
        lines = list(numbered_lines(text.split("\n")))
        return lines if len(lines) > 1 and any(_is_conversation(_parsed(line)) for _, line in lines[:10]) else None
    if isinstance(value, list) and any(map(_is_conversation, value[:10])):
        return [(number, json.dumps(item, ensure_ascii=False)) for number, item in enumerate(value, 1)]
    return None


def check_dataset(conversations: Iterable[tuple[int, str]], render: Callable[[Any], Prompt]) -> Dataset:
    """A line that can't be read or rendered is reported, and the rest go on."""
    dataset = Dataset()
    for line, text in conversations:
        if not dataset.examples and text.strip() in ("{", "["):
            raise ExplorerError("The JSON is spread over several lines. Write one conversation a line, as jq -c does.")
        try:
            prompt = render(parse_json(text, "The line"))
        except TemplateUnusableError:
            raise
        except ExplorerError as error:
            dataset.examples.append(Example(line, error=str(error).replace(" at line 1, column", " at column")))
            continue
        dataset.examples.append(Example(line, len(prompt), int(prompt.assistant_mask.sum()), prompt.warnings))
        dataset.sample = prompt if dataset.sample is None else dataset.sample
        dataset.notes |= dict.fromkeys(prompt.notes[: max(MOST_NOTES - len(dataset.notes), 0)])
    if not dataset.examples:
        raise ExplorerError("The file has no conversations. Write one on each line, as JSON.")
    return dataset


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _is_conversation(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) and ("role" in item or "from" in item) for item in value)
    is_request = isinstance(value, dict) and "role" not in value and "type" not in value
    return is_request and any(key in value for key in (*MESSAGE_KEYS, "body"))
