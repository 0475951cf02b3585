"""A request as the model receives it, with its budget."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.chat import checks
from explorer.chat.conversation import EmptyConversationError
from explorer.chat.numbers import whole_number
from explorer.chat.parts import CountedPrompt
from explorer.chat.rendering.encoder import PromptEncoder
from explorer.chat.rendering.formats import Format, choose_format
from explorer.chat.requests import Request, plain, read_request
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import counted


class Prompt(CountedPrompt):
    def __init__(
        self,
        request: Request,
        format: Format,
        *,
        context_window: int | None,
        reserve: int,
        assume: int | None = None,
        count_only: bool = False,
    ) -> None:
        """With no `context_window`, it is the model's."""
        super().__init__(request, format, assume, count_only=count_only)
        self._given_window, self.reserve = context_window, reserve

    def __repr__(self) -> str:
        return f"Prompt({self.size}, {counted(len(self.conversation.messages), 'message')})"

    def _repr_html_(self) -> str:
        from explorer.core.notebook import line_html, tokens_html

        remarks = [*(f"{warning.code}: {warning.message}" for warning in self.warnings), *self.notes]
        return tokens_html(self.encoding, f"{self.size}, by {self.format.name}") + "".join(map(line_html, remarks[:10]))

    def with_request(self, request: Request, context_window: int | None = None) -> "Prompt":
        """Another request, by the same rules and with the same budget. Its length takes one rendering."""
        window = context_window or self._given_window
        return Prompt(
            request, self.format, context_window=window, reserve=self.reserve, assume=self.assume, count_only=True
        )

    @property
    def size(self) -> str:
        """The count in words that say how sure it is: "at least 39 tokens"."""
        if self.is_lower_bound:
            return f"at least {counted(len(self), 'token')}"
        if self.is_estimate or self.uncounted:
            return f"about {counted(len(self), 'token')}"
        return counted(len(self), "token")

    @cached_property
    def context_window(self) -> int | None:
        if self._given_window is not None:
            return self._given_window
        if self.format.model is not None:
            return self.format.model.context_window
        # Ollama cuts a prompt to the request's num_ctx, which can't raise the model's own length.
        return min(filter(None, [self.request.context_window, self.tokenizer.info.context_length]), default=None)

    @property
    def remaining(self) -> int | None:
        """What the prompt and the reserve leave of the window: negative when over, and None where it isn't known."""
        if self.context_window is None:
            return None
        left = self.context_window - len(self) - self.reserve
        return None if self.is_lower_bound and left >= 0 else left

    @property
    def fits(self) -> bool | None:
        """None where there is no window, or what is uncounted could decide it."""
        return None if self.remaining is None else self.remaining >= 0

    def cost(self, price_per_million: float | None = None) -> float | None:
        """Of the prompt: at the given price, or in dollars at a hosted model's. None where there is neither."""
        if price_per_million is not None:
            return _at_price(len(self), price_per_million)
        return self._listed_costs[0] if self._listed_costs else None

    def reply_cost(self, price_per_million: float | None = None) -> float | None:
        """Of a reply that takes the whole reserve."""
        if price_per_million is not None:
            return _at_price(self.reserve, price_per_million)
        return self._listed_costs[1] if self._listed_costs else None

    @cached_property
    def _listed_costs(self) -> tuple[float, float] | None:
        return self.format.model.price(len(self), self.reserve) if self.format.model else None

    @cached_property
    def warnings(self) -> list[checks.ChatWarning]:
        return [*self._over_budget(), *checks.warnings(self)]

    @cached_property
    def caveats(self) -> list[str]:
        """Estimates, corrections and what the model isn't shown, each a sentence."""
        return [*self.layout.notes, *checks.omissions(self)]

    @property
    def notes(self) -> list[str]:
        """The caveats, and a sentence for `uncounted`."""
        return [*self.caveats, *checks.uncounted_notes(self)]

    def _over_budget(self) -> list[checks.ChatWarning]:
        if self.remaining is None or self.remaining >= 0:
            return []
        largest = max(self.parts, key=lambda part: (part.index is not None, part.token_count))
        reserve = f" and {self.reserve:,} for the reply" if self.reserve else ""
        at_least = "at least " if self.is_lower_bound else ""
        message = (
            f"The prompt's {len(self):,} tokens{reserve} are {at_least}{-self.remaining:,} over the window of "
            f"{self.context_window:,}. Fit it, or shorten the largest part: {largest.label}."
        )
        return [checks.ChatWarning("over-budget", message, largest.first_token)]


def _at_price(token_count: int, price_per_million: float) -> float:
    if not 0 <= price_per_million < math.inf:
        raise ExplorerError(f"The price is {price_per_million}. Give the price of a million tokens, such as 2.5.")
    return token_count * price_per_million / 1e6


def render(
    tokenizer: Tokenizer,
    messages: Any,
    *,
    tools: Any = None,
    documents: Any = None,
    template: str | None = None,
    add_generation_prompt: bool | None = None,
    continue_final_message: bool | str | None = None,
    context_window: int | None = None,
    reserve: int | None = None,
    model: str | None = None,
    assume: int | None = None,
    image_folder: str | Path | None = None,
    sanitize_control_tokens: bool | None = None,
    encoder: PromptEncoder | None = None,
    **variables: Any,
) -> Prompt:
    """`messages` is a list, or a whole request in any shape that `read_request` knows. Options override its own.

    Unless told otherwise, the generation prompt is added, the window is the model's, and the reserve is the
    request's max_tokens or 0. `model` names the hosted model whose rules count it. `assume` is how many tokens to
    allow for each thing that can't be counted. An image given as a path is read only with an `image_folder`.
    """
    request = messages
    if not isinstance(request, Request):
        request = read_request(
            messages, tools=tools, documents=documents, folder=Path(image_folder) if image_folder else None
        )
    chat = request.conversation
    if continue_final_message and add_generation_prompt:
        raise ExplorerError("continue_final_message and add_generation_prompt exclude each other. Set one of them.")
    if not chat.messages and not chat.tools:
        raise EmptyConversationError("The conversation is empty. Add a message.")
    continued = continue_final_message
    if continued is None:
        continued = False if add_generation_prompt else chat.continue_final_message
    opened = chat.add_generation_prompt if add_generation_prompt is None else bool(add_generation_prompt)
    chat = replace(
        chat,
        # A list of tools alone is measured with an empty question, since most templates need one.
        messages=chat.messages or [{"role": "user", "content": ""}],
        variables={**chat.variables, **plain(variables)} if variables else chat.variables,
        add_generation_prompt=opened and not continued,
        continue_final_message=continued,
    )
    format = choose_format(
        tokenizer,
        template,
        has_tools=chat.tools is not None,
        model=model,
        requested_model=request.model,
        sanitizes=sanitize_control_tokens,
        encoder=encoder,
    )
    return Prompt(
        replace(request, conversation=chat, origins=request.origins or ([],)),
        format,
        context_window=None if context_window is None else whole_number("The context window", context_window, 1),
        reserve=request.reserve if reserve is None else whole_number("The reserve", reserve, 0),
        assume=None if assume is None else whole_number("The size to assume", assume, 0),
    )
