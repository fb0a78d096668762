from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from milrel.tables.intervals import margins
from milrel.tables.paired import ALPHA, compare, holm
from support.simulated_ratings import POPULATIONS, draw_ease, draw_groups


def margins_of(by_seed):
    seeds, patients = np.indices(np.shape(by_seed)).reshape(2, -1)
    return margins(np.ravel(by_seed), patients, seeds)


def distinct_pairs(generator, population, leads, n_patients, n_seeds, seed_share):
    """One verdict per pair of models, which meet the same patients and differ in ease by `leads`."""
    groups = draw_groups(generator, n_patients, n_seeds, most_slides=3)
    shared = draw_ease(generator, groups, 0)
    eases = [lead + 0.8 * shared + 0.6 * draw_ease(generator, groups, seed_share) for lead in leads]
    models = [margins(POPULATIONS[population](ease), *groups[:2]) for ease in eases]
    return holm(np.array([compare(a, b).p for a, b in combinations(models, 2)])) < ALPHA


def test_with_one_seed_it_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 15))

    assert compare(margins_of([first]), margins_of([second])).p == pytest.approx(
        stats.ttest_rel(first, second).pvalue
    )


def test_where_only_seeds_vary_it_is_welchs_test_or_the_paired_one():
    first, second = np.array([0.8, 0.83, 0.9, 0.78]), np.array([0.7, 0.72, 0.75, 0.71])
    models = [margins_of(np.tile(means[:, None], 6)) for means in (first, second)]

    assert compare(*models).p == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert compare(*models, same_runs=True).p == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_differences_without_any_spread():
    perfect, constant = margins_of([[1.0] * 3]), margins_of([[0.5] * 3])

    assert compare(perfect, perfect).p == 1
    assert compare(perfect, constant).p == stats.binomtest(3, 3).pvalue


def test_holm_agrees_with_statsmodels():
    p = np.random.default_rng(0).random(30) ** 4

    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


@pytest.mark.parametrize(
    ("population", "n_patients", "n_seeds", "seed_share"),
    [("symmetric", 12, 5, 0.05), ("rare_failures", 50, 5, 0.4), ("near_ceiling", 200, 2, 0.1)],
)
def test_equal_models_are_seldom_told_apart(population, n_patients, n_seeds, seed_share):
    generator = np.random.default_rng(0)
    trials = [
        distinct_pairs(generator, population, [0] * 5, n_patients, n_seeds, seed_share) for _ in range(200)
    ]

    assert np.any(trials, axis=1).mean() <= ALPHA


@pytest.mark.parametrize(("n_patients", "lead"), [(12, 1.3), (50, 0.7)])
def test_a_better_model_is_found(n_patients, lead):
    generator = np.random.default_rng(0)
    trials = [
        distinct_pairs(generator, "symmetric", [lead, 0, 0, 0, 0], n_patients, 5, 0.05) for _ in range(40)
    ]

    assert np.mean(np.array(trials)[:, :4]) >= 0.8
