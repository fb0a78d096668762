"""After each kind of change: which jobs run, and that a dry run said so beforehand."""

import os
import shutil

import pytest

from milrel.storage.sheets import read_sheet
from support.pipeline import feature_row, feature_study, write_feature_file, write_lesion

pytestmark = pytest.mark.xdist_group("reruns")

MODELS = ["abmil", "abmil_add", "max_pool"]
BASELINES = {
    f"{rule}/d/imported/{name}"
    for rule in ("score_baseline", "rate_model")
    for name in ("random", "supervised")
}
TABLES = {"write_tables"}


def trained(*models, seed=1, decay="1e-05"):
    return {f"train_model/d/imported/{model}/{seed}/{decay}/0" for model in models}


def rated(*models):
    return {f"rate_model/d/imported/{model}" for model in models}


def scored(*models):
    return {f"score_model/d/imported/{model}" for model in models} | rated(*models) | TABLES


def labelled(part):
    return {f"label_tiles/d/{part}-all", f"gather_labels/d/{part}"}


def imported(part):
    return {f"import_features/d/imported/{part}-all", f"gather_features/d/imported/{part}"}


def read_anew(part):
    return {f"tile_slides/d/{part}-all"} | imported(part) | labelled(part) | BASELINES | scored(*MODELS)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = feature_study(tmp_path_factory.mktemp("finished"), models=MODELS)
    study.milrel("run", "metrics")
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path / "study")


def test_a_models_code_redoes_it_and_the_models_built_on_it(study, tmp_path):
    package = study.own_code(tmp_path / "code")
    edit(
        package / "models/architectures/abmil.py", "attention_width: int = 256", "attention_width: int = 2**8"
    )
    assert "needs a literal default" in study.milrel("run", "-n", succeeds=False)
    edit(package / "models/architectures/abmil.py", "2**8", "256")
    edit(package / "models/architectures/abmil.py", "self.attend(hidden)", "self.attend(hidden) * 2")
    assert study.rerun("metrics") == trained("abmil", "abmil_add") | scored("abmil", "abmil_add")


def test_a_models_options_redo_only_it(study):
    study.configure(models=["abmil", "abmil_add", {"name": "max_pool", "options": {"width": 64}}])
    assert study.rerun("metrics") == trained("max_pool") | scored("max_pool")
    assert (
        read_sheet(study.results / "tables/runs.csv").query("model == 'max_pool'").parameters.item() == 1218
    )


def test_shared_attention_code_and_the_trainer_redo_the_models_that_use_them(study, tmp_path):
    package = study.own_code(tmp_path / "code")
    edit(package / "models/attention.py", ".tanh_()", ".tanh()")
    assert study.planned("metrics") == trained("abmil", "abmil_add") | scored("abmil", "abmil_add")
    edit(package / "training/trainer.py", "fused=True", "fused=False")
    before = study.stamps()
    assert study.rerun("metrics") == trained(*MODELS) | scored(*MODELS)
    assert len(study.rewritten_since(before, "candidates/")) == len(MODELS)


def test_a_comment_a_touch_a_reordered_manifest_and_a_move_redo_nothing(study, tmp_path):
    package = study.own_code(tmp_path / "code")
    edit(package / "models/architectures/abmil.py", "    head_type", "    # A comment.\n\n    head_type")
    edit(package / "training/trainer.py", '"""The training loop.', '"""Another docstring.')
    edit(study.checkout / "envs/cpu.yaml", "channels", "# A comment.\nchannels")
    edit(study.path / "config.yaml", "seeds", "# A comment.\nseeds")
    study.write_rows(study.rows()[::-1])
    for file in [*study.path.glob("features/*"), *package.rglob("*.py"), *study.results.glob("d/**/*.h5")]:
        file.touch()
    study.path = study.path.rename(tmp_path / "moved {here} $HOME 'now'")
    assert study.rerun("metrics") == set()


def test_a_change_is_seen_without_snakemakes_own_records_and_forgotten_when_undone(study):
    shutil.rmtree(study.path / ".snakemake")
    study.configure(labels={"min_coverage": 0.5})
    assert (
        study.planned("metrics") == labelled("fit") | labelled("test") | BASELINES | rated(*MODELS) | TABLES
    )
    study.configure(labels={})
    assert study.planned("metrics") == set()


def test_a_new_seed_trains_and_scores_only_its_runs(study):
    before = study.stamps()
    study.configure(seeds=[2, 1])
    assert study.rerun("metrics") == trained(*MODELS, seed=2) | scored(*MODELS) | BASELINES
    runs = {name for name in study.rewritten_since(before, "/runs/") if name.split("/")[3] in MODELS}
    assert runs and all("/seed2/" in name for name in runs)


def test_a_new_model_runs_alone_and_its_twin_shares_its_training(study):
    study.configure(models=[*MODELS, "mean_pool"])
    assert study.rerun("metrics") == trained("mean_pool_ins") | scored("mean_pool")
    study.configure(models=[*MODELS, "mean_pool", "mean_pool_ins"])
    assert study.planned("metrics") == scored("mean_pool_ins")


def test_a_wider_grid_trains_only_the_new_value_and_keeps_the_winner(study):
    study.configure(
        models=["abmil"], training={"epochs": 4, "learning_rate": 2e-3, "weight_decay": [1e-5, 100]}
    )
    before = study.stamps()
    assert study.rerun("metrics") == trained("abmil", decay="100.0") | scored("abmil")
    assert not study.rewritten_since(before, "/runs/")
    assert set(read_sheet(study.results / "tables/runs.csv").model) == {"abmil"}


def test_a_new_test_slide_trains_nothing(study):
    before = study.stamps()
    study.write_rows([*study.rows(), feature_row(study.path, "new", "test", 1)])
    assert study.rerun("metrics") == read_anew("test")
    assert study.rewritten_since(before, "/features/") == {"d/features/imported/new.h5"}
    assert "new" in set(read_sheet(study.results / "tables/slides.csv").slide_id)


def test_a_new_training_slide_trains_again(study):
    study.write_rows([*study.rows(), feature_row(study.path, "new", "train", 1)])
    assert study.planned("metrics") == read_anew("fit") | trained(*MODELS)


def test_a_corrected_annotation_redoes_its_labels_and_the_metrics(study):
    before = study.stamps()
    write_lesion(study.path / "features/test1.xml", width=1024)
    assert study.rerun("metrics") == labelled("test") | BASELINES | rated(*MODELS) | TABLES
    assert study.rewritten_since(before, "d/labels/") == {"d/labels/test1.h5"}
    assert set(
        read_sheet(study.results / "tables/slides.csv").query("slide_id == 'test1'").prevalence.round(3)
    ) == {0.167}


def replace_keeping_size_and_date(file):
    old = file.stat()
    write_feature_file(file, label=1, seed=99)
    os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert file.stat().st_size == old.st_size


def test_a_feature_file_replaced_with_the_same_size_and_date_is_seen(study):
    before = study.stamps()
    replace_keeping_size_and_date(study.path / "features/train1.h5")
    assert study.rerun("metrics") == read_anew("fit") | trained(*MODELS)
    assert study.rewritten_since(before, "/features/") == {"d/features/imported/train1.h5"}
    assert len(study.rewritten_since(before, "candidates/")) == len(MODELS)


def test_large_inputs_whose_dates_moved_are_read_by_a_job_and_not_by_the_dry_run(study, tmp_path):
    edit(study.own_code(tmp_path / "code") / "workflow/plan.py", "512 * 2**20", "0")
    receipts = study.receipt_ids()
    assert "checkpoint verify_inputs" in study.milrel("run", "metrics", "-n")
    study.milrel("run", "metrics")
    assert {job.split("/")[0] for job, _ in study.receipt_ids().items() - receipts.items()} == {
        "verify_inputs"
    }

    before = study.stamps()
    replace_keeping_size_and_date(study.path / "features/test1.h5")
    study.milrel("run", "features")
    assert study.rewritten_since(before, "/features/") == {"d/features/imported/test1.h5"}
    assert scored(*MODELS) < study.planned("metrics")


def test_a_deleted_output_is_made_again_with_what_follows(study):
    (study.results / "d/labels/test1.h5").unlink()
    (study.results / "d/runs/imported/max_pool/seed1/scores.h5").unlink()
    assert study.rerun("metrics") == labelled("test") | BASELINES | rated(*MODELS) | scored("max_pool")
    (study.results / "tables/cohort.csv").unlink()
    assert study.planned("metrics") == TABLES
    (study.results / "d/features/imported/train0.h5").unlink()
    assert study.planned("metrics") == imported("fit") | trained(*MODELS) | scored(*MODELS) | BASELINES


def test_forcerun_recomputes_what_is_current(study):
    before = study.stamps()
    expected = labelled("fit") | labelled("test") | BASELINES | rated(*MODELS) | TABLES
    assert study.planned("metrics", "--forcerun", "labels") == expected
    assert study.rerun("metrics", "--forcerun", "label_tiles") == expected
    assert len(study.rewritten_since(before, "d/labels/")) == len(study.rows())

    [job] = trained("max_pool")
    before = study.stamps()
    assert study.rerun("metrics", "--forcerun", f"results/.milrel/receipts/{job}.json") == {job} | scored(
        "max_pool"
    )
    assert study.rewritten_since(before, "max_pool/seed1/scores.h5")


def test_a_truncated_run_file_is_made_again(study):
    file = study.results / "d/runs/imported/abmil/seed1/predictions.csv"
    whole = file.read_text()
    file.write_text(whole[:40])
    assert study.rerun("metrics") == scored("abmil")
    assert file.read_text() == whole


def test_work_that_is_due_stays_due_when_a_copy_resets_the_dates(study):
    write_lesion(study.path / "features/test1.xml", width=1024)
    study.milrel("run", "labels")
    for receipt in study.results.glob(".milrel/receipts/**/*.json"):
        os.utime(receipt, (1e9, 1e9))
    shutil.rmtree(study.path / ".snakemake")
    assert study.planned("metrics") == BASELINES | rated(*MODELS) | TABLES


def test_a_lost_receipt_far_upstream_is_noticed(study):
    (study.results / ".milrel/receipts/label_tiles/d/test-all.json").unlink()
    assert study.planned("metrics") == labelled("test") | BASELINES | rated(*MODELS) | TABLES
