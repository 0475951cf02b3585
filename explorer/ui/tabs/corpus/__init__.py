"""The Corpus tab: which tokenizer suits the user's files, which files take the tokens, languages, and training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from explorer.ui.framework.nodes import Child, attempt, button, h, menu, row, segments, spacer
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs.corpus import files, inputs, languages, measure, training
from explorer.ui.widgets import picker


@dataclass(frozen=True)
class View:
    label: str
    render: Callable[[Page], Child]
    export: Callable[[Page, str], None] | None = None
    #: Controls that stay in place whatever becomes of the result.
    options: Callable[[Page], Child] | None = None
    files_field: str = "corpus_files"
    compares_tokenizers: bool = False


VIEWS = {
    "measure": View("Measure", measure.render, measure.export, compares_tokenizers=True),
    "files": View("Files", files.render, files.export, files.options),
    "languages": View(
        "Languages", languages.render, languages.export, languages.options, "parallel_files", compares_tokenizers=True
    ),
    "train": View("Train", training.render),
}
FIELDS = {
    "corpus_view": Field("measure"),
    "corpus_readings_open": Field(True, keep="reload"),
    **inputs.FIELDS,
    **measure.FIELDS,
    **files.FIELDS,
    **languages.FIELDS,
    **training.FIELDS,
}


def render(page: Page) -> Child:
    name = page["corpus_view"] if page["corpus_view"] in VIEWS else "measure"
    view = VIEWS[name]
    # Before the result, since it takes in a tokenizer that has just loaded.
    tokenizers = view.compares_tokenizers and inputs.tokenizers_row(page)
    try:
        body = attempt(partial(view.render, page))
    except picker.Loading:
        body = h("p.quiet", "Loading the tokenizer…")
    exports = [button(kind.upper(), export, name, kind) for kind in ("csv", "json")]
    return [
        row(
            segments(page, "What to do", "corpus_view", {name: each.label for name, each in VIEWS.items()}),
            spacer(),
            view.options and h("span", view.options(page), key=name),
            view.export and menu("Export", exports),
            key="views",
        ),
        inputs.files_row(page, view.files_field),
        tokenizers,
        h(".stack", body, key=name, id="corpus-result"),
    ]


@action
def export(page: Page, name: str, kind: str) -> None:
    if name in VIEWS and (save := VIEWS[name].export):
        save(page, kind)


TAB = Tab("corpus", "Corpus", render, FIELDS)
