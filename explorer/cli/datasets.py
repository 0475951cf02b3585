"""`chat` on a set of conversations."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.chat import Prompt, render
from explorer.chat.datasets import check_dataset, conversations_in, numbered_lines
from explorer.chat.requests import read_request
from explorer.cli import common, output
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file
from explorer.core.tokenizer import Tokenizer
from explorer.reports import datasets as reports

LINE_SUFFIXES = (".jsonl", ".ndjson")
Records = Iterable[tuple[int, str]]


def read_input(args: Namespace) -> str | Records:
    """The text of one request, or the records of a set."""
    path = Path(args.file)
    has_lines = path.suffix.lower() in LINE_SUFFIXES
    if has_lines and path.is_file() and path.stat().st_size > limits.TEXT.value:
        return numbered_lines(_lines(path))
    text = common.read_file(args.file)
    conversations = conversations_in(text)
    if conversations is None and has_lines and not args.fit:
        conversations = list(numbered_lines(text.split("\n")))
    return text if conversations is None else conversations


def check(
    args: Namespace,
    records: Records,
    tokenizer: Tokenizer,
    *,
    tools: Any,
    documents: Any,
    variables: dict[str, Any],
    options: dict[str, Any],
) -> int:
    """`options` are for `explorer.chat.render`."""
    if args.fit or args.compare:
        raise ExplorerError(
            "--fit and --compare take one conversation, and this file has several. Give one line of it."
        )

    def prompt(given: Any) -> Prompt:
        request = read_request(given, tools=tools, documents=documents, ends_open=None)
        conversation = replace(request.conversation, variables={**request.conversation.variables, **variables})
        return render(tokenizer, replace(request, conversation=conversation), **options)

    dataset = check_dataset(records, prompt)
    if args.json:
        output.write_json(reports.dataset_json(dataset, args.max_tokens))
    else:
        output.write_report(reports.dataset_blocks(dataset, args.max_tokens))
    return int(any(flag.name in ("error", "too-long") for flag in reports.flags(dataset, args.max_tokens)))


def _lines(path: Path) -> Iterator[str]:
    """A file too large to read at once."""
    try:
        with path.open("rb") as reader:
            for number, line in enumerate(iter(lambda: reader.readline(limits.TEXT.value + 1), b""), 1):
                limits.TEXT.check(len(line))
                yield decode_file(line, f"Line {number:,} of {path}")
    except OSError as error:
        raise ExplorerError(f"{path} can't be read: {error.strerror}. Check the path.") from None
