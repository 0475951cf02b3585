"""The Chat tab's left side: the request as messages or as JSON, and the template."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from explorer.chat import Prompt
from explorer.chat.conversation import REASONING_KEYS, Json, as_text, function_of, text_of, variable_value
from explorer.chat.rendering.formats import CHATML, Format, choose_format
from explorer.chat.requests import Request, media_kind, read_request
from explorer.chat.requests.editing import Draft, setting, with_setting
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json
from explorer.reports.chat import counted
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    call,
    editor,
    fold,
    h,
    notice,
    row,
    select,
    set_field,
    spacer,
    upload_button,
)
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.chat import state as state
from explorer.ui.widgets import picker

ROLES = ("system", "user", "assistant", "tool")
MESSAGES_SHOWN = 30
#: A longer text is edited in the JSON view, whose editor draws only what is visible.
LONGEST_BOX = 50_000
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
    parts = {part.index: (n, part) for n, part in enumerate(prompt.parts if prompt else ()) if part.kind == "message"}
    total = len(chat.messages)
    first = max(min(page["chat_first_message"], total - 1), 0) // MESSAGES_SHOWN * MESSAGES_SHOWN
    shown = range(first, min(first + MESSAGES_SHOWN, total))

    def size(index: int) -> Child:
        if index not in parts:
            return None
        return button(counted(parts[index][1].token_count, "token"), show_part, parts[index][0], look="link")

    return h(
        ".card.pane",
        total > MESSAGES_SHOWN and _pages(first, total),
        [_message(index, chat.messages[index], size(index), total) for index in shown],
        row(button("Add a message", add_message), key="add"),
        _list(page, request, "tools", len(chat.tools or [])),
        _list(page, request, "documents", len(chat.documents or [])),
        key="messages",
        id="chat-messages",
    )


def _pages(first: int, total: int) -> Child:
    last = min(first + MESSAGES_SHOWN, total) - 1
    earlier = button("Earlier", set_field, "chat_first_message", first - MESSAGES_SHOWN, disabled=first == 0)
    later = button("Later", set_field, "chat_first_message", last + 1, disabled=last + 1 == total)
    return row(h("span.quiet", f"Messages {first:,} to {last:,} of {total:,}"), spacer(), earlier, later, key="pages")


def _message(index: int, message: Json, size: Child, total: int) -> Child:
    text, name = text_of(message), f"message {index}"
    roles = [h("option", role, value=role) for role in dict.fromkeys([*ROLES, message["role"]])]
    head = row(
        h("span.quiet", str(index)),
        h("select", roles, value=message["role"], data_input=call(set_role, index), aria_label=f"Role of {name}"),
        size,
        spacer(),
        button("↑", move_message, index, index - 1, aria_label=f"Move {name} up", disabled=index == 0),
        button("↓", move_message, index, index + 1, aria_label=f"Move {name} down", disabled=index == total - 1),
        button("✕", remove_message, index, aria_label=f"Remove {name}"),
    )
    box = h("textarea", value=text, rows=1, data_input=call(set_text, index), aria_label=f"Text of {name}")
    extras = [f"{f.get('name')}({as_text(f['arguments'])})" for f in map(function_of, message.get("tool_calls", []))]
    extras += [f"reasoning: {as_text(message[key])}" for key in REASONING_KEYS if message.get(key)][:1]
    if isinstance(content := message.get("content"), list):
        extras += [f"{media_kind(part)}, not counted" for part in content if part.get("type") != "text"]
    if len(text) > LONGEST_BOX:
        extras.append(f"{len(text):,} characters: {text[:100]}")
    notes = [h("small.extra", extra[:160], title="Edit this in the JSON view") for extra in extras[:8]]
    return h(".message", head, len(text) <= LONGEST_BOX and box, notes, key=f"message {index}")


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
    hint = "Paste a list of messages, an OpenAI, Anthropic or ShareGPT request, JSONL, or an MCP tool list"
    return editor("chat_request", "Request", placeholder=hint, id="chat-json")


def template_view(page: Page) -> Child:
    if not state.is_template_edited(page):
        source = ""
        with suppress(ExplorerError, picker.Loading):
            has_tools = False
            with suppress(ExplorerError):
                has_tools = state.request(page).conversation.tools is not None
            source = choose_format(picker.tokenizer(page), state.template_name(page), has_tools=has_tools).source or ""
        page["chat_template"], page["chat_template_shown"] = source, state.digest(source)
    hint = "No template. To use one, write it here, open a file, or start from ChatML."
    return editor("chat_template", "Template", placeholder=hint, id="chat-template")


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


@contextmanager
def _editing(page: Page, index: int | None = None) -> Iterator[Draft]:
    if state.conversations(page):
        raise ExplorerError("The text holds several conversations. Edit them in the JSON view.")
    draft = Draft(state.request(page))
    if index is not None and not 0 <= index < len(draft.messages):
        raise ExplorerError("That message is no longer there.")
    yield draft
    state.set_request(page, draft.value)
    if draft.is_rewritten:
        page.toast("Rewritten as a Chat Completions request")


@action
def show_part(page: Page, number: int) -> None:
    prompt = state.prompt(page)
    if type(number) is int and 0 <= number < len(prompt.parts):
        part = prompt.parts[number]
        show_token(page, part.first_token or 0, number)
        if part.kind == "message":
            page["chat_first_message"] = part.index


@action
def show_token(page: Page, token: int, part: int | None = None) -> None:
    # The count makes the view scroll again when the same one is chosen twice.
    count = page.session.data["chat clicks"] = page.session.data.get("chat clicks", 0) + 1
    page.session.memos["chat shown"] = state.prompt(page), (int(token), part, count)


@action
def set_text(page: Page, index: int, text: str) -> None:
    with _editing(page, index) as draft:
        draft.set_text(index, str(text))


@action
def set_role(page: Page, index: int, role: str) -> None:
    with _editing(page, index) as draft:
        draft.messages[index]["role"] = str(role)


@action
def move_message(page: Page, index: int, to: int) -> None:
    with _editing(page, index) as draft:
        draft.move(index, to)


@action
def remove_message(page: Page, index: int) -> None:
    with _editing(page, index) as draft:
        del draft.messages[index]


@action
def add_message(page: Page) -> None:
    with _editing(page) as draft:
        draft.add()
    page["chat_first_message"] = len(draft.messages) - 1


@action
def set_beside(page: Page, keys: list[str], text: str) -> None:
    """Set the tools, the documents or a variable. Text that isn't valid yet stays in its box, with the reason."""
    if state.conversations(page):
        raise ExplorerError("The text holds several conversations. Set this in each, or in the template.")
    request, error = state.request(page), ""
    value = setting(request, keys)
    try:
        new = (
            None if not text.strip() else variable_value(text) if keys[1:] else parse_json(text, f"The {keys[0]} list")
        )
        changed = with_setting(request, keys, new)
        read_request(changed)
        state.set_request(page, changed)
        value = new
    except ExplorerError as refusal:
        error = str(refusal)
    others = [entry for entry in page["chat_typed"] if entry[:1] != [keys]]
    page["chat_typed"] = [*others, [keys, text, state.digest(as_text(value)), error]]


@action
def open_request(page: Page, batch: str) -> None:
    text = page.uploaded_text(batch)
    with suppress(ExplorerError):
        opened = read_request(text).conversation
        if opened.tools and not opened.messages and not state.conversations(page):
            state.set_request(page, with_setting(state.request(page), ["tools"], opened.tools))
            page.toast(f"Added {counted(len(opened.tools), 'tool')} to the conversation")
            return
    page["chat_request"], page["chat_line"], page["chat_first_message"] = text, 0, 0
    if state.conversations(page):
        page["chat_view"], page["chat_shading"] = "messages", "mask"


@action
def open_template(page: Page, batch: str) -> None:
    page["chat_template"] = page.uploaded_text(batch)


@action
def use_chatml(page: Page) -> None:
    page["chat_template"], page["chat_view"] = CHATML, "template"


@action
def reset_template(page: Page) -> None:
    page["chat_template"] = page["chat_template_shown"] = ""
