"""The elements and controls that a tab is made of."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.manager.jobs import Job
from explorer.ui.framework.page import Action, Page, action, action_name
from explorer.ui.framework.tree import Child as Child
from explorer.ui.framework.tree import Node as Node


def h(selector: str, *children: Child, **attributes: Any) -> Node:
    """An element. None, True and False are skipped as children, and `aria_label` becomes aria-label.

    Give `key` to one whose place among its siblings changes, so that it keeps its focus and scroll.

    >>> h("p.quiet", "a", None, ["b"], aria_label="c")
    Node(tag='p', attributes={'aria-label': 'c', 'class': 'quiet'}, children=['a', 'b'])
    """
    tag, *classes = selector.split(".")
    given = {
        name.replace("_", "-"): value for name, value in attributes.items() if value is not None and value is not False
    }
    if classes:
        given["class"] = " ".join(classes)
    return Node(tag or "div", given, list(_flatten(children)))


def _flatten(children: Iterable[Child]) -> Iterator[Node | str]:
    for child in children:
        if isinstance(child, Node | str):
            yield child
        elif child is not None and not isinstance(child, bool):
            yield from _flatten(child)


def call(function: Action, *arguments: Any) -> str:
    """A value for `data_click`, `data_input` or `data_enter`. The last two add the control's value as an argument."""
    return json.dumps([action_name(function), *arguments])


@action
def set_field(page: Page, name: str, value: Any) -> None:
    if name in page.declared:
        page[name] = value


@action
def cancel_job(page: Page, name: str) -> None:
    page.drop_job(name)


def button(label: Child, function: Action, *arguments: Any, look: str = "", **attributes: Any) -> Node:
    """`look` is "primary", "link" or "" (plain). With `data_once=True`, a double click counts as one."""
    selector = f"button.{look or 'plain'}"
    return h(selector, label, type="button", data_click=call(function, *arguments), **attributes)


def upload_button(label: str, function: Action, *arguments: Any, multiple: bool = False, **attributes: Any) -> Node:
    """Calls `function(page, *arguments, batch)` when the files have arrived. Unless `multiple`, it takes one text."""
    chooser = h("input.unseen", type="file", multiple=multiple, data_upload=call(function, *arguments), **attributes)
    return h("label.plain", label, chooser)


def checkbox(label: str, field: str, **attributes: Any) -> Node:
    return h("label.check", h("input", type="checkbox", data_field=field), label, **attributes)


def text_box(label: str, field: str, *, size: int = 8, **attributes: Any) -> Node:
    """Also for numbers, which `Page.number` and `Page.whole_number` read."""
    plain = {"type": "text", "autocomplete": "off", "spellcheck": "false"}
    return h("label.labelled", label, h("input", data_field=field, size=size, **plain | attributes))


def select(label: str, field: str, choices: Mapping[str, str]) -> Node:
    """`choices` gives each value's label."""
    options = [h("option", text, value=value) for value, text in choices.items()]
    return h("label.labelled", label, h("select", options, data_field=field))


def segments(page: Page, label: str, field: str, choices: Mapping[str, str]) -> Node:
    """A row of buttons of which one is on."""
    buttons = [
        button(text, set_field, field, value, aria_pressed=str(page[field] == value).lower())
        for value, text in choices.items()
    ]
    return h(".segments", buttons, role="group", aria_label=label)


def toggle(page: Page, label: str, field: str, **attributes: Any) -> Node:
    return button(label, set_field, field, not page[field], aria_pressed=str(page[field]).lower(), **attributes)


def whitespace_toggle(page: Page, field: str) -> Node:
    return toggle(page, "·↵", field, aria_label="Show whitespace", title="Show whitespace and invisible characters")


def fold(page: Page, label: Child, field: str, content: Callable[[], Child]) -> Node:
    """A section that opens with a true `field`. While it is shut, its content costs nothing."""
    opener = button(label, set_field, field, not page[field], look="opener", aria_expanded=str(page[field]).lower())
    return h("section.fold", opener, page[field] and h(".stack", attempt(content)), key=field)


def menu(label: str, *items: Child) -> Node:
    """Buttons behind one button."""
    return h("details.menu", h("summary.plain", label), h(".popup", items))


def row(*children: Child, **attributes: Any) -> Node:
    return h(".row", *children, **attributes)


def spacer() -> Node:
    """Pushes the rest of a row to the right."""
    return h(".spacer")


def stat(value: str, label: str, **attributes: Any) -> Node:
    return h("span.stat", h("b", value, **attributes), f" {label}")


def notice(*children: Child, tone: str = "quiet") -> Node:
    """`tone` is "quiet", "good", "warning" or "error"."""
    return h(f".notice.{tone}", *children, role="alert" if tone == "error" else None)


def progress(job: Job[Any], label: str, *, cancel: str | None = None) -> Node:
    """A running job's bar. `cancel` is the job's name, to offer a Cancel button."""
    bar = h("progress", value=job.fraction, aria_label=label)
    canceller = cancel is not None and button("Cancel", cancel_job, cancel)
    return h(".row.progress", bar, h("span.quiet", job.message or label), canceller)


def attempt(content: Callable[[], Child]) -> Child:
    """The content, or in its place the error that kept it from being made."""
    try:
        return list(_flatten([content()]))
    except ExplorerError as error:
        return notice(str(error), tone="error")


def widget(kind: str, name: str, props: Mapping[str, Any], **attributes: Any) -> Node:
    """An element that static/KIND.js draws from `props`."""
    return h(f".{kind}", key=name, widget=kind, props=props, **attributes)


def editor(
    field: str, label: str, *, placeholder: str = "", caret: str | None = None, code: bool = False, **attributes: Any
) -> Node:
    """A text of any size, kept exactly.

    `caret` names a field that holds the selection as UTF-16 [from, to]. When an action sets it, the editor scrolls
    there. `code` is for JSON and templates: it numbers the lines, and folds long base64.
    """
    props = {"field": field, "label": label, "placeholder": placeholder, "caret": caret, "code": code}
    return widget("editor", field, props, data_numbered=code, **attributes)


def chart(name: str, label: str, data: Sequence[Any], layout: Mapping[str, Any], *, click: str | None = None) -> Node:
    """A Plotly chart, from plain traces and layout; the theme is added in the browser.

    Pass outside text through `chart_text`. A colour may be "var(--shade-1)". `click` is a `call`, which gets the
    point's customdata as one more argument. A treemap's tile without customdata zooms instead.
    """
    return widget("chart", name, {"data": data, "layout": layout, "click": click}, role="img", aria_label=label)


def chart_text(text: str) -> str:
    """Text that Plotly won't read as markup or as a template.

    >>> chart_text("<b>%{x}")
    '&lt;b&gt;&#37;{x}'
    """
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("%{", "&#37;{")
