from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from milrel.report.gallery import MOST_CASES, Verdict, choose_cases, misses_region
from milrel.report.grid import compact
from milrel.report.heatmaps import ranks_from_top
from milrel.report.pictures import Allowance, copy_within
from milrel.report.tradeoffs import spread
from milrel.report.viewer import rank_codes
from milrel.storage.images import read_image, write_jpeg


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40))
def test_tied_tiles_rank_last(scores):
    assert list(ranks_from_top(np.array(scores))) == list(rankdata(np.negative(scores), method="max"))


def test_a_byte_keeps_the_top_ranks_exactly_and_the_rest_closely():
    ranks = np.arange(1, 12_001)
    decoded = np.rint(12_000 ** (rank_codes(-ranks) / 255))
    assert list(decoded[:25]) == list(ranks[:25])
    assert np.abs(decoded / ranks - 1).max() < 0.04


@pytest.mark.parametrize(
    ("region_score", "misses"),
    [(3.5, True), (4, False), (4.5, False), (-1, True)],
    ids=["seventh", "tied with the sixth", "sixth", "last"],
)
def test_a_miss_needs_six_tiles_ahead_of_the_whole_region(region_score, misses):
    ranking = np.array([*range(10), region_score, -5])
    coverage = np.array([0] * 10 + [0.01, 1])
    assert misses_region(ranking, coverage) is misses


def test_no_one_model_fills_the_gallery():
    many = [Verdict("a", number, 0.95, number / 100, True) for number in range(30)]
    lone, innocent = Verdict("b", 0, 0.9, 0.6, True), Verdict("c", 0, 1.0, 0.0, False)
    assert choose_cases([innocent, *reversed(many), lone]) == [many[0], lone, *many[1 : MOST_CASES - 1]]


@given(st.lists(st.floats(0, 200), min_size=1, max_size=20))
def test_labels_never_overlap_or_leave_the_plot(wanted):
    placed = spread(np.sort(wanted), 10, 0, 200)
    assert (np.diff(placed) > 9.8).all() and placed[0] >= 0 and placed[-1] <= 200


def test_labels_with_room_stay_put():
    assert list(spread(np.array([5.0, 50, 150]), 10, 0, 200)) == [5, 50, 150]


def test_counts_keep_three_figures():
    assert list(map(compact, [9, 1025, 999_700, 94_465_024])) == ["9", "1.02 K", "1 M", "94.5 M"]


def test_a_picture_is_shrunk_only_where_it_does_not_fit(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (600, 900, 3), np.uint8)
    source = write_jpeg(tmp_path / "source.jpg", noise)
    assert copy_within(source, tmp_path / "same.jpg", 10**7).read_bytes() == source.read_bytes()
    assert read_image(copy_within(source, tmp_path / "narrow.jpg", 10**7, 300)).shape == (200, 300, 3)
    small = copy_within(source, tmp_path / "small.jpg", 40_000)
    height, width, _ = read_image(small).shape
    assert 10_000 < small.stat().st_size <= 40_000
    assert width / height == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize("tested", [130, 400])
def test_the_pictures_of_400_slides_take_at_most_half_of_500_mb(tested):
    cohort = SimpleNamespace(slides=range(400), test_slides=range(tested))
    allowance = Allowance.of(SimpleNamespace(cohorts={"cohort": cohort}))
    assert tested * allowance.overview + 400 * allowance.thumbnail <= 250e6
    assert allowance.overview < 1e6
