"""Studies and `runs` tables with invented numbers, for the paper's tables. No file is behind them."""

import numpy as np
import pandas as pd

from milrel.paper.aggregate import mean_over_datasets, mean_over_seeds
from milrel.paper.rows import name_rows
from milrel.paper.tables import all_tables
from milrel.study.cohort import Cohort, Slide, Study
from milrel.study.config import PAPER_MODELS, Config, DatasetConfig, ModelConfig

RELIABILITY = ["mi", "spearman", "auprc"]
SCORES = {
    "dtfd": ["attention", "patch"],
    "dsmil": ["attention", "patch"],
    "abmil_add": ["attention", "patch"],
    "clam_add": ["attention", "patch"],
    "acmil_add": ["attention", "patch"],
    "max_pool": ["selection"],
    "max_pool_ins": ["patch", "selection"],
    "mean_pool": [np.nan],
    "mean_pool_ins": ["patch"],
}


def paper_study(datasets=("own",), models=PAPER_MODELS, unannotated=(), excluded=None):
    settings = DatasetConfig(classes=("normal", "tumor"), negative_class="normal")
    cohorts = {
        name: Cohort(
            name=name,
            settings=settings,
            excluded=excluded or {},
            slides=tuple(
                Slide(
                    id=f"s{at}",
                    label="tumor" if at < 3 else "normal",
                    patient=f"s{at}",
                    split="test",
                    annotation=None if name in unannotated else "outline.xml",
                )
                for at in range(5)
            ),
        )
        for name in datasets
    }
    models = [ModelConfig(name=model, model=model) if isinstance(model, str) else model for model in models]
    return Study(config=Config(datasets=dict.fromkeys(datasets, settings), models=models), cohorts=cohorts)


def random_runs(study, seeds=(1, 2, 3), encoders=("resnet50",)):
    rng = np.random.default_rng(0)
    rows = []
    for dataset, cohort in study.cohorts.items():
        for encoder in encoders:
            for model in study.config.models:
                architecture = model.model or model.file.stem
                heads = (
                    model.options.get("heads", 2)
                    if "acmil" in architecture or "madmil" in architecture
                    else np.nan
                )
                cost = {"parameters": rng.integers(5e5, 1e6), "macs": rng.integers(6e7, 1e8)}
                for seed in seeds:
                    run = {"dataset": dataset, "encoder": encoder, "model": model.name, "seed": seed}
                    run |= {
                        "architecture": architecture,
                        "heads": heads,
                        "auc": rng.random(),
                        "f1": rng.random(),
                    }
                    run |= cost | {"slides_tested": 5, "slides_excluded": len(cohort.excluded)}
                    for score in SCORES.get(architecture, ["attention"]):
                        is_rated = isinstance(score, str) and cohort.slides[0].annotation is not None
                        values = {metric: rng.random() if is_rated else np.nan for metric in RELIABILITY}
                        rows.append(run | values | {"score": score, "slides_rated": 3 * is_rated})
    return pd.DataFrame(rows)


def tables_of(study, runs):
    named = name_rows(runs, study.config.models)
    means = mean_over_seeds(named)
    return {table.name: table for table in all_tables(study, named, means, mean_over_datasets(means))}


def column(table, heading):
    at = [column.heading for column in table.columns].index(heading)
    return [row[at] for row in table.rows]


def texts(table, heading):
    return [cell.text for cell in column(table, heading)]
