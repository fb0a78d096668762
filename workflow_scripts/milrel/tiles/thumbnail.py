"""The picture by which a user checks a slide's tiling."""

import cv2
import numpy as np

from milrel.storage.tiles import Tiles

_GRID_COLOUR = (40, 40, 40)
_OUTLINE_COLOUR = (0, 170, 60)
_TILES_AT_ONCE = 10_000  # OpenCV takes about a kilobyte for each shape


def draw_thumbnail(overview: np.ndarray, tiles: Tiles, tissue: np.ndarray | None = None) -> np.ndarray:
    """`overview` with the edges of the tiles and, if there is a `tissue` mask, its outline."""
    height, width = overview.shape[:2]
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * tiles.patch_size_level0
    scale = np.divide((width, height), tiles.extent)
    gridded = overview.copy()
    for start in range(0, len(tiles), _TILES_AT_ONCE):
        corners = np.rint((tiles.coords[start : start + _TILES_AT_ONCE, None] + square) * scale)
        cv2.polylines(gridded, list(corners.astype(np.int32)), True, _GRID_COLOUR)
    # On a large slide the lines are a few pixels apart, and solid ones would hide the tissue.
    thumbnail = cv2.addWeighted(overview, 0.5, gridded, 0.5, 0)
    if tissue is not None:
        inside = cv2.threshold(cv2.resize(tissue, (width, height)), 127, 255, cv2.THRESH_BINARY)[1]
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(thumbnail, outlines, -1, _OUTLINE_COLOUR, 2)
    return thumbnail
