"""The Chat tab's splitter, which cuts a long text into chunks."""

from functools import partial

from explorer import chat
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.manager.jobs import Job
from explorer.reports import chat_chunks as reports
from explorer.ui.framework.nodes import (
    Child,
    button,
    editor,
    h,
    notice,
    progress,
    row,
    text_box,
    upload_button,
)
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.chat import state as state
from explorer.ui.widgets import picker
from explorer.ui.widgets.table import report_table

FIELDS = {"split_open": Field(False), "split_text": Field(""), "split_size": Field("512"), "split_overlap": Field("0")}


def _splitting(page: Page) -> Job[list[chat.Chunk]]:
    tokenizer, text = picker.tokenizer(page), page["split_text"]
    size, overlap = page.whole_number("split_size", "The chunk size"), page.whole_number("split_overlap", "The overlap")
    if size is None:
        raise ExplorerError("Type the most tokens that a chunk may have, such as 512.")
    work = partial(chat.split, tokenizer, text, max_tokens=size, overlap=overlap or 0)
    return page.job("split", (tokenizer, text, size, overlap), lambda _: work(), heavy=len(text) > state.LIGHT)


def splitter(page: Page) -> Child:
    chunks = None
    try:
        job = _splitting(page)
        chunks = job.result
        result: Child = notice(str(job.error), tone="error") if job.error else progress(job, "Splitting")
    except ExplorerError as error:
        result = notice(str(error), tone="error")
    if chunks is not None:
        block = page.memo("split table", job, lambda: reports.chunk_table(chunks or []))
        table = bool(chunks) and report_table(page, "chunks", block, key=job)
        result = [h("p", counted(len(chunks), "chunk"), id="split-count"), table]
    controls = row(
        text_box("Tokens in a chunk", "split_size", size=6),
        text_box("Overlap", "split_overlap", size=5),
        upload_button("Open a text file", open_long_text),
        button("Download JSONL", export_chunks, disabled=not chunks),
    )
    text = editor("split_text", "Text to split", placeholder="Paste a long text", id="split-text")
    return [controls, h(".columns", text, h(".card.pane", result, tabindex=0))]


@action
def open_long_text(page: Page, batch: str) -> None:
    page["split_text"] = page.uploaded_text(batch)


@action
def export_chunks(page: Page) -> None:
    page.download("chunks.jsonl", reports.chunk_lines(_splitting(page).result or []))
