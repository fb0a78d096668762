"""95% intervals for a mean over slides and seeds. docs/metrics.md gives the method and its coverage."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from milrel.metrics.corrected import Scale

TAIL = 0.025
DRAWS = 4000
# The weight of an unseen patient, against 1 for each one seen. A half is Jeffreys's prior for a rate.
UNSEEN_WEIGHT = 0.5
_MOST_STRETCH = 20  # far beyond any range; it keeps the exponential finite


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


class Margins(NamedTuple):
    """A figure per slide and seed, summed each way. The mean is over slides and then over seeds."""

    mean: float
    patient_weights: np.ndarray  # each patient's share of the mean; they sum to 1
    patient_means: np.ndarray
    seed_means: np.ndarray


def margins(values: np.ndarray, patients: np.ndarray, seeds: np.ndarray) -> Margins:
    """The three arrays hold one entry per slide and seed. Seeds need not have the same slides."""
    _, patient_of = np.unique(patients, return_inverse=True)
    _, seed_of, slides_per_seed = np.unique(seeds, return_inverse=True, return_counts=True)
    weights = 1 / (slides_per_seed[seed_of] * len(slides_per_seed))
    patient_weights = np.bincount(patient_of, weights)
    seed_means = np.bincount(seed_of, values) / slides_per_seed
    patient_means = np.bincount(patient_of, weights * values) / patient_weights
    return Margins(float(seed_means.mean()), patient_weights, patient_means, seed_means)


def seed_variance(seed_means: np.ndarray) -> float:
    """What the choice of seeds adds to the variance of the mean. One seed cannot show it."""
    return float(seed_means.var(ddof=1) / len(seed_means)) if len(seed_means) > 1 else 0.0


def estimate(values: np.ndarray, patients: np.ndarray, seeds: np.ndarray, scale: Scale) -> Estimate:
    """The mean and its interval. Fewer than two patients give no interval."""
    if not len(values):
        return Estimate(np.nan, np.nan, np.nan)
    mean, weights, means, seed_means = margins(values, patients, seeds)
    if len(means) < 2:
        return Estimate(mean, np.nan, np.nan)
    draws = _draws(len(means), len(seed_means))
    resampled = draws.patients @ (weights * (means - mean)) / (draws.patients @ weights)
    worst, best = min(scale.failure, means.min()), scale.highest
    plausible = mean + resampled * draws.widening
    seed_error = np.sqrt(seed_variance(seed_means)) * draws.seeds
    lower = plausible - _stretched(seed_error, best - mean)
    upper = plausible + _stretched(seed_error, mean - worst)
    # Resampling cannot show a kind of patient that the sample missed, so each end allows for one.
    low = np.quantile(lower + draws.unseen * (worst - lower), TAIL)
    high = np.quantile(upper + draws.unseen * (best - upper), 1 - TAIL)
    return Estimate(mean, float(np.clip(low, scale.lowest, mean)), float(np.clip(high, mean, scale.highest)))


def _stretched(errors: np.ndarray, room: float) -> np.ndarray:
    """Errors that lead away from a limit, taken on the log of the distance `room` to it.

    Seeds crowd together near a limit, so their spread understates how far from it the truth may lie.
    """
    return room * np.expm1(np.minimum(errors / room, _MOST_STRETCH)) if room > 0 else errors


class _Draws(NamedTuple):
    patients: np.ndarray  # (DRAWS, patients): the Bayesian bootstrap's weights, not normalised
    widening: np.ndarray  # turns the bootstrap's spread into that of Student's t
    seeds: np.ndarray  # the error due to seeds, in standard errors
    unseen: np.ndarray  # the unseen patient's share


@lru_cache(maxsize=4)
def _draws(n_patients: int, n_seeds: int) -> _Draws:
    generator = np.random.default_rng(0)
    return _Draws(
        widening=np.sqrt((n_patients + 1) / generator.chisquare(n_patients - 1, DRAWS)),
        seeds=generator.standard_t(max(1, n_seeds - 1), DRAWS),
        unseen=generator.beta(UNSEEN_WEIGHT, n_patients, DRAWS),
        patients=generator.standard_exponential((DRAWS, n_patients)),
    )
