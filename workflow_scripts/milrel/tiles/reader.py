"""The pixels of a slide's tiles, as an encoder is given them."""

import math
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from milrel.hardware.heap import reuse_freed_memory
from milrel.slides.base import LEVEL_TOLERANCE
from milrel.slides.opening import open_slide
from milrel.slides.pixels import resample
from milrel.storage.tiles import Tiles


class TileReader:
    """A context manager over one slide. Several threads may call `read` at once."""

    def __init__(self, path: Path, tiles: Tiles) -> None:
        reuse_freed_memory()  # else a fifth of the time goes on page faults
        cv2.setNumThreads(1)  # its pool would compete with the threads that read
        self._slide = open_slide(path)
        self._size = (tiles.patch_size, tiles.patch_size)
        wanted = tiles.patch_size_level0 / tiles.patch_size
        self.level = self._slide.coarsest_level(wanted)
        downsample = self._slide.downsamples[self.level]
        is_native = math.isclose(downsample, wanted, rel_tol=LEVEL_TOLERANCE)
        side = tiles.patch_size if is_native else round(tiles.patch_size_level0 / downsample)
        self.size_in_level = (side, side)
        # OpenSlide blurs a read that starts between a level's pixels, so start as near to one as can be.
        self.corners = np.rint(np.rint(tiles.coords / downsample) * downsample).astype(np.int64)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._slide.close()

    def read(self, index: int) -> np.ndarray:
        """Tile `index`, as (patch_size, patch_size, 3) uint8 RGB."""
        x, y = self.corners[index].tolist()
        return resample(self._slide.read((x, y), self.level, self.size_in_level), self._size)
