"""A region that starts between a level's pixels, with exactly the values that OpenSlide gives it.

Features must not depend on which of the two read a tile. OpenSlide paints each stored tile by itself, the
last first, interpolating in float32 and adding to an 8-bit canvas. So the order of every sum here matters.
The loops are compiled: as array operations they take longer than decoding, and hold up other threads.
"""

import math

import numba
import numpy as np

from milrel.slides.base import Size
from milrel.slides.segments import Segments

_ZERO, _ONE, _BRIGHTEST, _LEVELS = (np.float32(each) for each in (0, 1, 255, 256))
_STEP = _ONE / _BRIGHTEST


def read_between_pixels(level: Segments, x: float, y: float, size: Size) -> np.ndarray:
    """`size` RGB pixels from the point `x`, `y` of the level."""
    left, top = math.floor(x), math.floor(y)
    right, below = (round(each % 1 * 65536) / 65536 for each in (x, y))
    # Of a pixel's four neighbours, along rows.
    weights = np.array([down * across for down in (1 - below, below) for across in (1 - right, right)], "f")
    window = level.read((left, top), (size[0] + 1, size[1] + 1), overlaps=True).reshape(size[1] + 1, -1)
    region = np.empty((size[1], 3 * size[0]), np.uint8)
    _blend(region, window, weights, (left, top), level.segment_size, level.size)
    return region.reshape(size[1], size[0], 3)


@numba.njit(inline="always")
def _interpolate_row(row: np.ndarray, upper: np.ndarray, lower: np.ndarray, weights: np.ndarray) -> None:
    """Right for each pixel whose four neighbours lie in one stored tile."""
    first, second, third, fourth = weights[0], weights[1], weights[2], weights[3]
    scale = _LEVELS * min(_ONE / (first + second + third + fourth), _ONE)
    for at in range(len(row)):
        total = upper[at] * _STEP * first + upper[at + 3] * _STEP * second
        total = total + lower[at] * _STEP * third + lower[at + 3] * _STEP * fourth
        row[at] = min(np.int32(total * scale), np.int32(255))


@numba.njit(inline="always")
def _paint_sample(window: np.ndarray, y: int, at: int, weights: np.ndarray, seams: int, beyond: int) -> int:
    """One tile at a time. In `seams` and `beyond` (the level's edge), bit 0 is the right and bit 1 below."""
    colour = opacity = _ZERO
    for tile in range(3, -1, -1):
        paint = cover = _ZERO
        for neighbour in range(4):
            if neighbour & seams == tile and not neighbour & beyond:
                paint += window[y + (neighbour >> 1), at + 3 * (neighbour & 1)] * _STEP * weights[neighbour]
                cover += weights[neighbour]
        if cover > 0:
            room = min((_ONE - opacity * _STEP) / cover, _ONE)
            colour = min(np.floor((paint * room + colour * _STEP) * _LEVELS), _BRIGHTEST)
            opacity = min(np.floor((cover * room + opacity * _STEP) * _LEVELS), _BRIGHTEST)
    return int(min(colour + _BRIGHTEST - opacity, _BRIGHTEST))


@numba.njit(nogil=True, error_model="numpy")
def _blend(
    region: np.ndarray, window: np.ndarray, weights: np.ndarray, corner: Size, tile: Size, level: Size
) -> None:
    width = region.shape[1] // 3
    for y in range(len(region)):
        _interpolate_row(region[y], window[y], window[y + 1], weights)
        below = corner[1] + y + 1
        is_last_row = below % tile[1] == 0 or below == level[1]
        x = 0
        while x < width:
            right = corner[0] + x + 1
            is_last_column = right % tile[0] == 0 or right == level[0]
            if is_last_row or is_last_column:
                seams, beyond = (
                    is_last_column + 2 * is_last_row,
                    (right >= level[0]) + 2 * (below >= level[1]),
                )
                for at in range(3 * x, 3 * x + 3):
                    region[y, at] = _paint_sample(window, y, at, weights, seams, beyond)
                x += 1
            else:  # on to the next seam
                x += min(tile[0] - right % tile[0], abs(level[0] - right))
