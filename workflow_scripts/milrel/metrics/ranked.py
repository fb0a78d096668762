"""A slide's tiles, sorted once. Every metric is read from this, so none can depend on tile order."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RankedTiles:
    """One entry per distinct score, from the highest down."""

    scores: np.ndarray
    tiles: np.ndarray  # how many tiles have that score
    positives: np.ndarray  # how many of those lie in the region
    n_tiles: int
    n_positives: int


def rank_tiles(labels: np.ndarray, scores: np.ndarray) -> RankedTiles:
    # Sorting values is several times faster than sorting indices, so the positives are sorted apart.
    distinct, tiles = np.unique(scores, return_counts=True)
    places = np.searchsorted(distinct, np.sort(scores[labels.astype(bool, copy=False)]))
    positives = np.bincount(places, minlength=len(distinct))
    return RankedTiles(distinct[::-1], tiles[::-1], positives[::-1], len(scores), len(places))


def centred_ranks(tiles: np.ndarray) -> np.ndarray:
    """The mean rank of each group of tied tiles, less the mean rank of all, given the groups' sizes."""
    return np.cumsum(tiles) - (tiles + tiles.sum()) / 2
