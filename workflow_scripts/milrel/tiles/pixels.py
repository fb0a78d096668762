"""Opening a slide and reading RGB pixels from it."""

import ctypes
from pathlib import Path

import cv2
import numpy as np
from openslide import OpenSlide, OpenSlideError, OpenSlideUnsupportedFormatError, lowlevel

from milrel.errors import InputError

# Levels have whole sizes, so their downsamples come out as 3.9999 or 4.0003.
LEVEL_TOLERANCE = 0.01

_BLACK = 6  # JPEG leaves an unscanned area within this of zero
_BLACK_AREA = np.ones((15, 15), np.uint8)  # wider than a dark nucleus or a grain of pigment
_BLACK_AREA_WITH_FRINGE = np.ones((19, 19), np.uint8)


def open_slide(path: Path) -> OpenSlide:
    try:
        path.open("rb").close()  # OpenSlide gives one message for missing, forbidden and foreign files
        return OpenSlide(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror})") from error
    except OpenSlideUnsupportedFormatError as error:
        raise InputError(
            f"{path}: not a slide that OpenSlide reads; it is cut short, or in another format "
            "(convert that to a tiled pyramidal TIFF)"
        ) from error
    except OpenSlideError as error:
        raise InputError(f"{path}: cannot be opened ({error})") from error


def coarsest_level(slide: OpenSlide, downsample: float) -> int:
    """The cheapest level that holds all the detail of `downsample`."""
    return slide.get_best_level_for_downsample(downsample * (1 + LEVEL_TOLERANCE))


def read_rgb(
    slide: OpenSlide, path: Path, corner: tuple[int, int], level: int, size: tuple[int, int]
) -> np.ndarray:
    """`size` pixels of `level` from the level-0 `corner`. Whatever was not scanned is white."""
    # `read_region` wraps this call in a Pillow image, whose copies hold the GIL and so hold up other readers.
    bgra = np.empty((size[1], size[0], 4), np.uint8)
    pixels = (ctypes.c_uint32 * (size[0] * size[1])).from_buffer(bgra.data)
    try:
        lowlevel._read_region(slide._osr, pixels, *corner, level, *size)
    except OpenSlideError as error:
        raise InputError(
            f"{path}: cannot be read at x={corner[0]}, y={corner[1]}, level {level} ({error})"
        ) from error
    rgb = cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGB)
    alpha = cv2.extractChannel(bgra, 3)
    if alpha.min() < 255:  # the colours are premultiplied, so adding what is missing lays them over white
        rgb = cv2.add(rgb, cv2.cvtColor(255 - alpha, cv2.COLOR_GRAY2RGB))
    _whiten_black_areas(rgb)
    return rgb


def _whiten_black_areas(rgb: np.ndarray) -> None:
    # Any such area has a pixel on this lattice, so most pictures are cleared at a glance.
    if not (rgb[::7, ::7, 0] <= _BLACK).any():
        return
    black = cv2.inRange(rgb, np.zeros(3), np.full(3, float(_BLACK)))
    areas = cv2.dilate(cv2.erode(black, _BLACK_AREA), _BLACK_AREA_WITH_FRINGE)
    cv2.bitwise_or(rgb, cv2.cvtColor(areas, cv2.COLOR_GRAY2RGB), dst=rgb)


def resample(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`image` at the width and height `size`, each new pixel the mean of the area that it covers."""
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
