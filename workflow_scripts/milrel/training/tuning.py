"""Choosing the weight decay. Only validation losses enter."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from milrel.training.candidates import Candidate


def winners(validation_losses: Mapping[Candidate, float]) -> list[Candidate]:
    """In each fold, every seed of the weight decay whose loss is lowest on average over the seeds."""
    by_setting: dict[tuple[int, float], list[float]] = defaultdict(list)
    for candidate, loss in validation_losses.items():
        by_setting[candidate.fold, candidate.weight_decay].append(loss)
    chosen: dict[int, float] = {}
    for fold, weight_decay in sorted(by_setting, key=lambda setting: (fmean(by_setting[setting]), setting)):
        chosen.setdefault(fold, weight_decay)
    return [candidate for candidate in validation_losses if candidate.weight_decay == chosen[candidate.fold]]
