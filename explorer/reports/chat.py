"""A prompt, a fit, a file of conversations and a split text, as blocks and as JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np

from explorer.chat import ChatWarning, Chunk, Fit, Part, Prompt
from explorer.chat.checks import QUIET_CODES
from explorer.chat.conversation import SYSTEM_ROLES, text_of
from explorer.reports.blocks import Block, Cell, Facts, Heading, Literally, Table, Text

GROUPS = ("system", "user", "assistant", "tool results", "tools", "documents", "template", "generation prompt")
KIND_GROUPS = {"tool": "tools", "document": "documents", "generation_prompt": "generation prompt"}
ROWS_SHOWN = 12


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def share(count: int, total: int) -> str:
    return f"{count / max(total, 1):.0%}"


def group_of(prompt: Prompt, part: Part) -> str:
    if part.kind != "message" or part.index is None:
        return KIND_GROUPS.get(part.kind, part.kind)
    role = prompt.conversation.messages[part.index]["role"]
    return "system" if role in SYSTEM_ROLES else role if role in ("user", "assistant") else "tool results"


def group_counts(prompt: Prompt) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for part in prompt.parts:
        counts[group_of(prompt, part)] += part.token_count
    return {group: counts[group] for group in GROUPS if group in counts}


def opening(prompt: Prompt, part: Part) -> str:
    """The first words of a message."""
    if part.kind != "message" or part.index is None:
        return ""
    message = prompt.conversation.messages[part.index]
    text = " ".join(text_of(message)[:200].split()) or "calls a tool" * ("tool_calls" in message)
    return text[:40] + "…" * (len(text) > 40)


def mask_summary(prompt: Prompt) -> str:
    how = "inferred" if prompt.assistant_mask_inferred else "from the template's {% generation %}"
    return f"{int(prompt.assistant_mask.sum()):,} of {counted(len(prompt), 'token')}, {how}"


def masked_text(prompt: Prompt) -> str:
    """The prompt, with what a trainer would learn from between « and »."""
    edges = np.flatnonzero(np.diff(prompt.assistant_mask, prepend=0, append=0)).reshape(-1, 2)
    offsets, pieces, position = prompt.encoding.offsets, [], 0
    for first, after in edges:
        start, end = offsets[first, 0], offsets[after - 1, 1]
        pieces += [prompt.text[position:start], "«", prompt.text[start:end], "»"]
        position = end
    return "".join(pieces) + prompt.text[position:]


def warning_block(warning: ChatWarning) -> Text:
    return Text(f"{warning.code}: {warning.message}", "quiet" if warning.code in QUIET_CODES else "warning")


def prompt_blocks(prompt: Prompt, *, price: float | None = None) -> list[Block]:
    """Where the tokens go, the budget, and the warnings."""
    total, parts = len(prompt), prompt.parts
    blocks: list[Block] = []
    if is_long := len(parts) > ROWS_SHOWN:
        rows = [(group, count, share(count, total)) for group, count in group_counts(prompt).items()]
        blocks += [Heading("Where the tokens go"), Table(["kind", "tokens", "share"], rows)]
        parts = sorted(parts, key=lambda part: -part.token_count)[:ROWS_SHOWN]
    listed = [(part.label, part.token_count, share(part.token_count, total), opening(prompt, part)) for part in parts]
    blocks += [Heading("Largest parts" if is_long else "Parts"), Table(["part", "tokens", "share", ""], listed)]
    facts: list[tuple[str, Cell]] = [
        ("prompt", f"{'about ' * prompt.format.is_estimate}{counted(total, 'token')}, by {prompt.format.name}"),
        ("loss mask", mask_summary(prompt) if prompt.assistant_mask.any() else None),
        ("reserved", prompt.reserve or None),
        ("window", prompt.context_window),
        ("left", prompt.remaining),
        ("cost", None if price is None else f"{money(prompt.cost(price))} at {price:g} a million"),
    ]
    blocks += [Heading("Budget"), Facts([fact for fact in facts if fact[1] is not None])]
    remarks = [*map(warning_block, prompt.warnings), *(Text(note, "quiet") for note in prompt.notes)]
    return [*blocks, *([Heading("Warnings")] if remarks else []), *remarks]


def money(amount: float) -> str:
    """
    >>> money(0.000135), money(1234.5)
    ('0.000135', '1,234.50')
    """
    return f"{amount:,.2f}" if amount >= 1 else np.format_float_positional(amount, 3, fractional=False, trim="-")


def side_by_side(prompts: Sequence[Prompt]) -> Table:
    counts = [group_counts(prompt) for prompt in prompts]
    groups = [group for group in GROUPS if any(group in each for each in counts)]
    rows: list[list[Cell]] = [[group, *(each.get(group, 0) for each in counts)] for group in groups]
    rows.append(["total", *map(len, prompts)])
    names = [prompt.tokenizer.name + " (estimate)" * prompt.format.is_estimate for prompt in prompts]
    return Table(["", *names], rows)


def comparison_blocks(prompt: Prompt, other: Prompt) -> list[Block]:
    """With what would make the second count mislead."""
    losses = [warning for warning in other.warnings if warning.code in ("tools-ignored", "content-dropped")]
    remarks = [Text(f"{other.tokenizer.name}: {warning.message}", "warning") for warning in losses]
    return [side_by_side([prompt, other]), *remarks]


def prompt_json(prompt: Prompt, *, price: float | None = None) -> dict[str, Any]:
    return {
        "tokenizer": prompt.tokenizer.name,
        "count": len(prompt),
        "is_estimate": prompt.format.is_estimate,
        "text": prompt.text,
        "ids": prompt.ids.tolist(),
        "parts": [asdict(part) for part in prompt.parts],
        "warnings": [asdict(warning) for warning in prompt.warnings],
        "assistant_mask": prompt.assistant_mask.tolist(),
        "assistant_mask_inferred": prompt.assistant_mask_inferred,
        "labels": prompt.labels.tolist(),
        "context_window": prompt.context_window,
        "reserve": prompt.reserve,
        "remaining": prompt.remaining,
        "cost": None if price is None else prompt.cost(price),
        "notes": [*prompt.tokenizer.info.notes, *prompt.notes],
    }


def request_text(request: Any) -> str:
    return json.dumps(request, ensure_ascii=False, indent=2) + "\n"


def ranges(numbers: Iterable[int], most: int = ROWS_SHOWN) -> str:
    """
    >>> ranges([1, 2, 3, 7, 9, 10], 2)
    '1–3, 7, …'
    """
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    shown = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:most]]
    return ", ".join(shown + ["…"] * (len(runs) > most))


def fit_blocks(fit: Fit) -> list[Text]:
    if not fit.dropped and fit.fits:
        return [Text("It fits already. Nothing was dropped.", "good")]
    blocks = []
    if fit.dropped:
        went = f"Dropped {counted(len(fit.dropped), 'message')} ({ranges(fit.dropped)})"
        blocks.append(Text(f"{went}: from {len(fit.original):,} tokens to {len(fit.prompt):,}.", "good"))
    if not fit.fits:
        over, reserve = -(fit.prompt.remaining or 0), fit.prompt.reserve
        kept = f"The tools, the system message and the last turn take {counted(len(fit.prompt), 'token')}"
        rest = f", and the reply {reserve:,}. Shorten them, or reserve less." if reserve else ". Shorten them."
        blocks.append(Text(f"It is still {over:,} over. {kept}{rest}", "warning"))
    return blocks


def dropped_table(fit: Fit) -> Table:
    dropped = set(fit.dropped)
    parts = [part for part in fit.original.parts if part.kind == "message" and part.index in dropped]
    return Table(["dropped", "tokens", ""], [(p.label, p.token_count, opening(fit.original, p)) for p in parts])


def fit_json(fit: Fit) -> dict[str, Any]:
    return {"fits": fit.fits, "original_count": len(fit.original), "dropped": fit.dropped, "request": fit.request}


def chunk_lines(chunks: Iterable[Chunk], *, ensure_ascii: bool = False) -> str:
    lines = (json.dumps({"index": n} | vars(chunk), ensure_ascii=ensure_ascii) for n, chunk in enumerate(chunks))
    # Some readers take these for line ends.
    return "".join(f"{line}\n" for line in lines).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def chunk_table(chunks: Sequence[Chunk]) -> Table:
    rows = [(n, c.token_count, Literally(c.text[:24]), Literally(c.text[-24:])) for n, c in enumerate(chunks)]
    return Table(["chunk", "tokens", "starts", "ends"], rows)
