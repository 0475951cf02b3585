"""A checked set of conversations, as blocks and as JSON."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from explorer.chat import Prompt
from explorer.chat.checks import QUIET_CODES
from explorer.chat.datasets import Dataset, Example
from explorer.core.wording import counted, shorten
from explorer.reports.blocks import Block, Cell, Code, Facts, Heading, Table, Text
from explorer.reports.chat import masked_text, ranges, share

PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}
SAMPLE_CHARS = 2000


@dataclass(frozen=True)
class Flag:
    """Something that some of a file's conversations have, and what the first of them says about it."""

    name: str
    lines: list[int]
    detail: str
    is_quiet: bool = False


def flags(dataset: Dataset, max_tokens: int | None = None) -> list[Flag]:
    found: dict[str, Flag] = {}
    for example in dataset.examples:
        for name, detail in _faults(example, max_tokens).items():
            found.setdefault(name, Flag(name, [], detail, name in QUIET_CODES)).lines.append(example.line)
    return sorted(found.values(), key=lambda flag: flag.is_quiet)


def _faults(example: Example, max_tokens: int | None) -> dict[str, str]:
    if example.error:
        return {"error": example.error}
    faults = {warning.code: warning.message for warning in example.warnings}
    if max_tokens is not None and example.token_count > max_tokens:
        faults["too-long"] = f"It has {example.token_count:,} tokens, and the limit is {max_tokens:,}."
    if not example.assistant_token_count:
        faults["empty-mask"] = "Nothing in it would be learned. Give it a reply from the assistant."
    return faults


def distribution(dataset: Dataset) -> dict[str, int]:
    counts = [example.token_count for example in dataset.rendered]
    values = np.percentile(counts, list(PERCENTILES.values()), method="inverted_cdf").tolist() if counts else []
    return dict(zip(PERCENTILES, map(int, values), strict=False))


def histogram(dataset: Dataset) -> tuple[list[int], int, list[int]]:
    """Where each bin of lengths starts, the bins' width, and their counts."""
    lengths = np.array([example.token_count for example in dataset.rendered], np.int64)
    width = int(lengths.max(initial=0)) // 40 + 1
    counts = np.bincount(lengths // width)
    return list(range(0, len(counts) * width, width)), width, counts.tolist()


def dataset_facts(dataset: Dataset, max_tokens: int | None = None) -> Facts:
    rendered, sample = dataset.rendered, dataset.sample
    facts: list[tuple[str, Cell]] = [("conversations", len(dataset.examples))]
    if sample is None:
        return Facts(facts)
    total, learned = sum(each.token_count for each in rendered), sum(each.assistant_token_count for each in rendered)
    how = "inferred" if sample.assistant_mask_inferred else "from the template's {% generation %}"
    facts += [
        ("tokens", f"{'about ' * sample.format.is_estimate}{total:,}, by {sample.format.name}"),
        ("length", ", ".join(f"{name} {value:,}" for name, value in distribution(dataset).items())),
        ("BOS", _bos(sample)),
        ("loss mask", f"{counted(learned, 'token')} ({share(learned, total)}), {how}"),
    ]
    window = sample.context_window
    if max_tokens is not None:
        facts.append(("too long", f"{sum(each.token_count > max_tokens for each in rendered):,} over {max_tokens:,}"))
    elif window is not None:
        facts.append(("too long", f"{len(dataset.lines_with('over-budget')):,} over the window of {window:,}"))
    return Facts(facts)


def _bos(prompt: Prompt) -> str:
    tokenizer = prompt.tokenizer
    bos = [*tokenizer.frame.before, tokenizer.special_id("bos_token")][0]
    if bos is None:
        return "the tokenizer has none"
    token, adds = tokenizer.convert_ids_to_tokens([bos])[0], bool(tokenizer.frame.before)
    if bos in prompt.ids[:1]:
        twice = adds and prompt.format.source is not None
        return f"starts with {token}" + ("; encode the text with add_special_tokens=False" if twice else "")
    return f"no {token} at the start" + (", though the tokenizer adds one by default" if adds else "")


def dataset_blocks(dataset: Dataset, max_tokens: int | None = None) -> list[Block]:
    rows = [
        (each.line, each.token_count or None, None if each.error else each.assistant_token_count, ", ".join(faults))
        for each in dataset.examples
        for faults in [[name for name in _faults(each, max_tokens) if name not in QUIET_CODES]]
    ]
    blocks: list[Block] = [Table(["line", "tokens", "learned", ""], rows)]
    if dataset.sample:
        text = masked_text(dataset.sample)
        heading = f"Line {dataset.rendered[0].line}, with its loss mask between « and »"
        blocks += [Heading(heading), Code(shorten(text, SAMPLE_CHARS))]
    blocks += [Heading("Summary"), dataset_facts(dataset, max_tokens)]
    for flag in flags(dataset, max_tokens):
        title = f"{flag.name}: {counted(len(flag.lines), 'line')} ({ranges(flag.lines)})"
        detail = f"Line {flag.lines[0]}: {flag.detail}"
        blocks += [Heading(title), Text(detail, "quiet" if flag.is_quiet else "warning")]
    return blocks + [Text(note, "quiet") for note in dataset.notes]


def dataset_json(dataset: Dataset, max_tokens: int | None = None) -> dict[str, Any]:
    return {
        "conversations": [asdict(example) for example in dataset.examples],
        "total_tokens": sum(example.token_count for example in dataset.examples),
        "distribution": distribution(dataset),
        "lines": {flag.name: flag.lines for flag in flags(dataset, max_tokens)},
        "assistant_mask_inferred": dataset.sample.assistant_mask_inferred if dataset.sample else None,
        "notes": list(dataset.notes),
    }
