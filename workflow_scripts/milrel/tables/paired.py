"""Whether two rows differ on the same slides, and the correction for asking that of many pairs."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from milrel.tables.intervals import Margins, seed_variance

ALPHA = 0.05
_ROUNDING = 1e-12
_SMALLEST_P = 1e-16


class Difference(NamedTuple):
    difference: float
    standard_error: float
    p: float


class _Source(NamedTuple):
    """A part of the variance of a difference, and the degrees of freedom of its estimate."""

    variance: float
    freedom: float


def compare(first: Margins, second: Margins, *, same_runs: bool = False) -> Difference:
    """A two-sided test, paired by patient, that allows for the spread over seeds.

    Seeds are paired only where both rows are scores of the `same_runs`.
    """
    difference, n_patients = first.mean - second.mean, len(first.patient_means)
    if n_patients < 2:
        return Difference(difference, np.nan, np.nan)
    seeds = [first.seed_means - second.seed_means] if same_runs else [first.seed_means, second.seed_means]
    sources = [_patient_source(first, second), _seed_source(seeds)]
    standard_error = float(np.sqrt(sum(source.variance for source in sources)))
    if abs(difference) < _ROUNDING:
        return Difference(difference, standard_error, 1.0)
    if standard_error < _ROUNDING:  # the same difference for every patient and seed: the sign test
        return Difference(difference, 0.0, 0.5 ** (n_patients - 1))
    return Difference(difference, standard_error, _p_value(difference, sources))


def _patient_source(first: Margins, second: Margins) -> _Source:
    """By the jackknife, which holds up when patients have unequal numbers of slides."""
    weights, n = first.patient_weights, len(first.patient_weights)
    residuals = (first.patient_means - first.mean) - (second.patient_means - second.mean)
    return _Source(np.sum((weights * residuals / (1 - weights)) ** 2) * (n - 1) / n, n - 1)


def _seed_source(seed_means: list[np.ndarray]) -> _Source:
    """With Welch's degrees of freedom."""
    variances = np.array([seed_variance(means) for means in seed_means])
    if not variances.any():
        return _Source(0, 1)
    return _Source(variances.sum(), (len(seed_means[0]) - 1) / np.sum((variances / variances.sum()) ** 2))


def _p_value(difference: float, sources: list[_Source]) -> float:
    """Banerjee's test: each source is scaled by its own t quantile.

    One pooled number of degrees of freedom finds false differences when a few seeds happen to agree.
    """
    variances, freedoms = np.array(sources).T

    def excess(log_p: float) -> float:
        return np.sum(variances * stdtrit(freedoms, np.exp(log_p) / 2) ** 2) ** 0.5 - abs(difference)

    lowest = np.log(_SMALLEST_P)
    return _SMALLEST_P if excess(lowest) <= 0 else float(np.exp(brentq(excess, lowest, 0, xtol=1e-9)))


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values: those under `ALPHA` include a false one with a probability of `ALPHA` at most."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
