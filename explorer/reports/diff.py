"""Whether two tokenizers give the same ids, and why not."""

import json
import textwrap
from dataclasses import asdict
from typing import Any

import numpy as np

from explorer.analysis.diff import Diff
from explorer.analysis.diff.findings import IdDifference
from explorer.analysis.diff.traces import code_point_names, quoted
from explorer.analysis.parting import common_ends
from explorer.analysis.pipeline_tables import label
from explorer.core.wording import counted
from explorer.reports.blocks import Block, Code, Facts, Heading, Literally, Pieces, Table, Text
from explorer.reports.compare import (
    CHARACTERS_SHOWN,
    CONTEXT,
    TOKENS_SHOWN,
    id_list,
    named,
    shortened,
    token_pieces,
)
from explorer.reports.diff_chats import chats_bug_lines, chats_json, chats_report, chats_summary

ROWS_SHOWN = 12
KINDS_SHOWN = 12
LINES_SHOWN = 40


def diff_json(diff: Diff) -> dict[str, Any]:
    def finding(each: IdDifference) -> dict[str, Any]:
        return asdict(each) | {
            "a_tokens": each.a_ids and diff.a.convert_ids_to_tokens(each.a_ids),
            "b_tokens": each.b_ids and diff.b.convert_ids_to_tokens(each.b_ids),
        }

    tokens, changes = diff.vocabulary, diff.model_changes
    return {
        "a": named(diff.a) | {"vocab_size": diff.a.vocab_size, "tokens_seen": diff.tokens_seen[0]},
        "b": named(diff.b) | {"vocab_size": diff.b.vocab_size, "tokens_seen": diff.tokens_seen[1]},
        "differs": diff.differs,
        "summary": _verdict(diff),
        "findings": [finding(each) for each in diff.findings],
        "probes": diff.probes,
        "tried": [asdict(topic) for topic in diff.tried],
        "vocabulary": {
            "shared": tokens.shared,
            "only_a": tokens.only_a.tolist(),
            "only_b": tokens.only_b.tolist(),
            "only_a_tokens": diff.a.convert_ids_to_tokens(tokens.only_a),
            "only_b_tokens": diff.b.convert_ids_to_tokens(tokens.only_b),
            "moved": np.column_stack([tokens.moved, tokens.a_to_b[tokens.moved]]).tolist(),
        },
        "merges": {"only_a": len(changes.only_a), "only_b": len(changes.only_b), "reordered": len(changes.reordered)},
        "rescored": len(changes.rescored),
        "settings": [asdict(setting) | {"same": setting.same} for setting in diff.settings],
        "added_tokens": [asdict(setting) for setting in diff.added_tokens],
        "template_changes": diff.template_changes,
        **chats_json(diff),
    }


def diff_report(diff: Diff) -> list[Block]:
    blocks = diff_summary(diff)
    for number, finding in enumerate(diff.findings[:KINDS_SHOWN], 1):
        blocks += finding_report(diff, finding, number)
    return blocks + chats_report(diff) + diff_details(diff)


def diff_summary(diff: Diff) -> list[Block]:
    sides = [(name, f"{side.name} ({side.info.format})") for name, side in (("A", diff.a), ("B", diff.b))]
    blocks: list[Block] = [Facts(sides)]
    if diff.differs:
        blocks.append(Text(_verdict(diff), "warning"))
    else:
        blocks.append(Text(_verdict(diff), "plain" if diff.chat_differs else "good"))
    tokens = diff.vocabulary
    if (tokens.shared - len(tokens.moved)) * 2 < min(diff.a.vocab_size, diff.b.vocab_size):
        blocks.append(Text("Most ids mean something else to the other side, so neither can stand in for the other."))
    if not diff.differs and any(map(len, [tokens.only_a, tokens.only_b, *vars(diff.model_changes).values()])):
        blocks.append(Text("Some tokens, merges or scores differ, though no probe showed it: see Vocabulary."))
    if diff.template_changes and not diff.chats:
        blocks.append(
            Text("The chat templates are worded differently, though no conversation showed it: see Settings.")
        )
    return blocks + chats_summary(diff)


def finding_report(diff: Diff, finding: IdDifference, number: int) -> list[Block]:
    title = f"{finding.title} (in your text)" if finding.in_your_text else finding.title
    rows: list[tuple[str, str | Literally | Pieces]] = []
    if (text := finding.text) is not None:
        size = counted(len(text), "character")
        rows.append(("Shortest input", shortened(text) if text else "an empty text"))
        if len(text) > CHARACTERS_SHOWN or not (text.isascii() and text.isprintable()):
            rows.append(("Code points", f"{code_point_names(text)} ({size})"))
    start, end = common_ends(np.array(finding.a_ids or []), np.array(finding.b_ids or []))
    skipped = max(start - CONTEXT, 0)
    for name, side, ids in (("A", diff.a, finding.a_ids), ("B", diff.b, finding.b_ids)):
        if ids:
            near = np.array(ids[skipped:])
            marked = range(start - skipped, min(len(near) - end, TOKENS_SHOWN))
            since = f" from token {skipped:,}" if skipped else ""
            rows += [(f"{name} tokens{since}", token_pieces(side, near, marked)), (f"{name} ids{since}", id_list(near))]
        else:
            rows.append((f"{name} tokens", "an error" if ids is None else "none"))
    if finding.others:
        rows.append(("Others like it", ", ".join(map(quoted, finding.others))))
    return [Heading(f"{number}. {title}"), Text(finding.why), Facts(rows)]


def bug_report(diff: Diff, finding: IdDifference) -> str:
    """One finding as Markdown. The input is a JSON string, which no editor or form will normalize."""
    lines = [f"Input: {json.dumps(finding.text)}"]
    for name, side, ids in (("A", diff.a, finding.a_ids), ("B", diff.b, finding.b_ids)):
        result = (
            "an error" if ids is None else f"{ids} {json.dumps(side.convert_ids_to_tokens(ids), ensure_ascii=False)}"
        )
        lines.append(f"{name}, {side.name} ({side.info.format}): {result}")
    if finding.stage != "inserted":
        lines.append("Inserted tokens, such as BOS, are left out.")
    return _markdown(diff, finding.title, [finding.why, *lines])


def chat_bug_report(diff: Diff) -> str:
    sides = [f"{name} is {side.name} ({side.info.format})." for name, side in (("A", diff.a), ("B", diff.b))]
    return _markdown(diff, "Chat prompts or stop tokens differ", [*sides, *chats_bug_lines(diff)])


def _markdown(diff: Diff, title: str, lines: list[str]) -> str:
    """Each side's notes follow, since one such as a missing `tokenizer.ggml.pre` is often the cause."""
    notes = [f"Note on {name}: {note}" for name, side in (("A", diff.a), ("B", diff.b)) for note in side.info.notes]
    block = textwrap.indent("\n".join([*lines, *notes]), "    ")
    return f"{title}\n\n{block}\n"


def diff_details(diff: Diff) -> list[Block]:
    blocks: list[Block] = []
    if rest := diff.findings[KINDS_SHOWN:]:
        rows = [(each.title, shortened(each.text or "")) for each in rest]
        blocks += [Heading("More kinds"), Table(["Kind", "Shortest input"], rows)]
    tried = [(topic.topic, topic.probes, topic.differing) for topic in diff.tried]
    seen = (
        f"{diff.tokens_seen[0]:,} of A's {diff.a.vocab_size:,} tokens came up, and {diff.tokens_seen[1]:,} of B's "
        f"{diff.b.vocab_size:,}. Probes are compared without inserted tokens."
    )
    return [
        *blocks,
        *_vocabulary(diff),
        *_settings(diff),
        Heading("What was tried"),
        Table(["Probes of", "Tried", "Differing"], tried),
        Text(seen, "quiet"),
    ]


def _verdict(diff: Diff) -> str:
    if diff.differs:
        return f"The ids differ: {counted(len(diff.findings), 'kind')} of difference found in {diff.probes:,} probes."
    return f"No difference in ids found in {diff.probes:,} probes. That is evidence, not proof."


def _vocabulary(diff: Diff) -> list[Block]:
    tokens, changes, a, b = diff.vocabulary, diff.model_changes, diff.a, diff.b
    renumbered = (
        f"{quoted(label(a.vocabulary, token_id))} {token_id} → {tokens.a_to_b[token_id]}"
        for token_id in tokens.moved[:CONTEXT].tolist()
    )
    rows: list[tuple[str, int, str | Pieces | None]] = [
        ("Shared", tokens.shared, None),
        ("Shared, with another id", len(tokens.moved), ", ".join(renumbered)),
        ("Only in A", len(tokens.only_a), token_pieces(a, tokens.only_a, most=5)),
        ("Only in B", len(tokens.only_b), token_pieces(b, tokens.only_b, most=5)),
    ]
    for name, side, merges in (
        ("Merges of shared tokens only in A", a, changes.only_a),
        ("Merges of shared tokens only in B", b, changes.only_b),
        ("Merges next to a change of order", a, changes.reordered),
    ):
        if len(merges):
            halves = (map(quoted, token_pieces(side, merge).texts) for merge in merges[:CONTEXT])
            rows.append((name, len(merges), ", ".join(map(" + ".join, halves))))
    if len(changes.rescored):
        rows.append(("Shared, with another score", len(changes.rescored), token_pieces(a, changes.rescored, most=5)))
    return [Heading("Vocabulary"), Table(["By their bytes", "Count", "Such as"], rows)]


def _settings(diff: Diff) -> list[Block]:
    blocks: list[Block] = [Heading("Settings")]
    if rows := [
        row for each in diff.settings if not each.same for row in ((each.name, f"A: {each.a}"), ("", f"B: {each.b}"))
    ]:
        blocks.append(Facts(rows))
    if same := [each.name for each in diff.settings if each.same]:
        blocks.append(Text(f"The same on both sides: {'; '.join(same)}.", "quiet"))
    if added := diff.added_tokens:
        table = Table(["Token", "A", "B"], [(shortened(each.name), each.a, each.b) for each in added[:ROWS_SHOWN]])
        blocks += [Heading("Special and added tokens that differ"), table, *_more(len(added) - ROWS_SHOWN, "token")]
    for name, lines in diff.template_changes.items():
        blocks += [Heading(f"Chat template {name}"), Code("\n".join(lines[:LINES_SHOWN]))]
        blocks += _more(len(lines) - LINES_SHOWN, "line")
    return blocks


def _more(count: int, what: str) -> list[Block]:
    if count <= 0:
        return []
    return [Text(f"And {counted(count, f'more {what}')}, which the JSON form lists.", "quiet")]
