"""What the Explore tab's fields amount to: an encoding, the window of it that shows, and the tokens picked there."""

import zlib
from dataclasses import replace
from typing import Any

from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.ui.framework.page import Field, Loading, Page, action
from explorer.ui.reencoding import Reencoder
from explorer.ui.tabs.explore import model_inputs
from explorer.ui.widgets import picker
from explorer.ui.widgets.token_view import TokenView

#: A slow engine gets a longer text than this as a job.
SLOW_CHARACTERS = 50_000
FIELDS = {
    "caret": Field([]),
    #: [first token, last token, checksum of all the tokens, *caret]. It holds until the tokens or the caret change.
    "picked": Field([]),
    "mode": Field("text"),
    "whitespace": Field(False),
}


def encoding(page: Page) -> Encoding:
    tokenizer, arguments = picker.tokenizer(page), model_inputs.encode_arguments(page)
    key = (tokenizer, *arguments.values())
    if not tokenizer.engine.is_slow or len(page["text"]) + len(page["text_pair"]) <= SLOW_CHARACTERS:
        return page.memo("encoding", key, lambda: _encode(page, tokenizer, arguments))
    # A running one can't be stopped, so keystrokes wait for it and don't each start another.
    job: Job[Encoding] | None = page.current_job("encoding")
    if job is None or not job.running:
        job = page.job("encoding", key, lambda _: tokenizer.encode(**arguments))
    if job.error:
        raise job.error
    if job.result is None or job.key != key:
        raise Loading
    return job.result


def _encode(page: Page, tokenizer: Tokenizer, arguments: dict[str, Any]) -> Encoding:
    """Where no option shapes the input, only the text around an edit is encoded again."""
    if any(page[name] for name in model_inputs.SHAPING):
        page.drop_memo("encoder")
        return tokenizer.encode(**arguments)
    options = {name: arguments[name] for name in ("add_special_tokens", "split_special_tokens")}
    encoder = page.memo("encoder", (tokenizer, *options.values()), lambda: Reencoder(tokenizer, **options))
    return encoder.encode(arguments["text"])


def window(page: Page) -> Encoding:
    whole = encoding(page)
    number = model_inputs.chosen_window(page, whole)
    return whole.overflowing[number - 1] if number else whole


def view(page: Page) -> TokenView:
    shown = window(page)
    looks = {"mode": page["mode"], "whitespace": page["whitespace"], "model_input": model_inputs.is_shaped(page)}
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
