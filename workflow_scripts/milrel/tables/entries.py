"""What is rated: one entry for each encoder, model and kind of score of a dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from milrel.metrics import corrected, published
from milrel.metrics.corrected import Scale
from milrel.metrics.folder import ModelMetrics
from milrel.study.cohort import Study
from milrel.study.config import FLOOR, YARDSTICK
from milrel.tables.intervals import estimate

Row = dict[str, Any]

KEY = ("dataset", "encoder", "model", "score")
HEADLINE = "auroc"
CORRECTED_COLUMNS = tuple(f"{name}{end}" for name in corrected.METRICS for end in ("", "_low", "_high"))


@dataclass(frozen=True, eq=False)
class Entry:
    dataset: str
    encoder: str
    model: str
    score: str  # empty for a model that gives no patch scores
    metrics: ModelMetrics

    @property
    def key(self) -> Row:
        return {column: getattr(self, column) for column in KEY}

    @property
    def name(self) -> str:
        return entry_name(self.encoder, self.model, self.score)

    @property
    def is_baseline(self) -> bool:
        return self.model in (FLOOR, YARDSTICK)

    @property
    def corrected_slides(self) -> pd.DataFrame:
        return self.metrics.slides.dropna(subset=HEADLINE)

    @property
    def published_by_seed(self) -> pd.DataFrame:
        """Per seed, the means over correctly classified slides and their number. Baselines keep them all."""
        slides, seeds = self.metrics.slides, self.metrics.runs["seed"]
        kept = slides if self.is_baseline else slides[slides["correct"].astype(bool)]
        by_seed = kept.groupby("seed")
        means = by_seed[list(published.METRICS)].mean().astype(float).reindex(seeds)
        return means.assign(slides_rated=by_seed.size().reindex(seeds, fill_value=0))


def entry_name(encoder: str, model: str, score: str) -> str:
    """How `tied_with` names a row. No part can hold a slash."""
    return f"{encoder}/{model}/{score}"


def read_entries(study: Study, dataset: str) -> list[Entry]:
    entries = []
    for encoder in study.encoders(dataset):
        for model in (*(model.name for model in study.config.models), YARDSTICK, FLOOR):
            metrics = ModelMetrics.read(study.layout.dataset(dataset).metrics(encoder, model))
            for kind in metrics.runs["score"].unique():
                entries.append(Entry(dataset, encoder, model, kind, metrics.of_score(kind)))
    return entries


def groups_of(slides: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The patient and the seed of each row, as numbers that do not depend on the rows' order."""
    return pd.factorize(slides["patient"], sort=True)[0], slides["seed"].to_numpy()


def with_intervals(slides: pd.DataFrame, scales: dict[str, Scale]) -> Row:
    """`<column>`, `<column>_low` and `<column>_high` for each of `scales`, from a row per slide and seed."""
    groups = groups_of(slides)
    row = {}
    for name, scale in scales.items():
        row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate(
            slides[name].to_numpy(float), *groups, scale
        )
    return row


def corrected_summary(slides: pd.DataFrame) -> Row:
    scales = {name: metric.scale for name, metric in corrected.METRICS.items()}
    return with_intervals(slides, scales) | corrected_counts(slides)


def corrected_counts(slides: pd.DataFrame) -> Row:
    return {
        "slides_rated": slides["slide_id"].nunique(),
        "patients_rated": slides["patient"].nunique(),
        "protocol": "corrected",
    }
