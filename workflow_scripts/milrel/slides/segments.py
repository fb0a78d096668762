"""Regions of a picture that is stored in separately compressed segments: tiles, strips or one whole."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from milrel.errors import InputError
from milrel.slides.base import CONVERT, Point, Size
from milrel.slides.limits import MAX_PIXELS_AT_ONCE
from milrel.slides.pixels import as_rgb

CACHE_BYTES = 128 * 2**20  # a row of 240 px tiles across 180,000 px
_FEWEST_ROWS = 2048  # of pixels. With strips, every region of a row needs the same segments.


@dataclass(slots=True)
class _Segment:
    unread: int  # pixels
    pixels: np.ndarray | None = None
    decoding: threading.Lock = field(default_factory=threading.Lock)


class Segments:
    """Regions do not overlap, so a segment is kept until all of it has been read, and is decoded once.

    `decode` is given a segment's number, counted along rows of `columns`, and gives what `as_rgb` takes.
    """

    def __init__(
        self, size: Size, segment_size: Size, decode: Callable[[int], np.ndarray], columns: int = 1
    ) -> None:
        self.size = size
        self.segment_size = width, height = segment_size
        self._decode = decode
        self._columns = columns
        self._capacity = max(CACHE_BYTES // (3 * width * height), _FEWEST_ROWS // height + 2)
        self._cache: dict[int, _Segment] = {}
        self._caching = threading.Lock()

    def read(self, corner: Point, size: Size, overlaps: bool = False) -> np.ndarray:
        """RGB, and white beyond the edge. A region that `overlaps` its neighbours uses no segment up."""
        region = np.empty((size[1], size[0], 3), np.uint8)
        if min(corner) < 0 or corner[0] + size[0] > self.size[0] or corner[1] + size[1] > self.size[1]:
            region.fill(255)
        columns = list(self._parts(0, corner[0], size[0]))
        for row, height, from_rows, to_rows in self._parts(1, corner[1], size[1]):
            pieces = []
            for column, width, from_columns, to_columns in columns:
                shape = to_rows.stop - to_rows.start, to_columns.stop - to_columns.start
                used = 0 if overlaps else shape[0] * shape[1]
                piece = self._take(row * self._columns + column, width * height, used)[
                    from_rows, from_columns
                ]
                if piece.shape[:2] != shape:
                    raise ValueError("a tile or strip is smaller than its place")
                pieces.append(as_rgb(piece))
            if pieces:  # in one call, as after each a thread may have to wait for the GIL
                cv2.hconcat(pieces, region[to_rows, columns[0][3].start : columns[-1][3].stop])
        return region

    def _parts(self, axis: int, start: int, length: int) -> Iterator[tuple[int, int, slice, slice]]:
        """Each segment along a span: its number and length, and their common part in it and in the span."""
        step, position = self.segment_size[axis], max(start, 0)
        while position < min(start + length, self.size[axis]):
            number, inside = divmod(position, step)
            extent = min(step, self.size[axis] - number * step)
            common = min(extent - inside, start + length - position)
            yield (
                number,
                extent,
                slice(inside, inside + common),
                slice(position - start, position - start + common),
            )
            position += common

    def _take(self, number: int, area: int, used: int) -> np.ndarray:
        if used == area:  # no other region needs it
            return self._decode(number)
        with self._caching:
            segment = self._cache.pop(number, None) or _Segment(area)
            segment.unread -= used
            if segment.unread > 0:
                self._cache[number] = segment
                if len(self._cache) > self._capacity:  # those at the edge of the tissue are never used up
                    del self._cache[next(iter(self._cache))]
        with segment.decoding:
            if segment.pixels is None:
                segment.pixels = self._decode(number)
            return segment.pixels


def require_decodable(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS_AT_ONCE:
        raise InputError(
            f"{path}: {width:,} x {height:,} px are stored in one piece, "
            f"and the limit is {MAX_PIXELS_AT_ONCE:,} pixels; {CONVERT}"
        )
