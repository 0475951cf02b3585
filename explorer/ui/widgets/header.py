"""What stands above the tabs: the tokenizer, what it is, and Share."""

from explorer.core.tokenizer import Tokenizer
from explorer.reports.info import info_report
from explorer.ui.framework import share
from explorer.ui.framework.nodes import Child, button, h, notice, row, set_field, spacer
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report

BOX_CHARACTERS = 45
FIELDS = {
    "info_open": Field(False, keep="reload"),
    #: The [field, path] pairs that a link asked for and the user hasn't agreed to.
    "linked_paths": Field([], keep="reload"),
}


def header(page: Page) -> Child:
    chooser = picker.picker(page, "tokenizer", "Tokenizer", id="tokenizer-input")
    try:
        tokenizer = picker.tokenizer(page)
    except picker.Loading:
        tokenizer = None
    is_open = page["info_open"]
    about = tokenizer is not None and button(
        _summary(tokenizer, page["tokenizer"]),
        set_field,
        "info_open",
        not is_open,
        look="opener",
        aria_expanded=str(is_open).lower(),
    )
    return [
        row(h("h1", "Tokenizer Explorer"), chooser, about, spacer(), button("Share", copy_link), key="top"),
        picker.picker_status(page, "tokenizer"),
        [
            notice(
                h("p", f"The link asks for {path}, which is on this computer."),
                row(button("Open it", answer_path, field, True), button("Don't", answer_path, field, False)),
                tone="warning",
            )
            for field, path in page["linked_paths"]
        ],
        tokenizer is not None and is_open and h(".card", report(info_report(tokenizer)), id="tokenizer-info"),
    ]


def _summary(tokenizer: Tokenizer, source: str) -> str:
    # The box cuts off the end of a long path, which is where its name is.
    name = f"{tokenizer.name[-BOX_CHARACTERS:]} · " if len(source) > BOX_CHARACTERS else ""
    chat = " · chat" if tokenizer.info.chat_templates or tokenizer.info.native_chat else ""
    return f"{name}{tokenizer.engine.algorithm} · {tokenizer.vocab_size:,} tokens{chat}"


@action
def copy_link(page: Page) -> None:
    # Defaults go in too, so that the link opens the same when a later release changes one.
    fields = {name: page[name] for name, field in page.declared.items() if field.keep == "link" and _shown(page, name)}
    own = any(str(value).endswith(picker.OWN) for name, value in fields.items() if page.declared[name].is_source)
    message = "Link copied. It can't carry a tokenizer from this session: send its files too." if own else "Link copied"
    page.effects["copy"] = {"fragment": share.pack({"tab": page.tab, "fields": fields}), "message": message}


def _shown(page: Page, name: str) -> bool:
    """A link holds what its tab uses, and not what was typed elsewhere."""
    return name in page.session.data.get("fields shown", ())


@action
def open_link(page: Page, fragment: str) -> None:
    state = share.unpack(str(fragment))
    paths = []
    for name, value in dict(state.get("fields", {})).items():
        field = page.declared.get(name)
        if not field or field.keep != "link" or type(value) is not type(field.default):
            continue
        source = str(value) if field.is_source and not str(value).endswith(picker.OWN) else None
        if source and not page.manager.hosted and source not in page.manager.offered and share.is_local(source):
            paths.append([name, value])
        else:
            page[name] = value
            page.drop_job(f"load {name}")
    page["linked_paths"] = paths
    page.open_tab(str(state.get("tab")))


@action
def answer_path(page: Page, field: str, agreed: bool) -> None:
    paths = dict(page["linked_paths"])
    path = paths.pop(field, "")
    page["linked_paths"] = [list(pair) for pair in paths.items()]
    if agreed:
        picker.pick(page, field, path)
