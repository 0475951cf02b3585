"""The Explore tab: a text, and its tokens."""

import json
from dataclasses import replace

from explorer.analysis.id_lists import parse_ids
from explorer.core import limits
from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.reports.tokens import encoding_csv, encoding_json
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    call,
    checkbox,
    editor,
    h,
    menu,
    notice,
    row,
    segments,
    set_field,
    spacer,
    stat,
    toggle,
    upload_button,
    whitespace_toggle,
)
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs.explore import model_inputs
from explorer.ui.tabs.explore.explanation import why
from explorer.ui.widgets import picker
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
FIELDS = {
    "text": Field(WELCOME),
    "caret": Field([]),
    "mode": Field("text"),
    "whitespace": Field(False),
    "why_open": Field(False),
    "decode_open": Field(False),
    "pasted_ids": Field(""),
    "skip_special_tokens": Field(False),
    "clean_up_spaces": Field(False),
    **model_inputs.FIELDS,
}


def render(page: Page) -> Child:
    view, blocked = None, None
    try:
        view = _view(page)
    except picker.Loading:
        blocked = h("p.quiet", "Loading the tokenizer…")
    except ExplorerError as error:
        blocked = notice(str(error), tone="error")
    selected = _selected(page, view) if view else None
    text_editor = editor("text", "Text", placeholder="Type or paste a text", caret="caret", id="text-input")
    if view:
        reveal = selected and (selected[0], page["caret"])
        tokens = token_view(
            page, view, "Tokens", selected=selected, reveal=reveal, select=call(pick_tokens), id="tokens"
        )
    else:
        tokens = h(".card", blocked)
    crowded = page["why_open"] or page["decode_open"] or (page["options_open"] and page["shaping_open"])
    return [
        row(_counts(page, view), spacer(), _tools(page), key="tools"),
        page["options_open"] and model_inputs.options(page),
        page["decode_open"] and _decoder(page),
        view is not None and model_inputs.window_switch(page, _encoding(page)),
        h(".columns", text_editor, tokens, key="panes", style="--pane: 200px" if crowded else None),
        row(token_details(), toggle(page, "Why these tokens?", "why_open"), key="details"),
        view is not None
        and page["why_open"]
        and h(".card", attempt(lambda: why(page, view.encoding, selected)), key="why", id="why"),
        row(_examples(), spacer(), _legend(), key="examples"),
    ]


def _encoding(page: Page) -> Encoding:
    tokenizer, arguments = picker.tokenizer(page), model_inputs.encode_arguments(page)
    return page.memo("encoding", (tokenizer, *arguments.values()), lambda: tokenizer.encode(**arguments))


def _window(page: Page) -> Encoding:
    encoding = _encoding(page)
    number = model_inputs.chosen_window(page, encoding)
    return encoding.overflowing[number - 1] if number else encoding


def _view(page: Page) -> TokenView:
    window = _window(page)
    looks = {"mode": page["mode"], "whitespace": page["whitespace"], "model_input": model_inputs.is_shaped(page)}
    view = TokenView("explore", window, link="text", **looks)
    stride = page.whole_number("stride", "stride")
    view = replace(view, shades=model_inputs.overlap_shades(window, stride)) if stride else view
    window.offsets  # noqa: B018 - aligns now, so that a failure is shown in the view's place
    return page.memo("view", (window, *looks.values()), lambda: view)


def _selected(page: Page, view: TokenView) -> tuple[int, int] | None:
    """What was picked in the view, until the caret moves or the tokens change."""
    picked, tokens = page.session.memos.get("picked", (None, None))
    if picked == (view.encoding, tuple(page["caret"])):
        return tokens  # type: ignore[no-any-return]
    page.session.memos.pop("picked", None)
    return view.tokens_at(*page["caret"]) if len(page["caret"]) == 2 else None


def _counts(page: Page, view: TokenView | None) -> Child:
    text = page["text"]
    size = len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
    count = len(view.encoding) if view else 0
    return [
        stat(f"{count:,}" if view else "–", "token" if count == 1 else "tokens", id="token-count"),
        stat(f"{len(text):,}", "characters", id="character-count"),
        stat(f"{size:,}", "bytes", id="byte-count"),
        count > 0
        and not (page["max_length"] or page["text_pair"] or page["padding"])
        and stat(f"{len(text) / count:.2f}", "characters per token"),
    ]


def _tools(page: Page) -> Child:
    changed = model_inputs.changed_count(page)
    return [
        segments(page, "View", "mode", MODES),
        whitespace_toggle(page, "whitespace"),
        toggle(page, f"Options ({changed})" if changed else "Options", "options_open"),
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


def _decoded(page: Page) -> str:
    return picker.tokenizer(page).decode(
        parse_ids(page["pasted_ids"]),
        skip_special_tokens=page["skip_special_tokens"],
        clean_up_tokenization_spaces=page["clean_up_spaces"],
    )


def _decoder(page: Page) -> Child:
    box = h("textarea", data_field="pasted_ids", aria_label="Ids", placeholder="Paste ids, such as 1, 22177, 4304")
    return h(
        ".card",
        h(".columns", box, attempt(lambda: h("pre", _decoded(page)[:10_000], id="decoded", tabindex=0))),
        row(
            checkbox("Skip special tokens", "skip_special_tokens"),
            checkbox("Clean up spaces before punctuation", "clean_up_spaces"),
            spacer(),
            button("Use as the text", use_decoded),
            button("Close", set_field, "decode_open", False),
        ),
        key="decoder",
    )


def _set_text(page: Page, text: str) -> None:
    page["text"], page["caret"], page["window"] = text, [], 0


@action
def pick_tokens(page: Page, first: int, last: int) -> None:
    window = _window(page)
    if 0 <= first <= last < len(window):
        # The caret follows, so that a share link opens on the same token.
        page["caret"] = _view(page).units_of(first, last)
        page.session.memos["picked"] = (window, tuple(page["caret"])), (first, last)


@action
def use_example(page: Page, name: str) -> None:
    tokenizer = picker.tokenizer(page)
    specials = [token.content for token in tokenizer.engine.added_tokens.values() if token.special]
    special = tokenizer.info.special_tokens.get("eos_token") or [*specials, "<|endoftext|>"][0]
    _set_text(page, EXAMPLES[name].replace("{special}", special))


@action
def open_text(page: Page, batch: str) -> None:
    _set_text(page, page.uploaded_text(batch))


@action
def use_decoded(page: Page) -> None:
    _set_text(page, _decoded(page))
    page["decode_open"] = False


@action
def copy_ids(page: Page) -> None:
    ids = _window(page).ids.tolist()
    page.copy(json.dumps(ids), f"Copied {len(ids):,} ids")


@action
def export(page: Page, kind: str) -> None:
    shaped = model_inputs.is_shaped(page)
    windows = [_encoding(page), *_encoding(page).overflowing] if kind != "csv" else [_window(page)]
    limits.EXPORT_TOKENS.check(sum(map(len, windows)))
    with page.manager.jobs.slot():
        if kind == "csv":
            # The BOM tells Excel that the file is UTF-8.
            page.download("tokens.csv", "\ufeff" + encoding_csv(_window(page), model_input=shaped))
        else:
            result = encoding_json(_encoding(page), model_input=shaped)
            page.download("tokens.json", json.dumps(result, ensure_ascii=False))


TAB = Tab("explore", "Explore", render, FIELDS)
