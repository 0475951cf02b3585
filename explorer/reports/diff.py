"""Whether two tokenizers give the same ids, and why not."""

import json
import textwrap
from dataclasses import asdict
from typing import Any

import numpy as np

from explorer.analysis.diff import Diff, Finding
from explorer.analysis.diff.causes import code_point_names, quoted
from explorer.analysis.parting import common_ends
from explorer.analysis.pipeline_tables import label
from explorer.reports.blocks import Block, Code, Facts, Heading, Literally, Pieces, Table, Text
from explorer.reports.compare import (
    CHARACTERS_SHOWN,
    CONTEXT,
    TOKENS_SHOWN,
    counted,
    id_list,
    named,
    shortened,
    token_pieces,
)

ROWS_SHOWN = 12
KINDS_SHOWN = 12
LINES_SHOWN = 40


def diff_json(diff: Diff) -> dict[str, Any]:
    def finding(each: Finding) -> dict[str, Any]:
        return asdict(each) | {
            "a_tokens": each.a_ids and diff.a.convert_ids_to_tokens(each.a_ids),
            "b_tokens": each.b_ids and diff.b.convert_ids_to_tokens(each.b_ids),
        }

    tokens, rules = diff.vocabulary, diff.rules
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
        "merges": {"only_a": len(rules.only_a), "only_b": len(rules.only_b), "reordered": len(rules.reordered)},
        "rescored": len(rules.rescored),
        "settings": [asdict(setting) | {"same": setting.same} for setting in diff.settings],
        "added_tokens": [asdict(setting) for setting in diff.added_tokens],
        "template_changes": diff.template_changes,
    }


def diff_report(diff: Diff) -> list[Block]:
    blocks = diff_summary(diff)
    for number, finding in enumerate(diff.findings[:KINDS_SHOWN], 1):
        blocks += finding_report(diff, finding, number)
    return blocks + diff_details(diff)


def diff_summary(diff: Diff) -> list[Block]:
    sides = [(name, f"{side.name} ({side.info.format})") for name, side in (("A", diff.a), ("B", diff.b))]
    blocks: list[Block] = [Facts(sides), Text(_verdict(diff), "warning" if diff.differs else "good")]
    tokens = diff.vocabulary
    if (tokens.shared - len(tokens.moved)) * 2 < min(diff.a.vocab_size, diff.b.vocab_size):
        blocks.append(Text("Most ids mean something else to the other side, so neither can stand in for the other."))
    # These change what a model is sent or where it stops, though no probe's ids show it.
    unseen = [row.name for row in diff.settings if not row.same and row.name.startswith(("Chat", "bos_", "eos_"))]
    if not diff.differs and any(map(len, [tokens.only_a, tokens.only_b, *vars(diff.rules).values()])):
        blocks.append(Text("Some tokens, merges or scores differ, though no probe showed it: see Vocabulary."))
    if unseen:
        blocks.append(Text(f"Also different, under Settings: {', '.join(unseen)}.", "warning"))
    return blocks


def finding_report(diff: Diff, finding: Finding, number: int) -> list[Block]:
    blocks: list[Block] = [Heading(f"{number}. {finding.title}{' (in your text)' * finding.in_your_text}")]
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
            since = f" from token {skipped:,}" * bool(skipped)
            rows += [(f"{name} tokens{since}", token_pieces(side, near, marked)), (f"{name} ids{since}", id_list(near))]
        else:
            rows.append((f"{name} tokens", "an error" if ids is None else "none"))
    if finding.others:
        rows.append(("Others like it", ", ".join(map(quoted, finding.others))))
    return [*blocks, Text(finding.why), Facts(rows)]


def bug_report(diff: Diff, finding: Finding) -> str:
    """One finding as Markdown. The input is a JSON string, which no editor or form will normalize."""
    lines = [f"Input: {json.dumps(finding.text)}"]
    for name, side, ids in (("A", diff.a, finding.a_ids), ("B", diff.b, finding.b_ids)):
        result = (
            "an error" if ids is None else f"{ids} {json.dumps(side.convert_ids_to_tokens(ids), ensure_ascii=False)}"
        )
        lines.append(f"{name}, {side.name} ({side.info.format}): {result}")
    if finding.stage != "inserted":
        lines.append("Inserted tokens, such as BOS, are left out.")
    block = "\n".join([finding.why, *lines])
    return f"{finding.title}\n\n{textwrap.indent(block, '    ')}\n"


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
    tokens, rules, a, b = diff.vocabulary, diff.rules, diff.a, diff.b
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
        ("Merges of shared tokens only in A", a, rules.only_a),
        ("Merges of shared tokens only in B", b, rules.only_b),
        ("Merges next to a change of order", a, rules.reordered),
    ):
        if len(merges):
            halves = (map(quoted, token_pieces(side, merge).texts) for merge in merges[:CONTEXT])
            rows.append((name, len(merges), ", ".join(map(" + ".join, halves))))
    if len(rules.rescored):
        rows.append(("Shared, with another score", len(rules.rescored), token_pieces(a, rules.rescored, most=5)))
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
    return [Text(f"And {counted(count, f'more {what}')}, which the JSON form lists.", "quiet")] * (count > 0)
