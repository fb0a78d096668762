"""Tile scores as a picture of a slide."""

import numpy as np

from milrel.storage.tiles import Tiles

NO_TILE = -1


def tile_index_image(tiles: Tiles, size: tuple[int, int]) -> np.ndarray:
    """(height, width) int32 spanning `tiles.extent`: the tile at each pixel's centre, or `NO_TILE`.

    It depends on no score, so one serves every model. A tile smaller than a pixel still gets one. Where
    tiles overlap, each pixel shows the one furthest down and to the right, whatever their order.
    """
    scale = np.divide(size, tiles.extent)
    first = np.minimum(np.ceil(tiles.coords * scale - 0.5).astype(int), np.subtract(size, 1))
    past = np.maximum(np.ceil((tiles.coords + tiles.patch_size_level0) * scale - 0.5).astype(int), first + 1)
    boxes = np.hstack([first, past]).clip(min=0).tolist()

    image = np.full(size[::-1], NO_TILE, np.int32)
    for tile in np.lexsort(tiles.coords.T).tolist():
        left, top, right, bottom = boxes[tile]
        image[top:bottom, left:right] = tile
    return image


def paint(index_image: np.ndarray, values: np.ndarray, background: float = np.nan) -> np.ndarray:
    """Each pixel of `index_image` as its tile's entry of `values`, be that a number or a colour."""
    # NO_TILE indexes the last entry.
    return np.concatenate([values, np.full_like(values[:1], background)])[index_image]


def stretch(scores: np.ndarray) -> np.ndarray:
    """`scores` moved linearly onto 0 to 1. Constant scores single out no tile, and become 0."""
    scores = scores.astype(np.float64)
    return (scores - scores.min()) / (np.ptp(scores) or 1)


def ranks_from_top(scores: np.ndarray) -> np.ndarray:
    """How many tiles score at least as high as each. Ties rank last, so constant scores single out none.

    A tile without a score (NaN) gets 0.
    """
    is_scored = ~np.isnan(scores)
    _, group, sizes = np.unique(scores[is_scored], return_inverse=True, return_counts=True)
    ranks = np.zeros(len(scores), np.int64)
    ranks[is_scored] = np.cumsum(sizes[::-1])[::-1][group]
    return ranks


def relative_ranks(scores: np.ndarray) -> np.ndarray:
    """The share of the other tiles that score lower than each: 0 for the lowest and 1 for the highest."""
    ranks = ranks_from_top(scores)
    scored = np.count_nonzero(ranks)
    return np.where(ranks, (scored - ranks) / max(1, scored - 1), np.nan)


def rank_shades(scores: np.ndarray) -> np.ndarray:
    """Ranks as places on a colour bar. The best tiles reach its top, however many of them tie."""
    ranks = relative_ranks(scores)
    return ranks / (np.nanmax(ranks, initial=0) or 1)
