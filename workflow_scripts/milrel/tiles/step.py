"""The steps that give a slide its tile file and its pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from milrel.errors import InputError
from milrel.labels.coverage import tile_coverage
from milrel.storage.images import write_jpeg
from milrel.storage.layout import DatasetLayout
from milrel.storage.provenance import Recipe
from milrel.storage.tiles import Tiles, write_tiles
from milrel.study.cohort import Slide
from milrel.study.config import TileConfig
from milrel.tiles.grid import describe_tiles, grid_corners, grid_shares, holds_enough
from milrel.tiles.overview import OVERVIEW_SIDE, read_whole_slide, shrink
from milrel.tiles.slide import inspect_slide, place_imported
from milrel.tiles.thumbnail import draw_thumbnail
from milrel.tiles.tissue.finding import Masks, find_tissue
from milrel.tiles.tissue.given import draw_region, read_tissue
from milrel.tiles.tissue.masks import SCALE

_MAX_INK = 0.25  # a tile with more is dropped, however much tissue it holds
_PIXELS_PER_TILE = 8  # what `read_whole_slide` gives along the side that it is told


def tile_slide(slide: Slide, settings: TileConfig, files: DatasetLayout, recipe: Recipe) -> list[Path]:
    """Find the tissue, and write the overview, the thumbnail and, last, the tile file."""
    assert slide.image is not None
    geometry = inspect_slide(slide.image, slide.mpp, settings)
    size, side = geometry.size, geometry.patch_size_level0
    corners = grid_corners(size, side)
    grid = Tiles(corners.reshape(-1, 2), settings.size, side, geometry.mpp, size, geometry.bounds_origin)
    given = read_tissue(slide, grid) if slide.tissue else None

    downsample = SCALE / geometry.mpp
    picture = read_whole_slide(slide.image, _PIXELS_PER_TILE * downsample)
    masks = find_tissue(shrink(picture, max(size) / downsample))
    ink = grid_shares(masks.ink, size, side)
    if given is not None:
        masks = masks._replace(tissue=draw_region(given, size, masks.ink.shape))
        tissue = unmarked = tile_coverage(given, grid.coords, side).reshape(ink.shape)
    else:
        tissue = unmarked = grid_shares(masks.tissue, size, side)
        if settings.keep_ink:
            masks = masks._replace(tissue=masks.tissue | masks.ink)
            tissue = grid_shares(masks.tissue, size, side)
    kept = holds_enough(tissue, settings.min_tissue)
    if given is None and not settings.keep_ink:
        kept &= ink <= _MAX_INK

    tiles = replace(grid, coords=corners[kept])
    pictures = _write_pictures(picture, tiles, masks, slide, files)
    if not len(tiles):
        cause = _why_no_tiles(slide, settings, masks, tissue)
        raise InputError(f"{slide.image}: {cause} (see {files.thumbnail(slide.id)})")
    content = describe_tiles(kept, unmarked, ink)
    return [*pictures, write_tiles(files.tiles(slide.id), tiles, recipe, content)]


def _why_no_tiles(slide: Slide, settings: TileConfig, masks: Masks, tissue: np.ndarray) -> str:
    if slide.tissue:
        return (
            f"{slide.tissue} covers {settings.min_tissue:.0%} of no tile; "
            "check that it is in level-0 pixels, or lower `tiles.min_tissue`"
        )
    if holds_enough(tissue, settings.min_tissue).any():
        return "all its tissue is marked with ink; set `tiles.keep_ink` or exclude the slide"
    if masks.tissue.any():
        return f"no tile is {settings.min_tissue:.0%} tissue; lower `tiles.min_tissue` or exclude the slide"
    return (
        f"no tissue was found{', only ink' if masks.ink.any() else ''}; if the slide is blank, exclude it, "
        "and otherwise name a mask of its tissue in the manifest's `tissue` column"
    )


def adopt_tiles(slide: Slide, tiles: Tiles, files: DatasetLayout, recipe: Recipe) -> list[Path]:
    """Store tiles that another tool chose. A slide file beside them adds its geometry and its pictures."""
    tiles, pictures = place_imported(slide, tiles), []
    if slide.image is not None:
        pictures = _write_pictures(read_whole_slide(slide.image), tiles, None, slide, files)
    return [*pictures, write_tiles(files.tiles(slide.id), tiles, recipe)]


def _write_pictures(
    picture: np.ndarray, tiles: Tiles, masks: Masks | None, slide: Slide, files: DatasetLayout
) -> list[Path]:
    overview = shrink(picture, OVERVIEW_SIDE)
    return [
        write_jpeg(files.overview(slide.id), overview),
        write_jpeg(files.thumbnail(slide.id), draw_thumbnail(overview, tiles, masks)),
    ]
