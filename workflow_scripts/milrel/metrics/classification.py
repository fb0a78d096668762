"""Slide-level AUC and F1, from a run's predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from milrel.metrics.corrected import auroc
from milrel.metrics.ranked import rank_tiles


def slide_auc(predictions: pd.DataFrame, classes: Sequence[str]) -> float:
    """Macro one-against-rest, over the classes that the slides hold. NaN if they hold only one."""
    present = [name for name in classes if (predictions["label"] == name).any()]
    if len(present) < 2:
        return np.nan
    areas = [
        auroc(rank_tiles((predictions["label"] == name).to_numpy(), predictions[f"p_{name}"].to_numpy()))
        for name in (present[1:] if len(classes) == 2 else present)
    ]
    return float(np.mean(areas))


def macro_f1(predictions: pd.DataFrame) -> float:
    """The mean over the classes that are either present or predicted."""
    truth, predicted = predictions["label"].to_numpy(), predictions["predicted"].to_numpy()
    per_class = [
        2
        * np.sum((truth == name) & (predicted == name))
        / (np.sum(truth == name) + np.sum(predicted == name))
        for name in sorted({*truth, *predicted})
    ]
    return float(np.mean(per_class))
