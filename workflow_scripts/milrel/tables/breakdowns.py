"""The corrected metrics by lesion size, by whether the slide was classified correctly, and by head."""

import numpy as np
import pandas as pd

from milrel.tables.entries import CORRECTED_COLUMNS, HEADLINE, KEY, Entry, corrected_summary

_FIGURES = (*CORRECTED_COLUMNS, "slides_rated", "patients_rated", "protocol")

# Each bin's name and upper edge, by column of `slides.csv`. The diameters are those that part isolated
# tumour cells, micrometastases and macrometastases.
LESION_BINS = {
    "largest_lesion_mm": {"up to 0.2 mm": 0.2, "0.2 to 2 mm": 2, "over 2 mm": np.inf},
    "prevalence": {"up to 1%": 0.01, "1% to 10%": 0.1, "10% to 50%": 0.5, "over 50%": 1},
}
UNKNOWN_SIZE = "unknown"


def lesion_size_table(entries: list[Entry]) -> pd.DataFrame:
    rows = []
    for entry in entries:
        rated = entry.corrected_slides
        for measure, bins in LESION_BINS.items():
            sizes = pd.cut(rated[measure].astype(float), [-np.inf, *bins.values()], labels=list(bins))
            sizes = sizes.cat.add_categories(UNKNOWN_SIZE).fillna(UNKNOWN_SIZE)
            for size, slides in rated.groupby(sizes, observed=True):
                rows.append(
                    {**entry.key, "measure": measure, "lesion_size": size, **corrected_summary(slides)}
                )
    return pd.DataFrame(rows, columns=[*KEY, "measure", "lesion_size", *_FIGURES])


def correctness_table(entries: list[Entry]) -> pd.DataFrame:
    rows = [
        {**entry.key, "correct": correct, "seeds": slides["seed"].nunique(), **corrected_summary(slides)}
        for entry in entries
        for correct, slides in entry.corrected_slides.groupby("correct")
    ]
    return pd.DataFrame(rows, columns=[*KEY, "correct", "seeds", *_FIGURES])


def head_table(entries: list[Entry]) -> pd.DataFrame:
    """A row per seed and head, since a head's number means nothing from one seed to the next."""
    combined = f"{HEADLINE}_all_heads"
    rows = []
    for entry in entries:
        all_heads = entry.corrected_slides.groupby("seed")[HEADLINE].mean().to_dict()
        for (seed, head), slides in entry.metrics.heads.groupby(["seed", "head"]):
            place = {"seed": seed, "head": head, combined: all_heads[seed]}
            rows.append(entry.key | place | corrected_summary(slides))
    return pd.DataFrame(rows, columns=[*KEY, "seed", "head", combined, *_FIGURES])
