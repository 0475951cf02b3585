"""A checked set of conversations, as blocks and as JSON."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from explorer.chat import Prompt
from explorer.chat.checks import QUIET_CODES
from explorer.chat.datasets import Budget, Dataset, Example
from explorer.core.wording import counted, shorten
from explorer.reports.blocks import Block, Cell, Code, Facts, Heading, Table, Text
from explorer.reports.chat import masked_text, ranges, share
from explorer.reports.chat_images import with_images_folded

PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}
SAMPLE_CHARACTERS = 2000
#: A longer set lists only its flagged lines, and gets a histogram.
LINES_LISTED = 50
BAR_WIDTH = 40


@dataclass(frozen=True)
class Flag:
    """Something that some of a set's conversations have, and what the first of them says about it."""

    name: str
    lines: list[int]
    detail: str
    variant: str

    @property
    def is_quiet(self) -> bool:
        return self.name in QUIET_CODES


def flags(dataset: Dataset, budget: Budget) -> list[Flag]:
    found: dict[str, Flag] = {}
    for example, details in flagged(dataset, budget):
        for name, detail in details.items():
            lines = found.setdefault(name, Flag(name, [], detail, example.variant)).lines
            if example.line not in lines[-1:]:
                lines.append(example.line)
    return sorted(found.values(), key=lambda flag: flag.is_quiet)


def flagged(dataset: Dataset, budget: Budget) -> Iterator[tuple[Example, dict[str, str]]]:
    """Each conversation, with a sentence for each of its flags."""
    for example in dataset.examples:
        if example.error:
            yield example, {"error": example.error}
            continue
        details = {warning.code: warning.message for warning in example.warnings}
        limit = budget.limit(example)
        if limit is not None and example.token_count > limit:
            details["too-long"] = f"It has {example.token_count:,} tokens, and the limit is {limit:,}."
        if _has_masks(dataset) and not example.assistant_token_count:
            details["empty-mask"] = "Nothing in it would be learned. Give it a reply from the assistant."
        yield example, details


def _has_masks(dataset: Dataset) -> bool:
    return dataset.sample is not None and not dataset.sample.is_estimate


def distribution(dataset: Dataset) -> dict[str, int]:
    counts = [example.token_count for example in dataset.rendered]
    values = np.percentile(counts, list(PERCENTILES.values()), method="inverted_cdf").tolist() if counts else []
    return dict(zip(PERCENTILES, map(int, values), strict=False))


def histogram(dataset: Dataset, most_bins: int) -> tuple[list[int], int, list[int]]:
    """Where each bin of lengths starts, the bins' width, and their counts."""
    lengths = np.array([example.token_count for example in dataset.rendered], np.int64)
    width = int(lengths.max(initial=0)) // most_bins + 1
    counts = np.bincount(lengths // width)
    return list(range(0, len(counts) * width, width)), width, counts.tolist()


def dataset_facts(dataset: Dataset, budget: Budget) -> Facts:
    rendered, sample = dataset.rendered, dataset.sample
    facts: list[tuple[str, Cell]] = [("conversations", len(dataset.examples))]
    if sample is None:
        return Facts(facts)
    total, learned = sum(each.token_count for each in rendered), sum(each.assistant_token_count for each in rendered)
    qualifier = "about " if sample.is_estimate else ""
    if any(each.is_lower_bound for each in rendered):
        qualifier = "at least "
    facts.append(("tokens", f"{qualifier}{total:,}, by {sample.format.name}"))
    facts.append(("length", ", ".join(f"{name} {value:,}" for name, value in distribution(dataset).items())))
    if _has_masks(dataset):
        how = "inferred" if sample.assistant_mask_inferred else "from the template's {% generation %}"
        facts.append(("BOS", _bos(sample)))
        facts.append(("loss mask", f"{counted(learned, 'token')} ({share(learned, total)}), {how}"))
    judged = [(each.token_count, limit) for each in rendered if (limit := budget.limit(each)) is not None]
    if judged:
        over, lengths = sum(count > limit for count, limit in judged), {limit for _, limit in judged}
        which = f"{min(lengths):,}" if len(lengths) == 1 else "what their replies leave of the window"
        facts.append(("too long", f"{over:,} over {which}"))
    return Facts(facts)


def _bos(prompt: Prompt) -> str:
    tokenizer = prompt.tokenizer
    bos = tokenizer.frame.before[0] if tokenizer.frame.before else tokenizer.special_id("bos_token")
    if bos is None:
        return "the tokenizer has none"
    token, adds = tokenizer.convert_ids_to_tokens([bos])[0], bool(tokenizer.frame.before)
    if bos in prompt.ids[:1]:
        twice = adds and prompt.format.source is not None
        return f"starts with {token}" + ("; encode the text with add_special_tokens=False" if twice else "")
    return f"no {token} at the start" + (", though the tokenizer adds one by default" if adds else "")


def dataset_blocks(dataset: Dataset, budget: Budget) -> list[Block]:
    blocks: list[Block] = _line_table(dataset, budget)
    if dataset.sample is not None and _has_masks(dataset):
        heading = f"Line {dataset.rendered[0].line}, with its loss mask between « and »"
        text = with_images_folded(dataset.sample, masked_text(dataset.sample))
        blocks += [Heading(heading), Code(shorten(text, SAMPLE_CHARACTERS))]
    if len(dataset.rendered) > LINES_LISTED:
        blocks += [Heading("Lengths"), _bars(dataset)]
    blocks += [Heading("Summary"), dataset_facts(dataset, budget)]
    for flag in flags(dataset, budget):
        title = f"{flag.name}: {counted(len(flag.lines), 'line')} ({ranges(flag.lines)})"
        detail = f"Line {flag.lines[0]}: {flag.detail}"
        blocks += [Heading(title), Text(detail, "quiet" if flag.is_quiet else "warning")]
    return blocks + [Text(note, "quiet") for note in dataset.notes]


def flag_names(example: Example, details: dict[str, str]) -> str:
    names = ", ".join(name for name in details if name not in QUIET_CODES)
    return f"{example.variant}: {names}".removesuffix(": ") if example.variant else names


def _line_table(dataset: Dataset, budget: Budget) -> list[Block]:
    rows: list[tuple[Cell, ...]] = []
    for example, details in flagged(dataset, budget):
        if len(dataset.examples) <= LINES_LISTED or details.keys() - set(QUIET_CODES):
            learned = example.assistant_token_count if _has_masks(dataset) and not example.error else None
            rows.append((example.line, example.token_count or None, learned, flag_names(example, details)))
    return [Table(["line", "tokens", "learned", ""], rows)] if rows else []


def _bars(dataset: Dataset) -> Table:
    starts, width, counts = histogram(dataset, 10)
    rows = [
        (f"{start:,} to {start + width - 1:,}", count, "█" * math.ceil(BAR_WIDTH * count / max(counts)))
        for start, count in zip(starts, counts, strict=True)
    ]
    return Table(["tokens", "conversations", ""], rows)


def fit_summary(dataset: Dataset) -> str:
    lines = len({example.line for example in dataset.examples})
    summary = f"Kept {lines - len(dataset.left_out):,} of {counted(lines, 'line')}"
    if dataset.shortened:
        summary += f", and dropped turns from {len(dataset.shortened):,} of them ({ranges(dataset.shortened)})"
    if dataset.left_out:
        summary += f". These can't be read, counted whole or made to fit, and are left out: {ranges(dataset.left_out)}"
    return f"{summary}."


def dataset_json(dataset: Dataset, budget: Budget) -> dict[str, Any]:
    return {
        "conversations": [_example_json(example) for example in dataset.examples],
        "total_tokens": sum(example.token_count for example in dataset.examples),
        "distribution": distribution(dataset),
        "lines": {flag.name: flag.lines for flag in flags(dataset, budget)},
        "assistant_mask_inferred": None if dataset.sample is None else dataset.sample.assistant_mask_inferred,
        "notes": list(dataset.notes),
    }


def _example_json(example: Example) -> dict[str, Any]:
    names = ("line", "token_count", "assistant_token_count", "error", "variant", "is_lower_bound")
    return {name: getattr(example, name) for name in names} | {"warnings": list(map(asdict, example.warnings))}
