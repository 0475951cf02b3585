"""Explore as it opens: a text beside its tokens."""

import json
from codecs import BOM_UTF8
from itertools import chain

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.reports.bulk import JsonWriter
from explorer.reports.tokens import encoding_csv, encoding_json
from explorer.ui.framework import exports
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    call,
    editor,
    h,
    menu,
    notice,
    progress,
    row,
    segments,
    set_field,
    spacer,
    stat,
    toggle,
    upload_button,
    whitespace_toggle,
)
from explorer.ui.framework.page import Field, Loading, Page, action
from explorer.ui.tabs import savings
from explorer.ui.tabs.explore import model_inputs, tokens
from explorer.ui.tabs.explore.explanation import why
from explorer.ui.tabs.tokenizing import Tokenizing
from explorer.ui.widgets import picker, undo
from explorer.ui.widgets.token_view import MODES, TokenView, token_details, token_view

WELCOME = (
    "Models read tokens, not letters: that is why counting the r's in strawberry is hard.\n\n"
    "Type or paste anything here. 1234567 + 89 = 1234656, naïve café, 你好, नमस्ते, 🦊"
)
EXAMPLES = {
    "Strawberry": "How many r's are in strawberry?\nstrawberry\nStrawberry\ns t r a w b e r r y",
    "Numbers": "7 77 777 7777 77777 777777\n1234567 + 7654321 = 8888888\n3.14159, 9.11 > 9.9?, 1,000,000, 2027-01-02",
    "Spaces": "egg\n egg\n  egg\nEgg\n EGG\nA trailing space changes the next token: ",
    "Code": 'def greet(user_name):\n    if not user_name:\n\t\treturn None\n    return f"Hello, {user_name}!"\n',
    "Emoji": "🙂 👍🏽 ❤️ 🇯🇵 👨‍👩‍👧‍👦 🦊",
    "Scripts": "Good morning\nДоброе утро\nصباح الخير\nבוקר טוב\nसुप्रभात\nสวัสดีตอนเช้า\n早上好\nおはよう\n좋은 아침",
    "Special token": "Typed text can become a control token: {special} Options can keep it plain.",
}
LEGEND = {
    "inserted": "the tokenizer put it there",
    "special": "a special token typed in the text",
    "added": "matched before the model runs",
    "byte": "a raw byte, or part of a character",
    "unknown": "the vocabulary has nothing for it",
}
FIELDS = {"text": Field(WELCOME), "why_open": Field(False), **tokens.FIELDS, **model_inputs.FIELDS}


def render(page: Page) -> Child:
    view, selected = None, None
    try:
        view = tokens.view(page)
    except Tokenizing as waiting:
        pane = h(".card", progress(waiting.job, "Counting"))
    except Loading:
        pane = h(".card", h("p.quiet", "Loading the tokenizer…"))
    except ExplorerError as error:
        pane = h(".card", notice(str(error), tone="error"))
    else:
        selected = tokens.selected(page, view)
        reveal = selected and (selected[0], page["caret"])
        pane = token_view(page, view, "Tokens", selected=selected, reveal=reveal, select=call(tokens.pick), id="tokens")
    text_editor = editor("text", "Text", placeholder="Type or paste a text", caret="caret", id="text-input")
    panes = h(
        ".columns.panes.for-table" if page["mode"] == "table" else ".columns.panes",
        text_editor,
        pane,
        key="panes",
        data_steady=page["why_open"],
    )
    return [
        row(_counts(page, view), spacer(), _tools(page), key="tools"),
        page["options_open"] and model_inputs.options(page, [] if view is None else [view.encoding.tokenizer]),
        view is not None and model_inputs.window_switch(page, tokens.encoding(page)),
        panes,
        row(
            token_details(),
            view is not None and _over_length(view),
            undo.offer(page, "text"),
            toggle(page, "Savings", "savings_open"),
            toggle(page, "Why these tokens?", "why_open"),
            key="details",
        ),
        view is not None
        and page["savings_open"]
        and h(".card", attempt(lambda: savings.for_text(page)), key="savings"),
        view is not None
        and page["why_open"]
        and h(".card", attempt(lambda: why(page, view.encoding, selected)), key="why", id="why"),
        row(_examples(), spacer(), _legend(), key="examples"),
    ]


def _counts(page: Page, view: TokenView | None) -> Child:
    text = page["text"]
    size = len(text) if text.isascii() else page.memo("bytes", text, lambda: len(text.encode(errors="surrogatepass")))
    count = 0 if view is None else view.token_count
    is_whole_text = not (page["max_length"] or page["text_pair"] or page["padding"])
    return [
        stat("–" if view is None else f"{count:,}", "token" if count == 1 else "tokens", id="token-count"),
        stat(f"{len(text):,}", "character" if len(text) == 1 else "characters", id="character-count"),
        stat(f"{size:,}", "byte" if size == 1 else "bytes", id="byte-count"),
        bool(count and text) and is_whole_text and stat(f"{len(text) / count:.2f}", "characters per token"),
    ]


def _over_length(view: TokenView) -> Child:
    length = view.encoding.tokenizer.info.context_length
    if length is None or view.token_count <= length:
        return None
    message = f"{counted(view.token_count - length, 'token')} over the model's length of {length:,}. "
    return h("span.over", message, button("Show where", tokens.pick, length, length, look="link"), id="over-length")


def _tools(page: Page) -> Child:
    changed = model_inputs.changed_count(page)
    places = {"Token index": tokens.go_to_token, "Character offset": tokens.go_to_character}
    boxes = (
        h("label.labelled", label, h("input", type="text", size=9, inputmode="numeric", data_enter=call(go_there)))
        for label, go_there in places.items()
    )
    return [
        segments(page, "View", "mode", MODES),
        whitespace_toggle(page, "whitespace"),
        toggle(page, f"Options ({changed})" if changed else "Options", "options_open"),
        menu("Go to", boxes, h("p.quiet", "Ctrl+F searches the text.")),
        menu(
            "Import",
            upload_button("Open a text file", open_text),
            button("Paste ids", set_field, "decode_open", True),
        ),
        menu(
            "Export",
            button("Copy ids", copy_ids),
            button("Download JSON", export, "json"),
            button("Download CSV", export, "csv"),
        ),
    ]


def _examples() -> Child:
    return [h("span.quiet.legend", "Try"), [button(name, use_example, name, look="link") for name in EXAMPLES]]


def _legend() -> Child:
    kinds = [h(f"span.token.{kind}.shade-8", kind, title=meaning) for kind, meaning in LEGEND.items()]
    shared = h("span.token.shade-8", "tokens", data_count=3, title="drawn once, with how many tokens it took")
    return h(".row.legend", kinds, shared, h("span.dropped", "dropped", title="the model never sees it"))


def replace_text(page: Page, text: str) -> None:
    undo.change(page, "Replaced the text.", {"text": text})
    page["caret"], page["window"] = [], 0


@action
def use_example(page: Page, name: str) -> None:
    tokenizer = picker.tokenizer(page)
    specials = [token.content for token in tokenizer.engine.added_tokens.values() if token.special]
    special = tokenizer.info.special_tokens.get("eos_token") or [*specials, "<|endoftext|>"][0]
    replace_text(page, EXAMPLES[name].replace("{special}", special))


@action
def open_text(page: Page, batch: str) -> None:
    replace_text(page, page.uploaded_text(batch))


@action
def copy_ids(page: Page) -> None:
    ids = tokens.window(page).ids.tolist()
    page.copy(json.dumps(ids), f"Copied {counted(len(ids), 'id')}")


@action
def export(page: Page, kind: str) -> None:
    encoding, shaped = tokens.encoding(page), model_inputs.shows_model_input(page)
    windows = [encoding, *encoding.overflowing]
    limits.EXPORT_TOKENS.check(sum(map(len, windows)))
    if kind == "csv":
        # The BOM tells Excel that the file is UTF-8.
        exports.start(
            page,
            "tokens.csv",
            lambda progress: chain([BOM_UTF8], encoding_csv(windows, model_input=shaped, progress=progress)),
        )
    else:
        writer = JsonWriter(spaced=True)
        exports.start(page, "tokens.json", lambda _: writer.pieces(encoding_json(encoding, model_input=shaped)))
