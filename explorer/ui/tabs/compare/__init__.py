"""The Compare tab: two tokenizers on one text, two texts under one tokenizer, or a check of a conversion."""

from collections.abc import Callable

from explorer.core.errors import ExplorerError
from explorer.ui.framework.nodes import Child, button, editor, h, notice, progress, row, segments, spacer
from explorer.ui.framework.page import Field, Loading, Page, Tab, action
from explorer.ui.tabs import savings
from explorer.ui.tabs.compare import conversion, counts, two_texts, two_tokenizers
from explorer.ui.tabs.tokenizing import Tokenizing
from explorer.ui.widgets import picker

FIELDS = {
    "compare_b": Field("mistral-v1", is_source=True),
    "compare_question": Field("text"),
    "compare_mode": Field("text"),
    "compare_options_open": Field(False),
    **two_tokenizers.FIELDS,
    **two_texts.FIELDS,
    **counts.FIELDS,
    **savings.FIELDS,
}
QUESTIONS = {"text": "On my text", "texts": "Two texts", "conversion": "Check a conversion"}


def render(page: Page) -> Child:
    question = page["compare_question"]
    questions = segments(page, "Question", "compare_question", QUESTIONS)
    if question != "conversion":
        conversion.stop(page)
    if question == "texts":
        return [row(questions, key="top"), two_texts.inputs(page), _answer(page, two_texts.result)]
    return [
        row(
            questions,
            spacer(),
            h("span.quiet", "A is the tokenizer above. B is"),
            picker.picker(page, "compare_b", "Tokenizer B", id="compare-b"),
            button("Swap", swap, title="Swap A and B"),
            key="top",
        ),
        picker.picker_status(page, "compare_b"),
        editor("text", "Text", placeholder="Type or paste a text", caret="caret", id="compare-text"),
        _answer(page, conversion.result if question == "conversion" else two_tokenizers.result),
    ]


def _answer(page: Page, result: Callable[[Page], Child]) -> Child:
    """The result, or what keeps it from being made. The editors stay in either case."""
    try:
        return result(page)
    except Tokenizing as waiting:
        return progress(waiting.job, "Tokenizing")
    except Loading:
        return h("p.quiet", "Loading the tokenizers…")
    except ExplorerError as error:
        return notice(str(error), tone="error")


@action
def swap(page: Page) -> None:
    page["tokenizer"], page["compare_b"] = page["compare_b"], page["tokenizer"]


TAB = Tab("compare", "Compare", render, FIELDS)
