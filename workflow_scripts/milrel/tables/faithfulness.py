"""How much further the prediction falls without the top-scored tiles than without random ones."""

import pandas as pd

from milrel.metrics.corrected import Scale
from milrel.tables.entries import KEY, Entry, Row, with_intervals

COLUMNS = (*KEY, "removed", "p_top", "p_random", "gap", "gap_low", "gap_high", "slides_rated", "protocol")
SCALE = Scale(-1, 0, 1)


def faithfulness_summary(entry: Entry) -> Row:
    """The gap, averaged over the shares removed."""
    per_slide = _gaps(entry).groupby(["seed", "patient", "slide_id"])["gap"].mean()
    return with_intervals(per_slide.reset_index(name="faithfulness"), {"faithfulness": SCALE})


def faithfulness_table(entries: list[Entry]) -> pd.DataFrame:
    rows = [
        {
            **entry.key,
            "removed": removed,
            **slides.groupby("seed")[["p_top", "p_random"]].mean().mean(),
            **with_intervals(slides, {"gap": SCALE}),
            "slides_rated": slides["slide_id"].nunique(),
            "protocol": "annotation-free",
        }
        for entry in entries
        for removed, slides in _gaps(entry).groupby("removed")
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _gaps(entry: Entry) -> pd.DataFrame:
    curves = entry.metrics.faithfulness
    return curves.assign(gap=curves["p_random"] - curves["p_top"])
