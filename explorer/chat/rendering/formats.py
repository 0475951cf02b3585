"""Choose what turns a conversation into a prompt: a template, the tokenizer's own encoding, or a vendor's rules."""

import re

from explorer.chat.conversation import TemplateUnusableError
from explorer.chat.hosted import choose_model
from explorer.chat.rendering.deepseek import DeepSeekFormat
from explorer.chat.rendering.encoder import PromptEncoder
from explorer.chat.rendering.estimate import HostedFormat
from explorer.chat.rendering.layout import Format
from explorer.chat.rendering.native import ChatGlm3Format, MistralFormat
from explorer.chat.rendering.templated import TemplateFormat
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import shorten

__all__ = ["CHATML", "Format", "choose_format"]

NATIVE_FORMATS = {"mistral": MistralFormat, "chatglm3": ChatGlm3Format, "deepseek": DeepSeekFormat}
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


def choose_format(
    tokenizer: Tokenizer,
    template: str | None = None,
    *,
    has_tools: bool = False,
    model: str | None = None,
    requested_model: str | None = None,
    sanitizes: bool | None = None,
    encoder: PromptEncoder | None = None,
) -> Format:
    """`template` is the name of one of the tokenizer's templates, "chatml", or Jinja source.

    `model` is the hosted model that the caller names, and `requested_model` the one in the request.
    """
    if template is not None and model is not None:
        raise ExplorerError(f"{model} is counted by its vendor's rules, which have no template. Give one of the two.")
    native = tokenizer.info.native_chat
    if template is None:
        if hosted := choose_model(tokenizer, model, requested_model):
            return HostedFormat(tokenizer, hosted)
        template = "tool_use" if has_tools and "tool_use" in tokenizer.info.chat_templates else "default"
        if template not in tokenizer.info.chat_templates:
            if native and native.family in NATIVE_FORMATS:
                return NATIVE_FORMATS[native.family](encoder or PromptEncoder(tokenizer))
            raise _no_default(tokenizer)
    if sanitizes is None:
        sanitizes = tokenizer.info.sanitize_control_tokens
    return TemplateFormat(tokenizer, *_name_and_source(tokenizer, template), sanitizes=sanitizes, encoder=encoder)


def _no_default(tokenizer: Tokenizer) -> TemplateUnusableError:
    if names := ", ".join(tokenizer.info.chat_templates):
        return TemplateUnusableError(f"{tokenizer.name} has no default chat template. Choose one of: {names}.")
    return TemplateUnusableError(
        f'{tokenizer.name} has no chat template. Load its chat model, or give one: "chatml", or your own.'
    )


def _name_and_source(tokenizer: Tokenizer, template: str) -> tuple[str, str]:
    templates = tokenizer.info.chat_templates
    utf8(template)
    if template in templates:
        return "its chat template" if template == "default" else f"its {template} template", templates[template]
    if template == "chatml":
        return "the ChatML template", CHATML
    if "{" not in template:
        raise TemplateUnusableError(
            f"{shorten(template, 60)!r} is neither Jinja nor a template's name. "
            f"{tokenizer.name} has these: {', '.join(templates) or 'none'}."
        )
    if CONFIG_FILE.match(template):
        raise TemplateUnusableError(
            'This is a JSON config, not Jinja. Load its folder as the tokenizer, or give its "chat_template" alone.'
        )
    return "the given template", template
