"""The picture by which a user checks a slide's tiling."""

import cv2
import numpy as np

from milrel.storage.tiles import Tiles
from milrel.tiles.pixels import resample

_GRID_COLOUR = (40, 40, 40)
_OUTLINE_COLOUR = (0, 170, 60)


def draw_thumbnail(overview: np.ndarray, tiles: Tiles, tissue: np.ndarray | None = None) -> np.ndarray:
    """`overview` with the edges of the tiles and, if there is a `tissue` mask, its outline."""
    height, width = overview.shape[:2]
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * tiles.patch_size_level0
    corners = np.rint((tiles.coords[:, None] + square) * np.divide((width, height), tiles.extent))
    gridded = cv2.polylines(overview.copy(), list(corners.astype(np.int32)), True, _GRID_COLOUR)
    # On a large slide the lines are a few pixels apart, and solid ones would hide the tissue.
    thumbnail = cv2.addWeighted(overview, 0.5, gridded, 0.5, 0)
    if tissue is not None:
        inside = cv2.threshold(resample(tissue, (width, height)), 127, 255, cv2.THRESH_BINARY)[1]
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(thumbnail, outlines, -1, _OUTLINE_COLOUR, 2)
    return thumbnail
