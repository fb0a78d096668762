"""How well the seeds agree on the order of a slide's tiles."""

from collections.abc import Sequence

import numpy as np

from milrel.metrics.ranked import centred_ranks


def stability(rankings: Sequence[np.ndarray]) -> float:
    """The mean Spearman correlation over pairs of seeds. A seed with constant scores agrees with none."""
    if len(rankings) < 2 or len(rankings[0]) < 2:
        return np.nan
    ranks = np.stack([_unit_ranks(scores) for scores in rankings])
    return float((ranks @ ranks.T)[np.triu_indices(len(ranks), 1)].mean().clip(-1, 1))


def _unit_ranks(scores: np.ndarray) -> np.ndarray:
    _, groups, tiles = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = centred_ranks(tiles)[groups]
    return ranks / (np.linalg.norm(ranks) or 1)
