"""The table of the differences that move the two counts furthest apart."""

from explorer.analysis.compare import Comparison, RepeatedDifference
from explorer.manager.jobs import Job
from explorer.reports.compare import comparison_summary, costliest_table
from explorer.ui.framework.nodes import Child, call, h, progress
from explorer.ui.framework.page import Action, Page
from explorer.ui.tabs.tokenizing import LONG_TEXT, PAUSE_SECONDS
from explorer.ui.widgets import last_result
from explorer.ui.widgets.table import report_table


def card(page: Page, comparison: Comparison, choose: Action) -> Child:
    """`choose` gets the index of the stretch in a row that is clicked."""
    return h(".card", h("h2", "Differences that cost the most"), _content(page, comparison, choose), id="costliest")


def _content(page: Page, comparison: Comparison, choose: Action) -> Child:
    def after_a_pause(job: Job[list[RepeatedDifference]]) -> list[RepeatedDifference]:
        return [] if job.cancelled.wait(PAUSE_SECONDS) else comparison.costliest()

    if len(comparison.text) <= LONG_TEXT:
        page.drop_job("compare costliest")
        costs = page.memo("compare costliest", comparison, comparison.costliest)
    else:
        page.drop_memo("compare costliest")
        job = page.job("compare costliest", comparison, after_a_pause, heavy=False, wait=False)
        if job.error:
            raise job.error
        if job.result is None:
            return last_result.dimmed(page, "costliest", otherwise=progress(job, "Ranking"))
        costs = job.result
    content: Child = h("p.quiet", comparison_summary(comparison))
    if costs:
        block = costliest_table(comparison, costs)
        content = report_table(
            page, "costliest", block, key=comparison, click=lambda at: call(choose, costs[at].stretch.index)
        )
    return last_result.current(page, "costliest", content)
