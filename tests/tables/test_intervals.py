import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from milrel.metrics.corrected import METRICS
from milrel.tables.intervals import estimate
from support.simulated_ratings import POPULATIONS, draw_ease, draw_groups, true_mean

AUROC = METRICS["auroc"].scale
TRIALS = 200


def interval(by_seed, patients=None, scale=AUROC):
    """`by_seed` is a row of slides per seed."""
    values = np.array(by_seed, float)
    seeds, slides = np.indices(values.shape).reshape(2, -1)
    return estimate(values.ravel(), slides if patients is None else np.array(patients)[slides], seeds, scale)


def coverage(population, scale, n_patients, seed_share):
    generator, truth, hits = np.random.default_rng(n_patients), true_mean(population), 0
    for _ in range(TRIALS):
        groups = draw_groups(generator, n_patients, n_seeds=5, most_slides=4)
        _, low, high = estimate(population(draw_ease(generator, groups, seed_share)), *groups[:2], scale)
        hits += low <= truth <= high
    return hits / TRIALS


@pytest.mark.parametrize("n_patients", [12, 50, 200])
@pytest.mark.parametrize("name", POPULATIONS)
def test_intervals_cover_the_truth(name, n_patients):
    assert coverage(POPULATIONS[name], AUROC, n_patients, seed_share=0.1) >= 0.92


@pytest.mark.parametrize("n_patients", [12, 50, 200])
@pytest.mark.parametrize("name", ["rare_failures", "near_floor", "at_chance"])
def test_intervals_cover_the_truth_of_a_metric_with_no_lower_limit(name, n_patients):
    def gain(ease):
        return 2 * POPULATIONS[name](ease) - 1

    assert coverage(gain, METRICS["auprc_gain"].scale, n_patients, seed_share=0.02) >= 0.92


@pytest.mark.parametrize(("n_patients", "most"), [(50, 1.5), (200, 1.15)])
def test_with_enough_patients_intervals_are_little_wider_than_students(n_patients, most):
    values = np.random.default_rng(0).beta(8, 3, n_patients)
    student = stats.ttest_1samp(values, 0).confidence_interval()
    _, low, high = interval([values])

    assert 0.95 < (high - low) / (student.high - student.low) < most


def test_perfect_slides_give_jeffreys_bound_and_not_a_point():
    assert interval([[1] * 12]) == pytest.approx((1, stats.beta.ppf(0.025, 12, 0.5), 1), abs=0.015)


def test_more_slides_of_the_same_patients_narrow_nothing():
    values = np.linspace(0.6, 0.9, 10)

    assert interval([np.repeat(values, 5)], np.repeat(range(10), 5)) == pytest.approx(interval([values]))


def test_seeds_that_disagree_widen_the_interval():
    values = np.linspace(0.6, 0.8, 100)
    agreeing, disagreeing = interval([values] * 3), interval([values - 0.1, values, values + 0.1])

    assert disagreeing.mean == pytest.approx(agreeing.mean)
    assert disagreeing.low < agreeing.low - 0.15 and disagreeing.high > agreeing.high + 0.15


def test_the_mean_is_over_slides_and_then_over_seeds():
    values, patients, seeds = np.array([[0.2, 0, 1], [0.4, 1, 1], [0.9, 1, 2]]).T

    assert estimate(values, patients, seeds, AUROC).mean == pytest.approx((0.3 + 0.9) / 2)


def test_one_patient_gives_a_mean_and_no_interval():
    assert interval([[0.6, 0.8]], patients=[0, 0]) == pytest.approx((0.7, np.nan, np.nan), nan_ok=True)


@given(st.lists(st.lists(st.floats(0, 1), min_size=3, max_size=3), min_size=1, max_size=4))
def test_intervals_hold_their_mean_and_stay_in_range(by_seed):
    mean, low, high = interval(by_seed)

    assert 0 <= low <= mean <= high <= 1
