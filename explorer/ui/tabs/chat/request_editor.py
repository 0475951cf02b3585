"""The Chat tab's left side: the request as messages or as JSON, and the template."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from explorer.chat import Prompt
from explorer.chat.conversation import REASONING_KEYS, as_text, function_of, text_of, variable_value
from explorer.chat.rendering.formats import CHATML, Format, choose_format
from explorer.chat.requests import Request, editing, read_request, with_source
from explorer.chat.requests.editing import setting, with_setting, with_tools_added
from explorer.chat.requests.image_editing import add_image
from explorer.chat.requests.paths import JsonPath, span_of, value_at, with_values
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json
from explorer.core.wording import counted, shorten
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
    row,
    select,
    set_field,
    spacer,
    upload_button,
)
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.chat import state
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
    parts = {part.index: (n, part) for n, part in enumerate(prompt.parts if prompt else ()) if part.kind == "message"}

    def size(index: int) -> Child:
        if index not in parts:
            return None
        return button(counted(parts[index][1].token_count, "token"), show_part, parts[index][0], look="link")

    return h(
        ".card.pane",
        cards(page, request, size),
        _list(page, request, "tools", len(chat.tools or [])),
        _list(page, request, "documents", len(chat.documents or [])),
        key="messages",
        id="chat-messages",
    )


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
        typed(page, f"Changed {keys[-1]}.", request_text(changed))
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
            changed = request_text(with_tools_added(state.request(page), opened.tools))
            undo.change(page, f"Added {counted(len(opened.tools), 'tool')}.", {"chat_request": changed})
            page["chat_tools_open"] = True
            return
    undo.change(page, "Opened a request.", {"chat_request": text})
    page["chat_line"], page["chat_first_message"] = 0, 0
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
    page["chat_template"] = page["chat_template_shown"] = ""


MESSAGES_SHOWN = 30
BOXES_SHOWN = NOTES_SHOWN = 8
#: A longer text is edited in the JSON view, whose editor draws only what is visible.
LONGEST_BOX = 50_000
IMAGE_TYPES = "image/png,image/jpeg,image/webp,image/gif"


@dataclass
class LastTyped:
    """Where the last keystroke went in the JSON, so that the next needn't look through megabytes of base64."""

    text: str = ""
    path: JsonPath = ()
    span: tuple[int, int] | None = None


def cards(page: Page, request: Request, size: Callable[[int], Child]) -> Child:
    total = len(request.conversation.messages)
    first = max(min(page["chat_first_message"], total - 1), 0) // MESSAGES_SHOWN * MESSAGES_SHOWN
    shown = range(first, min(first + MESSAGES_SHOWN, total))
    notes = _attachment_notes(request, shown)
    return [
        total > MESSAGES_SHOWN and _pager(shown, total),
        [_card(request, index, size(index), notes[index]) for index in shown],
        row(button("Add a message", add_message), key="add"),
    ]


def _pager(shown: range, total: int) -> Child:
    earlier = button("Earlier", set_field, "chat_first_message", shown.start - 1, disabled=shown.start == 0)
    later = button("Later", set_field, "chat_first_message", shown.stop, disabled=shown.stop == total)
    place = h("span.quiet", f"Messages {shown.start:,} to {shown[-1]:,} of {total:,}")
    return row(place, spacer(), earlier, later, key="pages")


def _card(request: Request, index: int, size: Child, attachments: list[str]) -> Child:
    message, name = request.conversation.messages[index], f"message {index}"
    boxes, notes = [], []
    for number, path in enumerate(request.details[index].texts):
        text = value_at(request.source, path) or ""
        if number >= BOXES_SHOWN or len(text) > LONGEST_BOX:
            notes.append(f"{counted(len(text), 'character')}: {shorten(text, 160)}")
        else:
            label = f"Text {number + 1} of {name}" if number else f"Text of {name}"
            boxes.append(h("textarea", value=text, rows=1, data_input=call(set_text, index, number), aria_label=label))
    if not boxes and not notes and (text := text_of(message)):
        notes.append(text)
    calls = map(function_of, message.get("tool_calls", []))
    notes += [f"{function.get('name')}({as_text(function['arguments'])})" for function in calls]
    notes += [f"reasoning: {as_text(message[key])}" for key in REASONING_KEYS if message.get(key)][:1]
    notes += attachments
    lines = [h("small.extra", shorten(note, 160), title="Edit this in the JSON view") for note in notes[:NOTES_SHOWN]]
    more = len(notes) > NOTES_SHOWN and h("small.extra", f"and {len(notes) - NOTES_SHOWN:,} more")
    return h(".message", _head(request, index, size), boxes, lines, more, key=name)


def _head(request: Request, index: int, size: Child) -> Child:
    role, name = request.conversation.messages[index]["role"], f"message {index}"
    roles = editing.roles_for(request, index)
    options = [h("option", each, value=each) for each in dict.fromkeys([*roles, role])]
    chooser = {"data_input": call(set_role, index), "aria_label": f"Role of {name}", "disabled": not roles}

    def mover(arrow: str, step: int, way: str) -> Child:
        is_stuck = not editing.can_move(request, index, step)
        return button(arrow, move_message, index, step, aria_label=f"Move {name} {way}", disabled=is_stuck)

    image = {"accept": IMAGE_TYPES, "aria_label": f"Add an image to {name}"}
    return row(
        h("span.quiet", str(index)),
        h("select", options, value=role, **chooser),
        size,
        spacer(),
        role == "user" and upload_button("+ Image", upload_image, index, multiple=True, **image),
        mover("↑", -1, "up"),
        mover("↓", 1, "down"),
        button("✕", remove_message, index, aria_label=f"Remove {name}", data_once=True),
    )


def _attachment_notes(request: Request, shown: range) -> dict[int, list[str]]:
    notes: dict[int, list[str]] = {index: [] for index in shown}
    for image in request.images:
        if image.message in notes and image.width is not None:
            notes[image.message].append(f"image {image.width}×{image.height}")
    for each in request.uncounted:
        if each.message is not None and each.message in notes:
            notes[each.message].append(f"not counted: {each.why}")
    return notes


def typed(page: Page, message: str, text: str) -> None:
    """Set the request's JSON. A run of keystrokes in one box is one step to undo."""
    limits.TEXT.check(len(text))
    if (step := undo.last_step(page, "chat_request")) and step.message == message:
        undo.undo(page, "chat_request")
    undo.change(page, message, {"chat_request": text})


def _change(page: Page, message: str, source: Any) -> None:
    text = request_text(source)
    limits.TEXT.check(len(text))
    undo.change(page, message, {"chat_request": text})


def _editable(page: Page, index: int | None = None) -> Request:
    if state.conversations(page):
        raise ExplorerError("The text holds several conversations. Edit them in the JSON view.")
    request = state.request(page)
    if index is not None and not (type(index) is int and 0 <= index < len(request.details)):
        raise ExplorerError("That message is no longer there.")
    return request


@action
def set_text(page: Page, index: int, number: int, text: str) -> None:
    request, old, last = _editable(page, index), page["chat_request"], page.state(LastTyped)
    paths = request.details[index].texts
    if not (type(number) is int and 0 <= number < len(paths)):
        raise ExplorerError("That text is no longer there.")
    path = paths[number]
    source = with_values(request.source, {path: str(text)})
    span = last.span if last.path == path and last.text == old else span_of(old, path)
    if span is None:
        new = request_text(source)
    else:
        # The rest of the JSON stays as the user wrote it.
        written = json.dumps(str(text), ensure_ascii=False)
        new = "".join((old[: span[0]], written, old[span[1] :]))
        last.text, last.path, last.span = new, path, (span[0], span[0] + len(written))
    typed(page, f"Edited message {index}.", new)


@action
def set_role(page: Page, index: int, role: str) -> None:
    _change(page, f"Changed the role of message {index}.", editing.with_role(_editable(page, index), index, role))


@action
def move_message(page: Page, index: int, step: int) -> None:
    _change(page, f"Moved message {index}.", editing.with_message_moved(_editable(page, index), index, step))


@action
def remove_message(page: Page, index: int) -> None:
    _change(page, f"Removed message {index}.", editing.without_message(_editable(page, index), index))


@action
def add_message(page: Page) -> None:
    request = _editable(page)
    _change(page, "Added a message.", editing.with_new_message(request))
    page["chat_first_message"] = len(request.details)


@action
def upload_image(page: Page, index: int, batch: str) -> None:
    try:
        request, files = _editable(page, index), page.uploaded(batch)
        limits.TEXT.check(sum(file.stat().st_size for file in files))
        for file in files:
            request = with_source(request, add_image(request, index, file.read_bytes()))
    finally:
        page.session.delete_upload(str(batch))
    _change(page, f"Added {counted(len(files), 'image')}.", request.source)
