"""Files and folders as tiles, each as large as its tokens."""

import posixpath
from collections import Counter
from typing import NamedTuple

from explorer.analysis.files import FileCounts
from explorer.core.wording import counted
from explorer.ui.framework.nodes import Node, chart, chart_text

#: Smaller files would be specks. Each folder's are drawn as one tile.
DRAWN_FILES = 1000
SHADES = ("#1aa3d1", "#e8930c", "#3aa76d", "#a371e0", "#e0608a", "#7f8fa6")


class Tile(NamedTuple):
    id: str
    parent: str
    label: str
    tokens: int
    #: A file's place in the counts. A tile without one zooms when it is clicked.
    file: int | None = None


def treemap(counts: FileCounts, click: str) -> Node:
    """A click on a file calls `click` with its place in `counts.files`."""
    tiles = tiles_of(counts)
    root = next(tile for tile in tiles if not tile.parent)
    trace = {
        "type": "treemap",
        "ids": [tile.id for tile in tiles],
        "parents": [tile.parent for tile in tiles],
        "labels": [chart_text(_heading(tile, root)) for tile in tiles],
        "text": [chart_text(tile.label) for tile in tiles],
        "values": [tile.tokens for tile in tiles],
        "customdata": [tile.file for tile in tiles],
        "branchvalues": "total",
        "maxdepth": 4,
        "texttemplate": "%{text}<br>%{value:,}",
        "hovertemplate": "%{text}: %{value:,} tokens, %{percentRoot:.1%}<extra></extra>",
        "textfont": {"color": "var(--text)"},
        "marker": {"colors": _colours(tiles), "line": {"color": "var(--ground)", "width": 1}},
        "tiling": {"pad": 1},
        "pathbar": {"visible": False},
    }
    layout = {"height": 450, "margin": {"l": 0, "r": 0, "t": 0, "b": 0}, "uniformtext": {"minsize": 10, "mode": "hide"}}
    return chart("corpus treemap", "Each file's and folder's share of the tokens", [trace], layout, click=click)


def _heading(tile: Tile, root: Tile) -> str:
    """What stands above a folder's tiles. Only those at the top level have room for their share."""
    share = tile.tokens / max(root.tokens, 1)
    return f"{tile.label} {share:.0%}" if tile.parent == root.id and share >= 0.01 else tile.label


def tiles_of(counts: FileCounts) -> list[Tile]:
    """Ids are paths. A folder's ends in a slash, and the one that holds all others is "/"."""
    tiles: list[Tile] = []
    folders, small_tokens, small_files = Counter[str](), Counter[str](), Counter[str]()
    for index, file in enumerate(counts.files):
        folder = _parent(file.path)
        if index < DRAWN_FILES:
            tiles.append(Tile(file.path, folder, posixpath.basename(file.path), file.count, index))
        else:
            small_tokens[folder] += file.count
            small_files[folder] += 1
        while folder != "/":
            folders[folder] += file.count
            folder = _parent(folder)
    for folder, tokens in small_tokens.items():
        tiles.append(Tile(folder + "/", folder, counted(small_files[folder], "smaller file"), tokens))
    tiles += [Tile(path, _parent(path), posixpath.basename(path[:-1]) + "/", total) for path, total in folders.items()]
    top = [tile for tile in tiles if tile.parent == "/"]
    if len(top) == 1:
        return [tile._replace(parent="") if tile is top[0] else tile for tile in tiles]
    return [*tiles, Tile("/", "", "All files", counts.count)]


def _parent(path: str) -> str:
    return posixpath.dirname(path.removesuffix("/")).rstrip("/") + "/"


def _colours(tiles: list[Tile]) -> list[str]:
    """A translucent shade for each tile of the top level and all inside it, which suits both themes."""
    parents = {tile.id: tile.parent for tile in tiles}
    shades: dict[str, str] = {}
    colours = []
    for tile in tiles:
        top = tile.id
        while parents.get(parents[top]):
            top = parents[top]
        shade = shades.setdefault(top, SHADES[len(shades) % len(SHADES)]) if tile.parent else SHADES[-1]
        red, green, blue = bytes.fromhex(shade[1:])
        colours.append(f"rgba({red},{green},{blue},0.16)")
    return colours
