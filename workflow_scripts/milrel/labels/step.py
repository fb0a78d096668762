"""The `labels` step."""

from pathlib import Path

import shapely

from milrel.errors import InputError
from milrel.labels.overlay import draw_overlay
from milrel.labels.patches import patch_labels
from milrel.labels.region import slide_region
from milrel.storage.images import read_image, write_jpeg
from milrel.storage.labels import write_labels
from milrel.storage.layout import DatasetLayout
from milrel.storage.provenance import Recipe
from milrel.storage.tiles import Tiles, read_tiles
from milrel.study.cohort import Cohort, Slide
from milrel.study.config import LabelConfig


def label_slide(
    cohort: Cohort, slide: Slide, settings: LabelConfig, files: DatasetLayout, recipe: Recipe
) -> list[Path]:
    """Write the overlay of an annotated slide, then the label file, whose presence says both are whole."""
    tiles = read_tiles(files.tiles(slide.id))
    region = slide_region(cohort, slide, tiles)
    if tiles.slide_size is None and len(tiles) and not region.is_empty:
        _require_among_tiles(region, slide, tiles)
    labels = patch_labels(region, tiles, settings.min_coverage)

    written = []
    if slide.annotation:
        overview = files.overview(slide.id)
        background = read_image(overview) if tiles.slide_size and overview.exists() else None
        written.append(write_jpeg(files.overlay(slide.id), draw_overlay(background, region, tiles, labels)))
    else:
        files.overlay(slide.id).unlink(missing_ok=True)
    return [*written, write_labels(files.labels(slide.id), tiles, labels, region, recipe)]


def _require_among_tiles(region: shapely.MultiPolygon, slide: Slide, tiles: Tiles) -> None:
    """Without a slide file, only the tiles can show that an annotation is misplaced."""
    width, height = tiles.extent
    if not region.intersects(shapely.box(0, 0, width, height)):
        raise InputError(
            f"{slide.annotation} (slide {slide.id}): the region lies outside the slide, whose tiles end at "
            f"({width}, {height}); is the file another slide's, or not in level-0 pixels?"
        )
