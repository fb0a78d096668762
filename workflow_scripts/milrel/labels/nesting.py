"""Which of two overlapping shapes counts."""

from collections.abc import Sequence

import numpy as np
import shapely

from milrel.labels import limits
from milrel.labels.limits import require_at_most
from milrel.labels.shapes import pieces

# A hand-drawn island may stray over the edge of the cut-out around it, and is inside it all the same.
INSIDE_SHARE = 0.95
_ROUNDING = 1e-9


def carve(kept: Sequence[shapely.Geometry], removed: Sequence[shapely.Geometry]) -> list[shapely.Geometry]:
    """What is left of each of `kept` once every one of `removed` is cut from it, but those around it.

    That one rule gives both "the inner shape overrides", at any depth, and "exclusion wins an overlap".
    """
    tree = shapely.STRtree(removed)
    return [_carve(area, tree.geometries[np.sort(tree.query(area, "intersects"))]) for area in kept]


def merge(areas: Sequence[shapely.Geometry]) -> shapely.MultiPolygon:
    """The union. Most shapes touch no other, and those are spared the costly overlay."""
    parts = pieces(np.array(areas, dtype=object))
    tree = shapely.STRtree(parts)
    touching = np.array([len(tree.query(part, "intersects")) > 1 for part in parts], dtype=bool)
    return shapely.MultiPolygon([*parts[~touching], *pieces(shapely.union_all(parts[touching]))])


def _carve(area: shapely.Geometry, cutters: np.ndarray) -> shapely.Geometry:
    around = _around(area, cutters)
    if around.all():
        return area
    return shapely.MultiPolygon(list(pieces(area.difference(merge(list(cutters[~around]))))))


def _around(area: shapely.Geometry, others: np.ndarray) -> np.ndarray:
    """Which of `others` hold `area` inside them. Two tracings of one outline merely overlap."""
    sizes = shapely.area(others)
    around = sizes > area.area * (1 + _ROUNDING)
    shapely.prepare(others[around])
    covering = around & shapely.covers(np.where(around, others, np.array(None)), area)
    require_at_most(covering.sum(), limits.MAX_NESTING, "levels of nested shapes")

    doubtful = around & ~covering
    shared = shapely.area(shapely.intersection(others[doubtful], area))
    around[doubtful] = (shared >= INSIDE_SHARE * area.area) & (shared < INSIDE_SHARE * sizes[doubtful])
    return around
