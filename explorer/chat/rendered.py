"""What a template or an encoding makes of a conversation, before it is tokenized."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from explorer.chat.conversation import Conversation


class Control(NamedTuple):
    """A control token, written `times` times. `image` is the place of the image that it stands for, if any."""

    token: str
    times: int = 1
    image: str | None = None


@dataclass(frozen=True)
class Rendered:
    text: str
    #: The spans of `{% generation %}` blocks, or None where the template has none.
    generated: Sequence[tuple[int, int]] | None = None
    #: For an encoding with no template: the text as control tokens, and plain texts to encode one by one.
    pieces: Sequence[str | Control] | None = None

    @classmethod
    def of_pieces(cls, pieces: Sequence[str | Control]) -> "Rendered":
        return cls("".join(map(spelled, pieces)), pieces=list(filter(None, pieces)))


#: Hashable, and equal to another only if it renders alike: what is learned about one is cached.
Renderer = Callable[[Conversation], Rendered]


def spelled(piece: str | Control) -> str:
    return piece if isinstance(piece, str) else piece.token * piece.times
