"""GeoJSON as QuPath writes it, from version 0.2 on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milrel.labels.documents import load_json
from milrel.labels.limits import BadAnnotation
from milrel.labels.shapes import Shape, build_shapes
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Slide

NAME = "QuPath GeoJSON"
SUFFIXES = (".geojson", ".json")

_DETECTIONS = ("detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject")
_CONTAINERS = ("root", "tmaCore", "tma_core", "PathRootObject", "TMACoreObject")


class _Drawing(NamedTuple):
    name: str
    is_detection: bool
    geometry: Any


def recognises(path: Path) -> bool:
    document = load_json(path)
    return isinstance(document, list) or (isinstance(document, dict) and "type" in document)


def read(path: Path, slide: Slide, tiles: Tiles) -> list[Shape]:
    """Detections count only in a file with no annotated area: the cells in a tumour are no holes in it."""
    drawings = list(_drawings(load_json(path)))
    annotated = _shapes([drawing for drawing in drawings if not drawing.is_detection], tiles)
    return annotated or _shapes([drawing for drawing in drawings if drawing.is_detection], tiles)


def _shapes(drawings: list[_Drawing], tiles: Tiles) -> list[Shape]:
    return build_shapes(
        [
            (drawing.name, [_ring(ring) + tiles.bounds_origin for ring in rings])
            for drawing in drawings
            for rings in _polygons(drawing.geometry)
        ]
    )


def _drawings(node: Any) -> Iterator[_Drawing]:
    match node:
        case list(members) | {"type": "FeatureCollection", "features": list(members)}:
            for member in members:
                yield from _drawings(member)
        case {"geometry": geometry}:
            properties = node.get("properties") or {}
            if not isinstance(properties, dict):
                raise BadAnnotation("the properties of a feature are not an object")
            kind = properties.get("objectType") or properties.get("object_type") or node.get("id")
            if geometry is not None and kind not in _CONTAINERS:
                yield _Drawing(_class_name(properties.get("classification")), kind in _DETECTIONS, geometry)
            yield from _drawings(properties.get("childObjects") or [])
        case _:
            yield _Drawing("", False, node)


def _class_name(classification: Any) -> str:
    match classification:
        case {"name": str(name) | int(name)} | str(name) | int(name):
            return str(name)
        case {"names": list(names)} | list(names):
            return ": ".join(map(str, names))
        case None | {"name": None}:
            return ""
        case dict() if not classification:
            return ""
    raise BadAnnotation(f"a classification has no name: {classification!r:.80}")


def _polygons(geometry: Any) -> Iterator[Any]:
    """The rings of each polygon. Each part of a MultiPolygon nests on its own, as in the other formats."""
    match geometry:
        case {"type": "Polygon", "coordinates": list(rings)}:
            yield rings
        case {"type": "MultiPolygon", "coordinates": list(parts)} if all(isinstance(p, list) for p in parts):
            yield from parts
        case {"type": "GeometryCollection", "geometries": list(members)}:
            for member in members:
                yield from _polygons(member)
        case {"type": "Point" | "MultiPoint" | "LineString" | "MultiLineString"}:
            pass
        case {"type": "Polygon" | "MultiPolygon" as kind}:
            raise BadAnnotation(f"the coordinates of a {kind} are missing, or not nested as GeoJSON has them")
        case _:
            raise BadAnnotation(f"expected a GeoJSON feature or geometry, but found {geometry!r:.80}")


def _ring(ring: Any) -> np.ndarray:
    if isinstance(ring, np.ndarray) and ring.ndim == 2 and ring.shape[1] >= 2:
        return ring[:, :2]
    if isinstance(ring, list) and not ring:
        return np.empty((0, 2))
    raise BadAnnotation("a ring of a polygon is not a list of [x, y] pairs of numbers")
