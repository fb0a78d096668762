"""Dealing patients into splits or folds, so that each gets its share of every class."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TypeVar

Pile = TypeVar("Pile")


def deal(
    patients: Mapping[str, Mapping[Hashable, int]], shares: Mapping[Pile, float], dealt: Mapping[str, Pile]
) -> dict[str, Pile]:
    """Give a pile to every patient, keeping those already `dealt`. A patient is its slides per stratum.

    Each goes to the pile that lacks most of its strata or, failing that, is furthest behind its share of
    them (Sainte-Laguë's rule). The order is that of a hash of the name: arbitrary, and the same everywhere.
    Patients of several strata go first, which leaves the others to fill the gaps.
    """
    piles = dict(dealt)
    held: dict[Pile, Counter[Hashable]] = {pile: Counter() for pile in shares}
    for name, pile in dealt.items():
        held[pile].update(patients[name])

    def cost(pile: Pile, slides: Mapping[Hashable, int]) -> tuple[int, float]:
        counts = held[pile]
        load = sum(n * (counts[stratum] + n / 2) for stratum, n in slides.items())
        return sum(stratum in counts for stratum in slides), load / shares[pile]

    waiting = patients.keys() - dealt.keys()
    for name in sorted(waiting, key=lambda n: (-len(patients[n]), hashlib.sha256(n.encode()).digest())):
        piles[name] = min(shares, key=lambda pile: cost(pile, patients[name]))
        held[piles[name]].update(patients[name])
    return piles
