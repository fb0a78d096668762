"""The leaderboard's figures taken apart: by lesion size, outcome, site, class, area and head."""

from collections.abc import Iterator, Sequence

import pandas as pd

from milrel.manuscript.grids import INTERVALS, estimate_text, paged_tables
from milrel.manuscript.results import ROW_KEY, DatasetResults
from milrel.metrics.regions import ANNOTATED, TOP_SHARE
from milrel.paper.formats import MISSING, Table
from milrel.study.spelling import counted
from milrel.tables.by_region import area_title
from milrel.tables.entries import HEADLINE
from milrel.tables.names import METRICS, explain_metrics

_MEASURES = {
    "largest_lesion_mm": "the diameter of the slide's largest lesion",
    "prevalence": "the share of the slide's tiles in the region",
}
# The column that counts a figure's slides, where they are not all that were tested. None has necessity's.
_SLIDES_BEHIND = {HEADLINE: "slides_rated", "necessity": None}
_HEADLINE = METRICS[HEADLINE]
_OF_HEADLINE = f"{INTERVALS} {_HEADLINE.sentence}"


def lesion_size_tables(results: DatasetResults) -> Iterator[Table]:
    bins, trends = (results.tables[name] for name in ("by_lesion_size", "lesion_size_trend"))
    trends = trends.rename(columns=lambda column: column.replace(HEADLINE, "trend"))
    for measure, meaning in _MEASURES.items():
        sized, trend = (table[table["measure"] == measure] for table in (bins, trends))
        cells = [_cells(sized, HEADLINE, _with_counts(sized, "lesion_size")), _cells(trend, "trend", "Trend")]
        closing = "The trend is its change when the size doubles." if len(trend) else ""
        name, subject = f"by_lesion_size-{measure}", f"{_HEADLINE.title} by {meaning}"
        yield from _pivot(results, name, subject, f"{_OF_HEADLINE} {closing}".strip(), pd.concat(cells))


def correctness_tables(results: DatasetResults) -> Iterator[Table]:
    rows = results.tables["by_correctness"].sort_values("correct", ascending=False, kind="stable")
    cells = _cells(
        rows, HEADLINE, rows["correct"].map({True: "Classified correctly", False: "Misclassified"})
    )
    cells["text"] = [f"{text}, n = {n}" for text, n in zip(cells["text"], rows["slides_rated"], strict=True)]
    return _pivot(
        results,
        "by_correctness",
        f"{_HEADLINE.title} by whether the slide was classified correctly",
        f"{_OF_HEADLINE} Slides number n, and one on which the seeds disagree is in both columns.",
        cells,
    )


def site_tables(results: DatasetResults) -> Iterator[Table]:
    for metric in (HEADLINE, "auc", "balanced_accuracy"):
        yield from _by_group(results, "by_site", "site", metric)


def class_tables(results: DatasetResults) -> Iterator[Table]:
    for metric in results.class_figures:
        yield from _by_group(results, "by_class", "label", metric)


def region_tables(results: DatasetResults) -> Iterator[Table]:
    rows = results.rated_areas
    shares = rows.groupby(["kind", "area"])["slide_share"].transform("median")
    headings = [
        f"{_area_heading(kind, area)} ({share:.2f})"
        for kind, area, share in zip(rows["kind"], rows["area"], shares, strict=True)
    ]
    cells = _cells(rows, "top_share", headings)
    cells["text"] = [
        text + "*" * bool(leans) for text, leans in zip(cells["text"], rows["leans"], strict=True)
    ]
    return _pivot(
        results,
        "by_region",
        "Where the top tiles fall",
        f"The share of a slide's top {TOP_SHARE:.0%} of tiles that lie in each area, on the slides that have "
        "the area. A score of a class is that of the true class. Each heading gives the area's share of all "
        f"tiles, which is chance. {INTERVALS} An asterisk marks an area other than the annotated region that "
        "the scores favour, after Holm's correction. That test pairs the two shares by slide, so a marked "
        "interval can hold chance.",
        cells,
    )


def head_tables(results: DatasetResults) -> Iterator[Table]:
    by_seed = results.tables["by_head"].groupby([*ROW_KEY, "seed"], as_index=False)
    rows = by_seed.agg(
        together=(f"{HEADLINE}_all_heads", "first"), lowest=(HEADLINE, "min"), highest=(HEADLINE, "max")
    )
    texts = [f"{row.together:.2f} [heads {row.lowest:.2f}–{row.highest:.2f}]" for row in rows.itertuples()]
    is_pooled = results.cohort.is_external and results.study.home(results.cohort.name).settings.folds
    pooled = " The heads are those of all the folds' models, which answer together." if is_pooled else ""
    return _pivot(
        results,
        "by_head",
        f"{_HEADLINE.title} of the attention heads",
        "For each seed, the value of all heads together, and in square brackets the lowest and the highest "
        f"of one head alone.{pooled} {_HEADLINE.sentence}",
        rows.assign(heading=[f"Seed {seed}" for seed in rows["seed"]], text=texts),
    )


def _area_heading(kind: str, area: str) -> str:
    title = f"annotated “{area}”" if kind == ANNOTATED else area_title(kind, area).removeprefix("the ")
    title = title.removeprefix("tiles that are ")
    return title[0].upper() + title[1:]


def _by_group(results: DatasetResults, name: str, group: str, metric: str) -> Iterator[Table]:
    rows = results.tables[name].dropna(subset=metric)
    if metric != HEADLINE:  # a model's, whatever its score
        rows = rows.drop_duplicates(["encoder", "model", group]).assign(score="")
    count = _SLIDES_BEHIND.get(metric, "slides_tested")
    headings = _with_counts(rows, group, count) if count else rows[group]
    is_by_class = group == "label"
    meaning = (
        "Each class is set against the rest."
        if is_by_class and metric == "auc"
        else explain_metrics([metric])
    )
    subject = f"{METRICS[metric].title} by {'class' if is_by_class else 'site'}"
    return _pivot(
        results, f"{name}-{metric}", subject, f"{INTERVALS} {meaning}", _cells(rows, metric, headings)
    )


def _with_counts(rows: pd.DataFrame, group: str, count: str = "slides_rated") -> list[str]:
    slides = rows.groupby(group)[count].transform("max")
    return [f"{name} ({counted(number, 'slide')})" for name, number in zip(rows[group], slides, strict=True)]


def _cells(rows: pd.DataFrame, figure: str, headings: str | Sequence[str] | pd.Series) -> pd.DataFrame:
    return rows[ROW_KEY].assign(
        heading=headings, text=[estimate_text(row, figure) for _, row in rows.iterrows()]
    )


def _pivot(
    results: DatasetResults, name: str, subject: str, explanation: str, cells: pd.DataFrame
) -> Iterator[Table]:
    """A line for each row in `cells`, in the leaderboard's order, and a column for each of its headings."""
    if cells.empty:
        return iter(())
    of_models = results.board[ROW_KEY].assign(score="")
    order = (of_models if (cells["score"] == "").all() else results.board[ROW_KEY]).drop_duplicates()
    lines = order.merge(cells[ROW_KEY].drop_duplicates())
    columns = {
        str(heading): [*lines.merge(own, how="left")["text"].fillna(MISSING)]
        for heading, own in cells.groupby("heading", sort=False)
    }
    return paged_tables(results, name, subject, explanation, lines, columns)
