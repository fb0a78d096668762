"""The leaderboard in words: the text that ends a run, and the sentence on ties."""

import textwrap

import pandas as pd

from milrel.metrics.corrected import METRICS
from milrel.metrics.folder import with_empty_text
from milrel.storage.layout import Layout
from milrel.storage.sheets import read_sheet
from milrel.study.config import FLOOR, YARDSTICK
from milrel.tables.entries import HEADLINE, entry_name
from milrel.tables.leaderboard import BASELINE_NOTE

WIDTH = 119
_MOST_NAMES = 6  # in one list of a sentence
_GAP = "-"


def format_leaderboard(layout: Layout) -> str:
    """Each dataset's ranking under the corrected protocol."""
    board = with_empty_text(read_sheet(layout.table("leaderboard")), "score", "note")
    sections = [_section(str(dataset), rows) for dataset, rows in board.groupby("dataset", sort=False)]
    legend = (
        "Chance is 0.5 for auroc, and 0 for gain (auprc_gain), ami, faith (faithfulness) and stab "
        f"(stability). `{FLOOR}` is the floor; `{YARDSTICK}` is a linear classifier trained on patch labels."
    )
    return "\n\n".join([*sections, _wrap(legend)])


def tie_sentence(rows: pd.DataFrame) -> str:
    """Which models cannot be told from the leader, or from the floor. `rows` is one dataset's leaderboard."""
    rows = with_empty_text(rows, "score", "tied_with")
    names = dict(
        zip(map(entry_name, rows["encoder"], rows["model"], rows["score"]), _names(rows), strict=True)
    )
    rows = rows.set_axis(list(names))
    ranked = rows.dropna(subset="rank").sort_values("rank", kind="stable")
    if ranked.empty:
        return (
            "No model is ranked, since none has patch scores on a fully annotated test slide with a region."
        )
    if ranked["patients_rated"].iloc[0] < 2:
        return "Only one patient is rated, so no two models can be told apart."
    ties = {name: set(tied.split("; ")) for name, tied in ranked["tied_with"].items()}
    leader, *others = ranked.index
    rivals = [names[name] for name in others if name in ties[leader]]
    if not others:
        sentence = f"{names[leader]} is the only model ranked."
    elif not rivals:
        sentence = f"{names[leader]} has the highest {HEADLINE}, and is ahead of every other model."
    else:
        which = "any other model" if len(rivals) == len(others) > 1 else _listed(rivals, "or")
        sentence = f"{names[leader]} has the highest {HEADLINE}, but cannot be told apart from {which}."
    floors, chance = rows[rows["model"] == FLOOR], METRICS[HEADLINE].chance
    at_chance = [name for name in ranked.index if ties[name].intersection(floors.index)]
    below_chance = ranked.index[ranked[HEADLINE] < chance].difference(at_chance, sort=False)
    for verdict, group in (("cannot be told apart from", at_chance), ("did worse than", list(below_chance))):
        if group:
            sentence += f" {_listed([names[name] for name in group], 'and')} {verdict} random scores."
    return sentence


def _names(rows: pd.DataFrame) -> list[str]:
    """The shortest names that tell the rows apart."""
    several_scores = rows.groupby(["encoder", "model"])["model"].transform("size") > 1
    names = rows["model"].where(~several_scores, rows["model"] + " (" + rows["score"] + ")")
    return list(names + " on " + rows["encoder"] if rows["encoder"].nunique() > 1 else names)


def _listed(names: list[str], conjunction: str) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} others"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]


def _section(dataset: str, rows: pd.DataFrame) -> str:
    most = rows[["slides_rated", "slides_tested", "patients_rated", "seeds", "slides_excluded"]].max()
    title = (
        f"{dataset}: corrected protocol on {most['slides_rated']} of {most['slides_tested']} test slides "
        f"(patients: {most['patients_rated']}, seeds: {most['seeds']}, "
        f"slides excluded: {most['slides_excluded']})"
    )
    notes = [
        f"{_listed(list(dict.fromkeys(group['model'])), 'and')}: {note}."
        for note, group in _single_notes(rows).groupby("note", sort=False)
    ]
    return "\n".join([_wrap(title), *_aligned(_columns(rows)), *map(_wrap, [tie_sentence(rows), *notes])])


def _single_notes(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each note, but for the one that every leaderboard has."""
    notes = rows.assign(note=rows["note"].str.split("; ")).explode("note")
    return notes[~notes["note"].isin(["", BASELINE_NOTE])]


def _columns(rows: pd.DataFrame) -> dict[str, list[str]]:
    def numbers(column: str, digits: int = 2) -> list[str]:
        return [_GAP if pd.isna(value) else f"{value:z.{digits}f}" for value in rows[column]]

    def ranges(low: str, high: str, digits: int) -> list[str]:
        ends = zip(numbers(low, digits), numbers(high, digits), strict=True)
        return [a if a == b else f"{a}-{b}" for a, b in ends]

    return {
        "rank": numbers("rank", 0),
        "could be": ranges("rank_best", "rank_worst", 0),
        "encoder": list(rows["encoder"]),
        "model": list(rows["model"]),
        "score": [kind or _GAP for kind in rows["score"]],
        HEADLINE: numbers(HEADLINE, 3),
        "95% CI": ranges(f"{HEADLINE}_low", f"{HEADLINE}_high", 2),
        "gain": numbers("auprc_gain"),
        "ami": numbers("ami"),
        "faith": numbers("faithfulness"),
        "stab": numbers("stability"),
        "AUC": numbers("auc"),
        "F1": numbers("f1"),
    }


def _aligned(columns: dict[str, list[str]]) -> list[str]:
    widths = {title: max(map(len, [title, *cells])) for title, cells in columns.items()}
    while sum(widths.values()) + 2 * (len(widths) - 1) > WIDTH:
        widths[max(("encoder", "model"), key=widths.__getitem__)] -= 1
    padded = [
        [
            _shortened(cell, widths[title]).ljust(widths[title])
            if title in ("encoder", "model", "score")
            else cell.rjust(widths[title])
            for cell in [title, *cells]
        ]
        for title, cells in columns.items()
    ]
    return ["  ".join(line) for line in zip(*padded, strict=True)]


def _shortened(name: str, width: int) -> str:
    """Variants of a model tend to differ at the end of their names, so the middle goes."""
    return name if len(name) <= width else f"{name[: width // 2]}~{name[-((width - 1) // 2) :]}"


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False)
