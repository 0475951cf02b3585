"""How each family of models scales an image, and cuts it into patches or tiles. Grids are (rows, columns).

The arithmetic is the processors' own, floating point included: a size on the edge of a patch must round their way.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

Grid = tuple[int, int]
#: Idefics3 and SmolVLM never scale an image past this many pixels a side.
LONGEST_IDEFICS_SIDE = 4096


def within_area(width: int, height: int, cell: int, least: int, most: int, *, frames: int = 1) -> Grid:
    """Qwen-VL: the nearest whole cells, scaled if their pixels in all `frames` are not from `least` to `most`.

    >>> within_area(1920, 1080, 28, 3136, 1003520)
    (26, 47)
    """
    rows, columns = round(height / cell), round(width / cell)
    pixels = frames * rows * columns * cell**2
    if pixels > most:
        shrink = math.sqrt(frames * height * width / most)
        return max(math.floor(height / shrink / cell), 1), max(math.floor(width / shrink / cell), 1)
    if pixels < least:
        grow = math.sqrt(least / (frames * height * width))
        return math.ceil(height * grow / cell), math.ceil(width * grow / cell)
    return rows, columns


def filling_budget(width: int, height: int, cell: int, cells: int) -> Grid:
    """Gemma 4: the largest grid of the image's shape that has at most `cells` cells.

    >>> filling_budget(1920, 1080, 48, 280)
    (12, 22)
    """
    scale = math.sqrt(cells * cell**2 / (height * width))
    rows, columns = math.floor(scale * height / cell), math.floor(scale * width / cell)
    if rows == 0:
        return 1, min(width // height, cells)
    if columns == 0:
        return min(height // width, cells), 1
    return rows, columns


def within_side(width: int, height: int, cell: int, longest: int, *, rounds: bool = False) -> Grid:
    """Pixtral: the cells that cover the image, shrunk to `longest`. mistral-common `rounds`, and transformers floors.

    >>> within_side(1920, 1080, 16, 1024)
    (36, 64)
    """
    shrink = max(height / longest, width / longest)
    if shrink > 1:
        whole = round if rounds else math.floor
        width, height = max(whole(width / shrink), 1), max(whole(height / shrink), 1)
    return math.ceil(height / cell), math.ceil(width / cell)


def scaled_to_side(width: int, height: int, longest: int) -> tuple[int, int]:
    """Idefics3: the width and height at which the longer side is `longest`, and the other is even.

    >>> scaled_to_side(1000, 333, 2048)
    (2048, 682)
    """
    width, height = _with_longer_side(width, height, longest)
    if width >= height:
        height = max(height + height % 2, 1)
    else:
        width = max(width + width % 2, 1)
    if max(width, height) > LONGEST_IDEFICS_SIDE:
        width, height = _with_longer_side(width, height, LONGEST_IDEFICS_SIDE)
    return max(width, 1), max(height, 1)


def covering_tiles(width: int, height: int, tile: int) -> Grid:
    """Idefics3: the longer side grows to whole tiles, and the other follows and is rounded up.

    >>> covering_tiles(2048, 682, 512)
    (2, 4)
    """
    width, height = _with_longer_side(width, height, math.ceil(max(width, height) / tile) * tile)
    return math.ceil(height / tile), math.ceil(width / tile)


def _with_longer_side(width: int, height: int, side: int) -> tuple[int, int]:
    aspect = width / height
    if width >= height:
        return side, int(side / aspect)
    return int(side * aspect), side


def closest_shape(width: int, height: int, tile_area: int, least: int, most: int) -> Grid:
    """InternVL: the grid nearest to the image's shape. Of equals, the larger if the image half fills it.

    >>> closest_shape(1920, 1080, 448 * 448, 1, 12)
    (2, 4)
    """
    best, best_gap = (1, 1), math.inf
    for rows, columns in sorted(_grids(most), key=lambda grid: (grid[0] * grid[1], grid[1])):
        gap = abs(width / height - columns / rows)
        half_filled = width * height > 0.5 * tile_area * rows * columns
        if rows * columns >= least and (gap < best_gap or (gap == best_gap and half_filled)):
            best, best_gap = (rows, columns), gap
    return best


def least_scaling(width: int, height: int, tile: int, most: int, *, largest: bool) -> Grid:
    """Llama 4: the grid that enlarges the image least (or most, if `largest`), or else shrinks it least.

    >>> least_scaling(1920, 1080, 336, 16, largest=False)
    (3, 5)
    """
    scales = {grid: min(Fraction(grid[0] * tile, height), Fraction(grid[1] * tile, width)) for grid in _grids(most)}
    enlarging = [scale for scale in scales.values() if scale >= 1]
    chosen = min(enlarging) if enlarging and not largest else max(scales.values())
    return min((grid for grid, scale in scales.items() if scale == chosen), key=math.prod)


def _grids(most: int) -> list[Grid]:
    return [(rows, columns) for rows in range(1, most + 1) for columns in range(1, most // rows + 1)]


def best_canvas(width: int, height: int, canvases: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """LLaVA-NeXT: of these (height, width), the one that keeps the most pixels, and then wastes the fewest."""

    def merit(canvas: tuple[int, int]) -> tuple[int, int]:
        scale = min(canvas[1] / width, canvas[0] / height)
        kept = min(int(width * scale) * int(height * scale), width * height)
        return kept, kept - math.prod(canvas)

    return max(canvases, key=merit)


def less_padding(width: int, height: int, rows: int, columns: int) -> Grid:
    """LLaVA-NeXT: a grid of patches, less those that hold only the padding around the image.

    >>> less_padding(1000, 250, 24, 48)
    (12, 48)
    """
    if width / height > columns / rows:
        padding = (rows - int(round(height * (columns / width), 7))) // 2
        return rows - 2 * padding, columns
    padding = (columns - int(round(width * (rows / height), 7))) // 2
    return rows, columns - 2 * padding
