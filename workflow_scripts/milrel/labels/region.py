"""The region of a slide that a model ought to find."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import shapely

from milrel.errors import InputError
from milrel.labels.limits import MAX_COORDINATE, BadAnnotation
from milrel.labels.nesting import carve, merge
from milrel.labels.reading import read_shapes
from milrel.labels.shapes import Shape, class_key, polygonal
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Cohort, Slide
from milrel.study.config import Regions

# How far a stroke may run over the slide's edge, as a share of its longer side.
_OVERSHOOT = 0.1
_NAMES_SHOWN = 12


def slide_region(cohort: Cohort, slide: Slide, tiles: Tiles) -> shapely.MultiPolygon:
    """The region, valid and in level-0 pixels. `tiles` gives the slide's geometry; its coords are unused."""
    if slide.annotation is None:
        if cohort.is_negative(slide):
            return shapely.MultiPolygon()
        raise InputError(f"slide {slide.id}: its class is {slide.label!r}, but it has no annotation file")
    try:
        shapes = read_shapes(slide.annotation, slide, tiles)
        included, excluded = _sort_by_role(shapes, cohort)
        frame = _frame_around(included + excluded, tiles)
        region = merge(carve(included, excluded))
        if not frame.covers(region.envelope):
            region = polygonal(region.intersection(frame))
        _require_agreement_with_label(region, shapes, cohort, slide)
    except BadAnnotation as cause:
        raise InputError(f"{slide.annotation} (slide {slide.id}): {cause}") from cause
    return region


def require_one_class(cohort: Cohort) -> None:
    """Without `regions`, refuse a dataset whose files each hold one class, but not the same one.

    A file of "stroma" alone would otherwise be taken for tumour. A file that cannot be read, or that
    holds several classes itself, is left for `slide_region` to report.
    """
    if cohort.settings.regions:
        return
    # With no slide size, masks are refused unread, and they have no classes.
    unplaced = Tiles(np.empty((0, 2), np.int64), 1, 1)
    holders = defaultdict(list)
    for slide in cohort.slides:
        if slide.annotation and not cohort.is_negative(slide):
            with suppress(BadAnnotation):
                if len(classes := _classes(read_shapes(slide.annotation, slide, unplaced))) == 1:
                    holders[classes.pop()].append(slide.annotation)
    if len(holders) > 1:
        found = [f"{name!r} in {paths[0]}" for name, paths in sorted(holders.items())]
        raise InputError(
            f"the annotation files hold different classes ({'; '.join(found[:_NAMES_SHOWN])}); "
            f"say which mark the region in {_regions_key(cohort)}"
        )


def _sort_by_role(
    shapes: list[Shape], cohort: Cohort
) -> tuple[list[shapely.Geometry], list[shapely.Geometry]]:
    classes = _classes(shapes)
    regions = cohort.settings.regions
    if regions is None:
        if len(classes) > 1:
            raise BadAnnotation(
                f"it holds several classes ({_listed(classes)}); "
                f"say which mark the region in {_regions_key(cohort)}"
            )
        regions = Regions(include=tuple(classes))
    include, exclude, ignore = (
        {class_key(name) for name in names} for names in (regions.include, regions.exclude, regions.ignore)
    )
    if twice := include & exclude | include & ignore | exclude & ignore:
        raise InputError(f"{_regions_key(cohort)}: {_listed(twice)} must be in one list only")
    if unknown := classes - include - exclude - ignore:
        raise BadAnnotation(
            f"{_regions_key(cohort)} does not mention {_listed(unknown)}; "
            "add each class to its include, exclude or ignore list"
        )

    included: list[shapely.Geometry] = []
    excluded: list[shapely.Geometry] = []
    for shape in shapes:
        key = None if shape.name is None else class_key(shape.name)
        if key not in ignore:
            (excluded if shape.cut_out or key in exclude else included).append(shape.area)
    return included, excluded


def _frame_around(areas: list[shapely.Geometry], tiles: Tiles) -> shapely.Polygon:
    """The slide's rectangle, once it is known that every area belongs on it."""
    width, height = tiles.slide_size or (MAX_COORDINATE, MAX_COORDINATE)
    frame = shapely.box(0, 0, width, height)
    margin = _OVERSHOOT * max(width, height)
    for left, top, right, bottom in shapely.bounds(np.array(areas, dtype=object)):
        wholly_off = left >= width or top >= height or right <= 0 or bottom <= 0
        if wholly_off or max(-left, -top, right - width, bottom - height) > margin:
            size = f" of {width:,} x {height:,} pixels" if tiles.slide_size else ""
            raise BadAnnotation(
                f"the shape from ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f}) lies outside the "
                f"slide{size}; is the file another slide's, or not in level-0 pixels?"
            )
    return frame


def _require_agreement_with_label(
    region: shapely.MultiPolygon, shapes: list[Shape], cohort: Cohort, slide: Slide
) -> None:
    if cohort.is_negative(slide) and not region.is_empty:
        raise BadAnnotation(
            f"it marks a region, but the slide is of the negative class {slide.label!r}; "
            f"correct the label, the file or {_regions_key(cohort)}"
        )
    if not cohort.is_negative(slide) and region.is_empty:
        classes = _classes(shapes)
        why = f"nothing included is left of {_listed(classes)}" if classes else "it marks nothing with area"
        raise BadAnnotation(
            f"it yields no region ({why}), but the slide's class is {slide.label!r}; correct the file or "
            f"{_regions_key(cohort)}, or set negative_class if this class has no region to find"
        )


def _classes(shapes: list[Shape]) -> set[str]:
    return {class_key(shape.name) for shape in shapes if shape.name is not None and not shape.cut_out}


def _listed(names: Iterable[str]) -> str:
    shown = sorted(names)
    return ", ".join(map(repr, shown[:_NAMES_SHOWN])) + (" and more" if shown[_NAMES_SHOWN:] else "")


def _regions_key(cohort: Cohort) -> str:
    return f"datasets.{cohort.name}.regions"
