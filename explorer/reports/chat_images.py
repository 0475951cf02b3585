"""A prompt's images: what smaller ones would save, and the prompt's text without their tokens."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from explorer.chat.images.smaller import Smaller, smaller_size
from explorer.chat.parts import Part
from explorer.chat.prompt import Prompt
from explorer.core.wording import counted


def smaller_images(prompt: Prompt) -> Iterator[tuple[Part, Smaller]]:
    """Each image that would take fewer tokens at a smaller size."""

    @cache
    def smaller(width: int, height: int, detail: str | None) -> Smaller | None:
        return smaller_size(width, height, partial(prompt.format.image_tokens, detail=detail))

    uncounted = {item.place for item in prompt.uncounted}
    for part in prompt.parts if prompt.request.images else ():
        if part.kind == "image" and part.index is not None:
            image = prompt.request.images[part.index]
            is_counted = image.place not in uncounted
            if (
                is_counted
                and image.width
                and image.height
                and (size := smaller(image.width, image.height, image.detail))
            ):
                yield part, size


class Resizing(NamedTuple):
    """Images of one size, as an agent's screenshots are, and what they would save together at another."""

    size: tuple[int, int]
    smaller_size: tuple[int, int]
    image_count: int
    saved: int

    def __str__(self) -> str:
        old, new = ("×".join(map(str, size)) for size in (self.size, self.smaller_size))
        return f"{counted(self.image_count, 'image')} of {old} at {new}: {counted(self.saved, 'token')} fewer"


def resizings(prompt: Prompt) -> list[Resizing]:
    """The largest saving first."""
    savings: dict[tuple[tuple[int, int], tuple[int, int]], list[int]] = {}
    for part, smaller in smaller_images(prompt):
        image = prompt.request.images[part.index or 0]
        sizes = (image.width or 0, image.height or 0), (smaller.width, smaller.height)
        savings.setdefault(sizes, []).append(smaller.saved)
    found = [Resizing(*sizes, len(saved), sum(saved)) for sizes, saved in savings.items()]
    return sorted(found, key=lambda resizing: -resizing.saved)


def with_images_folded(prompt: Prompt, text: str) -> str:
    """The prompt's text, or `masked_text`, with a few words in place of each image's thousands of tokens."""
    position, pieces = 0, []
    for part in prompt.parts:
        if part.kind == "image" and part.token_count - part.overhead > 1:
            start, end = prompt.layout.spans["image", part.index]
            if (found := text.find(prompt.text[start:end], position)) >= 0:
                pieces += [text[position:found], f"⟦{part.label}: {counted(part.token_count, 'token')}⟧"]
                position = found + end - start
    return "".join(pieces) + text[position:]
