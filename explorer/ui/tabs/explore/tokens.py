"""What the Explore tab's fields amount to: an encoding, the window of it that shows, and the tokens picked there."""

import zlib
from dataclasses import replace

from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.explore import model_inputs
from explorer.ui.tabs.tokenizing import encoder, tokenized
from explorer.ui.widgets import picker
from explorer.ui.widgets.token_view import TokenView

FIELDS = {
    "caret": Field([]),
    #: [first token, last token, checksum of all the tokens, *caret]. It holds until the tokens or the caret change.
    "picked": Field([]),
    "mode": Field("text"),
    "whitespace": Field(False),
}


def encoding(page: Page) -> Encoding:
    tokenizer, arguments = picker.tokenizer(page), model_inputs.encode_arguments(page)
    # Where no option shapes the input, only the text around an edit is encoded again.
    encode = None if model_inputs.has_shaping(page) else encoder(page, "explore", tokenizer)

    def make() -> Encoding:
        return tokenizer.encode(**arguments) if encode is None else encode(arguments["text"])

    characters = len(page["text"]) + len(page["text_pair"])
    return tokenized(page, "encoding", (tokenizer, *arguments.values()), make, by=[tokenizer], characters=characters)


def window(page: Page) -> Encoding:
    whole = encoding(page)
    number = model_inputs.chosen_window(page, whole)
    return whole.overflowing[number - 1] if number else whole


def view(page: Page) -> TokenView:
    shown = window(page)
    looks = {
        "mode": page["mode"],
        "whitespace": page["whitespace"],
        "model_input": model_inputs.shows_model_input(page),
    }
    stride = page.whole_number("stride", "stride")

    def make() -> TokenView:
        shown.offsets  # noqa: B018 - aligns now, so that a failure is shown in the view's place
        made = TokenView("explore", shown, link="text", **looks)
        return replace(made, shades=model_inputs.overlap_shades(shown, stride)) if stride else made

    return page.memo("view", (shown, *looks.values()), make)


def selected(page: Page, shown: TokenView) -> tuple[int, int] | None:
    """The first and last token that were picked, or else those at the caret."""
    match page["picked"]:
        case [int(first), int(last), checksum, *caret] if caret == page["caret"]:
            if 0 <= first <= last < shown.token_count and checksum == _checksum(shown.encoding):
                return first, last
    match page["caret"]:
        case [int(start), int(end)]:
            return shown.tokens_at(start, end)
    return None


def _checksum(tokens: Encoding) -> int:
    return zlib.crc32(tokens.entries.tobytes())


@action
def pick(page: Page, first: int, last: int) -> None:
    shown = view(page)
    if 0 <= first <= last < shown.token_count:
        page["caret"] = shown.units_of(first, last)
        page["picked"] = [first, last, _checksum(shown.encoding), *page["caret"]]


@action
def go_to_token(page: Page, typed: str) -> None:
    index = _place(typed, len(window(page)), "token")
    pick(page, index, index)


@action
def go_to_character(page: Page, typed: str) -> None:
    offset = _place(typed, len(page["text"]), "character")
    if tokens := view(page).tokens_of_characters(offset, offset):
        pick(page, *tokens)


def _place(typed: str, count: int, what: str) -> int:
    digits = str(typed).strip().removeprefix("#").replace(",", "")
    if not count:
        raise ExplorerError(f"There is no {what} to go to. Type a text first.")
    if not (digits.isdecimal() and len(digits) < 16 and int(digits) < count):
        raise ExplorerError(f"There is no such {what}. Type a number from 0 to {count - 1:,}.")
    return int(digits)
