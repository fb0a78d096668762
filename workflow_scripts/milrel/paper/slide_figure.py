"""One slide's annotation beside each model's heatmap."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from milrel.figures.heatmap import RANK, SlidePainter, SlideView, draw_colour_bar, scale_bar_length
from milrel.figures.tile_image import rank_shades, stretch
from milrel.paper import drawing
from milrel.paper.drawing import PAGE_WIDTH

# Inches
_GAP, _FOOTER, _TALLEST_PANEL, _TALLEST_GRID = 0.07, 0.5, 3.5, 7.0
_NARROWEST_COLUMN = 1.6  # leaves room for a title over a slender slide


def draw_heatmaps(
    view: SlideView, heatmaps: Sequence[tuple[str, np.ndarray]], by_rank: bool = False
) -> Figure:
    """The tissue, then a panel for each title and its score per tile. Axes are in level-0 pixels.

    Ranks are drawn over the tissue and its outline. Scores are drawn alone, as in the paper.
    """
    _, span = view.box()
    columns, rows, width, height = _grid(len(heatmaps) + 1, aspect=span[0] / span[1])
    step = max(width + _GAP, _NARROWEST_COLUMN)
    first = "Annotation" if view.has_region else "Tissue"
    titles = [drawing.wrap(title, step - _GAP) for title in (first, *(title for title, _ in heatmaps))]
    title_height = drawing.text_height(titles) + 0.12
    grid_height = rows * (title_height + height)
    figure = drawing.new_page(grid_height + _FOOTER)

    indent = (PAGE_WIDTH - (columns - 1) * step - width) / 2
    for at, title in enumerate(titles):
        row, column = divmod(at, columns)
        from_top = title_height + row * (title_height + height)
        drawing.add_panel(figure, indent + column * step, from_top, width, height).set_title(title)

    painter = SlidePainter(view, round(max(width, height) * drawing.DPI))
    tissue, *panels = figure.axes
    painter.draw_tiles(tissue)
    painter.draw_outline(tissue, fill=drawing.SKY)
    for panel, (_, scores) in zip(panels, heatmaps, strict=True):
        if by_rank:
            painter.draw_tiles(panel, rank_shades(scores))
            painter.draw_outline(panel, weight=0.9)
        else:
            painter.draw_tiles(panel, stretch(scores), opacity=1)

    bar = drawing.add_panel(figure, PAGE_WIDTH - 2.6, grid_height + 0.14, 2.2, 0.1)
    draw_colour_bar(bar, "horizontal", RANK if by_rank else "Tile score")
    if view.tiles.mpp:
        _add_scale_bar(figure, indent, grid_height + 0.14, width, microns=span[0] * view.tiles.mpp)
    return figure


def _grid(panels: int, aspect: float) -> tuple[int, int, float, float]:
    """Columns, rows, and panel width and height: as few rows as leave the panels near their largest."""

    def arrange(columns: int) -> tuple[int, int, float, float]:
        rows = -(-panels // columns)
        tallest = min(_TALLEST_PANEL, _TALLEST_GRID / rows)
        width = min((PAGE_WIDTH - _GAP) / columns - _GAP, tallest * aspect)
        return columns, rows, width, width / aspect

    grids = [arrange(columns) for columns in range(min(panels, 4), 1, -1)]
    widest = max(width for _, _, width, _ in grids)
    return next(grid for grid in grids if grid[2] >= 0.8 * widest)


def _add_scale_bar(figure: Figure, left: float, top: float, width: float, microns: float) -> None:
    """Under the first column of panels, each `width` inches and `microns` wide, where it hides no tissue."""
    length, label = scale_bar_length(microns / 2)
    panel = drawing.add_panel(figure, left, top, width * length / microns, 0.04)
    panel.set(facecolor="black", xticks=[], yticks=[], xlabel=label)
    panel.spines[:].set_visible(False)
