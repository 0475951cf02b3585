"""What the Chat tab's fields amount to: a request, a template and a prompt."""

import hashlib
import json
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext
from typing import Any, TypeVar

from explorer import chat
from explorer.chat import Prompt
from explorer.chat.conversation import as_text
from explorer.chat.datasets import conversations_in, example_options
from explorer.chat.requests import Request, read_examples, read_request
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.reports.chat import Prices, request_text
from explorer.ui.framework.page import Field, Loading, Page
from explorer.ui.tabs.chat.typing_encoder import TypingEncoder
from explorer.ui.widgets import picker

T = TypeVar("T")

WEATHER = {
    "name": "get_weather",
    "description": "Today's weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
WELCOME = {
    "messages": [
        {"role": "system", "content": "You are a concise travel assistant."},
        {"role": "user", "content": "Do I need an umbrella in Zürich today?"},
    ],
    "tools": [{"type": "function", "function": WEATHER}],
}
ENDINGS: dict[str, dict[str, Any]] = {
    "auto": {},
    "open": {"add_generation_prompt": True},
    "closed": {"add_generation_prompt": False, "continue_final_message": False},
    "continue": {"continue_final_message": True},
}
#: A request with more characters of text than this waits its turn among the server's heavy jobs.
LIGHT = 1_000_000
#: With more than this, a slow tokenizer counts in the background.
SLOW_CHARACTERS = 20_000
FIELDS = {
    "chat_request": Field(request_text(WELCOME)),
    "chat_line": Field(0),
    "chat_variant": Field(""),
    "chat_template": Field(""),
    # The digest of the model's own template as it was put in the editor. Any other text there is the user's.
    "chat_template_shown": Field(""),
    "chat_template_name": Field(""),
    "chat_ending": Field("auto"),
    "chat_window": Field(""),
    "chat_reserve": Field(""),
    "chat_assume": Field(""),
    "chat_price": Field(""),
    "chat_reply_price": Field(""),
}


class Counting(Loading):
    """A slow tokenizer, such as Claude's, is still at work on a long request."""

    def __init__(self, job: Job[Prompt]) -> None:
        self.job = job


def remembered(page: Page, name: str, key: Hashable, make: Callable[[], T]) -> T:
    """Like `Page.memo`, for failures too: a runaway template mustn't run again on each click."""

    def outcome() -> T | ExplorerError:
        try:
            return make()
        except ExplorerError as error:
            return error

    result = page.memo(name, key, outcome)
    if isinstance(result, ExplorerError):
        raise result.with_traceback(None)
    return result


def conversations(page: Page) -> dict[int, str] | None:
    """By line, if the text holds several."""
    text = page["chat_request"]
    return page.memo("chat lines", text, lambda: dict(conversations_in(text) or ()) or None)


def chosen_line(page: Page, lines: dict[int, str]) -> int:
    return int(page["chat_line"]) if page["chat_line"] in lines else next(iter(lines))


def request(page: Page) -> Request:
    if lines := conversations(page):
        number = chosen_line(page, lines)
        # In its place, so that an error gives the file's line number.
        line = "\n" * (number - 1) + lines[number]
        examples = remembered(page, "chat example", line, lambda: read_examples(line))
        return next((each for each in examples if each.variant == page["chat_variant"]), examples[0])
    text = page["chat_request"]
    return remembered(page, "chat request", text, lambda: read_request(_unless_blank(text), ends_open=None))


def _unless_blank(text: str) -> str | list[Any]:
    return [] if not text or text.isspace() else text


def adopt(page: Page, text: str, value: Any) -> None:
    """Note that `text` is one request, `value` as JSON, so that it isn't parsed again."""
    page.memo("chat lines", text, lambda: None)
    remembered(page, "chat request", text, lambda: read_request(value, ends_open=None))


def digest(text: str) -> str:
    return text and hashlib.sha256(json.dumps(text).encode()).hexdigest()[:12]


def is_template_edited(page: Page) -> bool:
    return digest(page["chat_template"]) != str(page["chat_template_shown"])


def template_name(page: Page) -> str | None:
    name: str = page["chat_template_name"]
    return name if name in picker.tokenizer(page).info.chat_templates else None


def options(page: Page) -> dict[str, Any]:
    """For `explorer.chat.render`."""
    return {
        "template": (is_template_edited(page) and page["chat_template"]) or template_name(page),
        "context_window": page.whole_number("chat_window", "The window"),
        "reserve": page.whole_number("chat_reserve", "The reserve"),
        "assume": page.whole_number("chat_assume", "The size to assume"),
        **ENDINGS.get(page["chat_ending"], {}),
    }


def prices(page: Page) -> Prices:
    return Prices(page.number("chat_price", "The price"), page.number("chat_reply_price", "The reply's price"))


def inputs(page: Page) -> Hashable:
    """All that the tab's prompt is made from."""
    return picker.tokenizer(page), page["chat_request"], page["chat_line"], page["chat_variant"], *options(page).items()


def prompt(page: Page) -> Prompt:
    tokenizer = picker.tokenizer(page)
    encoder = page.memo("chat encoder", tokenizer, lambda: TypingEncoder(tokenizer))
    return _prompt(page, "chat prompt", inputs(page), tokenizer, options(page) | {"encoder": encoder})


def other_prompt(page: Page, source: str, tokenizer: Tokenizer) -> Prompt:
    """By another tokenizer and its own template."""
    settings = options(page) | {"template": None}
    key = (tokenizer, page["chat_request"], page["chat_line"], page["chat_variant"], *settings.items())
    return _prompt(page, f"chat prompt by {source}", key, tokenizer, settings)


def _prompt(page: Page, name: str, key: Hashable, tokenizer: Tokenizer, settings: Mapping[str, Any]) -> Prompt:
    given = request(page)
    if conversations(page):
        settings = example_options(tokenizer, given, settings)

    def make() -> Prompt:
        made = chat.render(tokenizer, given, **settings)
        made.parts, made.warnings  # noqa: B018 - now, so that a failure is shown in the view's place
        return made

    def make_in_turn() -> Prompt:
        with page.manager.jobs.slot() if _is_longer(page, given, LIGHT) else nullcontext():
            return make()

    if not (tokenizer.engine.is_slow and _is_longer(page, given, SLOW_CHARACTERS)):
        page.drop_job(name)
        return remembered(page, name, key, make_in_turn)
    # A running count can't be stopped, so keystrokes wait for it and don't each start another.
    job: Job[Prompt] | None = page.current_job(name)
    if job is None or not job.running:
        job = page.job(name, key, lambda _: make())
    if job.error:
        raise job.error.with_traceback(None)
    if job.result is None or job.key != key:
        raise Counting(job)
    return job.result


def _is_longer(page: Page, given: Request, characters: int) -> bool:
    """Images make a request's text long, and are no work."""
    if len(page["chat_request"]) <= characters:
        return False
    chat = given.conversation
    if given.images or conversations(page):
        return len(as_text([chat.messages, chat.tools, chat.documents])) > characters
    return True
