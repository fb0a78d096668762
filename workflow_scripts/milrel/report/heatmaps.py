"""Heatmaps coloured by each tile's rank within its slide, which is all that the corrected protocol rates."""

import cv2
import numpy as np
import shapely
from matplotlib import colormaps

from milrel.paper.heatmap import paint, tile_index_image
from milrel.storage.tiles import Tiles

PALETTE = colormaps["viridis"](np.arange(256), bytes=True)[:, :3]
OPACITY = 0.6
_BLANK_SIDE = 1536


def ranks_from_top(scores: np.ndarray) -> np.ndarray:
    """How many tiles score at least as high as each. Ties rank last, so constant scores single out none."""
    _, group, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    return np.cumsum(sizes[::-1])[::-1][group]


def relative_ranks(scores: np.ndarray) -> np.ndarray:
    """The share of the other tiles that score lower than each: 0 for the lowest and 1 for the highest."""
    return (len(scores) - ranks_from_top(scores)) / max(1, len(scores) - 1)


def outline_rings(region: shapely.Geometry, tolerance: float) -> list[np.ndarray]:
    """The (n, 2) points of each edge of `region`, holes included, true to within `tolerance`."""
    rings = shapely.get_rings(shapely.get_parts(shapely.simplify(region, tolerance)))
    return [shapely.get_coordinates(ring) for ring in rings]


def blank_canvas(tiles: Tiles) -> np.ndarray:
    """What stands in for the overview of a slide that is known only by its features."""
    width, height = np.ceil(np.multiply(tiles.extent, _BLANK_SIDE / max(tiles.extent))).astype(int)
    return np.full((height, width, 3), 255, np.uint8)


def draw_heatmap(background: np.ndarray, tiles: Tiles, scores: np.ndarray) -> np.ndarray:
    """`background` spans `tiles.extent`."""
    height, width = background.shape[:2]
    index_image = tile_index_image(tiles, (width, height))
    levels = np.rint(255 * relative_ranks(scores)).astype(int)
    tinted = cv2.addWeighted(paint(index_image, PALETTE[levels], 0), OPACITY, background, 1 - OPACITY, 0)
    return cv2.copyTo(tinted, (index_image >= 0).view(np.uint8), background.copy())


def draw_outline(picture: np.ndarray, tiles: Tiles, region: shapely.Geometry) -> np.ndarray:
    """Black on white, which shows on tissue and on every colour of the heatmap."""
    scale = np.divide(picture.shape[1::-1], tiles.extent)
    rings = [
        np.rint(ring * scale - 0.5).astype(np.int32) for ring in outline_rings(region, 0.5 / scale.max())
    ]
    cased = cv2.polylines(picture.copy(), rings, True, (255, 255, 255), 4, cv2.LINE_AA)
    return cv2.polylines(cased, rings, True, (0, 0, 0), 2, cv2.LINE_AA)
