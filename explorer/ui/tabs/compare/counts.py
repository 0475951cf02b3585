"""The chart of every opened tokenizer's count for the text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from explorer.analysis.compare import Comparison, TextCount, count_of, ranked
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.manager.jobs import Job
from explorer.ui.framework.nodes import Child, button, chart, chart_text, h, notice, progress, row
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.tokenizing import LONG_TEXT, PAUSE_SECONDS, encode_options
from explorer.ui.widgets import last_result, picker

#: The sources in the chart. As a field, they outlast the session.
FIELDS = {"compare_charted": Field([], is_source=True)}
MOST_CHARTED = 12
LONGEST_NAME = 28


@dataclass
class OtherCounts:
    """The counts of the charted tokenizers other than A and B, and why any is missing, by source."""

    counts: list[TextCount] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


@dataclass
class Chart:
    #: The sources that have been added once, so that a removed one stays out.
    added: set[str] = field(default_factory=set)


def card(page: Page, comparison: Comparison) -> Child:
    others = [source for source in _charted(page) if source not in (page["tokenizer"], page["compare_b"])]
    found = OtherCounts()
    content: Child = None
    if others:
        job = _counting(page, comparison.text, others)
        if job.error:
            content = notice(str(job.error), tone="error")
        elif job.result is None:
            content = last_result.dimmed(page, "counts", otherwise=progress(job, "Counting"))
        else:
            found = job.result
    if content is None:
        compared = list(dict.fromkeys(comparison.counts))
        content = last_result.current(page, "counts", _bars(ranked([*compared, *found.counts]), compared))
    errors = [
        notice(h("p", message), row(button("Leave it out", remove, source)), tone="warning")
        for source, message in found.errors.items()
    ]
    return h(".card", h("h2", "Every tokenizer you have opened"), content, errors, id="all-counts")


def _charted(page: Page) -> list[str]:
    state = page.state(Chart)
    opened = [source for source in picker.loaded(page) if source not in state.added]
    state.added.update(opened)
    charted = list(dict.fromkeys([*map(str, page["compare_charted"]), *opened]))[-MOST_CHARTED:]
    page["compare_charted"] = charted
    return charted


def _counting(page: Page, text: str, sources: list[str]) -> Job[OtherCounts]:
    options, is_long = encode_options(page), len(text) > LONG_TEXT

    def work(job: Job[OtherCounts]) -> OtherCounts:
        if is_long:
            job.cancelled.wait(PAUSE_SECONDS)
        found = OtherCounts()
        for done, source in enumerate(sources):
            job.report("Counting", done, len(sources))
            try:
                found.counts.append(count_of(picker.load(page, source).encode(text, **options), text))
            except ExplorerError as error:
                found.errors[source] = str(error)
        return found

    return page.job("compare counts", (text, *options.values(), *sources), work, heavy=is_long, wait=not is_long)


def _label(count: TextCount) -> str:
    if count.lost:
        return f"{count.tokens:,}, loses {counted(count.lost, 'character')}"
    return f"{count.tokens:,}"


def _bars(counts: Sequence[TextCount], compared: Sequence[TextCount]) -> Child:
    labels, places = list(map(_label, counts)), list(range(len(counts)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [count.tokens for count in counts],
        "y": places,
        "text": labels,
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {
            "color": ["var(--shade-1)" if count in compared else "var(--shade-8)" for count in counts],
            "opacity": [0.35 if count.lost else 1 for count in counts],
        },
    }
    names = [chart_text(_end_of(count.name)) for count in counts]
    layout = {
        "height": 64 + 28 * len(counts),
        "margin": {"l": 8, "r": 8 + 7 * max(map(len, labels)), "t": 4, "b": 8},
        "xaxis": {"title": {"text": "Tokens"}, "fixedrange": True, "rangemode": "nonnegative"},
        "yaxis": {"tickvals": places, "ticktext": names, "autorange": "reversed", "fixedrange": True},
    }
    said = "; ".join(f"{count.name}: {label}" for count, label in zip(counts, labels, strict=True))
    return chart("compare-counts", f"Tokens, fewest first. {said}", [bars], layout)


def _end_of(name: str) -> str:
    """A long name's end tells it from others."""
    return name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}"


@action
def remove(page: Page, source: str) -> None:
    page["compare_charted"] = [each for each in page["compare_charted"] if each != source]
