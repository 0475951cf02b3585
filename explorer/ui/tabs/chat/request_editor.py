"""The Chat tab's left side: the request as messages or as JSON, and the template."""

import json
from contextlib import suppress
from typing import Any

from explorer.chat import Prompt
from explorer.chat.conversation import as_text, variable_value
from explorer.chat.rendering.formats import CHATML, Format, choose_format
from explorer.chat.requests import Request, read_request
from explorer.chat.requests.editing import setting, with_setting, with_tools_added
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json
from explorer.core.wording import counted
from explorer.reports.chat import request_text
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    call,
    editor,
    fold,
    h,
    notice,
    select,
    set_field,
    upload_button,
)
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.chat import datasets, message_editor, state
from explorer.ui.tabs.chat.selection import show_part
from explorer.ui.widgets import picker, undo

LISTS = {
    "tools": 'OpenAI, Anthropic or MCP tools: [{"name": …, "description": …, "inputSchema": {…}}]',
    "documents": '[{"title": …, "text": …}]',
}
VARIABLES = "chat_template_kwargs"
FIELDS = {
    "chat_view": Field("messages"),
    "chat_first_message": Field(0),
    "chat_tools_open": Field(False),
    "chat_documents_open": Field(False),
    # What is typed in a box beside the messages: [keys, the text, the request's value then, an error or ""].
    "chat_typed": Field([], keep="reload"),
}


def messages(page: Page, prompt: Prompt | None) -> Child:
    try:
        request = state.request(page)
    except ExplorerError:
        return h(".card.pane", button("Correct the JSON", set_field, "chat_view", "json", look="link"), key="messages")
    chat = request.conversation
    parts = {
        part.index: (n, part)
        for n, part in enumerate(prompt.parts if prompt is not None else ())
        if part.kind == "message"
    }

    def size(index: int) -> Child:
        if index not in parts:
            return None
        return button(counted(parts[index][1].token_count, "token"), show_part, parts[index][0], look="link")

    return h(
        ".card.pane",
        message_editor.cards(page, request, size, _image_tokens(prompt)),
        _list(page, request, "tools", len(chat.tools or [])),
        _list(page, request, "documents", len(chat.documents or [])),
        key="messages",
        id="chat-messages",
    )


def _image_tokens(prompt: Prompt | None) -> dict[int | None, int]:
    return {part.index: part.token_count for part in prompt.parts if part.kind == "image"} if prompt is not None else {}


def _typed(page: Page, request: Request, keys: list[str]) -> tuple[str, str]:
    """A box's text and error: as they were typed, unless the JSON has changed since."""
    value = setting(request, keys)
    for entry in page["chat_typed"]:
        if (
            isinstance(entry, list)
            and len(entry) == 4
            and entry[0] == keys
            and entry[2] == state.digest(as_text(value))
        ):
            return str(entry[1]), str(entry[3])
    if value is None or (isinstance(value, str) and variable_value(value) == value):
        return value or "", ""
    return json.dumps(value, ensure_ascii=False, indent=2 if len(keys) == 1 else None), ""


def _list(page: Page, request: Request, name: str, count: int) -> Child:
    def content() -> Child:
        text, error = _typed(page, request, [name])
        attributes: dict[str, Any] = {"aria_label": name.title(), "placeholder": LISTS[name], "spellcheck": "false"}
        box = h("textarea", value=text, rows=4, data_input=call(set_beside, [name]), **attributes)
        return [box, bool(error) and notice(error, tone="error")]

    return fold(page, f"{name.title()} ({count:,})", f"chat_{name}_open", content)


def variables(page: Page, format: Format | None) -> Child:
    """A box for each variable that the template reads, or that the request sets."""
    request = state.request(page)
    read = (
        state.remembered(page, "chat variables", (format.tokenizer, format.source), format.variables) if format else ()
    )
    names = dict.fromkeys([*read, *(setting(request, [VARIABLES]) or {})])

    def box(name: str) -> Child:
        keys = [VARIABLES, name]
        typed = {"value": _typed(page, request, keys)[0], "data_input": call(set_beside, keys), "spellcheck": "false"}
        return h("label.labelled", name, h("input", type="text", size=8, placeholder="not set", **typed), key=name)

    return [box(name) for name in list(names)[:40]]


def json_view() -> Child:
    hint = "Paste messages, an OpenAI, Anthropic, Gemini, Bedrock or Ollama request, JSONL, or MCP tools"
    return editor("chat_request", "Request", placeholder=hint, code=True, id="chat-json")


def _own_template(page: Page) -> dict[str, str]:
    """The fields that show the model's template as it is."""
    source, has_tools = "", False
    with suppress(ExplorerError):
        has_tools = state.request(page).conversation.tools is not None
    with suppress(ExplorerError, picker.Loading):
        source = choose_format(picker.tokenizer(page), state.template_name(page), has_tools=has_tools).source or ""
    return {"chat_template": source, "chat_template_shown": state.digest(source)}


def template_view(page: Page) -> Child:
    if not state.is_template_edited(page):
        for name, value in _own_template(page).items():
            page[name] = value
    hint = "No template. To use one, write it here, open a file, or start from ChatML."
    return editor("chat_template", "Template", placeholder=hint, code=True, id="chat-template")


def template_tools(page: Page) -> Child:
    def names() -> Child:
        templates = picker.loaded(page).get(page["tokenizer"])
        choices = {"": "automatic"} | {name: name for name in (templates.info.chat_templates if templates else ())}
        return len(choices) > 2 and select("Use", "chat_template_name", choices)

    return [
        attempt(names),
        not page["chat_template"] and button("Use ChatML", use_chatml),
        upload_button("Open a template", open_template),
        button("Reset", reset_template, disabled=not state.is_template_edited(page)),
    ]


@action
def set_beside(page: Page, keys: list[str], text: str) -> None:
    """Set the tools, the documents or a variable. Text that isn't valid yet stays in its box, with the reason."""
    if state.conversations(page):
        raise ExplorerError("The text holds several conversations. Set this in each, or in the template.")
    request, error = state.request(page), ""
    value = setting(request, keys)
    try:
        new = None
        if text.strip():
            new = variable_value(text) if keys[0] == VARIABLES else parse_json(text, f"The {keys[0]} list")
        changed = with_setting(request, keys, new)
        read_request(changed)
        message_editor.typed(page, f"Changed {keys[-1]}.", request_text(changed), changed)
        value = new
    except ExplorerError as refusal:
        error = str(refusal)
    others = [entry for entry in page["chat_typed"] if entry[:1] != [keys]]
    page["chat_typed"] = [*others, [keys, text, state.digest(as_text(value)), error]]


@action
def open_request(page: Page, batch: str) -> None:
    text = datasets.opened_text(page, batch)
    with suppress(ExplorerError):
        opened = read_request(text).conversation
        if opened.tools and not opened.messages and not state.conversations(page):
            changed = request_text(with_tools_added(state.request(page), opened.tools))
            undo.change(page, f"Added {counted(len(opened.tools), 'tool')}.", {"chat_request": changed})
            page["chat_tools_open"] = True
            return
    undo.change(page, "Opened a request.", {"chat_request": text})
    page["chat_line"], page["chat_variant"], page["chat_first_message"] = 0, "", 0
    if state.conversations(page):
        page["chat_view"], page["chat_shading"] = "messages", "mask"


@action
def open_template(page: Page, batch: str) -> None:
    undo.change(page, "Opened a template.", {"chat_template": page.uploaded_text(batch)})


@action
def use_chatml(page: Page) -> None:
    page["chat_template"], page["chat_view"] = CHATML, "template"


@action
def reset_template(page: Page) -> None:
    undo.change(page, "Reset the template.", _own_template(page))
