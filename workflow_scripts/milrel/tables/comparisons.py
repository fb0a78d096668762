"""`comparisons.csv`: every pair of a dataset's rows, on each corrected metric."""

from itertools import combinations

import numpy as np
import pandas as pd

from milrel.metrics import corrected
from milrel.study.config import FLOOR
from milrel.tables.entries import KEY, Entry, corrected_counts, groups_of
from milrel.tables.intervals import Margins, margins
from milrel.tables.paired import ALPHA, Difference, compare, holm

COLUMNS = (
    *(*KEY, "other_encoder", "other_model", "other_score", "metric", *Difference._fields),
    *("p_adjusted", "distinct", "slides_rated", "patients_rated", "protocol"),
)


def comparison_table(entries: list[Entry]) -> pd.DataFrame:
    """Each metric has two families of tests, across encoders: rows against chance, and against each other."""
    rated = {entry: _margins(entry) for entry in entries if len(entry.corrected_slides)}
    # The floor is the same for every encoder, so each row meets it only once.
    pairs = [
        (first, second)
        for first, second in combinations(rated, 2)
        if first.encoder == second.encoder or FLOOR not in (first.model, second.model)
    ]
    if not pairs:
        return pd.DataFrame(columns=COLUMNS)
    shared = corrected_counts(pairs[0][0].corrected_slides)
    against_chance = np.array([FLOOR in (first.model, second.model) for first, second in pairs])
    rows = []
    for metric in corrected.METRICS:
        tests = [
            compare(
                rated[a][metric], rated[b][metric], same_runs=(a.encoder, a.model) == (b.encoder, b.model)
            )
            for a, b in pairs
        ]
        adjusted = np.array([test.p for test in tests])
        for family in (against_chance, ~against_chance):
            adjusted[family] = holm(adjusted[family])
        for (first, second), test, p in zip(pairs, tests, adjusted, strict=True):
            other = {f"other_{column}": value for column, value in second.key.items()}
            verdict = {"metric": metric, **test._asdict(), "p_adjusted": p, "distinct": p < ALPHA}
            rows.append(first.key | other | verdict | shared)
    return pd.DataFrame(rows, columns=COLUMNS)


def _margins(entry: Entry) -> dict[str, Margins]:
    slides = entry.corrected_slides
    if entry.model == FLOOR:  # its true value is known, so its draws would only add noise to a test
        slides = slides.assign(**{name: metric.chance for name, metric in corrected.METRICS.items()})
    groups = groups_of(slides)
    return {name: margins(slides[name].to_numpy(float), *groups) for name in corrected.METRICS}
