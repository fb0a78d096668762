import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from milrel.labels.coverage import tile_coverage
from milrel.labels.patches import largest_diameter, patch_labels
from milrel.storage.tiles import Tiles
from support.annotations import grid


def clipped_shares(region, coords, side):
    boxes = shapely.box(*coords.T, *(coords + side).T)
    return shapely.area(shapely.intersection(region, boxes)) / side**2


def test_triangle_of_known_area():
    triangle = shapely.Polygon([(0, 0), (200, 0), (0, 200)])
    assert tile_coverage(triangle, grid(200, 200, 100), 100) == pytest.approx([1, 0.5, 0.5, 0])


def test_hole_and_speck_within_one_tile():
    holed = shapely.box(-500, -500, 500, 500).difference(shapely.box(10, 10, 30, 60))
    assert tile_coverage(holed, np.array([[0, 0]]), 100) == pytest.approx([0.9])
    assert tile_coverage(shapely.box(10, 10, 30, 60), np.array([[0, 0]]), 100) == pytest.approx([0.1])


def test_no_tiles_or_no_region():
    assert tile_coverage(shapely.box(0, 0, 9, 9), np.empty((0, 2), int), 8).shape == (0,)
    assert tile_coverage(shapely.MultiPolygon(), grid(16, 8, 8), 8).tolist() == [0, 0]


# With a coarse lattice, vertices and edges keep falling exactly on the tiles' edges and corners.
@pytest.mark.parametrize("lattice", [1e-9, 1, 25])
@given(seed=st.integers(0, 2**32), side=st.sampled_from([25, 100, 224, 3000]))
def test_equals_clipping_for_tiles_anywhere(lattice, seed, side):
    random = np.random.default_rng(seed)
    ring = np.round(random.uniform(0, 1000, (12, 2)) / lattice) * lattice
    region = shapely.make_valid(shapely.Polygon(ring))
    coords = (np.round(random.uniform(-200, 1100, (80, 2)) / lattice) * lattice).astype(np.int64)
    found, expected = tile_coverage(region, coords, side), clipped_shares(region, coords, side)
    assert found == pytest.approx(expected, abs=2e-8)
    assert (found[expected == 0] == 0).all()


def test_whole_slide_of_many_polygons_sums_to_their_area():
    centres = shapely.points(grid(100_000, 200_000, 2500) + 1234.5)
    region = shapely.MultiPolygon(list(shapely.buffer(centres, 900)))
    coverage = tile_coverage(region, grid(100_000, 200_000, 256), 256)
    assert coverage.sum() * 256**2 == pytest.approx(region.area, rel=1e-9)


def labels_of(region, min_coverage=0, coords=None, mpp=0.5):
    coords = grid(1536, 512, 512) if coords is None else np.array(coords)
    return patch_labels(region, Tiles(coords, 256, 512, mpp), min_coverage)


@pytest.mark.parametrize(
    ("right", "expected"), [(512, [1, 0, 0]), (512 + 1e-9, [1, 0, 0]), (512.01, [1, 1, 0])]
)
def test_any_overlap_counts_but_touching_does_not(right, expected):
    assert labels_of(shapely.box(0, 0, right, 512)).label.tolist() == expected


@pytest.mark.parametrize(
    ("min_coverage", "expected"), [(1e-12, [1, 1, 0]), (0.3, [1, 1, 0]), (0.31, [1, 0, 0]), (1, [1, 0, 0])]
)
def test_threshold_is_inclusive(min_coverage, expected):
    assert labels_of(shapely.box(0, 0, 512 * 1.3, 512), min_coverage).label.tolist() == expected


@pytest.mark.parametrize(
    ("coords", "lost"),
    [
        ([(0, 0), (512, 0)], 0),
        ([(0, 0)], 0.5),
        ([(0, 0), (0, 0)], 0.5),
        ([(0, 0), (256, 0)], 0.25),
        ([(0, 0), (768, 256)], 0.375),
        ([(5120, 0)], 1),
    ],
)
def test_lost_share_counts_overlapping_tiles_once(coords, lost):
    assert labels_of(shapely.box(0, 0, 1024, 512), coords=coords).lost_share == pytest.approx(lost)


def test_largest_lesion_is_the_longest_piece():
    region = shapely.MultiPolygon([shapely.box(0, 0, 3000, 4000), shapely.box(9000, 0, 9100, 100)])
    assert largest_diameter(region) == pytest.approx(5000, rel=4e-5)
    assert labels_of(region).largest_lesion_mm == pytest.approx(2.5, rel=4e-5)
    assert np.isnan(labels_of(region, mpp=None).largest_lesion_mm)
