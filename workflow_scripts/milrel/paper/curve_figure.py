"""The supporting figures: each model's learning curves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from milrel.paper import drawing
from milrel.paper.drawing import PAGE_WIDTH

_LINES: dict[str, dict[str, Any]] = {
    "train_loss": {"color": drawing.BLUE, "linestyle": "solid", "linewidth": 0.7},
    "val_loss": {"color": drawing.VERMILION, "linestyle": "dashed", "linewidth": 0.7},
}
_KEPT: dict[str, Any] = {"marker": "o", "markersize": 2.5, "color": "black", "linestyle": ""}
_MOST_COLUMNS = 4
# Inches
_LEFT, _TOP, _BOTTOM, _Y_TICKS, _X_TICKS, _PANEL_HEIGHT = 0.2, 0.3, 0.2, 0.42, 0.28, 1.1


class Training(NamedTuple):
    """One seed and fold."""

    curve: pd.DataFrame  # epoch, train_loss, val_loss
    kept_epoch: int


def draw_curves(models: Sequence[tuple[str, Sequence[Training]]]) -> Figure:
    """A panel for each label, with all its trainings."""
    columns = min(max(len(models), 2), _MOST_COLUMNS)
    column_width = (PAGE_WIDTH - _LEFT - 0.1) / columns
    titles = [drawing.wrap(label, column_width - _Y_TICKS) for label, _ in models]
    title_height = drawing.text_height(titles) + 0.06
    row_height = title_height + _PANEL_HEIGHT + _X_TICKS
    page_height = _TOP + -(-len(models) // columns) * row_height + _BOTTOM

    figure = drawing.new_page(page_height)
    indent = _LEFT + _Y_TICKS + max(columns - len(models), 0) * column_width / 2
    for at, (title, (_, trainings)) in enumerate(zip(titles, models, strict=True)):
        row, column = divmod(at, columns)
        left, top = indent + column * column_width, _TOP + row * row_height + title_height
        panel = drawing.add_panel(figure, left, top, column_width - _Y_TICKS, _PANEL_HEIGHT)
        panel.set_title(title)
        _draw_trainings(panel, trainings)
        if column == 0:
            panel.set_ylabel("Loss")
        if at + columns >= len(models):
            panel.set_xlabel("Epoch")
    key = [Line2D([], [], **style) for style in (*_LINES.values(), _KEPT)]
    figure.legend(key, ["Training", "Validation", "Epoch kept"], loc="upper center", ncols=3)
    return figure


def _draw_trainings(panel: Axes, trainings: Sequence[Training]) -> None:
    for loss, style in _LINES.items():
        lines = [curve[["epoch", loss]].to_numpy() for curve, _ in trainings]
        panel.add_collection(LineCollection(lines, alpha=0.8, **style))
    kept = pd.concat(curve[curve["epoch"] == epoch] for curve, epoch in trainings)
    panel.plot(kept["epoch"], kept["val_loss"], clip_on=False, **_KEPT)
    panel.set_xlim(left=0)
    panel.set_ylim(bottom=0)
    panel.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=3))
