"""The steps that give a slide its tile file and its pictures."""

from pathlib import Path

import numpy as np

from milrel.errors import InputError
from milrel.storage.images import write_jpeg
from milrel.storage.layout import DatasetLayout
from milrel.storage.provenance import Recipe
from milrel.storage.tiles import Tiles, write_tiles
from milrel.study.cohort import Slide
from milrel.study.config import TileConfig
from milrel.tiles.grid import tissue_tiles
from milrel.tiles.overview import OVERVIEW_SIDE, read_whole_slide, shrink
from milrel.tiles.slide import inspect_slide, place_imported
from milrel.tiles.thumbnail import draw_thumbnail
from milrel.tiles.tissue import find_tissue

_FINEST_MASK = 16  # pixels along a tile's side; any finer, and the gaps between cells would count as glass


def tile_slide(slide: Slide, settings: TileConfig, files: DatasetLayout, recipe: Recipe) -> list[Path]:
    """Find the tissue, and write the overview, the thumbnail and, last, the tile file."""
    assert slide.image is not None
    geometry = inspect_slide(slide.image, slide.mpp, settings)
    side = geometry.patch_size_level0
    tiles_along = max(geometry.size) / side
    picture = read_whole_slide(slide.image, side)
    reduced = shrink(picture, _FINEST_MASK * tiles_along)
    tissue = find_tissue(reduced, max(reduced.shape[:2]) / tiles_along)
    coords = tissue_tiles(tissue, geometry.size, side, settings.min_tissue)
    tiles = Tiles(coords, settings.size, side, geometry.mpp, geometry.size, geometry.bounds_origin)
    pictures = _write_pictures(picture, tiles, tissue, slide, files)
    if not len(tiles):
        cause = (
            f"no tile is {settings.min_tissue:.0%} tissue; lower `tiles.min_tissue` or exclude the slide"
            if tissue.any()
            else "no tissue was found; if the slide is blank, exclude it"
        )
        raise InputError(f"{slide.image}: {cause} (see {files.thumbnail(slide.id)})")
    return [*pictures, write_tiles(files.tiles(slide.id), tiles, recipe)]


def adopt_tiles(slide: Slide, tiles: Tiles, files: DatasetLayout, recipe: Recipe) -> list[Path]:
    """Store tiles that another tool chose. A slide file beside them adds its geometry and its pictures."""
    tiles, pictures = place_imported(slide, tiles), []
    if slide.image is None:
        # Pictures of a slide file that has left the manifest would be stretched over the tiles' extent.
        files.overview(slide.id).unlink(missing_ok=True)
        files.thumbnail(slide.id).unlink(missing_ok=True)
    else:
        pictures = _write_pictures(read_whole_slide(slide.image), tiles, None, slide, files)
    return [*pictures, write_tiles(files.tiles(slide.id), tiles, recipe)]


def _write_pictures(
    picture: np.ndarray, tiles: Tiles, tissue: np.ndarray | None, slide: Slide, files: DatasetLayout
) -> list[Path]:
    overview = shrink(picture, OVERVIEW_SIDE)
    return [
        write_jpeg(files.overview(slide.id), overview),
        write_jpeg(files.thumbnail(slide.id), draw_thumbnail(overview, tiles, tissue)),
    ]
