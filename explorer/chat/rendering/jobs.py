"""What a worker does with a template. Jinja is imported there only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from explorer.chat.attribution.survey import Survey, survey
from explorer.chat.conversation import Conversation, TemplateUnusableError
from explorer.chat.rendered import Rendered
from explorer.core import limits
from explorer.core.errors import ExplorerError

T = TypeVar("T")

_is_bounded_already = ContextVar("is_bounded_already", default=False)


@dataclass(frozen=True)
class TemplateRenderer:
    """A template with all that it reads besides the conversation. Call it only inside `run_bounded`."""

    source: str
    special_tokens: tuple[tuple[str, str], ...]
    #: Every rendering of one request sees the same clock. None for a template that doesn't read it.
    now: datetime | None

    def __call__(self, conversation: Conversation) -> Rendered:
        from explorer.chat.rendering.template import render_adapted

        return render_adapted(self.source, dict(self.special_tokens), self.now, conversation)


@contextmanager
def in_this_process() -> Iterator[None]:
    """Run templates directly, for code that is itself in a worker with limits."""
    token = _is_bounded_already.set(True)
    try:
        yield
    finally:
        _is_bounded_already.reset(token)


def run_bounded(job: Callable[..., T], *args: Any) -> T:
    if _is_bounded_already.get():
        return job(*args)
    from explorer.workers import worker

    try:
        result: T | ExplorerError = worker.call(
            _catching,
            job,
            *args,
            time=limits.TEMPLATE_TIME,
            memory=limits.TEMPLATE_MEMORY,
            imports=["explorer.chat.rendering.template"],
        )
    except ExplorerError as error:
        raise TemplateUnusableError(str(error)) from None
    if isinstance(result, ExplorerError):
        raise result
    return result


def _catching(job: Callable[..., Any], *args: Any) -> Any:
    """Return a job's own error, so that the caller can tell it from the worker's being stopped."""
    try:
        return job(*args)
    except ExplorerError as error:
        return error


def survey_job(renderer: TemplateRenderer, conversation: Conversation, rendered: Rendered) -> Survey:
    from explorer.chat.rendering.jinja import compile_template

    return survey(renderer, conversation, rendered, compile_template(renderer.source).tags)


def render_and_survey_job(renderer: TemplateRenderer, conversation: Conversation) -> tuple[Rendered, Survey]:
    rendered = renderer(conversation)
    return rendered, survey_job(renderer, conversation, rendered)


def variables_job(source: str) -> tuple[str, ...]:
    from explorer.chat.rendering.jinja import compile_template

    return compile_template(source).variables


def literals_job(source: str) -> str:
    from explorer.chat.rendering.jinja import compile_template

    return compile_template(source).literals
