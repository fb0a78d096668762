import numpy as np
import pandas as pd
import pytest

from milrel.tables.display import WIDTH, format_leaderboard
from milrel.tables.verdicts import interval_ends, ranking_verdict
from support.results import FakeModel, build_results
from support.tables import row, table, verdict

MODELS = {
    "good": FakeModel(skill=2.5, best_epoch=6),
    "near": FakeModel(skill=2.4),
    "weak": FakeModel(skill=0.3, always=0),
    "averse": FakeModel(skill=-2),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lost = {"test_001": 0.1, "test_003": 0.11, "train_001": 0.5}
    return build_results(
        tmp_path_factory.mktemp("study"), models=MODELS, seeds=(1, 2), test=24, lost_shares=lost
    )


def test_intervals_tests_and_ties_agree(study):
    tests = table(study, "comparisons")
    holds_zero = (tests["difference_low"] < 0) & (tests["difference_high"] > 0)

    assert list(holds_zero) == list(tests["p"] >= 0.05)
    assert not tests["distinct"][holds_zero].any() and tests["distinct"].any()
    assert tests["patients_needed"][tests["distinct"]].isna().all()
    for test in tests[(tests["other_model"] == "random") & (tests["metric"] == "auroc")].itertuples():
        line = row(study, "leaderboard", model=test.model)
        assert (line["auroc_low"], line["auroc_high"]) == pytest.approx(
            (0.5 + test.difference_low, 0.5 + test.difference_high)
        )
        assert ("/random/" in str(line["tied_with"])) != test.distinct


def test_the_end_of_a_run_says_what_went_wrong(study):
    lines = format_leaderboard(study.layout).splitlines()
    text = " ".join(lines)

    assert verdict(study) in text
    assert "averse did worse than random scores." in text
    assert "With 2 seeds, intervals and verdicts are of these trained models, over patients alone" in text
    assert "good: training was still improving at its last epoch." in lines
    assert "weak: called every test slide one class." in lines
    assert "in 2 slides: train_001 (50%) and test_003 (11%)." in text
    assert len(lines) <= 35 and max(map(len, lines)) <= WIDTH


def test_columns_close_up_before_a_name_is_shortened(tmp_path):
    study = build_results(tmp_path, models={"a_name_of_20_letters": FakeModel(skill=-2)}, seeds=(1,))
    lines = format_leaderboard(study.layout).splitlines()
    assert "~" not in "".join(lines) and max(map(len, lines)) <= WIDTH


def sentences(p, difference=0.02, needed=(np.nan, np.nan)):
    """Of the leader `a`, with the same test against `b` and against chance."""
    key = {"encoder": "e", "score": "attention"}
    board = pd.DataFrame({"model": ["a", "b"], "rank": [1, 2], "patients_rated": 9, "seeds": 3, **key})
    board["family"] = "own"
    tests = pd.DataFrame({"model": "a", "other_model": ["b", "random"], **key}).assign(
        **{f"other_{column}": value for column, value in key.items()},
        metric="auroc",
        family="own",
        difference=difference,
        p=p,
        distinct=p < 0.01,
        patients_needed=needed[0],
        patients_needed_twice_the_seeds=needed[1],
    )
    return ranking_verdict(board, tests)


def test_a_verdict_that_only_the_correction_withholds_is_not_called_a_tie():
    assert (
        sentences(0.001)
        == "a has the highest tile AUROC, and is ahead of every other model. a did better than random scores."
    )
    assert sentences(0.03).count("only the correction for many tests") == 2
    assert "told apart" not in sentences(0.03) and "correction" not in sentences(0.3)
    assert sentences(0.3).count("cannot be told apart") == 2


@pytest.mark.parametrize(
    ("needed", "cost"),
    [
        ((137, 130), "about 140 annotated patients."),
        ((1234, 48), "about 1,200 annotated patients, or about 48 with 6 seeds."),
        ((np.nan, 48), "6 seeds and about 48 annotated patients."),
        ((np.nan, np.nan), "over 10,000 annotated patients or over 6 seeds."),
    ],
)
def test_a_tie_comes_with_what_would_part_it(needed, cost):
    assert f"If its lead over b is real, showing it would take {cost}" in sentences(0.3, needed=needed)


def test_equal_rows_share_the_lead():
    assert sentences(1, difference=0).startswith("a shares the highest") and "take" not in sentences(1, 0)


@pytest.mark.parametrize(("low", "shown"), [(0.5004, ["0.5004", "0.5300"]), (0.4996, ["0.50", "0.53"])])
def test_rounding_never_puts_chance_in_an_interval_that_leaves_it_out(low, shown):
    assert interval_ends(pd.Series({"auroc_low": low, "auroc_high": 0.53}), "auroc") == shown
