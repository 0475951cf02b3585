"""Choose what turns a conversation into a prompt: a template, or the tokenizer's own encoding."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from explorer.chat.attribution.survey import Survey
from explorer.chat.conversation import Conversation, Rendered, TemplateUnusableError
from explorer.chat.rendering import jobs
from explorer.chat.rendering.native import NATIVE_FORMATS, NativeFormat
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.workers import worker

T = TypeVar("T")

CONFIG_FILE = re.compile(r'\s*\{\s*(?=").*"chat_template"\s*:', re.DOTALL)
#: Offered to a tokenizer that has no template.
CHATML = """\
{% for message in messages %}
<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
"""


@dataclass(frozen=True)
class TemplateFormat:
    tokenizer: Tokenizer
    name: str
    source: str
    is_estimate = False

    def variables(self) -> tuple[str, ...]:
        """The names that the template reads and a request may set."""
        names = _bounded(jobs.variables_job, self.source)
        return tuple(name for name in names if not name.endswith("_token"))

    def prepared(self, conversation: Conversation) -> tuple[Conversation, list[str]]:
        return conversation, []

    def render(self, conversation: Conversation) -> Rendered:
        return _bounded(jobs.render_job, self.source, dict(self.tokenizer.info.special_tokens), conversation)

    def survey(self, conversation: Conversation) -> Survey:
        return _bounded(jobs.survey_job, self.source, dict(self.tokenizer.info.special_tokens), conversation)


Format = TemplateFormat | NativeFormat


def choose_format(tokenizer: Tokenizer, template: str | None = None, *, has_tools: bool = False) -> Format:
    """`template` is the name of one of the tokenizer's templates, "chatml", or Jinja source."""
    templates, native = tokenizer.info.chat_templates, tokenizer.info.native_chat
    names = ", ".join(templates) or "none"
    if template is None:
        template = "tool_use" if has_tools and "tool_use" in templates else "default"
        if template not in templates:
            if native:
                return NATIVE_FORMATS[native.family](tokenizer)
            if templates:
                raise TemplateUnusableError(f"{tokenizer.name} has no default chat template. Choose one of: {names}.")
            raise TemplateUnusableError(
                f'{tokenizer.name} has no chat template. Load its chat model, or give one: "chatml", or your own.'
            )
    utf8(template)
    if template in templates:
        name = "its chat template" if template == "default" else f"its {template} template"
        return TemplateFormat(tokenizer, name, templates[template])
    if template == "chatml":
        return TemplateFormat(tokenizer, "the ChatML template", CHATML)
    if "{" not in template:
        raise TemplateUnusableError(
            f"{template[:60]!r} is neither Jinja nor a template's name. {tokenizer.name} has these: {names}."
        )
    if CONFIG_FILE.match(template):
        raise TemplateUnusableError(
            'This is a JSON config, not Jinja. Load its folder as the tokenizer, or give its "chat_template" alone.'
        )
    return TemplateFormat(tokenizer, "the given template", template)


def _bounded(job: Callable[..., T], *args: Any) -> T:
    try:
        result: T | ExplorerError = worker.call(
            jobs.catching, job, *args, time=limits.TEMPLATE_TIME, memory=limits.TEMPLATE_MEMORY
        )
    except ExplorerError as error:
        raise TemplateUnusableError(str(error)) from None
    if isinstance(result, ExplorerError):
        raise result
    return result
