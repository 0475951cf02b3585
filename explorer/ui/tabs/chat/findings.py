"""The Chat tab's side pane: what isn't counted, the warnings, the largest parts, and what smaller images would save."""

import heapq

from explorer.chat import ChatWarning, Part, Prompt
from explorer.chat.checks import QUIET_CODES
from explorer.chat.datasets.examples import blank_reply_warnings
from explorer.chat.requests import with_source
from explorer.chat.requests.image_editing import image_bytes, replace_image, resized
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.reports import chat as reports
from explorer.reports.chat_images import resizings, smaller_images
from explorer.ui.framework.nodes import Child, button, call, h, notice, text_box
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.chat import state
from explorer.ui.tabs.chat.selection import show_part, show_token
from explorer.ui.widgets import undo
from explorer.ui.widgets.table import Column, table

PARTS_LISTED = 50
ITEMS_LISTED = 8


def findings(page: Page, prompt: Prompt | None) -> Child:
    is_assuming = bool(page["chat_assume"].strip())
    if prompt is None:
        # The box stays, since what is typed in it may be why there is no prompt.
        return h(".stack.findings", is_assuming and _uncounted([], is_assuming=True), key="findings")
    loud = [warning for warning in prompt.warnings if warning.code not in QUIET_CODES]
    if state.conversations(page):
        loud += blank_reply_warnings(prompt)
    quiet = [warning for warning in prompt.warnings if warning.code in QUIET_CODES]
    places = [str(item) for item in prompt.uncounted]
    all_clear = not (loud or quiet or prompt.notes) and h("p.quiet", f"No warnings. Rendered by {prompt.format.name}.")
    return h(
        ".stack.findings",
        bool(places) and _uncounted(places, is_assuming=is_assuming),
        h(
            ".stack",
            map(_warning, loud),
            map(_warning, quiet),
            map(notice, prompt.caveats),
            all_clear,
            id="chat-warnings",
        ),
        _smaller_images(page, prompt),
        _parts(page, prompt),
        _overhead(prompt),
        key="findings",
        tabindex=0,
        role="group",
        aria_label="Warnings and parts",
    )


def _uncounted(places: list[str], *, is_assuming: bool) -> Child:
    more = len(places) > ITEMS_LISTED and h("p", f"and {len(places) - ITEMS_LISTED:,} more")
    listed = h("", h("b", "Not counted"), [h("p", place) for place in places[:ITEMS_LISTED]], more)
    box = text_box("Tokens to assume for each", "chat_assume", size=6)
    return h("", notice(listed, box, tone="quiet" if is_assuming else "warning"), id="chat-uncounted", key="uncounted")


def _warning(warning: ChatWarning) -> Child:
    link = warning.token is not None and button("Show", show_token, warning.token, look="link")
    text = h("p", h("b", warning.code), f" {warning.message} ", link)
    return notice(text, tone="quiet" if warning.code in QUIET_CODES else "warning")


def _parts(page: Page, prompt: Prompt) -> Child:
    largest = heapq.nlargest(PARTS_LISTED, enumerate(prompt.parts), key=lambda pair: pair[1].token_count)
    columns: list[Column[tuple[int, Part]]] = [
        Column("Largest parts", lambda pair: h("span", pair[1].label, title=reports.opening(prompt, pair[1]) or None)),
        Column("Tokens", lambda pair: pair[1].token_count, is_number=True),
        Column("Share", lambda pair: reports.share(pair[1].token_count, len(prompt)), is_number=True),
    ]
    return table(
        page, "chat parts", largest, columns, key=prompt, click=lambda pair: call(show_part, pair[0]), id="chat-parts"
    )


def _overhead(prompt: Prompt) -> Child:
    counts = reports.overhead_counts(prompt)
    listed = ", ".join(f"{label} {count:,}" for label, count in counts.items())
    return bool(counts) and h("small", f"Overhead in these: {listed}.", id="chat-overhead", key="overhead")


def _smaller_images(page: Page, prompt: Prompt) -> Child:
    can_edit = not state.conversations(page)
    lines = [
        h("p", f"{resizing}. ", can_edit and button("Shrink", shrink, *resizing.size, look="link"))
        for resizing in resizings(prompt)[:ITEMS_LISTED]
    ]
    return bool(lines) and h("", notice(lines), id="chat-images", key="images")


@action
def shrink(page: Page, width: int, height: int) -> None:
    """Resize each image of this size to the size that was suggested for it."""
    if state.conversations(page):
        raise ExplorerError("The text holds several conversations. Paste one line of it to change its images.")
    prompt, request, changed = state.prompt(page), state.request(page), 0
    with page.manager.jobs.slot():
        for part, smaller in smaller_images(prompt):
            image = request.images[nth := part.index or 0]
            if (image.width, image.height) == (width, height) and image_bytes(request, nth):
                data = resized(request, nth, (smaller.width, smaller.height))
                request, changed = with_source(request, replace_image(request, nth, data)), changed + 1
    undo.change(page, f"Shrank {counted(changed, 'image')}.", {"chat_request": reports.request_text(request.source)})
