"""A slide's annotation beside each model's heatmap, for the slides that the user names."""

from collections.abc import Iterator

import numpy as np

from milrel.manuscript.grids import row_terms, where
from milrel.manuscript.results import BoardRow, DatasetResults
from milrel.paper.drawing import Plot
from milrel.paper.figures import TYPICAL_SLIDE, slide_view, typical_slide, view_notes
from milrel.paper.file_names import name_for_encoder
from milrel.paper.slide_figure import draw_heatmaps
from milrel.scores.ranking import ranking_scores
from milrel.storage.runs import read_scores
from milrel.storage.sheets import read_sheet
from milrel.study.cohort import Slide
from milrel.tables.families import OWN, family_of
from milrel.tables.names import row_title


def heatmap_plots(results: DatasetResults) -> Iterator[Plot]:
    """Each is numbered by its slide's place in `figure_slides`. Where that is empty, a rule picks one."""
    named, tested = (
        results.study.config.figure_slides,
        {slide.id: slide for slide in results.cohort.test_slides},
    )
    slides = {f"heatmaps{number}": tested.get(name) for number, name in enumerate(named, start=1)}
    for name, slide in (slides or {"heatmaps": typical_slide(results.study, results.cohort.name)}).items():
        for encoder in results.encoders:
            if slide and (rows := _shown_rows(results, encoder)):
                yield _plot(results, name_for_encoder(name, encoder, results.encoders), slide, rows)


def _shown_rows(results: DatasetResults, encoder: str) -> list[BoardRow]:
    """In the config's order. A model with no score of its own is shown under the first explanation."""
    config, rows = results.study.config, []
    for model in config.models:
        scores = [row.score for row in results.board_rows if row[:2] == (encoder, model.name) and row.score]
        own = sorted(score for score in scores if family_of(score) == OWN)
        shown = own or [name for name in config.explanations if name in scores][:1]
        rows += [BoardRow(encoder, model.name, score) for score in shown]
    return [row for row in rows if results.shown_run(row).scores_of(row.score).is_file()]


def _plot(results: DatasetResults, name: str, slide: Slide, rows: list[BoardRow]) -> Plot:
    view = slide_view(results.layout, slide)
    which = f", with encoder {rows[0].encoder}" if len(results.encoders) > 1 else ""
    sentences = [
        f"The slide is of class {slide.label}.",
        *([] if results.study.config.figure_slides else [TYPICAL_SLIDE]),
        f"Tiles are coloured by their rank within each panel, from seed {results.shown_seed}. Tied tiles "
        "take the lowest of their ranks, and the colours span those in the panel. A score of a class is "
        "that of the true class.",
        *view_notes(view, slide),
        *row_terms(rows),
    ]
    figure = draw_heatmaps(view, [_heatmap(results, slide, row) for row in rows], by_rank=True)
    return Plot(name, f"Heatmaps of slide {slide.id}, {where(results)}{which}", " ".join(sentences), figure)


def _heatmap(results: DatasetResults, slide: Slide, row: BoardRow) -> tuple[str, np.ndarray]:
    run, title = results.shown_run(row), row_title(row.model, row.score)
    [raw] = read_scores(run.scores_of(row.score), [slide.id])
    if run.predictions.is_file():
        called = read_sheet(run.predictions).set_index("slide_id")["predicted"].get(slide.id, slide.label)
        title += "" if called == slide.label else f", called {called}"
    return title, ranking_scores(row.score, raw[row.score], results.cohort.class_index(slide))
