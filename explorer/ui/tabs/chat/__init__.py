"""The Chat tab: a request as the model receives it, where its tokens go, and whether it fits."""

import json
from collections.abc import Callable

from explorer.chat import Prompt
from explorer.chat.conversation import EmptyConversationError
from explorer.chat.hosted import find_model
from explorer.core.errors import ExplorerError
from explorer.reports import chat as reports
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    h,
    menu,
    notice,
    progress,
    row,
    segments,
    select,
    set_field,
    spacer,
    stat,
    text_box,
    toggle,
    upload_button,
)
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs import savings
from explorer.ui.tabs.chat import datasets, fitting, models, request_editor, splitter, tokens
from explorer.ui.tabs.chat import state as state
from explorer.ui.tabs.chat.budget_bar import budget_bar
from explorer.ui.tabs.chat.findings import findings
from explorer.ui.widgets import picker, undo

ENDINGS = {
    "auto": "a generation prompt, unless the assistant spoke last",
    "open": "a generation prompt",
    "closed": "the last message, closed",
    "continue": "the last message, to be continued",
}
FIELDS = {
    "chat_options_open": Field(False),
    **state.FIELDS,
    **request_editor.FIELDS,
    **tokens.FIELDS,
    **fitting.FIELDS,
    **models.FIELDS,
    **splitter.FIELDS,
}


def render(page: Page) -> Child:
    prompt = None
    blocked: Child = None
    try:
        prompt = state.prompt(page)
    except state.Counting as counting:
        blocked = progress(counting.job, "Counting")
    except picker.Loading:
        blocked = h("p.quiet", "Loading the tokenizer…")
    except EmptyConversationError as error:
        blocked = h("p.quiet", str(error))
    except ExplorerError as error:
        blocked = _refusal(page, error)
    sections: dict[str, tuple[str, Callable[[], Child]]] = {
        "chat_compare_open": ("Compare models", lambda: models.models(page, prompt)),
        "chat_savings_open": ("Savings", lambda: _savings(page)),
        "split_open": ("Split a long text into chunks", lambda: splitter.splitter(page)),
    }
    openers = [
        button(label, set_field, field, not page[field], look="opener", aria_expanded=str(page[field]).lower())
        for field, (label, _) in sections.items()
    ]
    opened = [h("section.card", attempt(content), key=field) for field, (_, content) in sections.items() if page[field]]
    panes = _request_side(page, prompt), tokens.token_side(page, prompt, blocked), findings(page, prompt)
    return h(
        ".stack.screen.chat",
        row(
            _line(page, prompt),
            _counts(page, prompt),
            _switch(page, prompt),
            spacer(),
            _tools(page, prompt),
            key="tools",
        ),
        page["chat_options_open"] and h(".card", _options(page, prompt), key="options"),
        fitting.banner(page, prompt),
        h(".budget", prompt is not None and budget_bar(prompt, attempt(lambda: _costs(page, prompt))), key="budget"),
        h(".panes", panes, key="panes"),
        h(".row.foot", h(".row.details", tokens.details(page, prompt)), h(".row.openers", openers), key="foot"),
        opened,
    )


def _savings(page: Page) -> Child:
    if state.conversations(page):
        return h("p.quiet", "Savings takes one conversation, and the text holds several. Paste one line of it.")
    return savings.for_request(page, "chat_request", state.options)


def _refusal(page: Page, error: ExplorerError) -> Child:
    tokenizer = picker.loaded(page).get(page["tokenizer"])
    has_none = tokenizer and not (tokenizer.info.chat_templates or tokenizer.info.native_chat or page["chat_template"])
    offer = row(
        button("Use ChatML", request_editor.use_chatml), upload_button("Open a template", request_editor.open_template)
    )
    return notice(h("p", str(error)), bool(has_none) and page["chat_view"] != "template" and offer, tone="error")


def _line(page: Page, prompt: Prompt | None) -> Child:
    """Which conversation of a set the count is of."""
    if not (lines := state.conversations(page)):
        return None
    variant = f", {prompt.request.variant}" if prompt is not None and prompt.request.variant else ""
    return h("span.quiet", f"Line {state.chosen_line(page, lines):,}{variant}", id="chat-line")


def _counts(page: Page, prompt: Prompt | None) -> Child:
    if prompt is None:
        return stat("–", "tokens", id="chat-count")
    is_rough = prompt.is_estimate or (prompt.uncounted and not prompt.is_lower_bound)
    count = stat(f"{len(prompt):,}", "tokens, estimated" if is_rough else "tokens", id="chat-count")
    left = prompt.remaining
    return [
        h("span", prompt.is_lower_bound and h("span.bound", "at least "), count, id="chat-size"),
        left is not None and stat(f"{abs(left):,}", "left" if left >= 0 else "over", id="chat-left"),
    ]


def _costs(page: Page, prompt: Prompt) -> Child:
    prices = state.prices(page)
    cost, reply = reports.prompt_cost(prompt, prices), reports.reply_cost(prompt, prices)
    return [
        cost is not None and h("span", "cost ", h("b", cost, id="chat-cost")),
        reply is not None and h("span", "reply's cost ", h("b", reply, id="chat-reply-cost")),
    ]


def _switch(page: Page, prompt: Prompt | None) -> Child:
    """An offer to count with the hosted model that the request names."""
    try:
        named = find_model(state.request(page).model)
    except ExplorerError:
        return None
    in_use = prompt.format.model if prompt is not None else None
    if named is None or page["tokenizer"] == named.source or (in_use and in_use.name == named.name):
        return None
    title = "The request names this model"
    return button(f"Count for {named.name}", picker.pick, "tokenizer", named.source, title=title)


def _tools(page: Page, prompt: Prompt | None) -> Child:
    window, reserve = (None, 0) if prompt is None else (prompt.context_window, prompt.reserve)
    budget = row(
        text_box("Window", "chat_window", size=7, placeholder=f"{window:,}" if window else "tokens"),
        text_box("Reply", "chat_reserve", size=5, placeholder=f"{reserve:,}"),
        fitting.fit_button(page, prompt),
    )
    rest = row(
        toggle(page, "Options", "chat_options_open"),
        upload_button("Open a request", request_editor.open_request, title="JSON, JSONL, or a list of tools"),
        menu(
            "Export",
            button("Copy the prompt", copy, "text"),
            button("Copy ids", copy, "ids", disabled=prompt is not None and prompt.is_estimate),
            button("Download the request", fitting.download_request),
            button("Download ids, labels and parts", export),
        ),
    )
    return [budget, rest]


def _options(page: Page, prompt: Prompt | None) -> Child:
    variables = attempt(lambda: request_editor.variables(page, None if prompt is None else prompt.format))
    return [
        row(
            select("End with", "chat_ending", ENDINGS),
            text_box("Price of a million tokens", "chat_price", size=5),
            text_box("and of a million in the reply", "chat_reply_price", size=5),
        ),
        bool(variables) and row(h("span.quiet", "Template variables"), variables, id="chat-variables"),
    ]


def _request_side(page: Page, prompt: Prompt | None) -> Child:
    lines, view = state.conversations(page), page["chat_view"]
    if not lines:
        page.drop_job("chat dataset")
    content: Child
    if view == "json":
        content = request_editor.json_view()
    elif view == "template":
        content = [request_editor.template_view(page), row(request_editor.template_tools(page), key="template tools")]
    elif lines:
        examples = attempt(lambda: datasets.examples(page, lines))
        content = h(".card.pane", examples, key="examples", id="chat-examples")
    else:
        content = request_editor.messages(page, prompt)
    views = {"messages": "Examples" if lines else "Messages", "json": "JSON"}
    views["template"] = "Template (edited)" if state.is_template_edited(page) else "Template"
    offer = undo.offer(page, "chat_template" if view == "template" else "chat_request")
    switcher = h(".row.views", segments(page, "Edit", "chat_view", views), spacer(), offer, key="views")
    return h(".stack", switcher, content, key="request")


@action
def copy(page: Page, what: str) -> None:
    prompt = state.prompt(page)
    text = prompt.text if what == "text" else json.dumps(prompt.ids.tolist())
    page.copy(text, f"Copied {len(prompt.encoding):,} tokens")


@action
def export(page: Page) -> None:
    page.download("prompt.json", json.dumps(reports.prompt_json(state.prompt(page), state.prices(page))))


TAB = Tab("chat", "Chat", render, FIELDS)
