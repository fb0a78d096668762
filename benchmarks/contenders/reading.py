"""From a slide file to the pixels of its tiles. The unit is the tile.

All are handed the same tiles of the same level, and each is held to as many cores as it has threads.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from contenders import Work

Read = Callable[[int], np.ndarray]
Plan = dict[str, Any]  # `inputs.reading_plan`

_BATCH = 8


def milrel_tiles(scratch: Path, cores: int, plan: Plan, threads: int = 1) -> Work:
    return _pass(_milrel, plan, threads)


def single_thread(scratch: Path, cores: int, plan: Plan) -> Work:
    return _pass(_milrel, plan, 1)


def openslide_tiles(scratch: Path, cores: int, plan: Plan) -> Work:
    """milrel's own way of reading through OpenSlide, which serves the formats that it does not decode."""
    return _pass(_openslide, plan, 1)


def fastslide_tiles(scratch: Path, cores: int, plan: Plan) -> Work:
    """With its own defaults."""
    return _pass(_fastslide, plan, 1)


def differing_tiles(plan: Plan) -> int:
    """How many of milrel's tiles are not OpenSlide's in every value."""
    ours, theirs = _milrel(plan), _openslide(plan)
    return sum(not np.array_equal(ours(index), theirs(index)) for index in range(len(plan["coords"])))


def _pass(open_reader: Callable[[Plan], Read], plan: Plan, threads: int) -> Work:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    indices = range(len(plan["coords"]))
    batches = [indices[start : start + _BATCH] for start in indices[::_BATCH]]

    def one_pass() -> int:
        read = open_reader(plan)  # anew, so that nothing is left in a cache
        with ThreadPoolExecutor(threads) as pool:
            return sum(pool.map(lambda batch: len([read(index) for index in batch]), batches))

    return one_pass


def _milrel(plan: Plan) -> Read:
    from milrel.storage.tiles import Tiles
    from milrel.tiles.reader import TileReader

    return TileReader(Path(plan["file"]), Tiles(np.array(plan["coords"]), plan["size"], plan["side"])).read


def _openslide(plan: Plan) -> Read:
    from openslide import OpenSlide

    from milrel.slides.openslide_file import read_region
    from milrel.slides.pixels import resample, whiten_black_areas

    slide = OpenSlide(plan["file"])

    def read(index: int) -> np.ndarray:
        rgb = read_region(slide, plan["corners"][index], plan["level"], plan["size_in_level"])
        whiten_black_areas(rgb)
        return resample(rgb, (plan["size"], plan["size"]))

    return read


def _fastslide(plan: Plan) -> Read:
    from fastslide import FastSlide

    slide, level, size = FastSlide.from_file_path(plan["file"]), plan["level"], (plan["size"], plan["size"])
    corners = np.rint(np.divide(plan["corners"], slide.level_downsamples[level])).astype(int).tolist()

    def read(index: int) -> np.ndarray:
        rgb = slide.read_region(tuple(corners[index]), level, tuple(plan["size_in_level"])).numpy()
        return rgb if rgb.shape[:2] == size else cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)

    return read
