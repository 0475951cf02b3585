"""A rewrite chosen in Savings, shown in Two texts until it is applied or cancelled."""

from dataclasses import dataclass

from explorer.analysis.savings.rewrites import REWRITES, Rewrite
from explorer.analysis.two_texts import TextChange
from explorer.ui.framework.nodes import Child, button, h, notice, row, spacer
from explorer.ui.framework.page import Page, action
from explorer.ui.tabs.chat import state as chat_state
from explorer.ui.tabs.savings import TEXT, Subject
from explorer.ui.tabs.tokenizing import tokenized
from explorer.ui.widgets import picker, undo

SUBJECTS = {"explore": TEXT, "chat": Subject("chat", "chat_request", chat_state.options, is_request=True)}


@dataclass(frozen=True)
class Preview:
    """It holds no text: it is made afresh from the subject's field, and so follows any edit."""

    subject: Subject
    rewrite: Rewrite

    def banner(self) -> Child:
        where = self.subject.tab.title()
        said = h("span", h("b", self.rewrite.title), f": a preview. Nothing changes in {where} until you apply it.")
        buttons = [button("Apply", apply, look="primary"), button("Cancel", close)]
        return h("", notice(row(said, spacer(), buttons)), key="preview", id="savings-preview")

    def change(self, page: Page) -> TextChange:
        subject = self.subject
        tokenizer, text, options = picker.tokenizer(page), page[subject.field], subject.options(page)

        def make() -> TextChange:
            rewritten = subject.rewritten(text, self.rewrite)
            return TextChange(*(subject.version(tokenizer, each, options) for each in (text, rewritten)))

        key = (self, tokenizer, text, repr(options))
        return tokenized(page, "preview", key, make, by=[tokenizer], characters=len(text))


def shown(page: Page) -> Preview | None:
    match page["compare_preview"]:
        case [str(tab), str(code)] if tab in SUBJECTS and code in REWRITES:
            return Preview(SUBJECTS[tab], REWRITES[code])
    return None


@action
def apply(page: Page) -> None:
    if preview := shown(page):
        field = preview.subject.field
        rewritten = preview.subject.rewritten(page[field], preview.rewrite)
        undo.change(page, f"Applied “{preview.rewrite.title}”.", {field: rewritten})
        close(page)


@action
def close(page: Page) -> None:
    if preview := shown(page):
        page["compare_preview"] = []
        page.open_tab(preview.subject.tab)
