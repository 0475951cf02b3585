"""The "Why these tokens?" panel of the Explore tab."""

from explorer.analysis.explain import explain_tokens
from explorer.analysis.pipeline_tables import model_table
from explorer.core.encoding import Encoding
from explorer.reports.explain import settings_report, stages_report, steps_report
from explorer.ui.framework.nodes import Child, h, progress
from explorer.ui.framework.page import Page
from explorer.ui.widgets.report import report


def why(page: Page, encoding: Encoding, selected: tuple[int, int] | None) -> Child:
    """`selected` is the first and last token that the user chose. Without it, the whole text is explained."""
    engine = encoding.tokenizer.engine
    job = page.job("why model", engine, lambda _: model_table(engine), heavy=False)
    if job.running:
        return progress(job, "Reading the model")
    return page.memo("why", (encoding, selected), lambda: _panel(encoding, selected))


def _panel(encoding: Encoding, selected: tuple[int, int] | None) -> Child:
    explanation = explain_tokens(encoding, range(selected[0], selected[1] + 1) if selected else None)
    hint = not selected and h("p.quiet", "Click a token, or select some text, to explain only that.")
    settings = [h("h2", "What each stage does"), report([settings_report(encoding.tokenizer)])]
    stages = h(".stack", hint, report(stages_report(explanation)), settings)
    return h(".columns", stages, h(".steps", report(steps_report(explanation)), tabindex=0))
