"""The formats that OpenSlide reads. It decides what the pixels are, even where it does not decode them."""

import ctypes
from contextlib import ExitStack, suppress
from pathlib import Path

import cv2
import numpy as np
import openslide
from openslide import OpenSlide, OpenSlideCache, OpenSlideError, lowlevel
from tifffile import TiffFile

from milrel.slides import direct
from milrel.slides.base import DAMAGE, Point, Scale, Size, SlideFile
from milrel.slides.pixels import over_white
from milrel.slides.segments import CACHE_BYTES, Segments, require_decodable
from milrel.units import MicronsPerPixel


class OpenSlideFile(SlideFile):
    def __init__(self, path: Path, scale: Scale | None = None) -> None:
        """`scale` overrides OpenSlide's."""
        self._files = ExitStack()
        self._slide = slide = self._files.enter_context(OpenSlide(path))
        slide.set_cache(OpenSlideCache(CACHE_BYTES))
        properties = dict(slide.properties)
        for level in range(slide.level_count):  # OpenSlide ends the process if a tile does not fit in memory
            sides = (
                properties.get(f"openslide.level[{level}].tile-{side}", 0) for side in ("width", "height")
            )
            require_decodable(path, *map(int, sides))
        super().__init__(
            path, slide.dimensions, slide.level_downsamples, scale or _scale(properties), properties
        )
        self._direct: dict[int, Segments] = {}
        if properties[openslide.PROPERTY_NAME_VENDOR] in direct.VENDORS:
            with suppress(*DAMAGE):
                self._direct = direct.direct_levels(slide, self._files.enter_context(TiffFile(path)))

    def _read(self, corner: Point, level: int, size: Size) -> np.ndarray:
        if level in self._direct and min(corner) >= 0:
            downsample = self.downsamples[level]
            with suppress(*DAMAGE):
                return _read_at(self._direct[level], corner[0] / downsample, corner[1] / downsample, size)
        with suppress(OpenSlideError):
            return read_region(self._slide, corner, level, size)
        # A failed read breaks the handle for every thread. A new one tells if this region is at fault.
        try:
            with OpenSlide(self.path) as slide:
                return read_region(slide, corner, level, size)
        except OpenSlideError as error:
            raise ValueError(error) from error

    def close(self) -> None:
        self._files.close()


def _read_at(level: Segments, x: float, y: float, size: Size) -> np.ndarray:
    if round(x * 256) % 256 == round(y * 256) % 256 == 0:  # OpenSlide takes this for a whole pixel
        return level.read((round(x), round(y)), size)
    from milrel.slides.blending import read_between_pixels  # its compiler is slow to start

    return read_between_pixels(level, x, y, size)


def _scale(properties: dict[str, str]) -> Scale | None:
    across = MicronsPerPixel(float(properties.get(openslide.PROPERTY_NAME_MPP_X, 0)))
    down = MicronsPerPixel(float(properties.get(openslide.PROPERTY_NAME_MPP_Y, across)))
    return (across, down) if across else None


def read_region(slide: OpenSlide, corner: Point, level: int, size: Size) -> np.ndarray:
    # `read_region` wraps this call in a Pillow image, whose copies hold the GIL and so hold up other readers.
    bgra = np.empty((size[1], size[0], 4), np.uint8)
    pixels = (ctypes.c_uint32 * (size[0] * size[1])).from_buffer(bgra.data)
    lowlevel._read_region(slide._osr, pixels, *corner, level, *size)
    return over_white(cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGB), cv2.extractChannel(bgra, 3))
