"""The leaderboard in words: the text that ends a run."""

import textwrap

import pandas as pd

from milrel.metrics.folder import with_empty_text
from milrel.storage.layout import Layout
from milrel.storage.sheets import read_sheet
from milrel.study.config import FLOOR, YARDSTICK
from milrel.tables.by_region import leaning_sentences
from milrel.tables.entries import HEADLINE
from milrel.tables.families import OWN
from milrel.tables.names import ABOVE_THE_FLOOR
from milrel.tables.verdicts import (
    interval_ends,
    listed,
    lost_region_warning,
    notes_by_model,
    ranking_verdict,
    region_test_verdict,
)

WIDTH = 119
_MOST_SLIDES = 12  # the report names them all
_GAP = "-"
_MARK = "*"
_SHORTEST_NAME = 9
_NAMES = ("encoder", "model")

_Columns = dict[str, list[str]]


def format_leaderboard(layout: Layout) -> str:
    """Each dataset's ranking by the models' own scores, then a line a model for the rest."""
    board = with_empty_text(read_sheet(layout.table("leaderboard")), "score", "note")
    tables = [board, *(read_sheet(layout.table(name)) for name in ("comparisons", "cohort", "by_region"))]
    sections = [
        _section(dataset, *(table[table["dataset"] == dataset] for table in tables))
        for dataset in board["dataset"].unique()
    ]
    legend = (
        "Chance is 0.5 for auroc, and 0 for gain (auprc_gain), ami, faith (faithfulness), stab (stability) "
        f"and necessity. `{FLOOR}` is the floor; `{YARDSTICK}` is a linear classifier trained on patch "
        "labels."
    )
    if board[["froc", "dice"]].notna().any(axis=None):
        legend += f" {ABOVE_THE_FLOOR}"
    if board["trained_elsewhere"].any():
        legend += f" {_MARK} marks a model whose training milrel did not see."
    return "\n\n".join([*sections, _wrap(legend)])


def _section(
    dataset: str, rows: pd.DataFrame, comparisons: pd.DataFrame, slides: pd.DataFrame, areas: pd.DataFrame
) -> str:
    models = rows[~rows["model"].isin((FLOOR, YARDSTICK))]
    most = rows[["slides_rated", "slides_tested", "patients_rated", "slides_excluded"]].max()
    home = "".join(f" (trained on {name})" for name in rows["trained_on"].dropna().unique())
    title = (
        f"{dataset}{home}: corrected protocol on {most['slides_rated']} of {most['slides_tested']} "
        f"test slides (patients: {most['patients_rated']}, seeds: {models['seeds'].max()}, "
        f"slides excluded: {most['slides_excluded']})"
    )
    lines = [_wrap(title), *_aligned(_ranking(rows[rows["family"] == OWN]))]
    lines.append(_wrap(ranking_verdict(rows, comparisons)))
    explanations = list(rows.loc[(rows["family"] != OWN) & rows[HEADLINE].notna(), "family"].unique())
    if explanations or rows["sufficiency"].notna().any():
        under = f", and {HEADLINE} under each explanation" if explanations else ""
        lines += ["", f"Region tests{under}, with 95% intervals", *_aligned(_by_model(rows, explanations))]
    remarks = [
        *(f"Under {name}: {ranking_verdict(rows, comparisons, name, briefly=True)}" for name in explanations),
        region_test_verdict(rows),
        *leaning_sentences(areas),
        *_notes(rows),
        lost_region_warning(slides, _MOST_SLIDES),
    ]
    return "\n".join([*lines, *map(_wrap, filter(None, remarks))])


def _notes(rows: pd.DataFrame) -> list[str]:
    n_scoring = len(rows[rows["score"] != ""].drop_duplicates(list(_NAMES)))
    return [
        f"{'All rows' if len(models) >= n_scoring > 2 else listed(models, 'and')}: {note}."
        for note, models in notes_by_model(rows).items()
    ]


def _ranking(rows: pd.DataFrame) -> _Columns:
    ranks = zip(_numbers(rows, "rank_best", 0), _numbers(rows, "rank_worst", 0), strict=True)
    searches = [name for name in ("froc", "dice") if rows[name].notna().any()]
    return {
        "rank": _numbers(rows, "rank", 0),
        "could be": ["-".join(dict.fromkeys(ends)) for ends in ranks],
        **_names(rows),
        "score": [kind or _GAP for kind in rows["score"]],
        HEADLINE: _numbers(rows, HEADLINE, 3),
        "95% CI": _intervals(rows, HEADLINE),
        "gain": _numbers(rows, "auprc_gain"),
        **{name: _numbers(rows, name) for name in ("ami", *searches)},
        "faith": _numbers(rows, "faithfulness"),
        "stab": _numbers(rows, "stability"),
        "AUC": _numbers(rows, "auc"),
        "AUC CI": _intervals(rows, "auc"),
        "F1": _numbers(rows, "f1"),
    }


def _by_model(rows: pd.DataFrame, explanations: list[str]) -> _Columns:
    models = rows[(rows["family"] != OWN) | rows["sufficiency"].notna()].drop_duplicates(list(_NAMES))
    under = {
        name: models[list(_NAMES)].merge(rows[rows["family"] == name], how="left") for name in explanations
    }
    return {
        **_names(models),
        "necessity": _with_intervals(models, "necessity"),
        "sufficiency": _with_intervals(models, "sufficiency"),
        **{name.replace("_gradients", ""): _with_intervals(each, HEADLINE) for name, each in under.items()},
    }


def _names(rows: pd.DataFrame) -> _Columns:
    models = [
        name + _MARK * is_given
        for name, is_given in zip(rows["model"], rows["trained_elsewhere"], strict=True)
    ]
    return ({"encoder": list(rows["encoder"])} if rows["encoder"].nunique() > 1 else {}) | {"model": models}


def _numbers(rows: pd.DataFrame, column: str, digits: int = 2) -> list[str]:
    return [_GAP if pd.isna(value) else f"{value:z.{digits}f}" for value in rows[column]]


def _intervals(rows: pd.DataFrame, column: str) -> list[str]:
    return ["-".join(interval_ends(row, column)) or _GAP for _, row in rows.iterrows()]


def _with_intervals(rows: pd.DataFrame, column: str) -> list[str]:
    ends = (",".join(interval_ends(row, column)) for _, row in rows.iterrows())
    return [
        f"{mean} ({both})" if both else mean for mean, both in zip(_numbers(rows, column), ends, strict=True)
    ]


def _aligned(columns: _Columns) -> list[str]:
    """To fit, columns close up, then long names are shortened, and then some columns go to a second block."""
    widths = {title: max(map(len, [title, *cells])) for title, cells in columns.items()}
    names = [title for title in _NAMES if title in columns]
    gap = 2 if sum(widths.values()) + 2 * (len(widths) - 1) <= WIDTH else 1
    while sum(widths.values()) + gap * (len(widths) - 1) > WIDTH:
        widest = max(names, key=widths.__getitem__)
        if widths[widest] <= _SHORTEST_NAME:
            figures = [title for title in columns if title not in names]
            halves = (figures[: len(figures) // 2], figures[len(figures) // 2 :])
            return [line for half in halves for line in _aligned({t: columns[t] for t in (*names, *half)})]
        widths[widest] -= 1
    padded = [
        [
            _shortened(cell, widths[title]).ljust(widths[title])
            if title in (*_NAMES, "score")
            else cell.rjust(widths[title])
            for cell in [title, *cells]
        ]
        for title, cells in columns.items()
    ]
    return [(" " * gap).join(line) for line in zip(*padded, strict=True)]


def _shortened(name: str, width: int) -> str:
    """Variants of a model tend to differ at the end of their names, so the middle goes."""
    return name if len(name) <= width else f"{name[: width // 2]}~{name[-((width - 1) // 2) :]}"


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False)
