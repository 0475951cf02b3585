"""Faults in a tokenizer's chat templates."""

from collections.abc import Iterator

from explorer.analysis.health.finding import Finding
from explorer.chat.rendering.templated import TemplateFormat
from explorer.chat.template_faults import cut_markers_message, missing_stop_message, template_faults
from explorer.core.errors import ExplorerError
from explorer.core.info import Info
from explorer.core.tokenizer import Tokenizer


def template_findings(tokenizer: Tokenizer) -> Iterator[Finding]:
    for name, source in tokenizer.info.chat_templates.items():
        template = TemplateFormat(tokenizer, name, source)
        if name == "default":
            yield from _default_findings(template)
            continue
        # A template such as "rag" rightly fails on a plain conversation, so it only has to compile.
        try:
            template.variables()
        except ExplorerError as error:
            yield _damaged(template, str(error))


def _default_findings(template: TemplateFormat) -> Iterator[Finding]:
    tokenizer, faults = template.tokenizer, template_faults(template)
    if faults.damage:
        yield _damaged(template, faults.damage)
    if faults.cut_markers:
        ids = [token_id for token_id in map(tokenizer.engine.token_id, faults.cut_markers) if token_id is not None]
        yield Finding("markers_not_tokens", cut_markers_message(tokenizer, list(faults.cut_markers)), ids)
    if (token_id := faults.missing_stop_id) is not None:
        yield Finding("stop_token_missing", missing_stop_message(tokenizer, token_id), [token_id])


def _damaged(template: TemplateFormat, reason: str) -> Finding:
    place = _place(template.tokenizer.info, template.name)
    return Finding("template_damaged", f"The {template.name} chat template, {place}, is damaged. {reason}")


def _place(info: Info, name: str) -> str:
    """Where a template was read from."""
    jinja = "chat_template.jinja" if name == "default" else f"additional_chat_templates/{name}.jinja"
    if jinja in info.files:
        return f"in {jinja}"
    for file in info.files:
        if file.lower().endswith(".gguf"):
            return f"under tokenizer.chat_template in {file}"
    file = "chat_template.json" if "chat_template.json" in info.files else "tokenizer_config.json"
    return f"under chat_template in {file}"
