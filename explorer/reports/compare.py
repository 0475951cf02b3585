"""Two tokenizers on one text, and two tokenizers against each other."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from explorer.analysis.causes import code_point_names
from explorer.analysis.compare import Comparison, Stretch
from explorer.analysis.diff import Diff, Finding
from explorer.analysis.parting import Parting, common_ends
from explorer.analysis.tables import label
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.reports.blocks import Block, Code, Facts, Heading, Literally, Pieces, Table, Text

TOKENS_SHOWN = 12
CHARACTERS_SHOWN = 40
ROWS_SHOWN = 12
KINDS_SHOWN = 12
LINES_SHOWN = 40
CONTEXT = 3


def comparison_json(comparison: Comparison, *, top: int = 10, limit: int | None = None) -> dict[str, Any]:
    """`top` is how many of the costliest differences to list, and `limit` how many from the text's start."""

    def row(stretch: Stretch) -> dict[str, Any]:
        sides = {"a": (comparison.a, stretch.a), "b": (comparison.b, stretch.b)}
        return {"text": stretch.text, "char_start": stretch.char_start, "char_end": stretch.char_end} | {
            name: {"index": at.start, "ids": encoding.ids[at].tolist(), "tokens": encoding.tokens[at]}
            for name, (encoding, at) in sides.items()
        }

    return {
        "a": _named(comparison.a.tokenizer) | {"count": len(comparison.a)},
        "b": _named(comparison.b.tokenizer) | {"count": len(comparison.b)},
        "ratio": comparison.ratio,
        "same_ids": np.array_equal(comparison.a.ids, comparison.b.ids),
        "stretch_count": len(comparison),
        "difference_count": len(comparison.differences),
        "costliest": [
            row(cost.stretch) | {"times": cost.times, "extra": cost.extra} for cost in comparison.costliest(top)
        ],
        "differences": [row(stretch) for stretch in comparison.stretches(comparison.differences[:limit])],
    }


def comparison_report(comparison: Comparison, *, top: int = 10) -> list[Block]:
    a, b = comparison.a, comparison.b
    blocks: list[Block] = [
        Table(["", "Tokenizer", "Tokens"], [("A", a.tokenizer.name, len(a)), ("B", b.tokenizer.name, len(b))]),
        Text(comparison_summary(comparison)),
    ]
    if len(comparison.differences):
        blocks += [Heading("Differences that cost the most"), costliest_table(comparison, top)]
    return blocks


def comparison_summary(comparison: Comparison) -> str:
    if not (count := len(comparison.differences)):
        same = np.array_equal(comparison.a.ids, comparison.b.ids)
        return f"They cut the text alike, {'and give the same' if same else 'but give other'} ids."
    ratio = "" if comparison.ratio is None else f"B takes {comparison.ratio:.2f} times as many tokens as A. "
    return f"{ratio}They differ in {count:,} of {_counted(len(comparison), 'stretch', 'stretches')}."


def costliest_table(comparison: Comparison, top: int = 10) -> Table:
    rows = [
        (
            _literally(cost.stretch.text),
            _pieces(comparison.a.tokenizer, comparison.a.ids[cost.stretch.a]),
            _pieces(comparison.b.tokenizer, comparison.b.ids[cost.stretch.b]),
            f"{cost.stretch.a_count:,} : {cost.stretch.b_count:,}",
            cost.times,
            cost.extra,
            cost.stretch.char_start,
        )
        for cost in comparison.costliest(top)
    ]
    return Table(["Text", "A", "B", "A : B", "Times", "B − A", "First at"], rows)


def counts_json(counts: Sequence[tuple[str, int, int]]) -> list[dict[str, Any]]:
    return [{"tokenizer": name, "count": count, "unknown": unknown} for name, count, unknown in counts]


def counts_report(counts: Sequence[tuple[str, int, int]]) -> list[Block]:
    return [Heading("All counts"), Table(["Tokenizer", "Tokens", "Unknown"], counts)]


def parting_json(parting: Parting) -> dict[str, Any]:
    return _named(parting.ours.tokenizer) | {
        "same": parting.index is None,
        "index": parting.index,
        "char_start": parting.char_start,
        "reason": parting.reason,
        "our_count": len(parting.ours),
        "their_count": len(parting.theirs),
    }


def parting_report(parting: Parting) -> list[Block]:
    tokenizer, index = parting.ours.tokenizer, parting.index
    if index is None:
        return [Text(f"The ids are the same as {tokenizer.name}'s: {_counted(len(parting.ours), 'token')}.", "good")]
    start = max(index - CONTEXT, 0)
    rows = []
    for name, ids in (("Ours", parting.ours.ids), ("Theirs", parting.theirs)):
        near = ids[start : index + CONTEXT + 1]
        rows.append((name, len(ids), _pieces(tokenizer, near, [index - start]), _ids(near)))
    where = f"The ids part from {tokenizer.name}'s at token {index:,}, character {parting.char_start:,}."
    return [Text(where, "warning"), Text(parting.reason), Table(["", "Count", f"From token {start:,}", "Ids"], rows)]


def diff_json(diff: Diff) -> dict[str, Any]:
    def finding(each: Finding) -> dict[str, Any]:
        return asdict(each) | {
            "a_tokens": each.a_ids and diff.a.convert_ids_to_tokens(each.a_ids),
            "b_tokens": each.b_ids and diff.b.convert_ids_to_tokens(each.b_ids),
        }

    tokens, rules = diff.vocabulary, diff.rules
    return {
        "a": _named(diff.a) | {"vocab_size": diff.a.vocab_size, "tokens_seen": diff.tokens_seen[0]},
        "b": _named(diff.b) | {"vocab_size": diff.b.vocab_size, "tokens_seen": diff.tokens_seen[1]},
        "differs": diff.differs,
        "summary": _verdict(diff),
        "findings": [finding(each) for each in diff.findings],
        "probes": diff.probes,
        "tried": [asdict(topic) for topic in diff.tried],
        "vocabulary": {
            "shared": tokens.shared,
            "only_a": tokens.only_a.tolist(),
            "only_b": tokens.only_b.tolist(),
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
        size = _counted(len(text), "character")
        rows.append(("Shortest input", _literally(text) if text else "an empty text"))
        if len(text) > CHARACTERS_SHOWN or not (text.isascii() and text.isprintable()):
            rows.append(("Code points", f"{code_point_names(text)} ({size})"))
    start, end = common_ends(np.array(finding.a_ids or []), np.array(finding.b_ids or []))
    skipped = max(start - CONTEXT, 0)
    for name, side, ids in (("A", diff.a, finding.a_ids), ("B", diff.b, finding.b_ids)):
        if ids:
            near = np.array(ids[skipped:])
            marked = range(start - skipped, min(len(near) - end, TOKENS_SHOWN))
            since = f" from token {skipped:,}" * bool(skipped)
            rows += [(f"{name} tokens{since}", _pieces(side, near, marked)), (f"{name} ids{since}", _ids(near))]
        else:
            rows.append((f"{name} tokens", "an error" if ids is None else "none"))
    if finding.others:
        rows.append(("Others like it", Pieces([_literally(other).text for other in finding.others])))
    return [*blocks, Text(finding.why), Facts(rows)]


def diff_details(diff: Diff) -> list[Block]:
    blocks: list[Block] = []
    if rest := diff.findings[KINDS_SHOWN:]:
        rows = [(each.title, _literally(each.text or "")) for each in rest]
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
        return f"The ids differ: {_counted(len(diff.findings), 'kind')} of difference found in {diff.probes:,} probes."
    return f"No difference in ids found in {diff.probes:,} probes. That is evidence, not proof."


def _vocabulary(diff: Diff) -> list[Block]:
    tokens, rules, a, b = diff.vocabulary, diff.rules, diff.a, diff.b
    moved = tokens.moved[:CONTEXT]
    renumbered = [f"{text} {n}→{tokens.a_to_b[n]}" for text, n in zip(_pieces(a, moved).texts, moved, strict=True)]
    rows: list[tuple[str, int, Pieces | None]] = [
        ("Shared", tokens.shared, None),
        ("Shared, with another id", len(tokens.moved), Pieces(renumbered)),
        ("Only in A", len(tokens.only_a), _pieces(a, tokens.only_a, most=5)),
        ("Only in B", len(tokens.only_b), _pieces(b, tokens.only_b, most=5)),
    ]
    for name, side, merges in (
        ("Merges of shared tokens only in A", a, rules.only_a),
        ("Merges of shared tokens only in B", b, rules.only_b),
        ("Merges next to a change of order", a, rules.reordered),
    ):
        if len(merges):
            spelled = [" + ".join(_pieces(side, merge).texts) for merge in merges[:CONTEXT]]
            rows.append((name, len(merges), Pieces(spelled)))
    if len(rules.rescored):
        rows.append(("Shared, with another score", len(rules.rescored), _pieces(a, rules.rescored, most=5)))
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
        table = Table(["Token", "A", "B"], [(_literally(each.name), each.a, each.b) for each in added[:ROWS_SHOWN]])
        blocks += [Heading("Special and added tokens that differ"), table, *_more(len(added) - ROWS_SHOWN, "token")]
    for name, lines in diff.template_changes.items():
        blocks += [Heading(f"Chat template {name}"), Code("\n".join(lines[:LINES_SHOWN]))]
        blocks += _more(len(lines) - LINES_SHOWN, "line")
    return blocks


def _named(tokenizer: Tokenizer) -> dict[str, Any]:
    return {"tokenizer": tokenizer.name, "notes": list(tokenizer.info.notes)}


def _pieces(tokenizer: Tokenizer, ids: Ints, marked: Sequence[int] = (), *, most: int = TOKENS_SHOWN) -> Pieces:
    vocabulary = tokenizer.vocabulary

    def shown(token_id: int) -> str:
        known = 0 <= token_id < len(vocabulary) and vocabulary.present[token_id]
        return label(vocabulary, token_id) if known else f"no id {token_id}"

    texts = [_literally(shown(token_id)).text for token_id in ids[:most].tolist()]
    return Pieces(texts + [f"… {len(ids) - most:,} more"] * (len(ids) > most), list(marked))


def _ids(ids: Ints) -> str:
    return " ".join(map(str, ids[:TOKENS_SHOWN].tolist())) + " …" * (len(ids) > TOKENS_SHOWN)


def _literally(text: str) -> Literally:
    return Literally(text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]}…")


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _more(count: int, what: str) -> list[Block]:
    return [Text(f"And {_counted(count, f'more {what}')}, which the JSON form lists.", "quiet")] * (count > 0)
