"""What a prompt cache tells apart and the tokens don't: two images of one size, or a hosted model's roles."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from explorer.chat import Prompt
from explorer.chat.requests.paths import value_at


def hidden_changes(old: Prompt, new: Prompt) -> Iterator[int]:
    """For each role, image or uncounted file that differs, the token at which it, or else its message, starts."""
    for listed in (_roles, _attachments):
        for pair in zip_longest(listed(old), listed(new)):
            if pair[0] != pair[1]:
                yield from (item[0] for item in pair if item)


def _roles(prompt: Prompt) -> list[tuple[int, Any]]:
    """Each message's first token and its role. A template writes these as tokens, and a hosted model doesn't."""
    if prompt.format.model is None:
        return []
    return [
        (part.first_token, prompt.conversation.messages[part.index].get("role"))
        for part in prompt.parts
        if part.kind == "message" and part.index is not None and part.first_token is not None
    ]


def _attachments(prompt: Prompt) -> list[tuple[int, Any]]:
    """Each one's first token and its JSON, in the order of the prompt."""
    request = prompt.request
    if not request.images and not prompt.uncounted:
        return []
    starts = {(part.kind, part.index): part.first_token for part in prompt.parts if part.first_token is not None}

    def message_start(index: int) -> int:
        """A message with no text starts where the next one does."""
        later = (start for (kind, at), start in starts.items() if kind == "message" and at is not None and at >= index)
        return min(later, default=len(prompt.encoding))

    found = [
        (starts.get(("image", number)) or message_start(image.message), value_at(request.source, image.path))
        for number, image in enumerate(request.images)
    ]
    for index in {item.message for item in prompt.uncounted if item.kind != "image" and item.message is not None}:
        found.append((message_start(index), [value_at(request.source, path) for path in request.detail(index).items]))
    return sorted(found, key=lambda attachment: attachment[0])
