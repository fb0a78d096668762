"""One dataset's part of the tables, from which the manuscript and the report's page are made."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from milrel.metrics.folder import with_empty_text
from milrel.metrics.regions import ANNOTATED, REGION
from milrel.storage.layout import DatasetLayout
from milrel.storage.run_folder import RunFolder
from milrel.storage.sheets import read_sheet
from milrel.study.cohort import Cohort, Study
from milrel.tables.entries import HEADLINE
from milrel.tables.names import qualifier, row_title

ROW_KEY = ["encoder", "model", "score"]
_TABLES = (
    *("leaderboard", "slides", "cohort", "skipped", "comparisons", "classification", "curves", "froc"),
    *("by_lesion_size", "lesion_size_trend", "by_correctness", "by_head", "by_site", "by_class", "by_region"),
    "faithfulness",
)


class BoardRow(NamedTuple):
    """A row of the leaderboard."""

    encoder: str
    model: str
    score: str  # empty for a model that scores no tiles


@dataclass(frozen=True)
class DatasetResults:
    study: Study
    cohort: Cohort
    tables: dict[str, pd.DataFrame]

    @property
    def layout(self) -> DatasetLayout:
        return self.study.layout.dataset(self.cohort.name)

    @property
    def encoders(self) -> tuple[str, ...]:
        return self.study.encoders(self.cohort.name)

    @property
    def board(self) -> pd.DataFrame:
        return self.tables["leaderboard"]

    @property
    def board_rows(self) -> list[BoardRow]:
        """In the leaderboard's order."""
        return rows_of(self.board)

    @property
    def class_figures(self) -> list[str]:
        """The metrics of `by_class` that do not just repeat the leaderboard."""
        several_regions = self.tables["by_class"].dropna(subset=HEADLINE)["label"].nunique() > 1
        return [HEADLINE, "necessity"] * several_regions + ["auc"] * (len(self.cohort.settings.classes) > 2)

    @property
    def rated_areas(self) -> pd.DataFrame:
        """The rows of `by_region` that have figures, but for an annotated class that repeats the region's."""
        rows = self.tables["by_region"].dropna(subset="top_share")
        figures = ["top_share", "slide_share", "slides_rated"]
        region = rows.loc[rows["kind"] == REGION, figures].to_numpy().tolist()
        return rows.groupby(["kind", "area"]).filter(
            lambda area: area.name[0] != ANNOTATED or area[figures].to_numpy().tolist() != region
        )

    @property
    def n_seeds(self) -> int:
        """Of the models. It is 1 if all were trained elsewhere, however many the floor has."""
        return max(len(self.study.seeds_of(model.name)) for model in self.study.config.models)

    @property
    def shown_seed(self) -> int:
        """The seed of every heatmap. It is chosen without regard to any result."""
        return min(self.study.config.seeds)

    def shown_run(self, board_row: BoardRow) -> RunFolder:
        return RunFolder(self.layout.run(board_row.encoder, board_row.model, self.shown_seed))

    def qualifier(self, board_row: BoardRow) -> str:
        """What tells `board_row` from the other rows of its model."""
        return qualifier(board_row.model, board_row.score, self._encoder(board_row))

    def title(self, board_row: BoardRow) -> str:
        return row_title(board_row.model, board_row.score, self._encoder(board_row))

    def _encoder(self, board_row: BoardRow) -> str:
        return board_row.encoder if len(self.encoders) > 1 else ""


def rows_of(table: pd.DataFrame) -> list[BoardRow]:
    """A table of models, which has no column `score`, gives rows with an empty one."""
    return [BoardRow(*key) for key in table.reindex(columns=ROW_KEY, fill_value="").itertuples(index=False)]


def read_results(study: Study) -> list[DatasetResults]:
    tables = {name: read_sheet(study.layout.table(name)) for name in _TABLES}
    for name in ("leaderboard", "by_site", "by_class"):
        tables[name] = with_empty_text(tables[name], "score")
    tables["leaderboard"] = with_empty_text(tables["leaderboard"], "note")
    return [
        DatasetResults(
            study, cohort, {name: rows[rows["dataset"] == dataset] for name, rows in tables.items()}
        )
        for dataset, cohort in study.cohorts.items()
    ]
