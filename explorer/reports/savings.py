"""What each rewrite of a text would save."""

from collections.abc import Sequence
from typing import Any

from explorer.analysis.savings import Saving
from explorer.reports.blocks import Block, Table, Text

NOTHING_SAVES = "No rewrite of its JSON, whitespace, invisible characters or accents saves a token."
EACH_ALONE = "Each rewrite is measured on its own, so the savings don't add up."


def savings_json(found: Sequence[Saving]) -> dict[str, Any]:
    rows = [
        {"code": each.code, "title": each.title, "count": each.after, "saved": each.saved, "text": each.text}
        for each in found
    ]
    return {"savings": rows}


def savings_table(found: Sequence[Saving]) -> Table:
    rows = [(each.title, each.saved, 100 * each.saved / each.before, each.after) for each in found]
    return Table(["Rewrite", "Saves", "%", "Leaves"], rows)


def savings_report(found: Sequence[Saving]) -> list[Block]:
    if not found:
        return [Text(NOTHING_SAVES, "quiet")]
    if len(found) == 1:
        return [savings_table(found)]
    return [savings_table(found), Text(EACH_ALONE, "quiet")]
