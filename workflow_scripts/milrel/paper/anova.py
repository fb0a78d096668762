"""Repeated-measures ANOVA of the plain models, in both readings of the paper.

Its text makes the datasets the subjects, while its degrees of freedom are those of five seeds.
"""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.anova import AnovaRM

from milrel.paper.aggregate import measured_datasets
from milrel.paper.rows import NO_SCORE, PLAIN, QUALITY, RELIABILITY

SUBJECTS = ("datasets", "seeds")
_NUMBERS = {"f": "float64", "df_model": "Int64", "df_error": "Int64", "p": "float64"}


def compare_models(runs: pd.DataFrame) -> pd.DataFrame:
    """One row per encoder, kind of subject and metric. `note` says what was left out or is undefined."""
    rows = [
        {"encoder": encoder, "subjects": subjects, "metric": metric} | _test(of_encoder, subjects, metric)
        for encoder, of_encoder in runs.groupby("encoder", sort=False)
        for subjects in SUBJECTS
        for metric in QUALITY
    ]
    columns = ["encoder", "subjects", "metric", *_NUMBERS, "n_models", "n_subjects", "note"]
    return pd.DataFrame(rows, columns=columns).astype(_NUMBERS)


def _test(runs: pd.DataFrame, subjects: str, metric: str) -> dict[str, Any]:
    datasets = measured_datasets(runs, metric)
    if not datasets:
        return {"n_models": 0, "n_subjects": 0, "note": "Not computed: no slide could be rated."}
    notes = [
        f"Dataset {name} has no value and is left out."
        for name in runs["dataset"].unique()
        if name not in datasets
    ]
    plain = runs[(runs["group"] == PLAIN) & runs["dataset"].isin(datasets)]
    if metric in RELIABILITY:
        plain = plain[plain["score"] != NO_SCORE]

    cells = _subjects_by_models(plain, subjects, metric)
    labels = dict(zip(plain["model"], plain["overall_row"], strict=True))
    if incomplete := [labels[model] for model in cells.columns[cells.isna().any()]]:
        notes.append(f"Left out for lack of a value in some {subjects}: {', '.join(incomplete)}.")
    values = cells.dropna(axis=1).to_numpy()

    result: dict[str, Any] = {"n_subjects": len(values), "n_models": values.shape[1]}
    if obstacle := _obstacle(values, subjects):
        notes.insert(0, f"Not computed: {obstacle}.")
    else:
        result |= _fit(values)
    return result | {"note": " ".join(notes)}


def _subjects_by_models(runs: pd.DataFrame, subjects: str, metric: str) -> pd.DataFrame:
    if subjects == "datasets":
        return runs.groupby(["dataset", "model"])[metric].mean().unstack("model")
    by_seed = runs.groupby(["seed", "model"])[metric]
    return by_seed.mean().where(by_seed.count() == runs["dataset"].nunique()).unstack("model")


def _obstacle(values: np.ndarray, subjects: str) -> str | None:
    if values.shape[1] < 2:
        return "it needs two or more plain models with values"
    if len(values) < 2:
        return f"it needs two or more {subjects}"
    residuals = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    # Here statsmodels would divide by rounding error.
    if np.allclose(residuals, 0, atol=1e-10):
        return f"the differences between models have no variance over {subjects}"
    return None


def _fit(values: np.ndarray) -> dict[str, float]:
    # Numbered, so that no name of the user's enters a formula.
    subject, model = np.indices(values.shape).reshape(2, -1)
    cells = pd.DataFrame({"subject": subject, "model": model, "value": values.ravel()})
    effect = AnovaRM(cells, "value", "subject", within=["model"]).fit().anova_table.loc["model"]
    return dict(zip(_NUMBERS, effect[["F Value", "Num DF", "Den DF", "Pr > F"]], strict=True))
