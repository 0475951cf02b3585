"""A hosted model, and which one applies to a tokenizer."""

from dataclasses import dataclass

from explorer.chat.hosted import anthropic, families, google, openai, prices
from explorer.chat.hosted.bill import Bill
from explorer.chat.hosted.families import rules_for
from explorer.chat.hosted.images import ImageFormula
from explorer.chat.requests import Request
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import shorten
from explorer.formats.claude import ClaudeEngine, generation_of
from explorer.sources import hosted_names
from explorer.sources.hosted_names import HostedName, Vendor
from explorer.sources.openai import encoding_of

VENDORS: dict[Vendor, str] = {"openai": "OpenAI", "anthropic": "Anthropic", "google": "Google"}
#: A vocabulary is told by the ids that it gives this text, whichever format it was loaded from.
PROBE = "Tokens, 语言 and नमस्ते"
PROBE_IDS = {
    "cl100k_base": [30400, 11, 220, 73981, 78244, 323, 15272, 101, 88344, 79468, 31584, 97, 35470],
    "o200k_base": [30325, 11, 220, 108329, 326, 100793, 14681, 628],
    "gemma3": [60581, 236764, 236743, 37557, 532, 173040],
}


@dataclass(frozen=True)
class HostedModel:
    parsed: HostedName
    #: Whether it only stands in for a model that nobody named. It then has no window and no price.
    is_assumed: bool = False

    @property
    def name(self) -> str:
        return self.parsed.name

    @property
    def source(self) -> str:
        """What opens its vocabulary."""
        return self.parsed.name

    @property
    def vendor(self) -> Vendor:
        return self.parsed.vendor

    @property
    def context_window(self) -> int | None:
        return None if self.is_assumed else prices.context_window(self.parsed)

    def price(self, input_tokens: int, output_tokens: int = 0) -> prices.Price | None:
        return None if self.is_assumed else prices.price(self.parsed, input_tokens, output_tokens)

    def uses(self, tokenizer: Tokenizer) -> bool:
        """Whether `tokenizer` is this model's vocabulary."""
        engine = tokenizer.engine
        if self.vendor == "anthropic":
            return isinstance(engine, ClaudeEngine) and engine.generation == generation_of(self.parsed.version)
        vocabulary = encoding_of(self.parsed) if self.vendor == "openai" else "gemma3"
        return list(engine.encode(PROBE)) == PROBE_IDS[vocabulary]

    def image_tokens(self, width: int, height: int, detail: str | None = None) -> int | None:
        """None if the model takes no images."""
        rule = self._image_rule()
        return None if rule is None else rule.tokens(width, height, detail)

    def count(self, request: Request) -> Bill:
        try:
            bill = self._bill(request)
        except RecursionError:
            raise ExplorerError("A schema's references are nested too deeply. Flatten it.") from None
        bill.notes[:0] = self._notes()
        return bill

    def _bill(self, request: Request) -> Bill:
        if self.vendor == "openai":
            return openai.count(request, self.name, rules_for(self.parsed, families.OPENAI))
        if self.vendor == "anthropic":
            return anthropic.count(request, self.name, rules_for(self.parsed, families.ANTHROPIC))
        return google.count(request, self.name, rules_for(self.parsed, families.GOOGLE))

    def _image_rule(self) -> ImageFormula | None:
        if self.vendor == "openai":
            return rules_for(self.parsed, families.OPENAI).image
        if self.vendor == "anthropic":
            return rules_for(self.parsed, families.ANTHROPIC).image
        return rules_for(self.parsed, families.GOOGLE).image

    def _notes(self) -> list[str]:
        notes = [f"This is an estimate: {VENDORS[self.vendor]} doesn't publish how it lays out a request."]
        if self.is_assumed:
            notes.append(f"No model is named, so the rules are those of {self.name}.")
        elif not families.is_known(self.parsed):
            notes.append(f"No rules are known for {self.name}, so it takes the latest of its family.")
        return notes


def find_model(name: str | None) -> HostedModel | None:
    parsed = hosted_names.parse(name) if isinstance(name, str) else None
    return HostedModel(parsed) if parsed else None


def choose_model(tokenizer: Tokenizer, given: str | None, requested: str | None) -> HostedModel | None:
    """The model whose rules count a request: the one given, the one loaded, or else the one that the request names."""
    if given is not None:
        return _checked(tokenizer, given)
    if tokenizer.info.chat_templates:
        return None
    native = tokenizer.info.native_chat
    if native and native.family in VENDORS and (loaded := find_model(native.variant)):
        return loaded
    if (model := find_model(requested)) and model.uses(tokenizer):
        return model
    if native and native.family == "openai":
        latest, earlier = HostedName("openai", "gpt-4o", (4, 0)), HostedName("openai", "gpt-4", (4, 0))
        return HostedModel(latest if HostedModel(latest).uses(tokenizer) else earlier, is_assumed=True)
    return None


def _checked(tokenizer: Tokenizer, name: str) -> HostedModel:
    model = find_model(name)
    if model is None:
        raise ExplorerError(
            f"{shorten(str(name), 80)!r} is not a hosted model. "
            "Name one such as gpt-5, claude-sonnet-4-5 or gemini-2.5-flash."
        )
    if not model.uses(tokenizer):
        raise ExplorerError(f"{tokenizer.name} is not the vocabulary of {model.name}. Open {model.source} instead.")
    return model
