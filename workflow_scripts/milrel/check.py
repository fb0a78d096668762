"""`milrel check`: all that can be learnt of a study from its text files and from headers."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from milrel.errors import InputError
from milrel.features.imported import imported_tiles, mixed_features
from milrel.features.importers import FeatureSignature, feature_signature
from milrel.labels.region import require_one_class, slide_region
from milrel.progress import progress_bar
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Cohort, Slide
from milrel.study.config import TileConfig
from milrel.study.load import read_study
from milrel.study.splits import training_problems
from milrel.tiles.pixels import open_slide
from milrel.tiles.slide import bounds_origin, inspect_slide, slide_size

_READERS = 8  # opening a header mostly waits for the disk
_NO_COORDS = np.empty((0, 2), np.int64)


@dataclass
class _Finding:
    slide: Slide
    problems: list[str] = field(default_factory=list)
    geometry: Tiles | None = None  # without coords; None if the slide's files do not give it
    signature: FeatureSignature | None = None


def check_study(config_file: Path) -> tuple[list[str], str]:
    """The study's problems, one a line, and a summary of the slides that it holds. Nothing is written."""
    try:
        study, problems = read_study(config_file)
    except InputError as error:
        return str(error).splitlines(), ""
    summaries = []
    for cohort in study.cohorts.values():
        if not cohort.slides:
            continue
        problems += training_problems(cohort)
        findings = [] if cohort.settings.synthetic else _inspect_files(cohort, study.config.tiles)
        problems += [problem for finding in findings for problem in finding.problems]
        problems += mixed_features(
            {f.slide.features: f.signature for f in findings if f.slide.features and f.signature}
        )
        if findings:
            with _collecting(problems):
                require_one_class(cohort)
        summaries.append("\n  ".join([*_counts(cohort), *_annotations(cohort), *_scales(findings)]))
    return list(dict.fromkeys(problems)), "\n\n".join(summaries)


@contextmanager
def _collecting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems += str(error).splitlines()


def _inspect_files(cohort: Cohort, settings: TileConfig) -> list[_Finding]:
    findings = []
    with (
        ThreadPoolExecutor(_READERS) as pool,
        progress_bar(f"checking {cohort.name}", len(cohort.slides), "slide") as progress,
    ):
        for finding in pool.map(lambda slide: _read_headers(cohort, slide, settings), cohort.slides):
            # Annotations are read one by one, so that a COCO file of many slides is parsed once.
            if finding.slide.annotation and finding.geometry is not None:
                with _collecting(finding.problems):
                    slide_region(cohort, finding.slide, finding.geometry)
            findings.append(finding)
            progress.update()
    return findings


def _read_headers(cohort: Cohort, slide: Slide, settings: TileConfig) -> _Finding:
    finding = _Finding(slide)
    with _collecting(finding.problems):
        if slide.features:
            finding.signature = feature_signature(slide.features)
            finding.geometry = _imported_geometry(slide, cohort.settings.imported_tile_size)
        elif slide.image and not cohort.is_imported:
            found = inspect_slide(slide.image, slide.mpp, settings)
            finding.geometry = Tiles(
                _NO_COORDS, settings.size, found.patch_size_level0, found.mpp, found.size, found.bounds_origin
            )
    return finding


def _imported_geometry(slide: Slide, tile_size: int | None) -> Tiles:
    tiles = replace(imported_tiles(slide, tile_size), coords=_NO_COORDS)
    if slide.image is None:
        return tiles
    with open_slide(slide.image) as image:
        return replace(tiles, slide_size=slide_size(image, slide.image), bounds_origin=bounds_origin(image))


def _counts(cohort: Cohort) -> Iterator[str]:
    patients = len({slide.patient for slide in cohort.slides})
    kind = "synthetic slide" if cohort.settings.synthetic else "slide"
    excluded = f", and {len(cohort.excluded):,} excluded" if cohort.excluded else ""
    yield f"{cohort.name}: {_count(len(cohort.slides), kind)} of {_count(patients, 'patient')}{excluded}"

    if cohort.settings.folds:
        parts = {f"fold {fold.number}": fold.test for fold in cohort.folds}
    else:
        parts = {split: getattr(cohort.fold(0), split) for split in ("train", "val", "test")}
    width = max(map(len, cohort.settings.classes))
    yield " " * width + "".join(f"{name:>9}" for name in parts)
    for label in cohort.settings.classes:
        counts = (sum(slide.label == label for slide in slides) for slides in parts.values())
        yield label.ljust(width) + "".join(f"{count:>9,}" for count in counts)
    if cohort.splits_file:
        yield f"The splits are milrel's, and runs keep them in {cohort.splits_file.name}."


def _annotations(cohort: Cohort) -> Iterator[str]:
    positive = [slide for slide in cohort.test_slides if not cohort.is_negative(slide)]
    annotated = [slide for slide in positive if slide.annotation]
    partly = sum(slide.partly_annotated for slide in annotated)
    yield (
        f"Annotated: {len(annotated):,} of {_count(len(positive), 'test slide')} with a region to find"
        + (f", {partly:,} only partly" if partly else "")
    )


def _scales(findings: list[_Finding]) -> Iterator[str]:
    geometries = (finding.geometry for finding in findings if finding.geometry is not None)
    scales = Counter((round(tiles.mpp or 0, 3), tiles.patch_size_level0) for tiles in geometries)
    for (mpp, side), count in sorted(scales.items()):
        scale = f"{mpp:g} um/px" if mpp else "unknown"
        yield f"Scale {scale}, tiles of {side} level-0 px: {_count(count, 'slide')}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
