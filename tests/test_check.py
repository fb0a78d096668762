import h5py
import numpy as np
import pytest

from milrel.check import check_study
from milrel.presets import start_study
from support import stand_ins
from support.slides import glass, save_slide
from support.stand_ins import SQUARE, asap_xml
from support.studies import study_of

SPLITS = [(label, split) for label in ("normal", "tumor") for split in ("train", "val", "test")]


def write_slide(path, label=None, mpp=0.5):
    save_slide(path, glass(768, 768), mpp)


def write_features(path, width=8, **attributes):
    with h5py.File(path, "w") as file:
        file["features"] = np.zeros((2, width), np.float32)
        file["coords"] = [[0, 0], [256, 256]]
        file["coords"].attrs.update(attributes)


@pytest.fixture
def rows(tmp_path):
    rows = []
    for number, (label, split) in enumerate(SPLITS):
        write_slide(tmp_path / f"{number}.tif", mpp=0.25 if number < 2 else 0.5)
        (tmp_path / f"{number}.xml").write_text(asap_xml(SQUARE, "Tumor"))
        row = {"slide_id": str(number), "label": label, "split": split, "slide": f"{number}.tif"}
        rows.append(row | {"annotation": f"{number}.xml" if label == "tumor" else ""})
    return rows


def test_a_sound_study_is_summarised_and_nothing_is_written(tmp_path, rows):
    rows.append({"slide_id": "out", "slide": "gone.tif", "exclude": "blurred"})
    config = study_of(tmp_path, rows, dataset="negative_class: normal")
    files = set(tmp_path.iterdir())

    problems, summary = check_study(config)

    assert problems == []
    assert [" ".join(line.split()) for line in summary.splitlines()] == [
        "d: 6 slides of 6 patients, and 1 excluded",
        "train val test",
        "normal 1 1 1",
        "tumor 1 1 1",
        "Annotated: 1 of 1 test slide with a region to find",
        "Scale 0.25 um/px, tiles of 512 level-0 px: 2 slides",
        "Scale 0.5 um/px, tiles of 256 level-0 px: 4 slides",
    ]
    assert set(tmp_path.iterdir()) == files


def test_problems_of_every_kind_come_at_once(tmp_path, rows):
    rows[0]["slide"] = "gone.tif"
    rows[1]["split"] = "train"
    write_slide(tmp_path / "1.tif", mpp=None)
    (tmp_path / "2.tif").write_text("not a slide")
    (tmp_path / "3.xml").write_text("<ASAP_Annotations>")
    (tmp_path / "4.xml").write_text(asap_xml(SQUARE, "Stroma"))

    problems, summary = check_study(study_of(tmp_path, rows, top="seed: 1"))

    expected = [
        "seed: unknown key",
        "line 2: slide",
        "class 'normal' has no slide in val",
        "1.tif: the file states no scale",
        "2.tif: not a slide",
        "3.xml",
        "hold different classes",
    ]
    assert len(problems) == len(expected)
    assert all(part in problem for part, problem in zip(expected, problems, strict=True))
    assert "level-0 px: 3 slides" in summary


def test_feature_files_must_agree_and_state_their_tile_size(tmp_path, rows):
    for number, row in enumerate(rows):
        row["features"] = f"{number}.h5"
        write_features(tmp_path / row["features"], patch_size_level0=256)
    assert check_study(study_of(tmp_path, rows))[0] == []

    write_features(tmp_path / "0.h5", width=9, patch_size_level0=256)
    write_features(tmp_path / "1.h5")
    no_size, odd_width = check_study(study_of(tmp_path, rows))[0]

    assert "1.h5" in no_size and "imported_tile_size" in no_size
    assert "0.h5: its features' width is 9" in odd_width


def test_synthetic_slides_need_not_exist_yet(tmp_path):
    (tmp_path / "config.yaml").write_text("datasets: {d: {synthetic: {}, classes: [a, b], folds: 2}}")
    problems, summary = check_study(tmp_path / "config.yaml")
    assert problems == []
    assert " ".join(summary.split()).startswith("d: 32 synthetic slides of 32 patients fold 1 fold 2 a 8 8")


def test_a_missing_config_is_a_problem(tmp_path):
    [problem], summary = check_study(tmp_path / "config.yaml")
    assert "config.yaml: cannot be read" in problem
    assert summary == ""


@pytest.mark.parametrize("release", ["aws", "2016"])
def test_the_paper_preset_passes_on_stand_ins(tmp_path, shared, release):
    stand_ins.camelyon16(tmp_path, shared / "data" / "labels", write_slide, release)
    stand_ins.catch(tmp_path, shared / "data" / "labels", write_slide)
    stand_ins.tcga_brca(tmp_path, write_slide, annotated=True)
    start_study(tmp_path, "paper", None)

    problems, summary = check_study(tmp_path / "config.yaml")

    assert problems == []
    assert [line.split()[1] for line in summary.splitlines() if "Annotated" in line] == ["3", "7", "2"]
