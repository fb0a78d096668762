"""The cohort: its counts and scales, each slide's tiling, and every slide that a figure leaves out."""

from pathlib import Path
from typing import Any

import pandas as pd

from milrel.hardware.prefetch import map_ahead
from milrel.manuscript.grids import span
from milrel.manuscript.provenance import Provenance
from milrel.manuscript.results import DatasetResults
from milrel.report.grid import GAP, Cell, Column, Grid, Row
from milrel.report.pictures import copy_within
from milrel.report.viewer.packing import pack_tiles, write_data
from milrel.storage.tiles import read_tiles
from milrel.study.spelling import counted
from milrel.tables.subgroups import NO_SITE

_SPLITS = {"train": "Training", "val": "Validation", "test": "Test"}
_THUMBNAIL_SIDE = 1024


def cohort_context(
    results: DatasetResults, assets: Path, thumbnail_bytes: int, threads: int
) -> dict[str, Any]:
    def write_thumbnail(number: int) -> Path | None:
        slide = results.cohort.slides[number]
        source, target = results.layout.thumbnail(slide.id), assets / "thumbnails" / f"{number}.jpg"
        if not (slide.image and source.is_file()):
            return None
        # The page draws the grid itself, since no small picture can show a large slide's.
        write_data(target.with_suffix(".js"), pack_tiles(read_tiles(results.layout.tiles(slide.id))))
        return copy_within(source, target, thumbnail_bytes, _THUMBNAIL_SIDE)

    facts = Provenance(results).slides
    has_folds = results.cohort.settings.folds
    facts = facts.assign(
        part=facts["fold"].map("Fold {:.0f}".format) if has_folds else facts["split"].map(_SPLITS)
    )
    thumbnails = map_ahead(write_thumbnail, range(len(facts)), threads, ahead=2 * threads)
    in_order = facts.assign(order=facts["split"].map(list(_SPLITS).index)).sort_values(["fold", "order"])
    return {
        "counts": _counts(results, in_order, "part", "Counts"),
        "sites": _counts(results, facts.sort_values("site"), "site", "Sites")
        if facts["site"].notna().any()
        else None,
        "scales": _scales(facts),
        "thumbnails": [
            (slide, picture) for slide, picture in zip(facts.itertuples(), thumbnails, strict=True) if picture
        ],
        "skipped": _skipped_by_all(results.tables["skipped"]),
        "skipped_by_model": _skipped_by_model(results),
    }


def _counts(results: DatasetResults, facts: pd.DataFrame, by: str, title: str) -> Grid:
    classes = results.cohort.settings.classes

    def row(name: str, slides: pd.DataFrame) -> Row:
        counts = [
            len(slides),
            *((slides["label"] == label).sum() for label in classes),
            *(slides["patient"].nunique(), slides["annotated"].sum(), slides["n_tiles"].sum()),
        ]
        return Row([Cell(name, bold=True), *(Cell(f"{count:,}") for count in counts)])

    parts = [row(str(name), slides) for name, slides in facts.groupby(facts[by].fillna(NO_SITE), sort=False)]
    columns = [
        *(Column(by.title(), align="left"), Column("Slides")),
        *(Column(label, "Slides by class") for label in classes),
        *map(Column, ("Patients", "Annotated", "Tiles")),
    ]
    return Grid(title, columns, [*parts, row("All", facts)])


def _scales(facts: pd.DataFrame) -> Grid:
    rows = []
    for (mpp, size), slides in facts.groupby([facts["mpp"].round(2), "tile_size"], dropna=False):
        texts = [
            "unknown" if pd.isna(mpp) else span(slides["mpp"], ".3f"),
            f"{len(slides):,}",
            str(size),
            GAP if pd.isna(mpp) else span(slides["tile_mpp"], ".3f"),
            span(slides["n_tiles"], ","),
        ]
        rows.append(Row([Cell(text) for text in texts]))
    headings = ("Slides", "Tile side (px)", "Tile µm/px", "Tiles per slide")
    return Grid("Scales", [Column("Scan µm/px", align="left"), *map(Column, headings)], rows)


def _left_out_of(what: object) -> str:
    """Such a slide is still classified, and its false positives count."""
    return f"left out of the tile metrics ({what})" if "protocol" in str(what) else f"left out of {what}"


def _skipped_by_all(skipped: pd.DataFrame) -> Grid:
    groups = skipped[skipped["model"].isna()].groupby(["reason", "left_out_of"], sort=False)["slide_id"]
    rows = [
        Row([Cell(str(reason), f"{counted(len(ids), 'slide')}, {_left_out_of(what)}"), Cell(", ".join(ids))])
        for (reason, what), ids in groups
    ]
    return Grid("Slides left out", [Column("Reason", align="wrap"), Column("Slides", align="wrap")], rows)


def _skipped_by_model(results: DatasetResults) -> Grid:
    """A row per slide and reason. `skipped.csv` has the seeds."""
    skipped = results.tables["skipped"].dropna(subset="model")
    names = skipped["model"] + " on " + skipped["encoder"] if len(results.encoders) > 1 else skipped["model"]
    groups = skipped.assign(name=names).groupby(["slide_id", "reason", "left_out_of"])
    rows = []
    for (slide_id, reason, what), omissions in groups:
        seeds = omissions.groupby("name", sort=False)["seed"].count()
        models = (f"{name} ({counted(n, 'seed')})" if n else str(name) for name, n in seeds.items())
        rows.append(Row([Cell(str(slide_id), f"{reason}, so {_left_out_of(what)}"), Cell(", ".join(models))]))
    columns = [Column("Slide", align="wrap"), Column("Models", align="wrap")]
    return Grid("Slides left out for some models", columns, rows)
