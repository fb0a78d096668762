"""Whether a prediction rests on the patches that the model scores highest."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from milrel.scores.ranking import ranking_scores
from milrel.storage.runs import PatchScores

REMOVED_SHARES = (0.05, 0.1, 0.25, 0.5)
RANDOM_DRAWS = 2


class Removal(NamedTuple):
    score: str
    removed: float
    p_top: float
    p_random: float


def removals(
    probability: Callable[[np.ndarray], float], scores: PatchScores, predicted: int, rng: np.random.Generator
) -> Iterator[Removal]:
    """`probability` gives the predicted class's, from the indices of the tiles that remain."""
    if not scores:
        return
    n_tiles = len(next(iter(scores.values())))
    shuffles = [rng.permutation(n_tiles) for _ in range(RANDOM_DRAWS)]
    # Ties, of which a selection has many, fall in random order and not in the order of the tiles.
    tie_break = rng.permutation(n_tiles)
    orders = {
        kind: np.lexsort((tie_break, -ranking_scores(kind, raw, predicted))) for kind, raw in scores.items()
    }
    for share in REMOVED_SHARES:
        count = min(math.ceil(share * n_tiles), n_tiles - 1)
        p_random = float(np.mean([probability(np.sort(order[count:])) for order in shuffles]))
        for kind, order in orders.items():
            yield Removal(kind, share, probability(np.sort(order[count:])), p_random)
