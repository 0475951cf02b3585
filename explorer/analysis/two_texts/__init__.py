"""What changing a text does to its tokens: in each place, in all, and to the prefix that a prompt cache keeps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.analysis.parting import common_ends
from explorer.analysis.two_texts.matching import replacements
from explorer.core.cached import cached_property
from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.core.notebook import line_html, tokens_html
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.core.wording import counted

if TYPE_CHECKING:
    from explorer.chat import Prompt


@dataclass(frozen=True, eq=False)
class TextVersion:
    """The old text or the new one. For a chat request, the text is its rendered prompt."""

    text: str
    encoding: Encoding
    prompt: "Prompt | None" = None

    @property
    def count(self) -> int:
        return len(self.encoding if self.prompt is None else self.prompt)

    def span_of(self, tokens: slice) -> tuple[int, int]:
        """The characters that these tokens cover. With no tokens, the place where they would be."""
        offsets = self.encoding.offsets
        if tokens.start < tokens.stop:
            return int(offsets[tokens.start, 0]), int(offsets[tokens.stop - 1, 1])
        place = int(offsets[tokens.start - 1, 1]) if tokens.start else 0
        return place, place

    def text_of(self, tokens: slice) -> str:
        start, end = self.span_of(tokens)
        return self.text[start:end]


@dataclass(frozen=True)
class Hunk:
    """Tokens of the old text, and those that the new one has in their place. Either may be none."""

    old: slice
    new: slice

    @property
    def old_count(self) -> int:
        return int(self.old.stop - self.old.start)

    @property
    def new_count(self) -> int:
        return int(self.new.stop - self.new.start)

    @property
    def change(self) -> int:
        return self.new_count - self.old_count


class TextChange:
    def __init__(self, old: TextVersion, new: TextVersion) -> None:
        self.old, self.new = old, new

    def __repr__(self) -> str:
        return f"TextChange({self.old.count:,} to {self.new.count:,} tokens, the first {self.shared_prefix:,} shared)"

    def _repr_html_(self) -> str:
        def side(name: str, version: TextVersion, spans: list[slice]) -> str:
            is_changed = np.zeros(len(version.encoding), bool)
            for span in spans:
                is_changed[span] = True
            caption = f"{name}: {counted(version.count, 'token')}"
            return tokens_html(version.encoding, caption, stands_out=lambda token: bool(is_changed[token]))

        summary = line_html(f"{self.change:+,} in all, with a shared prefix of {counted(self.shared_prefix, 'token')}")
        old_spans, new_spans = [hunk.old for hunk in self.hunks], [hunk.new for hunk in self.hunks]
        return summary + side("Old", self.old, old_spans) + side("New", self.new, new_spans)

    @property
    def change(self) -> int:
        """How many more tokens the new text takes. A saving is negative."""
        return self.new.count - self.old.count

    @cached_property
    def hunks(self) -> list[Hunk]:
        """Each place where the tokens differ. Outside these, the two have the same tokens in the same order."""
        return [
            Hunk(slice(old_start, old_end), slice(new_start, new_end))
            for old_start, old_end, new_start, new_end in replacements(*self._entries)
        ]

    @property
    def is_whole(self) -> bool:
        """False if a request holds something that can't be counted, such as a PDF. Its count is then too low."""
        return not any(each.prompt is not None and each.prompt.is_lower_bound for each in (self.old, self.new))

    @property
    def change_outside_hunks(self) -> int:
        """What a vendor bills that has no tokens to show, such as a message's overhead. For a plain text it is 0."""
        return self.change - (len(self.new.encoding) - len(self.old.encoding))

    @cached_property
    def shared_prefix(self) -> int:
        """How many tokens at the start are the same in both."""
        shared, _ = common_ends(*self._entries)
        if self.old.prompt is None or self.new.prompt is None:
            return shared
        from explorer.analysis.two_texts.hidden_changes import hidden_changes

        return min([shared, *hidden_changes(self.old.prompt, self.new.prompt)])

    @property
    def _entries(self) -> tuple[Ints, Ints]:
        return self.old.encoding.entries, self.new.encoding.entries


def compare_texts(
    tokenizer: Tokenizer,
    old: Any,
    new: Any,
    *,
    as_chat: bool | None = None,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
) -> TextChange:
    """Compare two texts under one tokenizer. Two chat requests are compared by their rendered prompts.

    A request is JSON text or its value. With `as_chat=False`, its JSON is a text like any other.
    """
    if as_chat is None:
        as_chat = is_request(old) and is_request(new)
    if as_chat:
        return TextChange(request_version(tokenizer, old), request_version(tokenizer, new))
    if not isinstance(old, str) or not isinstance(new, str):
        raise ExplorerError("These are neither two texts nor two chat requests. Give two of one kind.")
    options: dict[str, Any] = {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
    return TextChange(
        TextVersion(old, tokenizer.encode(old, **options)), TextVersion(new, tokenizer.encode(new, **options))
    )


def is_request(given: Any) -> bool:
    """Whether this is a chat request with at least one message."""
    if isinstance(given, str) and not given.lstrip().startswith(("{", "[")):
        return False
    # Imported here, so that a plain text doesn't wait for Jinja.
    from explorer.chat.requests import read_request

    try:
        return bool(read_request(given).conversation.messages)
    except ExplorerError:
        return False


def request_version(tokenizer: Tokenizer, request: Any, **options: Any) -> TextVersion:
    """A request, read as the `chat` command reads it. `options` are those of `Tokenizer.chat`."""
    from explorer.chat.conversation import TemplateUnusableError
    from explorer.chat.requests import read_request

    try:
        prompt = tokenizer.chat(read_request(request, ends_open=None), **options)
    except TemplateUnusableError:
        if options or tokenizer.info.chat_templates or tokenizer.info.native_chat:
            raise
        # Chat's own advice is to give a template, and two texts have no place for one.
        raise ExplorerError(
            f"{tokenizer.name} has no chat template. Choose a chat model, or compare the requests as plain JSON."
        ) from None
    return TextVersion(prompt.text, prompt.encoding, prompt)
