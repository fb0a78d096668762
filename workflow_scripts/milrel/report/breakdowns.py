"""The leaderboard's figures taken apart. One that does not apply says why."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import pandas as pd

from milrel.manuscript.grids import present
from milrel.manuscript.results import ROW_KEY, BoardRow, DatasetResults, rows_of
from milrel.metrics.folder import ModelMetrics
from milrel.report.grid import (
    GAP,
    MODEL_COLUMN,
    Cell,
    Column,
    Grid,
    Row,
    estimate_cell,
    metric_column,
    model_cell,
    model_row,
    models_first,
    number_cell,
)
from milrel.study.spelling import counted
from milrel.tables.entries import HEADLINE
from milrel.tables.names import ABOVE_THE_FLOOR, METRICS

_MOST_COLUMNS = 8  # in one table, which then fits a sheet of paper
_UNRATED = "no test slide is rated against an annotation"
_TREND = "Trend"
_MEASURES = {
    "largest_lesion_mm": ("By lesion size", "the diameter of the slide's largest lesion"),
    "prevalence": ("By the lesion's share of the tiles", "the share of the slide's tiles in the region"),
}
_QUANTILES = {0: "Lowest", 0.25: "Lower quartile", 0.5: "Median", 0.75: "Upper quartile", 1: "Highest"}


class Breakdown(NamedTuple):
    title: str
    caption: str
    grids: Sequence[Grid]
    why_absent: str  # if there are no grids
    download: str = ""  # a table that holds more
    curve: str = ""  # the kind of its figures


def breakdown_parts(results: DatasetResults) -> list[Breakdown]:
    return [
        *(build(results) for build in (_by_site, _by_class, _lesions)),
        *(_by_lesion_size(results, measure) for measure in _MEASURES),
        *(build(results) for build in (_by_outcome, _by_head, _faithfulness, _stability)),
    ]


def _by_site(results: DatasetResults) -> Breakdown:
    grids = _by_group(results, "by_site", "site", [HEADLINE], ["auc", "sensitivity", "specificity"])
    caption = "Each site's own test slides. A site with only one class has no slide AUC."
    return Breakdown("By site", caption, grids, "the manifest has no site column", "by_site")


def _by_class(results: DatasetResults) -> Breakdown:
    of_models = [name for name in results.class_figures if name != HEADLINE]
    grids = _by_group(
        results, "by_class", "label", [HEADLINE] * (HEADLINE in results.class_figures), of_models
    )
    caption = "Tile AUROC and necessity are of a class's own slides. Slide AUC sets it against all others."
    why = "only one class has rated regions, so its figures are the leaderboard's"
    return Breakdown("By class", caption, grids, _why(results, why), "by_class")


def _by_group(
    results: DatasetResults, name: str, group: str, of_scores: list[str], of_models: list[str]
) -> list[Grid]:
    table, grids = results.tables[name], []
    models = table.drop_duplicates(["encoder", "model", group]).assign(score="")
    for figure in present(table, [*of_scores, *of_models]):
        rows = (table if figure in of_scores else models).dropna(subset=figure)
        slides = rows.groupby(group, sort=False)["slides_rated" if figure in of_scores else "slides_tested"]
        columns = {each: _counted_column(each, count) for each, count in slides.max().items()}
        grids += _pivot(
            results, rows, group, columns, partial(estimate_cell, column=figure), METRICS[figure].title
        )
    return grids


def _lesions(results: DatasetResults) -> Breakdown:
    figures = present(results.board, ("froc", "dice", "iou"))
    board = results.board.dropna(subset=figures, how="all")
    rows = [
        model_row(results, board_row, (estimate_cell(row, name) for name in figures))
        for board_row, (_, row) in zip(rows_of(board), board.iterrows(), strict=True)
    ]
    grid = Grid("Finding lesions", [MODEL_COLUMN, *map(metric_column, figures)], models_first(rows))
    caption = " ".join(
        [
            *(METRICS[name].sentence for name in figures),
            "False positives on negative slides count.",
            ABOVE_THE_FLOOR,
        ]
    )
    why = "no row has a FROC or a Dice; the notes under the leaderboard say why"
    return Breakdown(
        grid.title, caption, [grid] if figures else [], _why(results, why), "froc", "froc_curves"
    )


def _by_lesion_size(results: DatasetResults, measure: str) -> Breakdown:
    def cell(row: pd.Series) -> Cell:
        if row["lesion_size"] != _TREND:
            return estimate_cell(row, HEADLINE)
        return estimate_cell(row.rename(lambda column: column.replace(HEADLINE, "trend")), "trend", 3, 3)

    bins, trends = (results.tables[name] for name in ("by_lesion_size", "lesion_size_trend"))
    table = pd.concat([bins, trends.assign(lesion_size=_TREND)])
    table = table[table["measure"] == measure]
    slides = table.groupby("lesion_size", sort=False)["slides_rated"].max()
    columns = {size: _counted_column(size, count) for size, count in slides.items()}
    title, meaning = _MEASURES[measure]
    caption = (
        f"Tile AUROC by {meaning}. The trend is its change when that doubles: where the interval holds 0, "
        "these slides do not show that size matters."
    )
    return Breakdown(title, caption, _pivot(results, table, "lesion_size", columns, cell), _UNRATED)


def _by_outcome(results: DatasetResults) -> Breakdown:
    def cell(row: pd.Series) -> Cell:
        estimate = estimate_cell(row, HEADLINE)
        details = filter(None, [estimate.detail, counted(row["slides_rated"], "slide")])
        return estimate._replace(detail=", ".join(details))

    caption = (
        "Tile AUROC by whether the model classified the slide correctly. "
        "A slide is in both columns if the seeds disagree on it."
    )
    columns = {True: Column("Classified correctly"), False: Column("Misclassified")}
    grids = _pivot(results, results.tables["by_correctness"], "correct", columns, cell)
    return Breakdown(
        "By right and wrong slides", caption, grids, _why(results, "no rated row has predictions")
    )


def _by_head(results: DatasetResults) -> Breakdown:
    table, together = results.tables["by_head"], f"{HEADLINE}_all_heads"
    runs, grids = [heads.set_index("head") for _, heads in table.groupby([*ROW_KEY, "seed"])], []
    for some in batched(enumerate(sorted(table["head"].unique()), start=1), _MOST_COLUMNS, strict=False):
        rows = [
            Row(
                [
                    model_cell(results, rows_of(heads)[0]),
                    number_cell(heads["seed"].iloc[0], str),
                    number_cell(heads[together].iloc[0]),
                    *(
                        estimate_cell(heads.loc[at], HEADLINE) if at in heads.index else Cell(GAP)
                        for _, at in some
                    ),
                ]
            )
            for heads in runs
        ]
        alone = (Column(f"Head {number}", "Each head alone") for number, _ in some)
        columns = [MODEL_COLUMN, Column("Seed", best="ascending"), Column("All heads"), *alone]
        grids.append(Grid("Attention heads", columns, rows))
    caption = (
        "Tile AUROC of all heads, and of each alone. Heads are numbered within a seed, and none is picked."
    )
    return Breakdown("By attention head", caption, grids, _why(results, "no model has several heads"))


def _faithfulness(results: DatasetResults) -> Breakdown:
    table = results.tables["faithfulness"]
    columns = {share: Column(f"{share:.0%} removed") for share in sorted(set(table["removed"]) - {0})}
    grids = _pivot(results, table, "removed", columns, partial(estimate_cell, column="gap"))
    why = "no model that milrel can run gives tile scores"
    return Breakdown(
        "Faithfulness", METRICS["faithfulness"].sentence, grids, why, curve="faithfulness_curves"
    )


def _stability(results: DatasetResults) -> Breakdown:
    rows = []
    for (encoder, model), own in results.board.dropna(subset="stability").groupby(
        ["encoder", "model"], sort=False
    ):
        metrics = ModelMetrics.read(results.layout.metrics(str(encoder), str(model)))
        for board_row in rows_of(own):
            slides = metrics.of_score(board_row.score).stability["stability"].dropna()
            rows.append(model_row(results, board_row, map(number_cell, slides.quantile(list(_QUANTILES)))))
    grid = Grid("Stability", [MODEL_COLUMN, *map(Column, _QUANTILES.values())], models_first(rows))
    caption = f"{METRICS['stability'].sentence} This is its spread over the test slides."
    return Breakdown(grid.title, caption, [grid] if rows else [], "no row has tile scores from two seeds")


def _counted_column(name: object, slides: int) -> Column:
    return Column(str(name), detail=counted(slides, "slide"))


def _why(results: DatasetResults, otherwise: str) -> str:
    return otherwise if results.board[HEADLINE].notna().any() else _UNRATED


def _pivot(
    results: DatasetResults,
    table: pd.DataFrame,
    across: str,
    columns: Mapping[Any, Column],
    cell: Callable[[pd.Series], Cell],
    caption: str = "",
) -> list[Grid]:
    """A row for each of the leaderboard's in `table`, and a column for each value of its column `across`."""
    cells = {(*row[ROW_KEY], row[across]): cell(row) for _, row in table.iterrows()}
    known = set(rows_of(table))
    in_order = (each for row in results.board_rows for each in (row, BoardRow(row.encoder, row.model, "")))
    board_rows = [each for each in dict.fromkeys(in_order) if each in known]

    def grid(values: Sequence[Any]) -> Grid:
        rows = [
            model_row(results, board_row, (cells.get((*board_row, value), Cell(GAP)) for value in values))
            for board_row in board_rows
        ]
        headings = [MODEL_COLUMN, *(columns[value] for value in values)]
        return Grid(caption or across.replace("_", " "), headings, models_first(rows), caption)

    return [grid(values) for values in batched(columns, _MOST_COLUMNS, strict=False) if board_rows]
