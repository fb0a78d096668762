import numpy as np
import pytest
from scipy import stats

from milrel.paper.anova import compare_models
from milrel.paper.rows import name_rows
from support.paper import paper_study, random_runs


def anova(study, runs):
    return compare_models(name_rows(runs, study.config.models)).set_index(["subjects", "metric"])


@pytest.mark.parametrize(("subjects", "subject_column"), [("datasets", "dataset"), ("seeds", "seed")])
def test_two_models_give_the_square_of_the_paired_t(subjects, subject_column):
    study = paper_study(["a", "b", "c"], ["abmil", "clam", "abmil_add"])
    runs = random_runs(study, seeds=range(5))
    means = runs.pivot_table("auprc", subject_column, "model")
    paired = stats.ttest_rel(means["abmil"], means["clam"])

    test = anova(study, runs).loc[subjects, "auprc"]
    assert (test["f"], test["p"]) == pytest.approx((paired.statistic**2, paired.pvalue))
    assert (test["df_model"], test["df_error"]) == (1, paired.df)


def test_five_seeds_give_the_degrees_of_freedom_in_the_paper():
    study = paper_study(["a", "b", "c"])
    tests = anova(study, random_runs(study, seeds=range(5))).loc["seeds"]
    assert tests[["df_model", "df_error"]].values.tolist() == [[5, 20]] * 3 + [[6, 24]] * 2


def test_what_cannot_be_computed_says_why():
    study = paper_study(models=["abmil", "clam"])
    tests = anova(study, random_runs(study).assign(auc=1.0))
    assert "two or more datasets" in tests.loc[("datasets", "mi"), "note"]
    assert "no variance" in tests.loc[("seeds", "auc"), "note"]
    assert (tests["f"].isna() == (tests["note"] != "")).all()
    assert "two or more seeds" in anova(study, random_runs(study, seeds=[1])).loc[("seeds", "mi"), "note"]


def test_a_model_or_dataset_without_values_is_left_out_by_name():
    study = paper_study(["a", "b", "bare"], ["abmil", "clam", "acmil"], unannotated=["bare"])
    runs = random_runs(study)
    runs.loc[runs.eval("model == 'acmil' and dataset == 'a' and seed == 1"), "mi"] = np.nan
    tests = anova(study, runs)

    by_seed, by_dataset = tests.loc["seeds", "mi"], tests.loc["datasets", "mi"]
    assert (by_seed["df_model"], by_seed["df_error"]) == (1, 2)
    assert "ACMIL" in by_seed["note"]
    assert (by_dataset["df_model"], by_dataset["df_error"]) == (2, 2)
    assert "bare" in by_dataset["note"]
