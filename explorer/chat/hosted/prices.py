"""Context windows and prices, from the data that ships in the genai-prices package."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from explorer.sources.hosted_names import HostedName

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

#: Google gives this window for every Pro model from 2.5 on, where the package has none.
GEMINI_PRO_WINDOW = 1_048_576


class Price(NamedTuple):
    """In US dollars, with nothing read from a cache."""

    prompt: float
    reply: float


def context_window(model: HostedName) -> int | None:
    """A fine-tuned model has its base model's window."""
    listing = _listing(model.vendor, model.base)
    if listing is None:
        return None
    _, info = listing
    if info.context_window is None and model.vendor == "google" and info.id.endswith(("-pro", "-pro-preview")):
        return GEMINI_PRO_WINDOW
    return info.context_window


def price(model: HostedName, input_tokens: int, output_tokens: int) -> Price | None:
    """At today's rates, in the tier of a prompt of this size."""
    listing = _listing(model.vendor, model.name)
    if listing is None:
        return None
    from genai_prices import Usage

    provider, info = listing
    found = info.calc_price(Usage(input_tokens=input_tokens, output_tokens=output_tokens), provider)
    return Price(float(found.input_price), float(found.output_price))


@lru_cache(maxsize=256)
def _listing(vendor: str, name: str) -> "tuple[Provider, ModelInfo] | None":
    # Imported here because it takes half a second.
    from genai_prices.data_snapshot import get_snapshot

    # The snapshot's own lookup would remember every name that a visitor types.
    provider = next(provider for provider in get_snapshot().providers if provider.id == vendor)
    info = provider.find_model(name)
    return (provider, info) if info else None
