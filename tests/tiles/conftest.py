import pytest

from milrel.storage.layout import DatasetLayout
from milrel.storage.tiles import read_tiles
from milrel.study.config import TileConfig
from milrel.tiles.step import tile_slide
from support.slides import save_slide, slide_record


@pytest.fixture
def files(tmp_path):
    return DatasetLayout(tmp_path / "results")


@pytest.fixture
def tile(files):
    """Tile a slide file, and give its stored tiles."""

    def run(path, mpp=None, **settings):
        return read_tiles(tile_slide(slide_record(path, mpp=mpp), TileConfig(**settings), files, {})[-1])

    return run


@pytest.fixture
def kept(tmp_path, tile):
    """The corners of the tiles that are kept of a picture at 0.5 um/px."""

    def run(pixels, **options):
        return set(map(tuple, tile(save_slide(tmp_path / "slide.tif", pixels, **options)).coords.tolist()))

    return run
