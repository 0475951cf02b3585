"""The Corpus tab's charts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.analysis.corpus.stats import Stats, share
from explorer.analysis.languages import Languages
from explorer.reports.corpus import cost_label, with_loss
from explorer.ui.framework.nodes import Node, chart, chart_text, h

DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
NAME_CHARS = 24
#: The colours of a cost of one half and of eight. They are translucent, so that they suit both themes.
HEAT = [[0, "rgba(26,163,209,0.35)"], [0.25, "rgba(232,147,12,0)"], [1, "rgba(232,110,12,0.62)"]]
COST_TICKS = [0.5, 1, 2, 4, 8]


def tokens_chart(ranked: Sequence[Stats]) -> Node:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [stats.tokens for stats in ranked],
        "text": [with_loss(f"{stats.tokens:,}", stats) for stats in ranked],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {
            "color": [f"var(--shade-{place % 8 + 1})" for place in range(len(ranked))],
            "pattern": {"shape": ["/" if stats.lossy else "" for stats in ranked]},
        },
    }
    layout = {
        "height": max(240, 60 + 28 * len(ranked)),
        "bargap": 0.45,
        "xaxis": {"title": {"text": "Tokens (fewer is better)"}, "range": [0, 1.5 * max(s.tokens for s in ranked)]},
        "yaxis": _names_axis([stats.name for stats in ranked], "Tokenizer") | {"autorange": "reversed"},
    }
    return chart("corpus tokens", "Tokens for the whole corpus, by tokenizer", [bars], layout)


def lengths_chart(ranked: Sequence[Stats], max_length: int) -> Node:
    shortest, longest = min(stats.percentile(0) for stats in ranked), max(stats.percentile(100) for stats in ranked)
    lengths = np.unique(np.geomspace(max(shortest / 1.2, 1), longest * 1.2 + 1, 150).astype(int)).tolist()
    lines = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": _short(stats.name),
            "x": lengths,
            "y": [share(stats.over(length), stats.documents) for length in lengths],
            "line": {"dash": DASHES[place % len(DASHES)]},
        }
        for place, stats in enumerate(ranked)
    ]
    limit = {"type": "line", "x0": max_length, "x1": max_length, "y0": 0, "y1": 1, "line": {"color": "var(--edge)"}}
    limit["label"] = {"text": f"limit: {max_length:,}", "textposition": "middle", "yanchor": "bottom"}
    layout = {
        "height": 240,
        "hovermode": "x",
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": "Length in tokens"}, "type": "log", "dtick": "D2", "minorloglabels": "complete"},
        "yaxis": {"title": {"text": "Longer documents", "standoff": 12}, "tickformat": ".0%", "hoverformat": ".1%"},
        "shapes": [limit] if lengths[0] <= max_length <= lengths[-1] else [],
    }
    return chart("corpus lengths", "The share of documents over each length", lines, layout)


def languages_chart(found: Languages) -> Node:
    """A cell that loses text has no colour, so that it never looks cheap."""
    rows = list(found.costs.values())
    cells = [(x, y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row)]
    heat = {
        "type": "heatmap",
        "z": [[None if cell.lossy or not cell.cost else math.log2(cell.cost) for cell in row] for row in rows],
        "zmin": math.log2(COST_TICKS[0]),
        "zmax": math.log2(COST_TICKS[-1]),
        "colorscale": HEAT,
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
        "colorbar": {
            "title": {"text": f"Tokens, relative to {_short(found.baseline)}", "side": "right"},
            "tickvals": [math.log2(cost) for cost in COST_TICKS],
            "ticktext": [f"{cost}×" for cost in COST_TICKS],
            "thickness": 10,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 220,
            "y": 1,
            "yanchor": "top",
        },
    }
    labels = {
        "type": "scatter",
        "mode": "text",
        "x": [x for x, *_ in cells],
        "y": [y for _, y, *_ in cells],
        "text": [cost_label(cell) for *_, cell in cells],
        "textfont": {"size": 11, "color": ["var(--error)" if cell.lossy else "var(--text)" for *_, cell in cells]},
        "hoverinfo": "skip",
    }
    names = [cell.name for cell in rows[0]]
    layout = {
        "height": max(300, 60 + 17 * len(rows)),
        "xaxis": _names_axis(names, "Tokenizer") | {"side": "top", "range": [-0.5, len(names) - 0.5]},
        "yaxis": _names_axis(list(found.costs), "Language") | {"range": [len(rows) - 0.5, -0.5]},
    }
    label = f"Token cost of each language relative to {found.baseline}"
    # On a narrow screen it scrolls sideways, so that each cell has room for its figures.
    column = 110 if any(cell.lossy for *_, cell in cells) else 50
    wide = h(
        "", chart("corpus languages", label, [heat, labels], layout), style=f"min-width: {200 + column * len(names)}px"
    )
    return h("", wide, style="overflow-x: auto", tabindex=0)


def _names_axis(names: Sequence[str], title: str) -> dict[str, Any]:
    """By number, since Plotly would merge two names that are alike."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [_short(name) for name in names]}
    return {"title": {"text": title, "standoff": 14}, **ticks, "showgrid": False, "zeroline": False, "fixedrange": True}


def _short(name: str) -> str:
    return chart_text(name if len(name) <= NAME_CHARS else "…" + name[1 - NAME_CHARS :])
