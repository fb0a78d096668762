import re
import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from milrel.manuscript.step import write_manuscript
from milrel.paper import drawing
from support.manuscripts import CLASS, SITE, SLIDE, compile_latex, needs_latex, with_config
from support.results import FakeModel, build_results

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module", autouse=True)
def coarse_pictures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "DPI", 40)
        yield


@pytest.fixture(scope="module")
def written(study):
    return write_manuscript(study)


def test_every_table_and_figure_is_written(study, written):
    tables = "leaderboard explanations detection reliance classification calibration_and_cost confusion"
    tables += " by_lesion_size by_correctness by_site by_region by_head methods figures"
    figures = "forest forest_single tradeoffs heatmaps1 roc precision_recall calibration froc_curves"
    assert {path.name for path in written} == {
        *(f"{name}.{suffix}" for name in tables.split() for suffix in ("tex", "md")),
        *(
            f"{name}-{dataset}.{suffix}"
            for name in (*figures.split(), "faithfulness_curves")
            for dataset in study.cohorts
            for suffix in ("pdf", "png")
        ),
        *("manuscript.tex", "README.md", "files.json"),
    }
    assert all(path.stat().st_size for path in written)


@needs_latex
def test_the_latex_compiles_and_fits_the_page(study, written, tmp_path):
    folder = shutil.copytree(study.layout.manuscript, tmp_path / "copy")
    log = compile_latex(folder / "manuscript.tex")

    assert not re.findall("Overfull|Float too large|Missing character", log)
    assert all(path.name in log.replace("\n", "") for path in written if path.suffix in (".tex", ".pdf"))
    labels = re.findall(r"\\newlabel\{(.*?)\}", (folder / "manuscript.aux").read_text())
    assert len(set(labels)) == len(labels) and "tab:leaderboard-away" in labels


def test_users_text_stays_text_in_markdown(study, written):
    for name, text in (("methods", CLASS), ("confusion", CLASS), ("by_site", SITE), ("figures", SLIDE)):
        source = (study.layout.manuscript / f"{name}.md").read_text("utf-8")
        tokens = MarkdownIt("commonmark").enable("table").parse(source)
        pieces = [piece for token in tokens for piece in token.children or () if piece.type == "text"]
        assert any(text in piece.content for piece in pieces), name


def test_nothing_meant_for_milrels_users_is_in_a_table(written):
    for path in written:
        if path.suffix == ".tex" and path.stem != "methods":
            assert not re.findall(
                r"milrel|\.csv|\b(?:auroc|froc|dice|mpp)\b(?![-\\_])",
                re.sub(r"\\label.*", "", path.read_text("utf-8")),
            )


def test_a_study_without_annotations_says_what_it_lacks_and_clears_only_its_own_files(tmp_path):
    small = {"seeds": (1,), "train": 2, "test": 4, "tiles": 16, "encoders": ("resnet50", "uni")}
    study = build_results(tmp_path, models=["abmil"], annotated=False, **small)
    folder = study.layout.manuscript
    before = {path.name for path in write_manuscript(with_config(study, figure_slides=("test_001",)))}
    (folder / "heatmaps1-edited.pdf").write_text("the author's")
    after = {path.name for path in write_manuscript(study)}

    assert before - after == {
        f"heatmaps1-encoder-{name}.{end}" for name in small["encoders"] for end in ("pdf", "png")
    }
    assert {path.name for path in folder.iterdir()} == after | {"heatmaps1-edited.pdf"}
    leaderboard = (folder / "leaderboard.md").read_text("utf-8")
    assert "not ranked" in leaderboard and "abmil (attention, uni)" in leaderboard
    assert "`by_site`: it needs a `site` column" in (folder / "README.md").read_text("utf-8")


def test_a_study_of_outside_heatmaps_alone_has_a_leaderboard(tmp_path):
    models = {"outside": FakeModel(("heatmap",), given="heatmaps", classifies=False)}
    study = build_results(tmp_path, models=models, seeds=(1,), train=2, test=4, tiles=16)
    names = {path.name for path in write_manuscript(study)}

    assert {"leaderboard.tex", "forest.pdf", "heatmaps.pdf"} <= names
    assert not {"classification.tex", "roc.pdf", "tradeoffs.pdf"} & names
    assert "We trained" not in (study.layout.manuscript / "methods.md").read_text("utf-8")


def test_it_needs_no_torch():
    check = "import sys, milrel.manuscript.step; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
