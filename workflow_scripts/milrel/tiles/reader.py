"""The pixels of a slide's tiles, as an encoder is given them."""

import math
from pathlib import Path
from typing import Self

import numpy as np

from milrel.errors import InputError
from milrel.storage.tiles import Tiles
from milrel.tiles.pixels import LEVEL_TOLERANCE, coarsest_level, open_slide, read_rgb, resample


class TileReader:
    """A context manager over one slide. Several threads may call `read` at once."""

    def __init__(self, path: Path, tiles: Tiles) -> None:
        self._path = path
        self._slide = open_slide(path)
        self._size = (tiles.patch_size, tiles.patch_size)
        wanted = tiles.patch_size_level0 / tiles.patch_size
        self._level = coarsest_level(self._slide, wanted)
        downsample = self._slide.level_downsamples[self._level]
        is_native = math.isclose(downsample, wanted, rel_tol=LEVEL_TOLERANCE)
        side = tiles.patch_size if is_native else round(tiles.patch_size_level0 / downsample)
        self._size_in_level = (side, side)
        # OpenSlide blurs a read that starts between a level's pixels, so start as near to one as can be.
        self._corners = np.rint(np.rint(tiles.coords / downsample) * downsample).astype(np.int64)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._slide.close()

    def read(self, index: int) -> np.ndarray:
        """Tile `index`, as (patch_size, patch_size, 3) uint8 RGB."""
        x, y = self._corners[index].tolist()
        try:
            rgb = read_rgb(self._slide, self._path, (x, y), self._level, self._size_in_level)
        except InputError:
            # A failed read breaks the handle for every thread. A new one tells if this tile is at fault.
            with open_slide(self._path) as slide:
                rgb = read_rgb(slide, self._path, (x, y), self._level, self._size_in_level)
        return resample(rgb, self._size)
