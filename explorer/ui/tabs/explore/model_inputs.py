"""The Explore tab's options: special tokens, and shaping the text into a model's input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.core.encoding import Encoding
from explorer.core.tokenizer import Tokenizer
from explorer.ui.framework.nodes import Child, button, checkbox, editor, fold, h, row, select, set_field, text_box
from explorer.ui.framework.page import Field, Page
from explorer.ui.tabs.tokenizing import encode_options

SHAPING = {
    "text_pair": Field(""),
    "is_split_into_words": Field(False),
    "add_prefix_space": Field(""),
    "truncation": Field(""),
    "truncation_side": Field(""),
    "max_length": Field(""),
    "stride": Field(""),
    "padding": Field(""),
    "padding_side": Field(""),
    "pad_to_multiple_of": Field(""),
    "pad_token": Field(""),
}
FIELDS = {
    "add_special_tokens": Field(True),
    "split_special_tokens": Field(False),
    "options_open": Field(False),
    "shaping_open": Field(False),
    "window": Field(0),
    **SHAPING,
}
SIDES = {"": "as configured", "right": "right", "left": "left"}
TRUNCATIONS = {"": "if max_length is set", **{name: name for name in ("longest_first", "only_first", "only_second")}}
PADDINGS = {"": "none", "max_length": "to max_length", "longest": "to a multiple"}


def changed_count(page: Page) -> int:
    names = ["add_special_tokens", "split_special_tokens", *SHAPING]
    return sum(page[name] != FIELDS[name].default for name in names)


def has_shaping(page: Page) -> bool:
    return any(page[name] for name in SHAPING)


def shows_model_input(page: Page) -> bool:
    """Whether the table and the exports have word ids, type ids and the attention mask."""
    return bool(page["shaping_open"]) or has_shaping(page)


def encode_arguments(page: Page) -> dict[str, Any]:
    """What `Tokenizer.encode` is given."""
    words = page["is_split_into_words"]
    text, pair = (page[name].split() if words else page[name] for name in ("text", "text_pair"))
    named = ("truncation_side", "padding", "padding_side", "pad_token")
    return {
        "text": text,
        "text_pair": pair or None,
        **encode_options(page),
        "is_split_into_words": words,
        "add_prefix_space": {"yes": True, "no": False}.get(page["add_prefix_space"]),
        "max_length": page.whole_number("max_length", "max_length"),
        "stride": page.whole_number("stride", "stride") or 0,
        "pad_to_multiple_of": page.whole_number("pad_to_multiple_of", "The multiple"),
        **{name: page[name] or None for name in named},
        "truncation": page["truncation"] or bool(page["max_length"].strip()),
    }


def special_token_switches(tokenizers: Sequence[Tokenizer]) -> Child:
    """`tokenizers` are those in use. One whose config splits special tokens does so whatever the box says."""
    label = "Treat typed special tokens as plain text"
    configured = [each.name for each in tokenizers if each.info.split_special_tokens]
    split = checkbox(label, "split_special_tokens")
    if configured and len(configured) == len(tokenizers):
        split = h("label.check", h("input", type="checkbox", checked=True, disabled=True), label, key="configured")
    return row(
        checkbox("Add special tokens", "add_special_tokens"),
        split,
        [h("span.quiet", f"The config of {name} always does.") for name in dict.fromkeys(configured)],
        key="switches",
    )


def options(page: Page, tokenizers: Sequence[Tokenizer]) -> Child:
    switches = special_token_switches(tokenizers)
    return h(".card", switches, fold(page, "Pairs, truncation and padding", "shaping_open", _shaping), key="options")


def _shaping() -> Child:
    return [
        row(
            text_box("max_length", "max_length", size=6, inputmode="numeric"),
            select("Truncate", "truncation", TRUNCATIONS),
            select("side", "truncation_side", SIDES),
            text_box("stride", "stride", size=4, inputmode="numeric"),
        ),
        row(
            select("Pad", "padding", PADDINGS),
            select("side", "padding_side", SIDES),
            text_box("multiple", "pad_to_multiple_of", size=4, inputmode="numeric"),
            text_box("pad token", "pad_token", size=12, placeholder="as configured"),
        ),
        row(
            select("Space before the text", "add_prefix_space", {"": "as configured", "yes": "yes", "no": "no"}),
            checkbox("Split into words at whitespace first", "is_split_into_words"),
        ),
        editor("text_pair", "Second text", placeholder="A second text, to make a pair", style="height: 66px"),
    ]


def chosen_window(page: Page, encoding: Encoding) -> int:
    return int(min(max(page["window"], 0), len(encoding.overflowing)))


def window_switch(page: Page, encoding: Encoding) -> Child:
    number, last = chosen_window(page, encoding), len(encoding.overflowing)
    return last > 0 and row(
        button("Previous", set_field, "window", number - 1, disabled=number == 0),
        h("span", f"Window {number + 1:,} of {last + 1:,}"),
        button("Next", set_field, "window", number + 1, disabled=number == last),
        h("span.legend.quiet", h("span.cut", "hatched"), " is cut from this window"),
        h("span.legend.quiet", h("span.token.overlap", "overlined"), " is also in a window beside it"),
        key="windows",
    )


def overlap_shades(window: Encoding, stride: int) -> Callable[[slice], list[str]]:
    """Marks the tokens that the previous or next window repeats."""
    marks = [np.zeros(len(run.ids), bool) for run in window.runs]
    for run, mark in zip(window.runs, marks, strict=True):
        if run.source:
            mark[:stride] |= run.start > 0
            mark[-stride:] |= run.window.stop < len(run.source.ids)
    repeated = np.concatenate(marks)
    return lambda tokens: ["overlap shade-2" if mark else "shade-1" for mark in repeated[tokens]]
