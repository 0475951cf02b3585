"""What a worker process runs for a search. It imports little, so that the worker starts quickly."""

import regex

from explorer.core.errors import ExplorerError


def matching(pattern: str, texts: list[str]) -> list[int]:
    try:
        search = regex.compile(pattern).search
    except (regex.error, RecursionError, OverflowError) as error:
        raise ExplorerError(f"That is not a regular expression: {error}. Correct it, or search by text.") from None
    return [index for index, text in enumerate(texts) if search(text)]
