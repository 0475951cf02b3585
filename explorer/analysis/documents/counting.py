"""Count many texts, a batch at a time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from explorer.core.tokenizer import Tokenizer

Key = TypeVar("Key")
BATCH_CHARS = 1 << 20
#: For an engine in pure Python, so that progress is reported about once a second.
SLOW_BATCH_CHARS = 1 << 17


def count_each(
    tokenizer: Tokenizer,
    texts: Iterable[tuple[Key, str]],
    *,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
) -> Iterator[tuple[Key, int]]:
    """What `tokenizer.count` gives for each text, after that text's key. One batch is read while another is encoded."""
    split_special_tokens = tokenizer.splits_special_tokens(split_special_tokens)
    # The frame can depend on how a text ends, as ByT5's does.
    is_frame_fixed = not any(slot.unless_typed for slot in tokenizer.frame.single)
    inserted = len(tokenizer.frame.before + tokenizer.frame.after) if add_special_tokens else 0

    def count(batch: list[tuple[Key, str]]) -> list[tuple[Key, int]]:
        keys, strings = zip(*batch, strict=True)
        if is_frame_fixed or not add_special_tokens:
            encoded = tokenizer.engine.encode_batch(strings, split_special_tokens=split_special_tokens)
            counts = [len(ids) + inserted for ids in encoded]
        else:
            counts = list(map(len, tokenizer.encode_batch(strings, split_special_tokens=split_special_tokens)))
        return list(zip(keys, counts, strict=True))

    with ThreadPoolExecutor(1) as thread:
        waiting: list[Future[list[tuple[Key, int]]]] = []
        for batch in _batches(texts, SLOW_BATCH_CHARS if tokenizer.engine.is_slow else BATCH_CHARS):
            waiting.append(thread.submit(count, batch))
            if len(waiting) > 1:
                yield from waiting.pop(0).result()
        for last in waiting:
            yield from last.result()


def _batches(texts: Iterable[tuple[Key, str]], characters: int) -> Iterator[list[tuple[Key, str]]]:
    batch: list[tuple[Key, str]] = []
    size = 0
    for item in texts:
        batch.append(item)
        # A text takes memory of its own, however short it is.
        size += len(item[1]) + 100
        if size >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
