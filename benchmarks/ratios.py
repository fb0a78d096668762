"""milrel against its peers and against plain loops: each ratio from one run, on the same cores."""

import argparse
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import inputs
import released
from contender import Contender
from contenders.reading import differing_tiles
from explanations import explanation_costs
from milrel.features.fetch import fetch_encoder
from milrel.hardware.cores import usable_cores
from milrel.study.config import EncoderConfig
from milrel.units import TilePixels

PEERS = ("lazyslide==0.13.0", "torchmil==1.0.2", "fastslide==0.8.0")
PEERS_ENVIRONMENT = Path(__file__).with_name(".peers")
TIMED = released.RACES | {"explanations": explanation_costs}  # these report their own ratios


class Race(NamedTuple):
    work: str
    unit: str
    ours: tuple[str, dict[str, Any]]
    rivals: list[tuple[str, dict[str, Any], float]]  # each with the ratio aimed at
    turns: int = 1  # in a round: work on several cores needs more, for a steady median


def feature_races(scratch: Path, given: argparse.Namespace) -> Iterator[Race]:
    slides = {"slides": given.slides or [str(inputs.synthetic_slide(scratch, 5120).image)]}
    fetch_encoder(EncoderConfig(name="e", source="resnet50"), TilePixels(256), scratch / "encoder", {})
    rivals = [("slides.lazyslide_features", slides, 2.5), ("slides.plain_features", slides, 0)]
    yield Race("Slide to HDF5", "tiles", ("slides.milrel_features", slides | {"precision": "auto"}), rivals)


def tiling_races(scratch: Path, given: argparse.Namespace) -> Iterator[Race]:
    slides = {"slides": given.slides or [str(inputs.synthetic_slide(scratch, 12288).image)]}
    yield Race(
        "Tissue and tiles", "tiles", ("slides.milrel_tiles", slides), [("slides.lazyslide_tiles", slides, 3)]
    )


def reading_races(scratch: Path, given: argparse.Namespace) -> Iterator[Race]:
    # How each is stored, and the aims against OpenSlide and fastslide.
    kinds: dict[str, tuple[Any, float, float]] = {
        "40x JPEG, 256 px": ((0.25, 256, "YCbCr JPEG"), 4, 1.5),
        "40x JPEG, 240 px": ((0.25, 240, "YCbCr JPEG"), 4, 1.5),
        "40x RGB JPEG, 240 px": ((0.25, 240, "RGB JPEG"), 4, 1.5),
        "40x JPEG, 20x level": ((0.25, 256, "YCbCr JPEG", (1, 2, 4)), 0, 1),
        "20x JPEG, 256 px": ((0.5, 256, "YCbCr JPEG"), 0, 1),
        "20x RGB JPEG, 240 px": ((0.5, 240, "RGB JPEG"), 0, 1),
        "40x JPEG 2000": ((0.25, 240, "JPEG 2000"), 0, 1),
    }

    def slides() -> Iterator[tuple[str, Path, float, float]]:
        if given.slides:
            yield from ((Path(file).name[:22], Path(file), 0, 1) for file in given.slides)
            return
        picture = inputs.synthetic_tissue(scratch)
        for name, (storage, first, second) in kinds.items():
            # 1,000 tiles, so that opening the slide counts for little. JPEG 2000 is slow enough with fewer.
            tissue = np.tile(picture, (3, 1, 1)) if storage[0] < 0.5 and "2000" not in name else picture
            yield name, inputs.aperio_slide(scratch / f"{name}.svs", tissue, *storage), first, second

    for name, file, over_openslide, over_fastslide in slides():
        work = {"plan": (plan := inputs.reading_plan(file))}
        print(f"{name}: {differing_tiles(plan)} of {len(plan['coords']):,} tiles differ from OpenSlide's.")
        rivals = [
            ("reading.openslide_tiles", work, over_openslide),
            ("reading.fastslide_tiles", work, over_fastslide),
        ]
        yield Race(f"Reading {name}", "tiles", ("reading.milrel_tiles", work), rivals)
        if given.cores > 1:
            ours = ("reading.milrel_tiles", work | {"threads": 2})
            yield Race("  on two threads", "tiles", ours, [("reading.single_thread", work, 1.8)], turns=3)


def training_races(scratch: Path, given: argparse.Namespace) -> Iterator[Race]:
    for n_bags, n_tiles in ((8, 10_000), (80, 500)):
        files = {
            "files": [str(file) for file in inputs.feature_files(scratch / str(n_tiles), n_bags, n_tiles)]
        }
        for model in ("abmil", "max_pool", "max_pool_ins", "mean_pool_ins") if n_tiles > 500 else ("abmil",):
            arguments, target = files | {"model": model}, 5 if model != "abmil" else 4 if n_tiles > 500 else 2
            rivals: list[tuple[str, dict[str, Any], float]] = [("training.plain_epoch", arguments, target)]
            rivals += [("training.torchmil_epoch", files, target)] if model == "abmil" else []
            rivals += [("training.products_epoch", arguments, 0)]
            yield Race(f"{model}, bags of {n_tiles:,}", "bags", ("training.milrel_epoch", arguments), rivals)


def label_races(scratch: Path, given: argparse.Namespace) -> Iterator[Race]:
    for file in given.annotations or [str(inputs.synthetic_slide(scratch, 12288).annotation)]:
        arguments = {"annotation": file}
        rivals = [("labels.shapely_labels", arguments, 10.0)]
        yield Race(f"Labels, {Path(file).name}", "tiles", ("labels.milrel_labels", arguments), rivals)


def run_race(race: Race, scratch: Path, given: argparse.Namespace) -> None:
    def enter(name: str, arguments: dict[str, Any]) -> Contender:
        python = peers_python() if any(peer.split("==")[0] in name for peer in PEERS) else sys.executable
        return Contender(python, name, scratch, given.cores, arguments)

    contenders = [enter(*race.ours), *(enter(name, arguments) for name, arguments, _ in race.rivals)]
    # In turns, so that a slow spell of the machine falls on all alike.
    turns = ([each.rate() for each in contenders] for _ in range(given.rounds * race.turns))
    ours, *theirs = zip(*turns, strict=True)
    for contender in contenders:
        contender.close()
    for (name, _, target), rates in zip(race.rivals, theirs, strict=True):
        speeds = f"{statistics.median(ours):,.1f} against {statistics.median(rates):,.1f} {race.unit}/s"
        ratios = [mine / other for mine, other in zip(ours, rates, strict=True)]
        verdict = (
            f"aim {target:g}x: {'met' if statistics.median(ratios) >= target else 'NOT met'}"
            if target
            else ""
        )
        report(race.work, name.split(".")[1].split("_")[0], ratios, speeds, verdict)


def time_dry_run(scratch: Path, given: argparse.Namespace) -> None:
    inputs.feature_study(scratch / "paper", 3, 600, 4, 4)
    (scratch / "empty").mkdir()
    (scratch / "empty" / "Snakefile").write_text("rule all:\n    input: []\n")

    def seconds(folder: str, *command: str) -> float:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", *command, "-n"], cwd=scratch / folder, check=True, capture_output=True
        )
        return time.perf_counter() - start

    pairs = [(seconds("paper", "milrel", "run"), seconds("empty", "snakemake")) for _ in range(given.rounds)]
    ratios = [ours / empty for ours, empty in pairs]
    times = " s against ".join(f"{statistics.median(each):.1f}" for each in zip(*pairs, strict=True))
    verdict = f"aim under 10x the time: {'met' if statistics.median(ratios) < 10 else 'NOT met'}"
    report("Dry run, 1,800 slides", "start-up", ratios, f"{times} s", verdict)


def report(work: str, against: str, ratios: list[float], speeds: str, verdict: str) -> None:
    spread = f"{statistics.median(ratios):.3g}x ({min(ratios):.3g} to {max(ratios):.3g})"
    print(f"{work:32}{against:11}{spread:26}{speeds:42}{verdict}", flush=True)


def peers_python() -> str:
    """An environment of the peers' own. It borrows this one's torch, so that all run the same build."""
    python, installed = PEERS_ENVIRONMENT / "bin" / "python", PEERS_ENVIRONMENT / "installed"
    if not installed.exists() or installed.read_text() != repr(PEERS):
        venv.create(PEERS_ENVIRONMENT, with_pip=True, symlinks=True)
        [packages] = PEERS_ENVIRONMENT.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        installed.write_text(repr(PEERS))
    return str(python)


def main() -> None:
    races = {
        "features": feature_races,
        "tiling": tiling_races,
        "reading": reading_races,
        "training": training_races,
        "labels": label_races,
    }
    names = [*races, *TIMED, "dry-run"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--slides", nargs="+", help="slide files, in place of a synthetic one")
    parser.add_argument("--annotations", nargs="+", help="ASAP files with CAMELYON's groups, likewise")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=usable_cores())
    given = parser.parse_args()
    print(f"{given.cores} cores. Each ratio: the median of {given.rounds} rounds (least to most).")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.only:
            if name == "dry-run":
                time_dry_run(Path(folder), given)
            elif name in TIMED:
                for line in TIMED[name](Path(folder), given.cores, given.rounds):
                    report(*line)
            else:
                for race in races[name](Path(folder), given):
                    run_race(race, Path(folder), given)


if __name__ == "__main__":
    main()
