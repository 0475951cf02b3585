"""What stands above the tabs: the tokenizer, what it is, and Share."""

from explorer.core.tokenizer import Tokenizer
from explorer.reports.info import info_report
from explorer.ui.framework import share
from explorer.ui.framework.nodes import Child, button, h, notice, row, set_field, spacer
from explorer.ui.framework.page import Field, Loading, Page, action
from explorer.ui.widgets import picker
from explorer.ui.widgets.picker_holdings import fields_using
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
    except Loading:
        tokenizer = None
    is_open = page["info_open"]
    about = tokenizer is not None and button(
        _summary(tokenizer, picker.label(page.session, page["tokenizer"])),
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
                row(
                    button("Open it", answer_path, field, path, True), button("Don't", answer_path, field, path, False)
                ),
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
    if not tokenizer.has_ids:
        return f"{name}reconstructed · no ids"
    return f"{name}{tokenizer.engine.algorithm} · {tokenizer.vocab_size:,} tokens{chat}"


@action
def copy_link(page: Page) -> None:
    # Defaults go in too, so that the link opens the same when a later release changes one.
    fields = {name: page[name] for name, field in page.declared.items() if field.keep == "link" and _shown(page, name)}
    own = any(name in fields for source in page.session.own for name in fields_using(page, source))
    message = "Link copied. It can't carry a tokenizer from this session: send its files too." if own else "Link copied"
    page.effects["copy"] = {"fragment": share.pack({"tab": page.tab, "fields": fields}), "message": message}


def _shown(page: Page, name: str) -> bool:
    """A link holds what its tab uses, and not what was typed elsewhere."""
    return name in page.shown_fields


@action
def open_link(page: Page, fragment: str) -> None:
    state = share.unpack(str(fragment))
    paths = []
    for name, value in dict(state.get("fields", {})).items():
        field = page.declared.get(name)
        if not field or field.keep != "link" or type(value) is not type(field.default):
            continue
        if field.is_source:
            sources = [source for source in (value if isinstance(value, list) else [value]) if isinstance(source, str)]
            local = [source for source in sources if _needs_consent(page, source)]
            paths += [[name, source] for source in local]
            if isinstance(value, list):
                page[name] = [source for source in sources if source not in local]
            elif not local:
                page[name] = value
                picker.stop_loading(page, name)
        else:
            page[name] = value
    page["linked_paths"] = paths
    page.open_tab(str(state.get("tab")))


def _needs_consent(page: Page, source: str) -> bool:
    """Whether a link's source would read this machine's disk unasked."""
    if not source or page.manager.hosted or source in page.manager.offered or source.endswith(picker.OWN):
        return False
    return share.is_local(source)


@action
def answer_path(page: Page, field: str, path: str, agreed: bool) -> None:
    if [field, path] not in page["linked_paths"]:
        return
    page["linked_paths"] = [pair for pair in page["linked_paths"] if pair != [field, path]]
    if agreed and isinstance(page[field], list):
        page[field] = [*page[field], path]
    elif agreed:
        picker.pick(page, field, path)
