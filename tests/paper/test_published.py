"""The paper's per-dataset cells, fed in as runs, must give its other tables and known F values."""

import re

import numpy as np
import pandas as pd
import pytest

from milrel.paper.aggregate import rank_by_reliability
from milrel.paper.published import PAPER_DATASETS, published_results
from milrel.paper.statistic_tables import ranking_text
from milrel.study.config import ModelConfig
from support.paper import paper_study, random_runs, tables_of, texts

METRICS = ["mi", "spearman", "auprc", "auc", "f1", "macs", "parameters"]
UNITS = {"macs": 1e6, "parameters": 1e3}


def model_and_score(label):
    label = re.sub(r"/\d", "", label)
    score = "attention"
    if label.endswith("-PATCH") or label == "MEAN-POOL-INS":
        score = "patch"
    elif label.startswith("MAX-POOL"):
        score = "selection"
    elif label == "MEAN-POOL":
        score = np.nan
    return re.sub("-(ATT|PATCH)$", "", label).lower().replace("-", "_"), score


@pytest.fixture(scope="module")
def printed(shared):
    cells = pd.read_csv(shared / "paper" / "published.csv")
    return cells.assign(metric=cells["metric"].str.removesuffix("_millions").str.removesuffix("_thousands"))


@pytest.fixture(scope="module")
def tables(printed):
    runs = []
    for (dataset, label), cells in printed[printed["table"] <= 6].groupby(["dataset", "row"]):
        model, score = model_and_score(label)
        heads = re.search(r"/(\d)", label)
        run = {
            "dataset": dataset,
            "model": model,
            "score": score,
            "heads": int(heads[1]) if heads else np.nan,
        }
        runs.append(run | {cell.metric: cell.mean * UNITS.get(cell.metric, 1) for cell in cells.itertuples()})
    runs = pd.DataFrame(runs).assign(
        encoder="resnet50", seed=1, slides_rated=3, slides_tested=5, slides_excluded=0
    )
    # The paper prints these once for each model.
    runs[METRICS[3:]] = runs.groupby(["dataset", "model"])[METRICS[3:]].transform("first")
    return tables_of(paper_study(["tcga_brca", "catch", "camelyon16"]), runs)


@pytest.mark.parametrize("number", range(1, 9))
def test_rows_have_the_names_and_order_of_the_paper(tables, printed, number):
    assert texts(tables[f"table{number}"], "Model") == list(
        printed[printed["table"] == number]["row"].unique()
    )


@pytest.mark.parametrize("number", [7, 8])
def test_means_over_datasets_agree(tables, printed, number):
    ours = tables[f"table{number}"].values.set_index("row")
    for cell in printed[printed["table"] == number].itertuples():
        value = ours.at[cell.row, cell.metric] / UNITS.get(cell.metric, 1)
        assert value == pytest.approx(cell.mean, abs=1 if cell.metric in UNITS else 0.01 + 1e-9), cell


def test_f_values_with_datasets_as_subjects(tables):
    tests = tables["anova"].values.query("subjects == 'datasets'")
    assert list(
        zip(tests["metric"], tests["df_model"], tests["df_error"], tests["f"].round(2), strict=True)
    ) == [
        ("mi", 5, 10, 13.87),
        ("spearman", 5, 10, 28.06),
        ("auprc", 5, 10, 45.40),
        ("auc", 6, 12, 0.91),
        ("f1", 6, 12, 1.92),
    ]


def test_printed_means_give_the_rankings_of_table_9(printed):
    cells = printed[printed["table"] >= 7]
    overall = (
        cells.pivot(index="row", columns="metric", values="mean").loc[cells["row"].unique()].reset_index()
    )

    def places(ranking):
        return [set(place.split(" = ")) for place in ranking.split(" > ")]

    expected = {
        # The paper prints ACMIL > MADMIL here, although both sum to 1.46.
        None: "MEAN-POOL-INS > ACMIL = MADMIL > CLAM > ABMIL-ADD-ATT > CLAM-ADD-ATT",
        "mi": "MEAN-POOL-INS = ACMIL = MADMIL > DTFD > CLAM > CLAM-ADD-ATT",
        "spearman": "MEAN-POOL-INS > MADMIL > ACMIL > CLAM = ABMIL-ADD-ATT = MAX-POOL-INS-PATCH",
        "auprc": "MEAN-POOL-INS > ACMIL > MADMIL > CLAM > ABMIL-ADD-ATT = MAX-POOL-INS-PATCH",
    }
    for left_out, ranking in expected.items():
        assert places(ranking_text(rank_by_reliability(overall, left_out))) == places(ranking)


def test_table_9_follows_from_the_digits_of_tables_7_and_8(tables):
    digits = {
        model: [float(value.replace("−", "-")) for value in values]
        for table in (tables["table7"], tables["table8"])
        for model, *values in zip(
            *(texts(table, h) for h in ("Model", "MI", "Spearman", "AUPRC")), strict=True
        )
        if model != "MEAN-POOL"
    }
    ranking = tables["table9"].values.query("left_out == 'none'")
    assert dict(zip(ranking["row"], ranking["sum"], strict=True)) == pytest.approx(
        {model: sum(values) for model, values in digits.items()}
    )
    assert ranking["sum"].is_monotonic_decreasing


def test_the_values_in_the_package_are_the_printed_ones(printed):
    ours = {dataset: published_results(dataset).set_index("row") for dataset in PAPER_DATASETS}
    cells = printed[printed["table"] <= 6]
    for cell in cells.itertuples():
        row = ours[cell.dataset].loc[cell.row]
        assert row[cell.metric] == pytest.approx(cell.mean * UNITS.get(cell.metric, 1))
        assert row.get(f"{cell.metric}_sd", np.nan) == pytest.approx(cell.sd, nan_ok=True)
    assert sum(table[METRICS].count().sum() for table in ours.values()) == len(cells)


def test_published_values_are_labelled_and_fill_no_gap():
    own = ModelConfig(name="clam", file="clam.py")
    study = paper_study(["tcga_brca", "own"], ["acmil", own], unannotated=["tcga_brca"])
    tables = tables_of(study, random_runs(study))

    assert [name for name in tables if name.startswith("comparison")] == ["comparison_tcga_brca"]
    comparison = tables["comparison_tcga_brca"]
    assert texts(comparison, "Model") == ["ACMIL/2", "ACMIL/3"]
    assert texts(comparison, "Source") == ["this study", "published"]
    assert texts(comparison, "AUPRC") == ["–", "0.85 ± 0.01"]
    assert comparison.values["auprc"].isna().all()
    assert comparison.values["published_auprc"].tolist() == [0.85]
    assert tables["table5"].values["auprc"].isna().all()
