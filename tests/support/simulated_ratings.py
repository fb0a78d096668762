"""Per-slide figures drawn from populations whose mean is known, for testing intervals and comparisons."""

import numpy as np
from scipy.special import expit, ndtri


def _symmetric(ease):
    return expit(1 + 0.5 * ease)


def _near_ceiling(ease):
    return expit(4 + 1.8 * ease)


def _rare_failures(ease):
    """One patient in ten is at chance, so a quarter of the samples of 12 hold none."""
    return np.where(ease < -1.28, 0.5, 0.98) + 0.01 * np.tanh(ease)


def _rare_inversions(ease):
    """One patient in seven is ranked the wrong way round."""
    return np.where(ease < -1.07, 0.15, 0.97) + 0.01 * np.tanh(ease)


def _near_floor(ease):
    return 0.5 + 0.5 * expit(-3 + 1.8 * ease)


def _at_chance(ease):
    return 0.5 + 0.02 * ease


# Each maps a slide's standard normal ease to its AUROC.
POPULATIONS = {
    function.__name__[1:]: function
    for function in (_symmetric, _near_ceiling, _rare_failures, _rare_inversions, _near_floor, _at_chance)
}


def true_mean(population):
    return population(ndtri((np.arange(200_000) + 0.5) / 200_000)).mean()


def draw_groups(generator, n_patients, n_seeds, most_slides):
    """The patient, seed and slide of each rating."""
    patient_of_slide = np.repeat(np.arange(n_patients), generator.integers(1, most_slides + 1, n_patients))
    seeds, slides = np.divmod(np.arange(n_seeds * len(patient_of_slide)), len(patient_of_slide))
    return patient_of_slide[slides], seeds, slides


def draw_ease(generator, groups, seed_share):
    """Standard normal: `seed_share` of the variance is the seed's, and most of the rest the patient's."""
    by_patient, by_seed, by_slide = (generator.normal(size=group.max() + 1)[group] for group in groups)
    rest = np.sqrt(0.8) * by_patient + np.sqrt(0.1) * (by_slide + generator.normal(size=len(by_slide)))
    return np.sqrt(seed_share) * by_seed + np.sqrt(1 - seed_share) * rest
