"""The request as one card a message. Each edit changes the request's JSON in place, and can be undone."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.chat.conversation import REASONING_KEYS, as_text, function_of, text_of
from explorer.chat.requests import Request, editing, with_source
from explorer.chat.requests.image_editing import add_image
from explorer.chat.requests.paths import JsonPath, span_of, value_at, with_values
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted, shorten
from explorer.reports.chat import request_text
from explorer.ui.framework.nodes import (
    Child,
    button,
    call,
    h,
    row,
    set_field,
    spacer,
    upload_button,
)
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.chat import state
from explorer.ui.widgets import undo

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


def cards(page: Page, request: Request, size: Callable[[int], Child], image_tokens: Mapping[int | None, int]) -> Child:
    total = len(request.conversation.messages)
    first = max(min(page["chat_first_message"], total - 1), 0) // MESSAGES_SHOWN * MESSAGES_SHOWN
    shown = range(first, min(first + MESSAGES_SHOWN, total))
    notes = _attachment_notes(request, shown, image_tokens)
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
    return h(".message", _head(request, index, size), boxes, lines, more, key=name, id=f"chat-message-{index}")


def _head(request: Request, index: int, size: Child) -> Child:
    role, name = request.conversation.messages[index]["role"], f"message {index}"
    roles = editing.roles_for(request, index)
    options = [h("option", each, value=each) for each in dict.fromkeys([*roles, role])]
    chooser = {"data_input": call(set_role, index), "aria_label": f"Role of {name}", "disabled": not roles}

    def mover(arrow: str, step: int, way: str) -> Child:
        is_stuck = not editing.can_move(request, index, step)
        return button(arrow, move_message, index, step, aria_label=f"Move {name} {way}", disabled=is_stuck)

    image = {"accept": IMAGE_TYPES, "aria_label": f"Add an image to {name}", "title": "Add an image"}
    return row(
        h("span.quiet", str(index)),
        h("select", options, value=role, **chooser),
        size,
        spacer(),
        h(".row.movers", mover("↑", -1, "up"), mover("↓", 1, "down")),
        role == "user" and upload_button("Image", upload_image, index, multiple=True, **image),
        button("✕", remove_message, index, aria_label=f"Remove {name}", data_once=True),
    )


def _attachment_notes(request: Request, shown: range, image_tokens: Mapping[int | None, int]) -> dict[int, list[str]]:
    notes: dict[int, list[str]] = {index: [] for index in shown}
    for nth, image in enumerate(request.images):
        if image.message in notes and image.width is not None:
            tokens = f": {counted(image_tokens[nth], 'token')}" if image_tokens.get(nth) else ""
            notes[image.message].append(f"image {image.width}×{image.height}{tokens}")
    for each in request.uncounted:
        if each.message is not None and each.message in notes:
            notes[each.message].append(f"not counted: {each.why}")
    return notes


def typed(page: Page, message: str, text: str, source: Any) -> None:
    """Set the request's JSON. A run of keystrokes in one box is one step to undo."""
    limits.TEXT.check(len(text))
    if (step := undo.last_step(page, "chat_request")) and step.message == message:
        undo.undo(page, "chat_request")
    undo.change(page, message, {"chat_request": text})
    state.adopt(page, text, source)


def _change(page: Page, message: str, source: Any) -> None:
    text = request_text(source)
    limits.TEXT.check(len(text))
    undo.change(page, message, {"chat_request": text})
    state.adopt(page, text, source)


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
    typed(page, f"Edited message {index}.", new, source)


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
