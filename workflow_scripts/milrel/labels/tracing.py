"""The exact outline of a binary image that is seen one block at a time.

The outline is fixed by its corners: the lattice points where the mixed second difference of the image is
not zero. That difference is linear, so the corners of the blocks add up to those of the whole, and the
false ones on the seams cancel. Memory follows the length of the outline, not the size of the image.
"""

from collections.abc import Iterable

import numpy as np
import shapely

from milrel.labels import limits
from milrel.labels.limits import require_at_most
from milrel.labels.shapes import repair

# x and y of the top-left pixel, and the pixels as booleans
Block = tuple[int, int, np.ndarray]

_ROW = 2**32  # a corner's place is y * _ROW + x
_CORNERS_BETWEEN_SUMS = 2_000_000


def trace(blocks: Iterable[Block]) -> np.ndarray:
    """A valid geometry for each patch of true pixels, in pixel units. The blocks must not overlap."""
    places, weights = _corners(blocks)
    if len(places) == 0:
        return np.empty(0, dtype=object)
    # Where two pixels meet only at a corner, the outline passes twice.
    twice = np.abs(weights)
    places, signs = np.repeat(places, twice), np.repeat(np.sign(weights), twice)
    y, x = np.divmod(places, _ROW)

    order, starts = _cycles(_successors(x, y, signs), np.flatnonzero(signs > 0))
    require_at_most(len(starts), limits.MAX_SHAPES, "separate patches and holes in a mask")
    points = np.column_stack([x[order], y[order]]).astype(np.float64)
    ring_of_point = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    rings = np.asarray(shapely.linearrings(points, indices=ring_of_point))
    # Each ring begins with a level edge, with true pixels below it if it runs right, else above.
    heading = np.sign(points[starts + 1, :1] - points[starts, :1])
    polygons = _fill(rings, shapely.points(points[starts] + heading / 2))
    invalid = ~shapely.is_valid(polygons)
    polygons[invalid] = repair(polygons[invalid])
    return polygons


def _corners(blocks: Iterable[Block]) -> tuple[np.ndarray, np.ndarray]:
    """The places of the corners, sorted, and the second difference at each."""
    found = [(np.empty(0, np.int64), np.empty(0, np.int8))]
    fresh = 0
    for left, top, pixels in blocks:
        padded = np.zeros(np.add(pixels.shape, 2), np.int8)
        padded[1:-1, 1:-1] = pixels
        second = np.diff(np.diff(padded, axis=0), axis=1)
        flat = np.flatnonzero(second != 0)
        y, x = np.divmod(flat, second.shape[1])
        found.append(((y + top) * _ROW + x + left, second.ravel()[flat]))
        fresh += len(flat)
        if fresh > _CORNERS_BETWEEN_SUMS:
            found, fresh = [_sum(found)], 0
    return _sum(found)


def _sum(found: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    places, weights = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(places, kind="stable")
    places = places[order]
    first = np.flatnonzero(np.diff(places, prepend=-1))
    totals = np.add.reduceat(weights[order], first, dtype=np.int8)
    real = totals != 0
    require_at_most(real.sum(), limits.MAX_MASK_CORNERS, "corners in a mask's outline; use a coarser scale")
    return places[first[real]], totals[real]


def _successors(x: np.ndarray, y: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The next corner along the outline: sideways from a positive corner, up or down from a negative one.

    Along a row or a column, the corners pair off into edges. The tie-break between the two passes
    through one point keeps diagonal neighbours apart.
    """
    index = np.arange(len(x))
    by_column = np.lexsort((index * signs, y, x))
    vertical = np.empty_like(index)
    vertical[by_column] = by_column[index ^ 1]
    return np.where(signs > 0, index ^ 1, vertical)


def _cycles(successors: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners ring by ring, and where each ring starts, which is at one of `candidates`."""
    order = np.empty_like(successors)
    following, walked = successors.data, order.data
    seen = bytearray(len(order))
    starts, count = [], 0
    for corner in candidates.data:
        if not seen[corner]:
            starts.append(count)
        while not seen[corner]:
            seen[corner] = True
            walked[count] = corner
            count += 1
            corner = following[corner]
    return order, np.array(starts)


def _fill(rings: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """Give each hole to the smallest outer ring around the true pixel that lies `beside` it."""
    outer = shapely.is_ccw(rings)
    shells, holes = rings[outer], rings[~outer]
    filled = np.asarray(shapely.polygons(shells))
    tree = shapely.STRtree(beside[~outer])
    owner = np.zeros(len(holes), np.int64)
    for shell in np.argsort(-shapely.area(filled)):
        owner[tree.query(filled[shell], "contains")] = shell
    owners = np.concatenate([np.arange(len(shells)), owner])
    order = np.argsort(owners, kind="stable")
    return np.asarray(shapely.polygons(np.concatenate([shells, holes])[order], indices=owners[order]))
