"""What a worker does with a template. Jinja is imported there only."""

from collections.abc import Callable, Mapping
from typing import Any

from explorer.chat.attribution.survey import Survey, survey
from explorer.chat.conversation import Conversation, Rendered
from explorer.core.errors import ExplorerError


def catching(job: Callable[..., Any], *args: Any) -> Any:
    """Return a job's own error, so that the caller can tell it from the worker's being stopped."""
    try:
        return job(*args)
    except ExplorerError as error:
        return error


def render_job(source: str, special_tokens: Mapping[str, str], conversation: Conversation) -> Rendered:
    from explorer.chat.rendering.template import TemplateRenderer

    return TemplateRenderer(source, special_tokens)(conversation)


def survey_job(source: str, special_tokens: Mapping[str, str], conversation: Conversation) -> Survey:
    from explorer.chat.rendering.template import TemplateRenderer

    renderer = TemplateRenderer(source, special_tokens)
    return survey(renderer, conversation, renderer.compiled.tags)


def variables_job(source: str) -> tuple[str, ...]:
    from explorer.chat.rendering.jinja import compile_template

    return compile_template(source).variables
