"""Draw a report's blocks on the page."""

from collections.abc import Iterable

from explorer.reports.blocks import Block, Cell, Code, Facts, Heading, Literally, Pieces, Table, Text, Tree, plain
from explorer.ui.framework.nodes import Child, Node, h, notice
from explorer.ui.widgets.glyphs import drawn


def report(blocks: Iterable[Block]) -> Node:
    return h(".report", map(_block, blocks))


def cell(value: Cell | Literally | Pieces) -> Child:
    if isinstance(value, Literally):
        return h("bdi.literal", drawn(value.text, whitespace=True, one_line=True))
    if isinstance(value, Pieces):
        boxes = (
            h("bdi.piece.marked" if index in value.marked else "bdi.piece", drawn(text, whitespace=True, one_line=True))
            for index, text in enumerate(value.texts)
        )
        return h("span.pieces", boxes)
    return plain(value)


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
        case Table(columns, rows):
            looks = [
                ".number" if any(isinstance(row[n], int | float) for row in rows) else "" for n in range(len(columns))
            ]
            head = h("tr", (h(f"th{look}", name, scope="col") for look, name in zip(looks, columns, strict=True)))
            body = (h("tr", (h(f"td{look}", cell(v)) for look, v in zip(looks, row, strict=True))) for row in rows)
            return h(".table", h("table", h("thead", head), h("tbody", body)), tabindex=0)
        case Tree():
            return h(".tree", _branch(block), tabindex=0)


def _branch(tree: Tree) -> Node:
    label = h(".knot", cell(Pieces([tree.text])), h("small", tree.detail))
    return h(".branch", label, bool(tree.children) and h(".twigs", map(_branch, tree.children)))
