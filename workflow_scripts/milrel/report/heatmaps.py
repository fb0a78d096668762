"""Heatmaps coloured by each tile's rank within its slide, which is all that the corrected protocol rates."""

import cv2
import numpy as np
import shapely
from matplotlib import colormaps

from milrel.figures.tile_image import paint, rank_shades, tile_index_image
from milrel.storage.tiles import Tiles

PALETTE = colormaps["viridis"](np.arange(256), bytes=True)[:, :3]
OPACITY = 0.6
_BLANK_SIDE = 1536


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
    ranks = rank_shades(scores)
    colours = paint(index_image, PALETTE[np.rint(255 * np.nan_to_num(ranks)).astype(int)], 0)
    tinted = cv2.addWeighted(colours, OPACITY, background, 1 - OPACITY, 0)
    return cv2.copyTo(tinted, paint(index_image, ~np.isnan(ranks), False).view(np.uint8), background.copy())
