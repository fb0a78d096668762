"""Aperio ImageScope XML: layers (`Annotation`) of regions."""

from pathlib import Path

import numpy as np
import shapely

from milrel.labels.documents import XmlElement, xml_elements, xml_root
from milrel.labels.limits import BadAnnotation
from milrel.labels.nesting import carve
from milrel.labels.shapes import Shape, enclosed_areas, rectangle
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Slide

NAME = "ImageScope XML"
SUFFIXES = (".xml",)

_FREEHAND, _RECTANGLE, _ELLIPSE = "0", "1", "2"
# This many sides fall short of an ellipse's area by 0.001%.
_ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)


def recognises(path: Path) -> bool:
    return xml_root(path) == "Annotations"


def read(path: Path, slide: Slide, tiles: Tiles) -> list[Shape]:
    entries, outlines = [], []
    for region in xml_elements(path, "Annotation", "Region"):
        if region.tag == "Region" and (layer := region.parent) and (ring := _ring(region)) is not None:
            cut_out = region.get("NegativeROA").strip().casefold() in ("1", "true")
            entries.append((layer, _class_name(layer, region), cut_out))
            outlines.append([ring])
    layers: dict[XmlElement, list[Shape]] = {}
    for (layer, name, cut_out), area in zip(entries, enclosed_areas(outlines), strict=True):
        if area is not None:
            layers.setdefault(layer, []).append(Shape(name, area, cut_out))
    return [shape for shapes in layers.values() for shape in _apply_cut_outs(shapes)]


def _class_name(layer: XmlElement, region: XmlElement) -> str:
    """People who leave the layer unnamed often type the class on each region."""
    values = (attribute.get("Value", "") for attribute in region.inner["Attribute"])
    names = (layer.get("Name"), region.get("Text"), *values, f"Layer {layer.get('Id', '1')}")
    return next(name for name in names if name.strip())


def _ring(region: XmlElement) -> np.ndarray | None:
    kind = region.get("Type", _FREEHAND).strip()
    if kind not in (_FREEHAND, _RECTANGLE, _ELLIPSE):
        return None
    points = region.points("Vertex")
    if kind == _RECTANGLE:
        return rectangle(points)
    if kind == _ELLIPSE:
        if len(points) != 2:
            raise BadAnnotation(f"the ellipse with Id {region.get('Id')} has {len(points)} corners, not 2")
        circle = np.column_stack([np.cos(_ELLIPSE_ANGLES), np.sin(_ELLIPSE_ANGLES)])
        return points.mean(axis=0) + circle * (points[1] - points[0]) / 2
    return points


def _apply_cut_outs(layer: list[Shape]) -> list[Shape]:
    """A cut-out belongs to its own layer. One that touches nothing there is meant for the other layers."""
    drawn = [shape for shape in layer if not shape.cut_out]
    cut_outs = [shape for shape in layer if shape.cut_out]
    areas = [shape.area for shape in drawn]
    carved = carve(areas, [shape.area for shape in cut_outs])
    tree = shapely.STRtree(areas)
    return [
        *(Shape(shape.name, area) for shape, area in zip(drawn, carved, strict=True) if shapely.area(area)),
        *(shape for shape in cut_outs if len(tree.query(shape.area, "intersects")) == 0),
    ]
