"""An old text and a new one, under one tokenizer."""

from collections.abc import Sequence
from typing import Any

from explorer.analysis.two_texts import Hunk, TextChange, TextVersion
from explorer.core.wording import counted
from explorer.reports.blocks import Block, Facts, Heading, Table, Text
from explorer.reports.compare import named, shortened


def text_change_json(change: TextChange) -> dict[str, Any]:
    def side(version: TextVersion, tokens: slice) -> dict[str, Any]:
        start, end = version.span_of(tokens)
        place = {"index": tokens.start, "count": tokens.stop - tokens.start, "char_start": start, "char_end": end}
        return place | {"text": version.text[start:end]}

    return named(change.old.encoding.tokenizer) | {
        "as_chat": change.old.prompt is not None,
        "old": {"count": change.old.count},
        "new": {"count": change.new.count},
        "is_whole": change.is_whole,
        "change": change.change,
        "shared_prefix": change.shared_prefix,
        "hunks": [
            {"old": side(change.old, hunk.old), "new": side(change.new, hunk.new), "change": hunk.change}
            for hunk in change.hunks
        ],
        "remarks": remarks(change),
    }


def text_change_report(change: TextChange, *, top: int = 10) -> list[Block]:
    """`top` is how many hunks to list: the largest, in the order of the text."""
    facts = [
        ("Tokenizer", change.old.encoding.tokenizer.name),
        ("Old", _size(change.old)),
        ("New", _size(change.new)),
        ("Change", change_summary(change)),
        ("Shared prefix", f"{counted(change.shared_prefix, 'token')}, which a prompt cache can keep"),
    ]
    blocks: list[Block] = [Facts(facts), *(Text(remark, "quiet") for remark in remarks(change))]
    if not change.hunks:
        return [*blocks, Text("The tokens are the same.", "quiet")]
    largest = sorted(change.hunks, key=lambda hunk: -abs(hunk.change))
    listed, rest = sorted(largest[:top], key=lambda hunk: hunk.old.start), largest[top:]
    blocks += [Heading("Hunks"), hunks_table(change, listed)]
    if rest:
        total = signed(sum(hunk.change for hunk in rest))
        blocks.append(Text(f"And {counted(len(rest), 'smaller hunk')}, {total} in all. --top lists more.", "quiet"))
    return blocks


def _size(version: TextVersion) -> str:
    return counted(version.count, "token") if version.prompt is None else version.prompt.size


def hunks_table(change: TextChange, hunks: Sequence[Hunk]) -> Table:
    rows = [
        (
            hunk.old.start,
            shortened(change.old.text_of(hunk.old)),
            shortened(change.new.text_of(hunk.new)),
            hunk_counts(hunk),
            signed(hunk.change),
        )
        for hunk in hunks
    ]
    return Table(["At token", "Old", "New", "Tokens", "Change"], rows)


def hunk_counts(hunk: Hunk) -> str:
    return f"{hunk.old_count:,} → {hunk.new_count:,}"


def change_summary(change: TextChange) -> str:
    if not change.is_whole:
        return f"{signed(change.change)} in what can be counted"
    if change.change and change.old.count:
        return f"{signed(change.change)} ({change.change / change.old.count:+.1%})"
    return signed(change.change)


def remarks(change: TextChange) -> list[str]:
    """For two chat requests: what was compared, and each prompt's estimates and corrections."""
    if change.old.prompt is None or change.new.prompt is None:
        return []
    sentences = ["Both are chat requests, so their rendered prompts are compared."]
    if change.change_outside_hunks:
        sentences.append(f"{signed(change.change_outside_hunks)} of the change is in images and overhead, not in text.")
    return sentences + list(dict.fromkeys([*change.old.prompt.notes, *change.new.prompt.notes]))


def signed(number: int) -> str:
    """
    >>> signed(1200), signed(0), signed(-3)
    ('+1,200', '0', '-3')
    """
    return f"{number:+,}" if number else "0"
