"""A bar of a prompt's parts, by kind, against the window."""

from collections import defaultdict
from typing import Any, NamedTuple

from explorer.chat import Prompt
from explorer.core.wording import counted
from explorer.reports import chat as reports
from explorer.ui.framework.nodes import Child, call, chart, chart_text, h, row, spacer
from explorer.ui.tabs.chat.selection import show_part

SHADES = {
    "system": 6,
    "user": 1,
    "assistant": 3,
    "tool results": 2,
    "images": 5,
    "tools": 4,
    "schema": 7,
    "documents": 5,
    "template": 8,
    "generation prompt": 7,
}
#: A part with less than this share of the prompt is too small to see, and is merged with others of its kind.
SMALLEST_SHARE = 1 / 200


class Segment(NamedTuple):
    label: str
    token_count: int
    #: A place in the prompt's parts, for a click.
    part: int


def budget_bar(prompt: Prompt, costs: Child) -> Child:
    groups = _segments(prompt)
    traces = [_trace(f"var(--shade-{SHADES[group]})", segments) for group, segments in groups.items() if segments]
    if prompt.reserve:
        traces.append(_trace("var(--line)", [Segment("reserved for the reply", prompt.reserve, -1)]))
    window, used = prompt.context_window, len(prompt) + prompt.reserve
    # A window many times the prompt would leave nothing to see.
    shows_window = window is not None and window <= 4 * used
    line = {"type": "line", "x0": window, "x1": window, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "barmode": "stack",
        "showlegend": False,
        "height": 34,
        "margin": {"l": 4, "r": 4, "t": 0, "b": 18},
        "xaxis": {"range": [0, max(used, window or 0) * 1.002 if shows_window else used], "fixedrange": True},
        "yaxis": {"visible": False, "fixedrange": True},
        "shapes": [line | {"line": {"color": "var(--text)", "width": 2}}] if shows_window else [],
    }
    legend = [
        h("span", h(f"i.swatch.shade-{SHADES[group]}"), f"{group} ", h("b", f"{sum(s.token_count for s in each):,}"))
        for group, each in groups.items()
    ]
    reserved = bool(prompt.reserve) and h("span", h("i.swatch"), "reply ", h("b", f"{prompt.reserve:,}"))
    bar = chart("chat-budget", "Where the tokens go", traces, layout, click=call(show_part))
    marker = shows_window and h("span", "│ window")
    return [h(".row.legend", legend, reserved, marker, spacer(), row(costs), id="chat-legend"), bar]


def _segments(prompt: Prompt) -> dict[str, list[Segment]]:
    large: defaultdict[str, list[Segment]] = defaultdict(list)
    small: defaultdict[str, list[int]] = defaultdict(list)
    parts, least = prompt.parts, max(len(prompt) * SMALLEST_SHARE, 1)
    for number, part in enumerate(parts):
        segments = large[group := reports.group_of(prompt, part)]
        if part.token_count >= least:
            segments.append(Segment(part.label, part.token_count, number))
        elif part.token_count:
            small[group].append(number)
    for group, numbers in small.items():
        token_count = sum(parts[number].token_count for number in numbers)
        large[group].append(Segment(f"{group}, {len(numbers):,} small", token_count, numbers[0]))
    return {group: large[group] for group in reports.GROUPS if group in large}


def _trace(colour: str, segments: list[Segment]) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "x": [segment.token_count for segment in segments],
        "y": [0] * len(segments),
        "customdata": [segment.part for segment in segments],
        "marker": {"color": colour, "line": {"color": "var(--ground)", "width": 1}},
        "hovertext": [chart_text(f"{each.label}: {counted(each.token_count, 'token')}") for each in segments],
        "hoverinfo": "text",
    }
