"""One request under several models: its count, its cost and whether it fits."""

from collections.abc import Sequence

from explorer.chat.prompt import Prompt
from explorer.reports.blocks import Block, Cell, Table, Text
from explorer.reports.chat import LISTED_PRICES, Prices, prompt_cost, reply_cost

COLUMNS = ["model", "tokens", "", "fits", "window", "cost", "reply"]
#: Warnings that make a count look smaller than the request is.
MISLEADING = ("tools-ignored", "content-dropped")


def model_name(prompt: Prompt) -> str:
    model = prompt.format.model
    return prompt.tokenizer.name if model is None or model.is_assumed else model.name


def model_row(prompt: Prompt, prices: Prices = LISTED_PRICES) -> list[Cell]:
    certainty = ""
    if prompt.is_lower_bound:
        certainty = "or more"
    elif prompt.is_estimate or prompt.uncounted:
        certainty = "estimated"
    costs = [prompt_cost(prompt, prices), reply_cost(prompt, prices)]
    return [model_name(prompt), len(prompt), certainty, _verdict(prompt), prompt.context_window, *costs]


def _verdict(prompt: Prompt) -> str:
    if prompt.remaining is None:
        return "unknown"
    return f"yes, {prompt.remaining:,} left" if prompt.fits else f"no, {-prompt.remaining:,} over"


def model_remarks(others: Sequence[Prompt]) -> list[Text]:
    """What would make another model's count mislead."""
    remarks = []
    for prompt in others:
        sentences = [warning.message for warning in prompt.warnings if warning.code in MISLEADING]
        if prompt.is_lower_bound:
            sentences += dict.fromkeys(f"Not counted: {item.why}." for item in prompt.layout.uncounted)
        remarks += [Text(f"{model_name(prompt)}: {sentence}", "warning") for sentence in sentences]
    return remarks


def models_blocks(prompt: Prompt, others: Sequence[Prompt], prices: Prices = LISTED_PRICES) -> list[Block]:
    """The given prices are for the first alone."""
    return [Table(COLUMNS, [model_row(prompt, prices), *map(model_row, others)]), *model_remarks(others)]
