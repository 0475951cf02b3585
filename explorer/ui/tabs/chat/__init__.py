"""The Chat tab: a conversation as the model receives it, where its tokens go, and whether it fits."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer import chat
from explorer.chat import ChatWarning, Fit, Prompt
from explorer.chat.checks import QUIET_CODES
from explorer.core.errors import ExplorerError
from explorer.reports import chat as reports
from explorer.reports.chat_models import models_blocks
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    call,
    chart,
    chart_text,
    fold,
    h,
    menu,
    notice,
    row,
    segments,
    select,
    spacer,
    stat,
    text_box,
    toggle,
    upload_button,
    whitespace_toggle,
)
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs.chat import datasets, request_editor, splitter
from explorer.ui.tabs.chat import state as state
from explorer.ui.tabs.chat.request_editor import show_part, show_token
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report
from explorer.ui.widgets.token_view import MODES, TokenView, token_details, token_view

SHADES = dict(zip(reports.GROUPS, (6, 1, 3, 2, 5, 4, 4, 5, 8, 7), strict=True))
ENDINGS = {
    "auto": "a generation prompt, unless the assistant spoke last",
    "open": "a generation prompt",
    "closed": "the last message, closed",
    "continue": "the last message, to be continued",
}
PARTS_LISTED = 50
PARTS_CHARTED = 200
FIELDS = {
    "chat_shading": Field("parts"),
    "chat_mode": Field("text"),
    "chat_whitespace": Field(False),
    "chat_options_open": Field(False),
    "chat_price": Field(""),
    "chat_compare_open": Field(False),
    "chat_other": Field("mistral-v1", is_source=True),
    "chat_dropped_open": Field(False),
    # The request before Fit shortened it.
    "chat_unfitted": Field("", keep="reload"),
    **state.FIELDS,
    **request_editor.FIELDS,
    **splitter.FIELDS,
}


def render(page: Page) -> Child:
    prompt = None
    blocked: Child = None
    try:
        prompt = state.prompt(page)
    except picker.Loading:
        blocked = h("p.quiet", "Loading the tokenizer…")
    except ExplorerError as error:
        blocked = _refusal(page, error)
    return h(
        ".stack.chat",
        row(_counts(page, prompt), spacer(), _tools(page, prompt), key="tools"),
        page["chat_options_open"] and h(".card", _options(page, prompt), key="options"),
        _fitted(page),
        h(".budget", prompt is not None and _budget(prompt), key="budget"),
        h(".columns", _request_side(page, prompt), _token_side(page, prompt, blocked), key="panes"),
        prompt is not None and _details(page, prompt),
        prompt is not None and h(".columns", _warnings(prompt), _parts(prompt), key="findings"),
        fold(page, "Size under a second tokenizer", "chat_compare_open", lambda: _second(page, prompt)),
        fold(page, "Split a long text into chunks", "split_open", lambda: splitter.splitter(page)),
    )


def _refusal(page: Page, error: ExplorerError) -> Child:
    tokenizer = picker.loaded(page).get(page["tokenizer"])
    has_none = tokenizer and not (tokenizer.info.chat_templates or tokenizer.info.native_chat or page["chat_template"])
    offer = row(
        button("Use ChatML", request_editor.use_chatml), upload_button("Open a template", request_editor.open_template)
    )
    return notice(h("p", str(error)), bool(has_none) and page["chat_view"] != "template" and offer, tone="error")


def _counts(page: Page, prompt: Prompt | None) -> Child:
    if prompt is None:
        return stat("–", "tokens", id="chat-count")
    left = prompt.remaining

    def cost() -> Child:
        price = page.number("chat_price", "The price")
        return price is not None and stat(reports.money(prompt.cost(price) or 0), "cost", id="chat-cost")

    return [
        stat(f"{len(prompt):,}", "tokens, estimated" if prompt.format.is_estimate else "tokens", id="chat-count"),
        left is not None and stat(f"{abs(left):,}", "left" if left >= 0 else "over", id="chat-left"),
        attempt(cost),
    ]


def _tools(page: Page, prompt: Prompt | None) -> Child:
    is_over = prompt is not None and (prompt.remaining or 0) < 0 and not state.conversations(page)
    window = prompt.context_window if prompt is not None else None
    return [
        text_box("Window", "chat_window", size=7, placeholder=f"{window:,}" if window else "tokens"),
        text_box("Reply", "chat_reserve", size=5, placeholder=f"{prompt.reserve if prompt else 0:,}"),
        button("Fit", fit, look="primary" * is_over, disabled=not is_over, title="Drop the oldest turns until it fits"),
        toggle(page, "Options", "chat_options_open"),
        upload_button("Open a request", request_editor.open_request, title="JSON, JSONL, or a list of tools"),
        menu(
            "Export",
            button("Copy the prompt", copy, "text"),
            button("Copy ids", copy, "ids"),
            button("Download the request", export, "request"),
            button("Download ids, labels and parts", export, "prompt"),
        ),
    ]


def _options(page: Page, prompt: Prompt | None) -> Child:
    price = text_box("Price of a million tokens", "chat_price", size=5)
    variables = attempt(lambda: request_editor.variables(page, prompt.format if prompt else None))
    return [
        row(select("End with", "chat_ending", ENDINGS), price),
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
        content = request_editor.template_view(page)
    elif lines:
        examples = attempt(lambda: datasets.examples(page, lines))
        content = h(".card.pane", examples, key="examples", id="chat-examples")
    else:
        content = request_editor.messages(page, prompt)
    views = {"messages": "Examples" if lines else "Messages", "json": "JSON"}
    views["template"] = "Template (edited)" if state.is_template_edited(page) else "Template"
    tools = view == "template" and request_editor.template_tools(page)
    return h(".stack", row(segments(page, "Edit", "chat_view", views), spacer(), tools, key="views"), content)


def _token_side(page: Page, prompt: Prompt | None, blocked: Child) -> Child:
    tools = row(
        segments(page, "Shading", "chat_shading", {"parts": "Parts", "mask": "Loss mask"}),
        spacer(),
        segments(page, "View", "chat_mode", MODES),
        whitespace_toggle(page, "chat_whitespace"),
        key="looks",
    )
    if prompt is None:
        return h(".stack", tools, h(".card.pane", blocked, id="chat-blocked"))
    looks = {"mode": page["chat_mode"], "whitespace": page["chat_whitespace"]}
    by_mask = page["chat_shading"] == "mask"
    view = page.memo(
        "chat view",
        (prompt, by_mask, *looks.values()),
        lambda: TokenView("chat", prompt.encoding, shades=_shades(prompt, by_mask), **looks),
    )
    shown_in, shown = page.session.memos.get("chat shown", (None, None))
    selected, reveal = None, None
    if shown and shown_in is prompt and 0 <= shown[0] < len(prompt):
        token, part, clicks = shown
        run = np.append(prompt.part_numbers[token:] == part, False)
        selected, reveal = (token, token + max(int(run.argmin()) - 1, 0)), (token, clicks)
    tokens = token_view(page, view, "The prompt's tokens", selected=selected, reveal=reveal, id="chat-tokens")
    return h(".stack", tools, tokens)


def _details(page: Page, prompt: Prompt) -> Child:
    mask = page["chat_shading"] == "mask" and f"A trainer learns the bold ones: {reports.mask_summary(prompt)}."
    return row(token_details(), h("span.quiet", mask), key="details")


def _shades(prompt: Prompt, by_mask: bool) -> Callable[[slice], Sequence[str]]:
    if by_mask:
        names, numbers = np.array(["faint", "shade-3 learned"]), prompt.assistant_mask
    else:
        groups = [reports.group_of(prompt, part) for part in prompt.parts]
        names = np.array(["faint" if group == "template" else f"shade-{SHADES[group]}" for group in groups])
        numbers = prompt.part_numbers
    return lambda window: names[numbers[window]].tolist()


def _budget(prompt: Prompt) -> Child:
    """A bar of the parts, by kind, and its legend. Parts too small to see are merged."""
    total, window = len(prompt), prompt.context_window
    traces: list[dict[str, Any]] = []

    def add(colour: str, pieces: list[tuple[str, int, int]]) -> None:
        texts = [chart_text(f"{label}: {reports.counted(count, 'token')}") for label, count, _ in pieces]
        _, counts, numbers = zip(*pieces, strict=True)
        marker = {"color": colour, "line": {"color": "var(--ground)", "width": 1}}
        bar = {"type": "bar", "orientation": "h", "x": counts, "y": [0] * len(counts), "customdata": numbers}
        traces.append(bar | {"marker": marker, "hovertext": texts, "hoverinfo": "text"})

    counts = reports.group_counts(prompt)
    grouped = [(reports.group_of(prompt, part), number, part) for number, part in enumerate(prompt.parts)]
    for group, count in counts.items():
        members = [(part.label, part.token_count, n) for each, n, part in grouped if each == group and part.token_count]
        large = [member for member in members if member[1] * PARTS_CHARTED >= total]
        small = [member for member in members if member[1] * PARTS_CHARTED < total]
        if count:
            rest = (
                [(f"{group}, {len(small):,} small", sum(member[1] for member in small), small[0][2])] if small else []
            )
            add(f"var(--shade-{SHADES[group]})", large + rest)
    if prompt.reserve:
        add("var(--line)", [("reserved for the reply", prompt.reserve, -1)])
    used = total + prompt.reserve
    # A window many times the prompt would leave nothing to see.
    shows_window = window is not None and window <= 4 * used
    line = {"type": "line", "x0": window, "x1": window, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "barmode": "stack",
        "showlegend": False,
        "height": 44,
        "margin": {"l": 4, "r": 4, "t": 0, "b": 18},
        "xaxis": {"range": [0, max(used, window or 0) * 1.002 if shows_window else used], "fixedrange": True},
        "yaxis": {"visible": False, "fixedrange": True},
        "shapes": [line | {"line": {"color": "var(--text)", "width": 2}}] if shows_window else [],
    }
    legend = [
        h("span", h(f"i.swatch.shade-{SHADES[group]}"), f"{group} ", h("b", f"{count:,}"))
        for group, count in counts.items()
    ]
    reserved = bool(prompt.reserve) and h("span", h("i.swatch"), "reply ", h("b", f"{prompt.reserve:,}"))
    bar = chart("chat-budget", "Where the tokens go", traces, layout, click=call(show_part))
    return [h(".row.legend", legend, reserved, shows_window and h("span", "│ window"), id="chat-legend"), bar]


def _parts(prompt: Prompt) -> Child:
    largest = sorted(enumerate(prompt.parts), key=lambda pair: -pair[1].token_count)[:PARTS_LISTED]
    rows = (
        h(
            "tr",
            h("td", button(part.label, show_part, number, look="link", disabled=not part.token_count)),
            h("td.number", f"{part.token_count:,}"),
            h("td.number", reports.share(part.token_count, len(prompt))),
            h("td.quiet", reports.opening(prompt, part)),
        )
        for number, part in largest
    )
    columns = {"Largest parts": "th", "Tokens": "th.number", "Share": "th.number", "Starts with": "th"}
    head = h("tr", (h(selector, name, scope="col") for name, selector in columns.items()))
    return h(".table", h("table", h("thead", head), h("tbody", rows)), id="chat-parts", tabindex=0)


def _warnings(prompt: Prompt) -> Child:
    def shown(warning: ChatWarning) -> Child:
        link = warning.token is not None and button("Show", show_token, warning.token, look="link")
        text = h("p", h("b", warning.code), f" {warning.message} ", link)
        return notice(text, tone="quiet" if warning.code in QUIET_CODES else "warning")

    found = [*map(shown, prompt.warnings), *map(notice, prompt.notes)]
    return h(
        ".stack", found or notice(f"No warnings. Rendered by {prompt.format.name}.", tone="good"), id="chat-warnings"
    )


def _second(page: Page, prompt: Prompt | None) -> Child:
    def table() -> Child:
        try:
            other = state.prompt(page, picker.tokenizer(page, "chat_other"))
        except picker.Loading:
            return None
        return prompt is not None and h("", report(models_blocks(prompt, [other])), id="chat-compared")

    box = picker.picker(page, "chat_other", "Second tokenizer", id="chat-other")
    return [row(box), picker.picker_status(page, "chat_other"), attempt(table)]


def _fitted(page: Page) -> Child:
    text, found = page.session.memos.get("chat fit", (None, None))
    if not isinstance(found, Fit) or text != page["chat_request"]:
        return None
    by = found.prompt.tokenizer
    counted_by = "" if by is picker.loaded(page).get(page["tokenizer"]) else f" Counted with {by.name}."
    summary = h("span", " ".join(block.text for block in reports.fit_blocks(found)), counted_by)
    actions = [button("Download", export, "request"), bool(page["chat_unfitted"]) and button("Undo", unfit)]
    went = bool(found.dropped) and toggle(page, "Show what went", "chat_dropped_open")
    table = page["chat_dropped_open"] and report([reports.dropped_table(found)])
    return h(
        "",
        notice(row(summary, went, actions), table, tone="good" if found.fits else "warning"),
        id="chat-fit",
        key="fit",
    )


@action
def fit(page: Page) -> None:
    if state.conversations(page):
        raise ExplorerError("Fit takes one conversation, and the text holds several. Paste one line of it.")
    with page.manager.jobs.slot():
        found = chat.fit(state.prompt(page))
    if found.dropped:
        # After two fits in a row, Undo still leads back to the user's own request.
        if not (_fitted(page) and page["chat_unfitted"]):
            page["chat_unfitted"] = page["chat_request"]
        page["chat_first_message"] = 0
        state.set_request(page, found.request)
    elif not _fitted(page):
        page["chat_unfitted"] = ""
    page.session.memos["chat fit"] = page["chat_request"], found


@action
def unfit(page: Page) -> None:
    if page["chat_unfitted"]:
        page["chat_request"], page["chat_unfitted"] = page["chat_unfitted"], ""


@action
def copy(page: Page, what: str) -> None:
    prompt = state.prompt(page)
    page.copy(prompt.text if what == "text" else json.dumps(prompt.ids.tolist()), f"Copied {len(prompt):,} tokens")


@action
def export(page: Page, what: str) -> None:
    if what == "request":
        name = "requests.jsonl" if state.conversations(page) else "request.json"
        page.download(name, page["chat_request"].encode(errors="backslashreplace"))
    else:
        result = reports.prompt_json(state.prompt(page), reports.Prices(page.number("chat_price", "The price")))
        page.download("prompt.json", json.dumps(result))


TAB = Tab("chat", "Chat", render, FIELDS)
