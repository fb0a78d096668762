"""Small studies on disk, and running the real pipeline on them."""

import contextlib
import csv
import re
import shutil
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import yaml

from milrel.commands.status import status_lines
from milrel.storage.hdf5 import read_provenance
from milrel.storage.sheets import read_sheet
from milrel.storage.weights import read_weights_provenance
from milrel.study.load import load_study
from support.annotations import box, write_asap
from support.bags import grid_tiles, planted_bag
from support.warm_jobs import warm_environment

CHECKOUT = Path(__file__).resolve().parents[2]
SPLITS = {"train": 6, "val": 2, "test": 4}
MODELS = ["abmil", "max_pool"]
SMALL_ABMIL = {"name": "abmil", "options": {"width": 32}}


@dataclass
class StudyFolder:
    path: Path
    checkout: Path | None = None  # a copy of the code, for tests that edit it

    @property
    def results(self):
        return self.path / "results"

    def copy_to(self, folder):
        shutil.copytree(self.path, folder)
        return StudyFolder(folder)

    def own_code(self, folder):
        """Run from a copy of the checkout from now on, and return the copy's package."""
        for name in ("rules", "envs", "profiles", "workflow_scripts"):
            shutil.copytree(CHECKOUT / name, folder / name)
        shutil.copy(CHECKOUT / "Snakefile", folder)
        self.checkout = folder
        return folder / "workflow_scripts" / "milrel"

    def configure(self, **changes):
        file = self.path / "config.yaml"
        config = yaml.safe_load(file.read_text()) if file.exists() else {}
        file.write_text(yaml.safe_dump(config | changes))

    def configure_dataset(self, name, **changes):
        datasets = yaml.safe_load((self.path / "config.yaml").read_text())["datasets"]
        self.configure(datasets=datasets | {name: datasets.get(name, {}) | changes})

    def table(self, name):
        return read_sheet(self.results / f"tables/{name}.csv")

    def rows(self):
        with (self.path / "slides.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def write_rows(self, rows, manifest="slides.csv"):
        with (self.path / manifest).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)

    def command(self, *arguments):
        return [sys.executable, "-m", "milrel", *map(str, arguments)]

    def milrel(self, *arguments, succeeds=True):
        """All that the command printed."""
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.path,
            env=warm_environment(*([self.checkout / "workflow_scripts"] if self.checkout else [])),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
        return done.stdout

    def planned(self, *arguments):
        """The jobs that a dry run shows."""
        return set(re.findall(r"log: \S*logs/(.+)\.log", self.milrel("run", *arguments, "-n")))

    def status(self):
        """What `milrel status` prints, without the start of a process."""
        with contextlib.chdir(self.path):
            return "\n".join(status_lines(load_study(Path("config.yaml"))))

    def computed(self, *arguments):
        """Run, and return the results that are new. Each file that is written gets an id of its own."""
        known = {result_id(file) for file in self._identified("**")}
        self.printed = self.milrel("run", *arguments)
        made = (file for file in self._identified("[!.]*/**") if result_id(file) not in known)
        return {str(file.relative_to(self.results)) for file in made}

    def _identified(self, folders):
        files = (
            file for suffix in ("h5", "safetensors") for file in self.results.glob(f"{folders}/*.{suffix}")
        )
        # A run's weights are copies, the baselines take seconds, and the rest have tests of their own.
        in_runs = "safetensors|/(random|supervised|explanations|validation)/"
        left_out = re.compile(rf"encoders?/|unfinished/|areas/|runs/.*({in_runs})")
        return [file for file in files if not left_out.search(str(file.relative_to(self.results)))]

    def stamps(self):
        """Each result's inode, which a rewrite changes. Its date would not do: Snakemake touches outputs."""
        files = (file for file in self.results.glob("[!.]*/**/*") if file.is_file())
        return {str(file.relative_to(self.results)): file.stat().st_ino for file in files}

    def rewritten_since(self, stamps, folder=""):
        return {name for name, stamp in self.stamps().items() if stamps.get(name) != stamp and folder in name}


def result_id(file):
    return (read_provenance if file.suffix == ".h5" else read_weights_provenance)(file)["id"]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def write_feature_file(path, label, seed):
    """In TRIDENT's layout. The planted tiles are the first row of the grid."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["features"] = planted_bag(np.random.default_rng(seed), label)[0]
        file["coords"] = grid_tiles(24).coords
        file["coords"].attrs.update(patch_size=256, patch_size_level0=256)


def write_lesion(path, width=1536):
    write_asap(path, [("tumor", box(0, 0, width, 256))])


def feature_row(folder, slide_id, split, label, classes=("normal", "tumor")):
    number = zlib.crc32(slide_id.encode())
    write_feature_file(folder / "features" / f"{slide_id}.h5", label, number)
    annotation = f"features/{slide_id}.xml" if classes[label] != "normal" else ""
    if annotation:
        write_lesion(folder / annotation)
    files = {"features": f"features/{slide_id}.h5", "annotation": annotation}
    return {"slide_id": slide_id, "label": classes[label], "split": split, **files}


def feature_study(folder, **config):
    """Twelve slides of synthetic features: it trains in a moment and needs no encoder."""
    study = StudyFolder(folder)
    study.write_rows(
        [
            feature_row(folder, f"{split}{n}", split, n % 2)
            for split, count in SPLITS.items()
            for n in range(count)
        ]
    )
    dataset = {"manifest": "slides.csv", "classes": ["normal", "tumor"], "negative_class": "normal"}
    training = {"epochs": 4, "learning_rate": 2e-3, "weight_decay": [1e-5]}
    study.configure(
        **{"datasets": {"d": dataset}, "seeds": [1], "training": training, "models": ["abmil"]} | config
    )
    return study


def add_external(study, rows, home="d"):
    """The dataset `away`, from these rows of a manifest."""
    study.write_rows([{key: row[key] for key in row if key != "split"} for row in rows], "away.csv")
    classes = {"classes": ["normal", "tumor"], "negative_class": "normal"}
    study.configure_dataset("away", manifest="away.csv", trained_on=home, **classes)


def outside_rows(study):
    return [feature_row(study.path, f"far{n}", "test", n % 2) for n in range(4)]


def write_small_encoder(path):
    """Seeded weights for a tiny timm network, so that a test needs no download. Returns its config entry."""
    import safetensors.torch
    import timm
    import torch

    torch.manual_seed(0)
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), path)
    return {"name": "tiny", "source": "test_resnet", "weights": path.name}


def draw_real_slide(path, label, classes=("normal", "tumor")):
    """A small synthetic slide file, which differs with its name. Returns its annotation file, if any."""
    from milrel.demo.slides import draw_slide
    from milrel.study.cohort import Cohort, Slide
    from milrel.study.config import DatasetConfig, Synthetic

    settings = DatasetConfig(synthetic=Synthetic(side=1024), classes=classes, negative_class="normal")
    annotation = None if label == "normal" else path.with_suffix(".xml")
    slide = Slide(id=path.stem, label=label, patient="p", split="train", image=path, annotation=annotation)
    draw_slide(Cohort(name="d", settings=settings, slides=(slide,)), slide)
    return annotation


def slide_row(folder, slide_id, split, label):
    annotation = draw_real_slide(folder / "slides" / f"{slide_id}.tif", label)
    files = {
        "slide": f"slides/{slide_id}.tif",
        "annotation": f"slides/{annotation.name}" if annotation else "",
    }
    return {"slide_id": slide_id, "label": label, "split": split, **files}


def slide_study(folder, **config):
    """The same study from slide files, through a tiny encoder."""
    study = feature_study(folder, **config)
    study.write_rows([slide_row(folder, row["slide_id"], row["split"], row["label"]) for row in study.rows()])
    study.configure_dataset("d", regions={"include": ["tumor"], "exclude": ["exclusion"]})
    study.configure(encoders=[write_small_encoder(folder / "tiny.safetensors")])
    return study


def trained(*models, seed=1, decay="1e-05"):
    """The weights of these models in a `feature_study`."""
    return {f"d/candidates/imported/{model}/seed{seed}-wd{decay}-fold0.safetensors" for model in models}


def scored(*models, seed=1):
    return {f"d/runs/imported/{model}/seed{seed}/scores.h5" for model in models}


def imported(slide):
    return {f"d/tiles/{slide}.h5", f"d/features/imported/{slide}.h5"}
