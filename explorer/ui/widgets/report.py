"""Draw a report's blocks on the page."""

from collections.abc import Iterable

from explorer.reports.blocks import Block, Code, Facts, Heading, Pieces, Table, Text, Tree
from explorer.ui.framework.nodes import Node, h, notice
from explorer.ui.widgets.table import cell, fixed_table


def report(blocks: Iterable[Block]) -> Node:
    return h(".report", map(_block, blocks))


def _block(block: Block) -> Node:
    match block:
        case Heading(text):
            return h("h2", text)
        case Text(text, tone):
            return h(f"p.{tone}-text", text) if tone in ("plain", "quiet") else notice(text, tone=tone)
        case Code(text):
            return h("pre", text, tabindex=0)
        case Facts(rows):
            return h("dl", ((h("dt", label), h("dd", cell(value))) for label, value in rows))
        case Table():
            return fixed_table(block)
        case Tree():
            return h(".tree", _branch(block), tabindex=0)


def _branch(tree: Tree) -> Node:
    label = h(".tree-node", cell(Pieces([tree.text])), h("small", tree.detail))
    return h(".branch", label, bool(tree.children) and h(".children", map(_branch, tree.children)))
