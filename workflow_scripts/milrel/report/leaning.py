"""What the models lean on: where their top tiles fall, and whether they need the annotated region."""

from itertools import batched
from typing import Any

import pandas as pd

from milrel.manuscript.grids import present
from milrel.manuscript.results import ROW_KEY, BoardRow, DatasetResults, rows_of
from milrel.metrics.regions import TOP_SHARE
from milrel.report.grid import (
    GAP,
    MODEL_COLUMN,
    Cell,
    Column,
    Grid,
    estimate_cell,
    metric_column,
    model_row,
    models_first,
    number_cell,
)
from milrel.tables.by_region import area_title, region_sentences
from milrel.tables.verdicts import region_test_verdict

_MOST_AREAS = 7  # in one table, which then fits a sheet of paper


def leaning_context(results: DatasetResults) -> dict[str, Any]:
    table = results.tables["by_region"]
    rated = table[table["slides_rated"] > 0]
    areas = [rows for _, rows in results.rated_areas.groupby(["kind", "area"], sort=False)]
    absent = table[(table["slides_unknown"] == 0) & ~table["area"].isin(rated["area"])]
    return {
        "top_share": TOP_SHARE,
        "sentences": area_sentences(results, table),
        "areas": [_area_grid(results, some) for some in batched(areas, _MOST_AREAS, strict=False)],
        "absent": list(dict.fromkeys(map(area_title, absent["kind"], absent["area"], strict=True))),
        "verdict": region_test_verdict(results.board),
        "region_tests": _region_tests(results),
    }


def area_sentences(results: DatasetResults, table: pd.DataFrame) -> list[str]:
    return region_sentences(table, lambda row: results.title(BoardRow(*(row[key] for key in ROW_KEY))))


def _area_grid(results: DatasetResults, areas: tuple[pd.DataFrame, ...]) -> Grid:
    columns = [_area_column(rows.iloc[rows["slides_rated"].argmax()]) for rows in areas]
    cells = [{BoardRow(*row[ROW_KEY]): _share_cell(row) for _, row in rows.iterrows()} for rows in areas]
    rows = [
        model_row(results, board_row, (area.get(board_row, Cell(GAP)) for area in cells))
        for board_row in results.board_rows
        if any(board_row in area for area in cells)
    ]
    return Grid("Where the top tiles fall", [MODEL_COLUMN, *columns], models_first(rows))


def _area_column(row: pd.Series) -> Column:
    title = area_title(row["kind"], row["area"]).removeprefix("the ")
    return Column(title[0].upper() + title[1:], detail=f"chance {_percent(row['slide_share'])}")


def _share_cell(row: pd.Series) -> Cell:
    ends = " to ".join(map(_percent, row[["top_share_low", "top_share_high"]].dropna()))
    marks = ["gathers here"] if row["leans"] else []
    return number_cell(row["top_share"], _percent)._replace(detail=ends, bold=bool(marks), marks=marks)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def _region_tests(results: DatasetResults) -> Grid:
    """They are of a model, whichever score is looked at."""
    models = results.board.dropna(subset="sufficiency").drop_duplicates(["encoder", "model"])
    models = models.sort_values("necessity", ascending=False, kind="stable")
    figures = present(models, ("necessity", "sufficiency", "auc"))
    rows = [
        model_row(results, board_row, (estimate_cell(row, name) for name in figures))
        for board_row, (_, row) in zip(rows_of(models.assign(score="")), models.iterrows(), strict=True)
    ]
    return Grid("Region tests", [MODEL_COLUMN, *map(metric_column, figures)], rows)
