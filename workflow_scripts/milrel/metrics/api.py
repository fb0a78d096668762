"""The metrics of one slide, from plain arrays: a 0/1 label and a score for each tile."""

import numpy as np
from numpy.typing import ArrayLike

from milrel.metrics import corrected
from milrel.metrics.protocols import rate_slide, why_unrateable
from milrel.metrics.ranked import rank_tiles


def rate(labels: ArrayLike, scores: ArrayLike) -> dict[str, float]:
    """Every metric of both protocols, by name. The published ones take the scores as they are."""
    checked_labels, checked_scores = _checked(labels, scores)
    return rate_slide(checked_labels, checked_scores, checked_scores)


def auroc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive tile outscores a negative one. Random scores give 0.5."""
    return corrected.auroc(rank_tiles(*_checked(labels, scores)))


def auprc_gain(labels: ArrayLike, scores: ArrayLike) -> float:
    """Average precision, rescaled so that random scores give 0 and a perfect ranking 1."""
    return corrected.auprc_gain(rank_tiles(*_checked(labels, scores)))


def ami(labels: ArrayLike, scores: ArrayLike) -> float:
    """Adjusted mutual information between the labels and the top-scored tiles. Random scores give 0."""
    return corrected.ami(rank_tiles(*_checked(labels, scores)))


def _checked(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, scores = np.asarray(labels), np.asarray(scores)
    if labels.ndim != 1 or not labels.size or labels.shape != scores.shape:
        raise ValueError(
            f"give one label and one score per tile, as flat arrays; got shapes {labels.shape} "
            f"and {scores.shape}"
        )
    if labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
        raise ValueError("labels must be 0 or 1; the order of the arguments is labels, scores")
    if scores.dtype.kind not in "biuf" or not np.isfinite(scores).all():
        raise ValueError("scores must be finite numbers")
    if reason := why_unrateable(labels.mean(dtype=float)):
        raise ValueError(f"a slide needs both positive and negative tiles to be rated: {reason}")
    return labels, scores
