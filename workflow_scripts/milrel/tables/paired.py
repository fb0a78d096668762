"""Whether two rows differ on the same slides, and the correction for asking that of many pairs."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from milrel.tables.intervals import Margins, seed_variance

ALPHA = 0.05


class Difference(NamedTuple):
    difference: float
    standard_error: float
    p: float


def compare(first: Margins, second: Margins, *, same_runs: bool = False) -> Difference:
    """A two-sided t-test, paired by patient, whose variance and degrees of freedom allow for seeds.

    Seeds are paired only where both rows are scores of the `same_runs`.
    """
    difference, weights = first.mean - second.mean, first.patient_weights
    n_patients, n_seeds = len(weights), len(first.seed_means)
    if n_patients < 2:
        return Difference(difference, np.nan, np.nan)
    residuals = first.patient_means - second.patient_means - difference
    # The jackknife over patients, which holds up when they have unequal numbers of slides.
    patient_variance = np.sum((weights * residuals / (1 - weights)) ** 2) * (n_patients - 1) / n_patients
    seeds = [first.seed_means - second.seed_means] if same_runs else [first.seed_means, second.seed_means]
    variances = np.array([patient_variance, *map(seed_variance, seeds)])
    standard_error = float(np.sqrt(variances.sum()))
    if standard_error < 1e-12:  # the same difference for every patient and seed: the sign test
        return Difference(difference, 0.0, 1.0 if abs(difference) < 1e-12 else 0.5 ** (n_patients - 1))
    freedoms = np.array([n_patients - 1, *[max(1, n_seeds - 1)] * len(seeds)])
    freedom = variances.sum() ** 2 / np.sum(variances**2 / freedoms)
    return Difference(
        difference, standard_error, float(2 * stdtr(freedom, -abs(difference) / standard_error))
    )


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values: those under `ALPHA` include a false one with a probability of `ALPHA` at most."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
