import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from milrel.figures.tile_image import NO_TILE, paint, rank_shades, stretch, tile_index_image
from milrel.storage.tiles import Tiles

CORNERS = st.lists(
    st.tuples(st.integers(-20, 560), st.integers(-20, 360)), min_size=1, max_size=15, unique=True
)


@given(CORNERS)
def test_each_pixel_shows_a_tile_under_its_centre_whatever_the_order(corners):
    coords = np.array(corners)
    image = tile_index_image(Tiles(coords, 64, 64, slide_size=(640, 384)), (40, 48))

    y, x = np.indices((48, 40))
    offsets = np.stack([(x + 0.5) * 16, (y + 0.5) * 8], axis=-1)[:, :, None] - coords
    covers = ((offsets >= 0) & (offsets < 64)).all(axis=-1)
    tiled = image != NO_TILE
    assert (tiled == covers.any(axis=-1)).all()
    assert covers[y, x, image][tiled].all()

    backwards = tile_index_image(Tiles(coords[::-1], 64, 64, slide_size=(640, 384)), (40, 48))
    assert (coords[::-1][backwards] == coords[image])[tiled].all()


def test_a_tile_smaller_than_a_pixel_is_shown_even_at_the_edge():
    tiles = Tiles(np.array([[0, 0], [990, 990]]), 10, 10)
    assert tile_index_image(tiles, (2, 2)).tolist() == [[0, NO_TILE], [NO_TILE, 1]]


def test_paint_takes_numbers_or_colours():
    image = np.array([[1, NO_TILE, 0]])
    np.testing.assert_equal(paint(image, np.array([0.25, 0.5])), [[0.5, np.nan, 0.25]])
    colours = np.array([[1, 2, 3], [4, 5, 6]], np.uint8)
    assert paint(image, colours, 255).tolist() == [[[4, 5, 6], [255, 255, 255], [1, 2, 3]]]


def test_the_best_tiles_get_the_top_shade_unless_all_tie():
    np.testing.assert_equal(rank_shades(np.array([1, 1, 1, 0, np.nan])), [1, 1, 1, 0, np.nan])
    assert rank_shades(np.array([3.0, 9, 4])).tolist() == [0, 1, 0.5]
    assert rank_shades(np.ones(3)).tolist() == [0, 0, 0]


def test_stretch():
    assert stretch(np.array([3, 5, 4])).tolist() == [0, 1, 0.5]
    assert stretch(np.array([7.0, 7.0])).tolist() == [0, 0]
