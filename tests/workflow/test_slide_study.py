"""From slide files to the leaderboard: bad slides, kills, a full disk, and the commands around a run."""

import os
import signal
import subprocess
import time

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

from milrel.storage.runs import read_scores
from milrel.storage.sheets import read_sheet
from milrel.storage.tiles import read_tiles
from support.pipeline import draw_real_slide, feature_study, slide_row, slide_study
from support.slides import corrupt_tile

pytestmark = pytest.mark.xdist_group("slide study")

RUN = "results/d/runs/tiny/abmil/seed1"
TRAINING = {"epochs": 60, "learning_rate": 1e-3, "weight_decay": [1e-5]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = slide_study(tmp_path_factory.mktemp("finished"), training=TRAINING)
    study.printed = study.milrel("run")
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path / "study")


def test_a_run_ends_with_the_leaderboard_and_a_second_does_nothing(finished):
    ending = finished.printed.splitlines()[-25:]
    assert ending[-2:] == [
        "Leaderboard: results/tables/leaderboard.csv",
        "Report:      results/report/index.html",
    ]
    assert any("abmil" in line and "attention" in line for line in ending)
    assert (finished.results / "report/index.html").exists() and (
        finished.results / "paper/table9.tex"
    ).exists()
    before = finished.stamps()
    assert "Nothing to be done" in finished.milrel("run")
    assert finished.stamps() == before


def test_snakemakes_own_report_holds_the_main_outputs(study):
    study.milrel("run", "--report", "summary.html")
    page = (study.path / "summary.html").read_text()
    assert all(name in page for name in ("leaderboard.csv", "table7.csv", "fig8.png", "corrected protocol"))


def test_a_new_or_replaced_slide_is_the_only_one_encoded(study):
    before, file = study.stamps(), study.path / "slides/test0.tif"
    study.write_rows([*study.rows(), slide_row(study.path, "new", "test", "normal")])
    old = file.stat()
    corrupt_tile(file, (768, 768))  # in place, so the size stays
    os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert study.planned("features") == {
        *("tile_slides/d/test-all", "encode_tiles/d/tiny/test-all", "gather_features/d/tiny/test")
    }
    draw_real_slide(study.path / "slides/other.tif", "normal")
    (study.path / "slides/other.tif").replace(file)
    study.rerun("features")
    assert study.rewritten_since(before, "/features/") == {
        "d/features/tiny/new.h5",
        "d/features/tiny/test0.h5",
    }


def test_a_deleted_thumbnail_costs_no_features_and_no_training(study):
    before = study.stamps()
    (study.results / "d/thumbnails/train0.jpg").unlink()
    study.rerun("train")
    assert {name.split("/")[1] for name in study.rewritten_since(before) if name.startswith("d/")} == {
        *("thumbnails", "overviews", "tiles")
    }


def test_bad_slides_are_named_the_others_finish_and_excluding_them_mends_the_run(study):
    rows = [slide_row(study.path, name, "test", "normal") for name in ("broken", "corrupt", "sound")]
    (study.path / "slides/broken.tif").write_text("not a slide")
    corrupt_tile(study.path / "slides/corrupt.tif", (256, 256))
    study.write_rows([*study.rows(), *rows])
    printed = study.milrel("run", "metrics", succeeds=False)
    ending = "\n".join(printed.splitlines()[-4:])
    assert "slide broken of d" in ending and "corrupt.tif" in ending and "`exclude` column" in ending
    assert "Traceback" not in printed and (study.results / "d/features/tiny/sound.h5").exists()

    study.write_rows(
        [row | {"exclude": "bad scan" * (row["slide_id"] in ("broken", "corrupt"))} for row in study.rows()]
    )
    study.milrel("run", "metrics")
    skipped = read_sheet(study.results / "tables/skipped.csv")
    assert set(skipped[skipped.reason.str.contains("bad scan")].slide_id) == {"broken", "corrupt"}
    assert set(read_sheet(study.results / "tables/leaderboard.csv").slides_excluded) == {2}


def test_a_copy_of_a_training_slide_cannot_be_tested_on(study):
    (study.path / "slides/test0.tif").write_bytes((study.path / "slides/train0.tif").read_bytes())
    assert "is a copy of" in study.milrel("run", "metrics", succeeds=False).splitlines()[-1]


def kill_when(study, condition):
    process = subprocess.Popen(
        study.command("run", "metrics"), cwd=study.path, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        while not condition():
            assert process.poll() is None, "the run ended before it could be killed"
            time.sleep(0.002)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_run_killed_during_features_and_during_training_ends_as_an_undisturbed_one(finished, tmp_path):
    study = slide_study(tmp_path, training=TRAINING)
    features = study.results / "d/features/tiny"
    kill_when(study, lambda: len(list(features.glob("*.h5"))) >= 2)
    kept = {
        name: stamp
        for name, stamp in study.stamps().items()
        if name.startswith("d/features") and name.endswith("h5")
    }
    assert 2 <= len(kept) < len(study.rows())

    log = study.results / "logs/train_model/d/tiny/abmil/1/1e-05/0.log"
    kill_when(study, lambda: log.exists() and time.time() - log.stat().st_mtime > 2)
    assert not list(study.results.glob("d/candidates/**/*.safetensors"))

    study.milrel("run", "metrics")
    assert kept.items() <= study.stamps().items()
    assert not list(study.results.rglob("*.partial"))
    for table in ("leaderboard", "slides", "runs"):
        assert (study.results / f"tables/{table}.csv").read_text() == (
            finished.results / f"tables/{table}.csv"
        ).read_text()


def test_a_second_run_in_the_same_folder_is_refused(study):
    (study.results / "d/candidates/tiny/abmil/seed1-wd1e-05-fold0.safetensors").unlink()
    log = study.results / "logs/train_model/d/tiny/abmil/1/1e-05/0.log"
    log.unlink()
    with subprocess.Popen(study.command("run", "train"), cwd=study.path, stderr=subprocess.DEVNULL) as first:
        while not log.exists():
            assert first.poll() is None
            time.sleep(0.01)
        first.send_signal(signal.SIGSTOP)
        try:
            assert "cannot be locked" in study.milrel("run", "train", succeeds=False)
        finally:
            first.send_signal(signal.SIGCONT)
    assert first.returncode == 0


def test_scoring_a_runs_exported_scores_gives_its_figures(study):
    study.milrel("export", RUN, "--out", "exported")
    study.milrel("score", "--scores", "exported", "--out", "scored.csv")
    columns = ["slide_id", "n_tiles", "prevalence", "mi", "spearman", "auprc", "ami", "auroc", "auprc_gain"]
    own = read_sheet(study.results / "tables/slides.csv").query("model == 'abmil'")[columns].dropna()
    scored = read_sheet(study.path / "scored.csv")[columns].dropna()
    assert len(own) == 2
    pd.testing.assert_frame_equal(scored.reset_index(drop=True), own.reset_index(drop=True))
    assert (study.path / "exported/heatmaps/test1.geojson").exists()


def test_predicting_a_test_slide_gives_what_the_run_gave(study):
    (study.path / "new.csv").write_text("slide_id,slide,label\nlabelled,slides/test1.tif,Tumor\n")
    (study.path / "slides/broken.tif").write_text("not a slide")
    inputs = ["new.csv", "slides/test2.tif", "results/d/features/tiny/test3.h5", "slides/broken.tif"]
    printed = study.milrel("predict", RUN, *inputs, "--out", "new", succeeds=False)
    assert "slide broken" in printed.splitlines()[-1] and "Traceback" not in printed

    own = read_sheet(study.path / RUN / "predictions.csv").set_index("slide_id")
    new = read_sheet(study.path / "new/predictions.csv").set_index("slide_id")
    assert new.label.fillna("").to_dict() == {"labelled": "tumor", "test2": "", "test3": ""}
    assert new.p_tumor[["labelled", "test2", "test3"]].tolist() == pytest.approx(
        own.p_tumor.iloc[1:].tolist(), abs=1e-4
    )
    [before], [after] = (
        read_scores(study.path / RUN / "scores.h5", ["test1"]),
        read_scores(study.path / "new/scores.h5", ["labelled"]),
    )
    np.testing.assert_allclose(after["attention"], before["attention"], atol=1e-3)
    assert len(after["attention"]) == len(read_tiles(study.results / "d/tiles/test1.h5"))
    assert {file.name for file in (study.path / "new/heatmaps").glob("test2.*")} == {
        "test2.geojson",
        "test2.jpg",
    }
    assert read_sheet(study.path / "new/skipped.csv").slide_id.tolist() == ["broken"]


def test_predicting_refuses_another_encoders_features_of_the_same_width(study):
    with h5py.File(study.results / "d/features/tiny/test3.h5", "r+") as file:
        file.attrs["provenance"] = file.attrs["provenance"].replace('"test_resnet"', '"other"')
    printed = study.milrel("predict", RUN, "results/d/features/tiny/test3.h5", "--out", "new", succeeds=False)
    assert "its features come from other" in printed and "takes those of test_resnet" in printed


def test_a_second_encoder_and_a_dataset_of_imported_features_join_every_summary(study):
    imported = feature_study(study.path / "elsewhere")
    config = yaml.safe_load((study.path / "config.yaml").read_text())
    dataset = {"manifest": str(imported.path / "slides.csv"), "classes": ["normal", "tumor"]}
    study.configure(
        datasets=config["datasets"] | {"e": dataset | {"negative_class": "normal"}},
        encoders=[*config["encoders"], config["encoders"][0] | {"name": "second"}],
    )
    assert not {job for job in study.rerun("all") if "/tiny/" in job}
    board = read_sheet(study.results / "tables/leaderboard.csv")
    assert set(zip(board.dataset, board.encoder, strict=True)) == {
        ("d", "tiny"),
        ("d", "second"),
        ("e", "imported"),
    }
    assert len(list(study.results.glob("paper/fig8*.png"))) == 3
