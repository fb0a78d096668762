import csv
import shutil
from collections import Counter

import pytest

from milrel.errors import InputError
from milrel.presets import start_study
from milrel.study.config import PAPER_MODELS
from milrel.study.load import load_study
from milrel.study.splits import require_trainable
from support import stand_ins
from support.stand_ins import DUCTAL, LOBULAR


@pytest.fixture
def labels(shared):
    return shared / "data" / "labels"


def cohort_of(folder, preset, data=None):
    start_study(folder, preset, data)
    study = load_study(folder / "config.yaml")
    require_trainable(study)
    return study.cohorts[preset]


@pytest.mark.parametrize("release", ["aws", "2016"])
def test_camelyon16_has_the_published_counts(tmp_path, labels, release):
    with (labels / "camelyon16_reference_aws.csv").open() as file:
        truth = {row["image"].removesuffix(".tif"): row["type"] for row in csv.DictReader(file)}
    data = stand_ins.camelyon16(tmp_path, labels, release=release, slides=truth)

    cohort = cohort_of(tmp_path / "study", "camelyon16", data)

    assert {slide.id: slide.label for slide in cohort.slides} == truth
    assert Counter((slide.split, slide.label) for slide in cohort.slides) == {
        **{("train", "normal"): 143, ("val", "normal"): 16, ("test", "normal"): 80},
        **{("train", "tumor"): 100, ("val", "tumor"): 11, ("test", "tumor"): 49},
    }
    assert all((slide.annotation is not None) == (slide.label == "tumor") for slide in cohort.slides)
    assert [slide.id for slide in cohort.test_slides if slide.partly_annotated] == ["test_114"]
    assert not cohort.excluded


def test_absent_slides_are_excluded_and_the_folder_can_move(tmp_path, labels):
    stand_ins.camelyon16(tmp_path / "before", labels)
    start_study(tmp_path / "before", "camelyon16", None)
    moved = (tmp_path / "before").rename(tmp_path / "after")

    cohort = load_study(moved / "config.yaml").cohorts["camelyon16"]

    assert {slide.id for slide in cohort.slides} == set(stand_ins.CAMELYON16_SLIDES)
    assert len(cohort.excluded) == 399 - len(cohort.slides)
    assert cohort.excluded["normal_003"] == "the slide file is not in the data folder"


def test_zipped_annotations_are_not_taken_for_none(tmp_path, labels):
    data = stand_ins.camelyon16(tmp_path, labels)
    shutil.rmtree(data / "annotations")
    with pytest.raises(InputError, match="unzip lesion_annotations"):
        start_study(tmp_path, "camelyon16", None)


def test_two_files_of_one_name_are_refused_but_a_link_is_not(tmp_path, labels):
    data = stand_ins.camelyon16(tmp_path / "data", labels)
    (data / "again").symlink_to(data)
    (data / "Tumor_001.tif").symlink_to(data / "images" / "tumor_001.tif")
    start_study(tmp_path / "first", "camelyon16", data)

    (data / "Tumor_002.tif").touch()
    with pytest.raises(InputError, match=r"Tumor_002.tif: cannot be told from .*tumor_002.tif"):
        start_study(tmp_path / "second", "camelyon16", data)


def test_catch_has_the_official_split(tmp_path, labels):
    data = stand_ins.catch(tmp_path, labels, per_class_and_split=50)

    cohort = cohort_of(tmp_path / "study", "catch", data)

    assert Counter(slide.split for slide in cohort.slides) == {"train": 245, "val": 35, "test": 70}
    assert list(Counter(slide.label for slide in cohort.slides).values()) == [50] * 7
    assert {slide.annotation for slide in cohort.slides} == {data / "CATCH.json"}
    assert {s.patient for s in cohort.slides if s.id.startswith("Trichoblastoma_37")} == {"Trichoblastoma_37"}
    regions = cohort.settings.regions
    assert sorted(regions.include + regions.exclude) == sorted(stand_ins.CATCH_CATEGORIES)


def test_tcga_takes_the_primary_diagnosis_and_accounts_for_every_slide(tmp_path):
    data = tmp_path / "data"
    clinical = [(f"TCGA-AA-000{n}", "true", [DUCTAL, LOBULAR][n % 2]) for n in range(6)]
    stand_ins.write_clinical(
        data,
        [
            *clinical,
            ("TCGA-AA-0000", "false", "Basal cell carcinoma, NOS"),
            ("TCGA-AA-0001", "'--", DUCTAL),
            ("TCGA-BB-MIXD", "true", "Infiltrating duct and lobular carcinoma"),
            ("TCGA-BB-BOTH", "true", DUCTAL),
            ("TCGA-BB-BOTH", "true", LOBULAR),
            ("TCGA-BB-NONE", "true", "'--"),
            ("TCGA-BB-LOST", "true", DUCTAL),
        ],
    )
    patients = [row[0] for row in clinical] + ["TCGA-BB-MIXD", "TCGA-BB-BOTH", "TCGA-BB-NONE"]
    others = ["TCGA-AA-0000-01Z-00-DX2", "TCGA-AA-0000-01A-01-TS1"]
    for barcode in [f"{patient}-01Z-00-DX1" for patient in patients] + others:
        stand_ins.tcga_slide(data, barcode).touch()
    (data / "TCGA-AA-0001-01Z-00-DX1.geojson").touch()
    (data / "gdc_manifest.2025-01-01.txt").write_text(
        "id\tfilename\tmd5\tsize\tstate\n1\tTCGA-BB-LOST-01Z-00-DX1.0.svs\t0\t1\treleased\n"
    )

    cohort = cohort_of(tmp_path / "study", "tcga_brca", data)

    assert [slide.label for slide in cohort.slides] == ["IDC", "IDC", "ILC", "IDC", "ILC", "IDC", "ILC"]
    assert cohort.slides[0].split == cohort.slides[1].split
    assert [slide.patient for slide in cohort.slides if slide.annotation] == ["TCGA-AA-0001"]
    assert {name[:12]: reason.split(":")[0] for name, reason in cohort.excluded.items()} == {
        "TCGA-AA-0000": "not a diagnostic slide",
        "TCGA-BB-MIXD": "neither purely ductal nor purely lobular",
        "TCGA-BB-BOTH": "neither purely ductal nor purely lobular",
        "TCGA-BB-NONE": "no diagnosis in clinical.tsv",
        "TCGA-BB-LOST": "the slide file is not in the data folder",
    }


def test_tcga_reads_the_earlier_clinical_table(tmp_path):
    data = stand_ins.tcga_brca(tmp_path)
    rows = "".join(f"x\tTCGA-ZZ-000{n}\t{DUCTAL if n < 5 else LOBULAR}\n" for n in range(8))
    next(data.glob("*/clinical.tsv")).write_text(f"case_id\tcase_submitter_id\tprimary_diagnosis\n{rows}")
    assert [slide.label for slide in cohort_of(tmp_path, "tcga_brca").slides] == ["IDC"] * 5 + ["ILC"] * 3


def test_paper_has_three_datasets_and_their_settings(tmp_path, labels):
    stand_ins.camelyon16(tmp_path, labels)
    stand_ins.catch(tmp_path, labels)
    stand_ins.tcga_brca(tmp_path)

    written = start_study(tmp_path, "paper", None)

    assert [path.name for path in written] == ["camelyon16.csv", "catch.csv", "tcga_brca.csv", "config.yaml"]
    study = load_study(tmp_path / "config.yaml")
    require_trainable(study)
    for model, heads in {"acmil": [2, 4, 3], "acmil_add": [2, 4, 3], "madmil": [2, 2, 3]}.items():
        assert [study.model_options(name, model)["heads"] for name in study.cohorts] == heads
    assert tuple(model.name for model in study.config.models) == PAPER_MODELS
    assert study.config.training.weight_decay == pytest.approx([*(10.0**n for n in range(-8, 0)), 0.2], abs=0)
    assert len(load_study(tmp_path / "config.yaml", {"models": "abmil"}).config.models) == 1


def test_all_that_is_missing_is_named_and_nothing_is_written(tmp_path):
    with pytest.raises(InputError, match=r"reference.csv.*\n.*datasets.csv.*\n.*clinical.tsv"):
        start_study(tmp_path, "paper", None)
    with pytest.raises(InputError, match="did you mean 'camelyon16'"):
        start_study(tmp_path, "camelyon", None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["config.yaml", "tcga_brca.csv"])
def test_a_users_file_is_never_overwritten(tmp_path, name):
    data = stand_ins.tcga_brca(tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: exists already"):
        start_study(tmp_path, "tcga_brca", None)
    assert set(tmp_path.iterdir()) == {data, tmp_path / name}
    assert (tmp_path / name).read_text() == "mine"


def test_a_blank_study_lacks_only_its_slides(tmp_path):
    start_study(tmp_path / "new", None, None)
    with pytest.raises(InputError, match=r"^\S*slides.csv: lists no slides$"):
        load_study(tmp_path / "new" / "config.yaml")


def test_a_blank_study_keeps_a_manifest_that_is_there(tmp_path):
    (tmp_path / "slides.csv").write_text("mine")
    assert start_study(tmp_path, None, None) == [tmp_path / "config.yaml"]
    assert (tmp_path / "slides.csv").read_text() == "mine"


def test_a_blank_study_lists_the_slides_of_a_data_folder(tmp_path):
    for name in ("a, 1.SVS", "._a, 1.SVS", "notes.txt"):
        stand_ins.place(tmp_path / "scans" / name).touch()
    start_study(tmp_path, None, tmp_path / "scans")
    assert (tmp_path / "slides.csv").read_text().splitlines()[1:] == ['"a, 1",,,"scans/a, 1.SVS",']
