"""A request as tokens, and the base of each format that makes them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.chat.attribution.survey import Survey
from explorer.chat.conversation import Conversation, PartKind, Uncounted
from explorer.chat.hosted import HostedModel
from explorer.chat.rendered import Rendered
from explorer.chat.requests import Request
from explorer.core.encoding import Encoding
from explorer.core.tokenizer import Tokenizer

#: A part's kind and index.
Owner = tuple[PartKind, int | None]


class Overhead(NamedTuple):
    """Tokens that a vendor bills and doesn't show."""

    owner: Owner
    label: str
    token_count: int


class Edit(NamedTuple):
    """A change to what a template wrote, such as an image's tokens in place of its placeholder."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Layout:
    #: As the format was given it, with any corrections.
    conversation: Conversation
    rendered: Rendered
    #: The rendered text after `edits`, and its tokens.
    text: str
    encoding: Encoding
    edits: Sequence[Edit] = ()
    #: Of the rendered text, if it was made in the same trip to a worker.
    survey: Survey | None = None
    #: Where images and the schema are in `text`.
    spans: Mapping[Owner, tuple[int, int]] = field(default_factory=dict)
    #: Where it is known without a survey: whose each stretch of the tokens is, and how long.
    stretches: Sequence[tuple[Owner, int]] | None = None
    overheads: Sequence[Overhead] = ()
    #: Beyond what the request itself lists.
    uncounted: Sequence[Uncounted] = ()
    #: Those that the request lists, and that cost nothing here.
    free: Sequence[Uncounted] = ()
    notes: Sequence[str] = ()


class Format(ABC):
    tokenizer: Tokenizer
    #: To follow "by": "its chat template".
    name: str
    #: A template's Jinja.
    source: str | None = None
    #: The hosted model whose rules these are.
    model: HostedModel | None = None

    @property
    def is_estimate(self) -> bool:
        return self.model is not None

    def variables(self) -> tuple[str, ...]:
        """The names that it reads and a request may set."""
        return ()

    def reads_key(self, key: str) -> bool:
        """Whether it writes a key of a message or a tool that few formats know, such as Cohere's `tool_plan`."""
        return False

    @abstractmethod
    def lay_out(self, request: Request, *, count_only: bool = False) -> Layout:
        """With `count_only` this takes one rendering. Otherwise it may do some of `attribute`'s work too."""

    @abstractmethod
    def attribute(self, layout: Layout) -> Survey:
        """Find where the conversation's texts are in `layout.text`."""

    @abstractmethod
    def image_tokens(self, width: int, height: int, detail: str | None = None) -> int | None:
        """What an image of this size would take, if that is known."""


def uncounted_images(request: Request, reasons: Mapping[int, str]) -> list[Uncounted]:
    """From each image's number and why it isn't counted. The request itself lists those of unknown size."""
    images = [(request.images[number], why) for number, why in sorted(reasons.items())]
    return [Uncounted(image.place, why, "image", image.message) for image, why in images if image.width]
