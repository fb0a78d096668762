"""The `labels` step."""

from pathlib import Path

from milrel.labels.overlay import draw_overlay
from milrel.labels.patches import patch_labels
from milrel.labels.region import require_among_tiles, slide_region
from milrel.storage.images import read_image, write_jpeg
from milrel.storage.labels import write_labels
from milrel.storage.layout import DatasetLayout
from milrel.storage.provenance import Recipe
from milrel.storage.tiles import read_tiles
from milrel.study.cohort import Cohort, Slide
from milrel.study.config import LabelConfig


def label_slide(
    cohort: Cohort, slide: Slide, settings: LabelConfig, files: DatasetLayout, recipe: Recipe
) -> list[Path]:
    """Write the overlay of an annotated slide, then the label file, whose presence says both are whole."""
    tiles = read_tiles(files.tiles(slide.id))
    region = slide_region(cohort, slide, tiles)
    require_among_tiles(region, slide, tiles)
    labels = patch_labels(region, tiles, settings.min_coverage)

    written = []
    if slide.annotation:
        overview = files.overview(slide.id)
        background = read_image(overview) if tiles.slide_size and overview.exists() else None
        written.append(write_jpeg(files.overlay(slide.id), draw_overlay(background, region, tiles, labels)))
    else:
        files.overlay(slide.id).unlink(missing_ok=True)
    return [*written, write_labels(files.labels(slide.id), tiles, labels, region, recipe)]
