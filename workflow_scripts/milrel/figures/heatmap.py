"""One slide's heatmap over its tissue, with the annotation's outline, a scale bar and a colour bar."""

import textwrap
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from mpl_toolkits.axes_grid1.inset_locator import inset_axes
from PIL import Image

from milrel.figures.tile_image import NO_TILE, paint, rank_shades, tile_index_image
from milrel.storage.tiles import Tiles

COLOUR_MAP = "viridis"
OPACITY = 0.6
RANK = "Tile's rank"
_GLASS_GREY, _TILE_GREY = 255, 215  # for a slide that is known only by its tiles
_LONGER_SIDE = 1500  # pixels of a panel's picture
_PANEL_INCHES, _SHORTEST_PANEL, _MARGIN, _COLOUR_BAR_ROOM, _LINE_HEIGHT = 5.5, 2.5, 0.12, 1.1, 0.18  # inches
_CHARACTERS_PER_INCH = 12


@dataclass(frozen=True)
class SlideView:
    tiles: Tiles
    region: shapely.Geometry | None = None  # level-0 pixels
    overview: np.ndarray | None = None  # RGB, spanning `tiles.extent`

    @property
    def has_region(self) -> bool:
        return self.region is not None and not self.region.is_empty

    def box(self) -> tuple[np.ndarray, np.ndarray]:
        """The corner and size of what is shown: the tiles and the region, without the glass around them."""
        tiles = self.tiles
        corners = np.vstack(
            [tiles.coords, tiles.coords + tiles.patch_size_level0, shapely.get_coordinates(self.region)]
        )
        margin = 0.02 * np.ptp(corners, axis=0).max()
        low = np.clip(corners.min(axis=0) - margin, 0, tiles.extent).astype(int)
        high = np.clip(corners.max(axis=0) + margin, 0, tiles.extent).astype(int)
        return low, high - low


def heatmap_figure(view: SlideView, scores: np.ndarray | None, title: str = "") -> Figure:
    _, span = view.box()
    width, height = np.maximum(_PANEL_INCHES * span / span.max(), _SHORTEST_PANEL)
    lines = textwrap.wrap(title, int(width * _CHARACTERS_PER_INCH))
    page = np.array([width + _MARGIN + _COLOUR_BAR_ROOM, height + 2 * _MARGIN + _LINE_HEIGHT * len(lines)])
    figure = Figure(figsize=tuple(page))
    axes = figure.add_axes((*(_MARGIN / page), *((width, height) / page)))
    draw_heatmap(axes, view, scores)
    axes.set_title("\n".join(lines), parse_math=False, fontsize=10)
    if scores is not None:
        add_colour_bar(axes)
    return figure


def draw_heatmap(axes: Axes, view: SlideView, scores: np.ndarray | None) -> None:
    """Tiles are coloured by rank, which is all that the corrected protocol rates. NaN is not coloured."""
    painter = SlidePainter(view)
    painter.draw_tiles(axes, None if scores is None else rank_shades(scores))
    painter.draw_outline(axes)
    painter.draw_scale_bar(axes)


class SlidePainter:
    """Draws one slide on any number of panels, whose axes are in level-0 pixels."""

    def __init__(self, view: SlideView, longer_side: int = _LONGER_SIDE) -> None:
        """`longer_side` is the pixels of a panel's picture."""
        self._view, (self._origin, self._span) = view, view.box()
        self._pixel = self._span.max() / longer_side
        width, height = np.ceil(self._span / self._pixel).astype(int).tolist()
        in_view = replace(view.tiles, coords=view.tiles.coords - self._origin, slide_size=tuple(self._span))
        self._tile_at = tile_index_image(in_view, (width, height))
        self._tissue = self._picture_of_tissue().convert("RGB")

    def draw_tiles(self, axes: Axes, shades: np.ndarray | None = None, opacity: float = OPACITY) -> None:
        """The tissue, tinted by each tile's shade from 0 to 1. NaN is not coloured."""
        picture = self._tissue.copy()  # one RGB image, so that a PDF holds one picture and no transparency
        if shades is not None:
            colours = colormaps[COLOUR_MAP](np.nan_to_num(shades), bytes=True)
            alpha = round(255 * (1 if self._view.overview is None else opacity))
            colours[:, 3] = np.where(np.isnan(shades), 0, alpha)
            tint = Image.fromarray(paint(self._tile_at, colours, 0))
            picture.paste(tint, mask=tint)
        (left, top), (right, bottom) = self._origin, self._origin + self._span
        axes.imshow(np.asarray(picture), extent=(left, right, bottom, top))
        axes.set_axis_off()

    def draw_outline(self, axes: Axes, fill: str | None = None, weight: float = 1) -> None:
        if not self._view.has_region:
            return
        path = _outline_path(self._view.region, tolerance=self._pixel / 2)
        if fill:
            axes.add_artist(PathPatch(path, facecolor=(fill, 0.45), linewidth=0))
        # Black on white shows on tissue and on every colour.
        casing = withStroke(linewidth=2 * weight, foreground="white")
        axes.add_artist(PathPatch(path, fill=False, color="black", lw=0.8 * weight, path_effects=[casing]))

    def draw_scale_bar(self, axes: Axes) -> None:
        """A slide of unknown scale gets none."""
        if not (mpp := self._view.tiles.mpp):
            return
        microns, label = scale_bar_length(self._span[0] * mpp / 4)
        bar = AnchoredSizeBar(
            axes.transData,
            microns / mpp,
            label,
            "lower left",
            pad=0.3,
            borderpad=0.4,
            sep=2,
            size_vertical=self._span.max() / 200,
            label_top=True,
        )
        bar.patch.set(edgecolor="none", alpha=0.8)
        axes.add_artist(bar)

    def _picture_of_tissue(self) -> Image.Image:
        if self._view.overview is None:
            return Image.fromarray(
                np.where(self._tile_at == NO_TILE, _GLASS_GREY, _TILE_GREY).astype(np.uint8)
            )
        whole, (height, width) = Image.fromarray(self._view.overview), self._tile_at.shape
        corners = np.array([self._origin, self._origin + self._span])
        left, top, right, bottom = (corners / self._view.tiles.extent * whole.size).ravel()
        return whole.resize((width, height), Image.Resampling.BICUBIC, (left, top, right, bottom))


def add_colour_bar(axes: Axes) -> None:
    """Beside one panel."""
    beside = inset_axes(
        axes,
        0.16,
        "80%",
        "center left",
        bbox_to_anchor=(1, 0, 1, 1),
        bbox_transform=axes.transAxes,
        borderpad=1,
    )
    draw_colour_bar(beside, "vertical")


def draw_colour_bar(panel: Axes, orientation: Literal["horizontal", "vertical"], label: str = RANK) -> None:
    bar = panel.figure.colorbar(ScalarMappable(cmap=COLOUR_MAP), cax=panel, orientation=orientation)
    bar.set_ticks([0, 1], labels=["lowest", "highest"])
    bar.set_label(label, labelpad=-28 if orientation == "vertical" else -6)
    panel.tick_params(length=0)


def _outline_path(region: shapely.Geometry, tolerance: float) -> Outline:
    # Holes stay unfilled only if they wind the other way.
    polygons = shapely.get_parts(shapely.orient_polygons(shapely.simplify(region, tolerance)))
    rings = (Outline(shapely.get_coordinates(ring), closed=True) for ring in shapely.get_rings(polygons))
    return Outline.make_compound_path(*rings)


def scale_bar_length(most_microns: float) -> tuple[float, str]:
    """The longest round length that fits, in microns, and its label."""
    decade = 10 ** np.floor(np.log10(most_microns))
    length = max(decade * factor for factor in (1, 2, 5) if factor == 1 or decade * factor <= most_microns)
    return length, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
