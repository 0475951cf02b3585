"""A vocabulary's tokens by script and by length. A click on a bar filters by it."""

from collections.abc import Mapping
from typing import Any

from explorer.core.tokenizer import Tokenizer
from explorer.reports.vocabulary import length_bars
from explorer.ui.framework.nodes import Node, call, chart
from explorer.ui.framework.page import Page, action


def charts(tokenizer: Tokenizer, scripts: Mapping[str, int]) -> list[Node]:
    logarithmic = {"type": "log", "dtick": 1, "title": {"text": "Tokens (log)"}}
    return [
        _bars("script", scripts, "Script", call(only_script), logarithmic),
        _bars("length", length_bars(tokenizer), "Length in characters", call(only_length), {}),
    ]


def _bars(what: str, counts: Mapping[str, int], x_title: str, click: str, y_axis: dict[str, Any]) -> Node:
    names = list(counts)
    trace = {"type": "bar", "x": names, "y": list(counts.values()), "customdata": names}
    # Without a standoff, the title is drawn among the longer labels.
    title = {"text": x_title, "standoff": 2}
    x_axis = {"title": title, "type": "category", "fixedrange": True, "dtick": 1, "tickfont": {"size": 11}}
    layout = {
        "height": 220,
        "hovermode": "x",
        "xaxis": x_axis,
        "yaxis": {"title": {"text": "Tokens"}, "fixedrange": True, "hoverformat": ","} | y_axis,
    }
    return chart(what, f"Tokens by {what}", [trace], layout, click=click)


@action
def only_script(page: Page, script: str) -> None:
    page["vocab_script"] = str(script)


@action
def only_length(page: Page, bar: str) -> None:
    """The last bar, such as "20+", has no upper end."""
    length = str(bar).removesuffix("+")
    page["vocab_min_length"], page["vocab_max_length"] = length, length if length == bar else ""
