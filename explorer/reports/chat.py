"""A prompt and its fit, as blocks and as JSON."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from explorer.chat.checks import QUIET_CODES, ChatWarning
from explorer.chat.conversation import SYSTEM_ROLES, text_of
from explorer.chat.fitting import Fit
from explorer.chat.parts import Part
from explorer.chat.prompt import Prompt
from explorer.chat.requests.paths import place_of
from explorer.core.wording import counted, shorten
from explorer.reports.blocks import Block, Cell, Facts, Heading, Table, Text
from explorer.reports.chat_images import resizings, smaller_images

#: What a part of each kind counts towards. A message goes by its role.
KIND_GROUPS = {
    "image": "images",
    "tool": "tools",
    "schema": "schema",
    "document": "documents",
    "template": "template",
    "generation_prompt": "generation prompt",
}
GROUPS = ("system", "user", "assistant", "tool results", *KIND_GROUPS.values())
ROWS_SHOWN = 12


class Prices(NamedTuple):
    """Of a million tokens, in place of a hosted model's own."""

    prompt: float | None = None
    reply: float | None = None


LISTED_PRICES = Prices()


def share(count: int, total: int) -> str:
    return f"{count / max(total, 1):.0%}"


def group_of(prompt: Prompt, part: Part) -> str:
    if part.kind != "message" or part.index is None:
        return KIND_GROUPS[part.kind]
    role = prompt.conversation.messages[part.index]["role"]
    if role in SYSTEM_ROLES:
        return "system"
    return str(role) if role in ("user", "assistant") else "tool results"


def group_counts(prompt: Prompt) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for part in prompt.parts:
        counts[group_of(prompt, part)] += part.token_count
    return {group: counts[group] for group in GROUPS if group in counts}


def overhead_counts(prompt: Prompt) -> dict[str, int]:
    """A vendor's overhead, by what it is for. Images have parts of their own."""
    counts: Counter[str] = Counter()
    for overhead in prompt.layout.overheads:
        if overhead.owner[0] != "image":
            counts[overhead.label or "other"] += overhead.token_count
    return {label: count for label, count in counts.most_common() if count}


def opening(prompt: Prompt, part: Part) -> str:
    """The first words of a message, or where an image is."""
    if part.kind == "image" and part.index is not None:
        return prompt.request.images[part.index].place
    if part.kind != "message" or part.index is None:
        return ""
    message = prompt.conversation.messages[part.index]
    if words := text_of(message)[:200].split():
        return shorten(" ".join(words), 40)
    return "calls a tool" if "tool_calls" in message else ""


def _placed_opening(prompt: Prompt, part: Part) -> str:
    """With the place of a message that the request numbers differently, as when its system prompt is beside them."""
    words, request = opening(prompt, part), prompt.request
    if part.kind != "message" or part.index is None or part.index >= len(request.origins):
        return words
    if request.origins[part.index] in ([], [part.index]):
        return words
    return f"{place_of(request.details[part.index].items[0])}: {words}".removesuffix(": ")


def mask_summary(prompt: Prompt) -> str:
    how = "inferred" if prompt.assistant_mask_inferred else "from the template's {% generation %}"
    return f"{int(prompt.assistant_mask.sum()):,} of {counted(len(prompt.encoding), 'token')}, {how}"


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


def prompt_blocks(prompt: Prompt, prices: Prices = LISTED_PRICES) -> list[Block]:
    """Where the tokens go, the budget, and the warnings."""
    blocks = _part_blocks(prompt)
    if overheads := overhead_counts(prompt):
        blocks += [Heading("Overhead, included above"), Facts(list(overheads.items()))]
    if smaller := resizings(prompt):
        blocks += [Heading("Smaller images"), *(Text(str(resizing)) for resizing in smaller[:ROWS_SHOWN])]
    if prompt.uncounted:
        title = "Not counted" if prompt.assume is None else f"Assumed to take {counted(prompt.assume, 'token')} each"
        blocks += [Heading(title), Facts([(item.place, item.why) for item in prompt.uncounted])]
    facts: list[tuple[str, Cell]] = [
        ("prompt", f"{prompt.size}, by {prompt.format.name}"),
        ("loss mask", mask_summary(prompt) if prompt.assistant_mask.any() else None),
        ("reserved", prompt.reserve or None),
        ("window", prompt.context_window),
        ("left", prompt.remaining),
        ("cost", _with_rate(prompt_cost(prompt, prices), prices.prompt)),
        ("reply's cost", _with_rate(reply_cost(prompt, prices), prices.reply)),
    ]
    blocks += [Heading("Budget"), Facts([fact for fact in facts if fact[1] is not None])]
    remarks = [*map(warning_block, prompt.warnings), *(Text(note, "quiet") for note in prompt.caveats)]
    return [*blocks, Heading("Warnings"), *remarks] if remarks else blocks


def _part_blocks(prompt: Prompt) -> list[Block]:
    total, parts = len(prompt), prompt.parts
    blocks: list[Block] = []
    if is_long := len(parts) > ROWS_SHOWN:
        rows = [(group, count, share(count, total)) for group, count in group_counts(prompt).items()]
        blocks += [Heading("Where the tokens go"), Table(["kind", "tokens", "share"], rows)]
        parts = sorted(parts, key=lambda part: -part.token_count)[:ROWS_SHOWN]
    listed = [
        (part.label, part.token_count, share(part.token_count, total), _placed_opening(prompt, part)) for part in parts
    ]
    return [*blocks, Heading("Largest parts" if is_long else "Parts"), Table(["part", "tokens", "share", ""], listed)]


def prompt_cost(prompt: Prompt, prices: Prices = LISTED_PRICES) -> str | None:
    """A listed price is in dollars. One that the user gave may be in any currency."""
    cost = prompt.cost(prices.prompt)
    if cost is None:
        return None
    amount = money(cost, "$" if prices.prompt is None else "")
    return f"at least {amount}" if prompt.is_lower_bound else amount


def reply_cost(prompt: Prompt, prices: Prices = LISTED_PRICES) -> str | None:
    cost = prompt.reply_cost(prices.reply)
    if cost is None or not prompt.reserve:
        return None
    return f"up to {money(cost, '$' if prices.reply is None else '')}"


def _with_rate(cost: str | None, price: float | None) -> str | None:
    return cost if cost is None or price is None else f"{cost} at {price:g} a million"


def money(amount: float, currency: str = "") -> str:
    """
    >>> money(0.000135), money(1234.5, "$")
    ('0.000135', '$1,234.50')
    """
    if amount >= 1:
        return f"{currency}{amount:,.2f}"
    return currency + np.format_float_positional(amount, 3, fractional=False, trim="-")


def budget_json(prompt: Prompt, prices: Prices = LISTED_PRICES) -> dict[str, Any]:
    return {
        "tokenizer": prompt.tokenizer.name,
        "model": prompt.format.model.name if prompt.format.model else None,
        "count": len(prompt),
        "is_estimate": prompt.is_estimate,
        "is_lower_bound": prompt.is_lower_bound,
        "uncounted": [{"place": item.place, "why": item.why} for item in prompt.uncounted],
        "context_window": prompt.context_window,
        "reserve": prompt.reserve,
        "remaining": prompt.remaining,
        "fits": prompt.fits,
        "cost": prompt.cost(prices.prompt),
        "reply_cost": prompt.reply_cost(prices.reply),
    }


def prompt_json(prompt: Prompt, prices: Prices = LISTED_PRICES) -> dict[str, Any]:
    """A hosted model's prompt has no ids or mask: the vendor's markers aren't published."""
    is_exact = not prompt.is_estimate
    return budget_json(prompt, prices) | {
        "text": prompt.text,
        "ids": prompt.ids.tolist() if is_exact else None,
        "parts": [dict(vars(part)) for part in prompt.parts],
        "overhead": overhead_counts(prompt),
        "smaller_images": [{"index": part.index} | size._asdict() for part, size in smaller_images(prompt)],
        "warnings": [asdict(warning) for warning in prompt.warnings],
        "assistant_mask": prompt.assistant_mask.tolist() if is_exact else None,
        "assistant_mask_inferred": prompt.assistant_mask_inferred,
        "labels": prompt.labels.tolist() if is_exact else None,
        "notes": [*prompt.tokenizer.info.notes, *prompt.notes],
    }


def prompt_summary(prompt: Prompt) -> dict[str, Any]:
    """For an agent, who pays for each token of it: the budget, the largest parts, and nothing that is empty."""
    largest = sorted(prompt.parts, key=lambda part: -part.token_count)[:5]
    summary = budget_json(prompt) | {
        "uncounted": [f"{item.place}: {item.why}" for item in prompt.uncounted[:5]],
        "uncounted_total": len(prompt.uncounted) or None,
        "by_kind": group_counts(prompt),
        "largest": {part.label: part.token_count for part in largest},
        "warnings": [f"{each.code}: {each.message}" for each in prompt.warnings if each.code not in QUIET_CODES],
        "notes": [*prompt.tokenizer.info.notes, *prompt.caveats],
    }
    return {key: value for key, value in summary.items() if value or (key in ("count", "fits") and value is not None)}


def request_text(request: Any) -> str:
    return json.dumps(request, ensure_ascii=False, indent=2) + "\n"


def ranges(numbers: Iterable[int], most: int = ROWS_SHOWN) -> str:
    """
    >>> ranges([1, 2, 3, 7, 9, 10], 2)
    '1–3, 7, …'
    """
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    shown = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:most])
    return f"{shown}, …" if len(runs) > most else shown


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
    """Each message that went, and each image in it."""
    dropped, original = set(fit.dropped), fit.original

    def message_of(part: Part) -> int | None:
        if part.kind == "image" and part.index is not None:
            return original.request.images[part.index].message
        return part.index if part.kind == "message" else None

    parts = [part for part in original.parts if message_of(part) in dropped]
    return Table(["dropped", "tokens", ""], [(part.label, part.token_count, opening(original, part)) for part in parts])


def fit_json(fit: Fit) -> dict[str, Any]:
    return {"fits": fit.fits, "original_count": len(fit.original), "dropped": fit.dropped, "request": fit.request}
