"""The look that all figures share, and maps."""

import io
import math
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.rcsetup import cycler
from matplotlib.transforms import offset_copy

from ..core.arrays import Array
from ..core.band import Band
from ..core.grid import Grid
from ..core.palettes import RAMPS, class_colours
from ..core.templates import render_template
from ..core.text import with_unit
from ..rasters.styles import Style, class_entries, colour_scale

Arguments = ParamSpec("Arguments")

GREEN, BROWN, GREY, INK = "#2f7a45", "#a9722c", "#8a857b", "#26221c"

# An area flatter than this is shown across the page, with its colour bar below.
_FLAT = 0.3

_LOOK: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=class_colours(12)),
    "legend.frameon": False,
    # A dollar sign in a user's name is not mathematics.
    "text.parse_math": False,
    # The browser draws the text, with fonts for every script.
    "svg.fonttype": "none",
    "svg.hashsalt": "scorpan",
}
# matplotlib's settings are global.
_drawing = threading.RLock()


def svg(draw: Callable[Arguments, Figure]) -> Callable[Arguments, bytes]:
    """Decorates a function that returns a figure, so that it returns that figure as SVG.

    A figure that fails says so in its place, since it is never worth the maps that it shows.
    """

    @wraps(draw)
    def render(*args: Arguments.args, **kwargs: Arguments.kwargs) -> bytes:
        file = io.BytesIO()
        try:
            with _drawing, matplotlib.rc_context(_LOOK), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                draw(*args, **kwargs).savefig(file, format="svg", dpi=144, metadata={"Date": None})
        except Exception as error:
            return render_template("missing_figure.svg", text=report_failure(error)[:110]).encode()
        return file.getvalue()

    return render


def report_failure(error: Exception) -> str:
    """Warn the programmer, and return the words for the reader."""
    problem = f"A figure could not be drawn ({type(error).__name__}: {error})."
    warnings.warn(problem, RuntimeWarning, stacklevel=2)
    return problem


def panels(
    count: int = 1, size: tuple[float, float] = (4.2, 3.3), columns: int = 3
) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes, each `size` inches. Never pyplot: it would open windows in QGIS."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def colour_map(ramp: str) -> LinearSegmentedColormap:
    return LinearSegmentedColormap.from_list(ramp, RAMPS[ramp])


def shortened(label: str, length: int = 32) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    half = length // 2
    return label if len(label) <= length else f"{label[: half - 1]}…{label[-half:]}"


def side_legend(ax: Any, handles: Sequence[Any], labels: Sequence[str], **look: Any) -> Any:
    """To the right of the axes. The layout makes room for it."""
    short = [shortened(label) for label in labels]
    return ax.legend(handles, short, loc="center left", bbox_to_anchor=(1.02, 0.5), **look)


def map_shape(grid: Grid) -> float:
    """Height over width on the ground."""
    cell_width, cell_height = grid.cell_size
    return grid.height * cell_height / (grid.width * cell_width)


@svg
def maps(images: Array, grid: Grid, titles: Sequence[str], band: Band, style: Style) -> Figure:
    """Previews side by side on one scale, which `band` names."""
    side, shape = 3.9 if len(images) <= 2 else 2.7, map_shape(grid)
    width = 7.0 if shape < _FLAT else min(side, 1.15 * side / shape)
    size = max(width, 1.3), width * shape + 0.5
    figure, axes = panels(len(images), size, columns=1 if shape < _FLAT else 3)
    draw_maps(figure, axes, images, grid, band, style)
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(shortened(title, int(12 * size[0])))
    draw_scale_bar(axes[-1 if shape < _FLAT else 0], grid)
    return figure


def draw_maps(
    figure: Figure, axes: Sequence[Any], images: Array, grid: Grid, band: Band, style: Style
) -> None:
    """A preview in each of the axes. The figure grows by one legend or colour bar."""
    width, height = figure.get_size_inches()
    if band.categorical:
        codes, colours, labels = zip(*class_entries(band, images, style), strict=True)
        scale: Any = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(codes) - 0.5}
        for ax, image in zip(axes, images, strict=True):
            places = np.where(np.isnan(image), np.nan, np.searchsorted(codes, image))
            draw_map(ax, places, grid, **scale)
        patches = [Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4) for colour in colours]
        columns = min(4, math.ceil(len(labels) / 30))
        side_legend(axes[-1], patches, labels, ncols=columns, fontsize=8)
        column_width = 0.7 + 0.065 * max(len(shortened(label)) for label in labels)
        rows = math.ceil(len(labels) / columns)
        figure.set_size_inches(width + columns * column_width, max(height, 0.5 + 0.18 * rows))
        return
    ends = colour_scale(images, style)
    cmap = LinearSegmentedColormap.from_list(style.ramp, ends.colours)
    for ax, image in zip(axes, images, strict=True):
        drawn = draw_map(ax, image, grid, cmap=cmap, vmin=ends.low, vmax=ends.high)
    is_flat = map_shape(grid) < _FLAT
    figure.set_size_inches((width, height + 0.9) if is_flat else (width + 1.0, max(height, 2.4)))
    where = {"location": "bottom", "shrink": 0.5} if is_flat else {"shrink": 0.7}
    bar = figure.colorbar(drawn, ax=axes, aspect=24, **where)
    # A long title stands in the caption.
    bar.set_label(with_unit(band.name if len(band.name) <= 30 else "value", band.unit))
    span = ends.high - ends.low
    inner = [tick for tick in bar.get_ticks() if 0.1 < (tick - ends.low) / span < 0.9]
    first, last = ends.ends
    labels = (first, *(f"{tick:z.6g}" for tick in inner), last)
    bar.set_ticks([ends.low, *inner, ends.high], labels=labels)


def draw_map(ax: Any, image: Array, grid: Grid, **scale: Any) -> Any:
    """Draw a preview in the grid's own coordinates, in true proportions."""
    west, south, east, north = grid.bounds()
    width, height = grid.cell_size
    aspect = (height / -grid.transform.e) / (width / grid.transform.a)
    ax.set_axis_off()
    ax.set(xticks=[], yticks=[])  # Their hidden offset text would push a title off the figure.
    return ax.imshow(
        image, extent=(west, east, south, north), aspect=aspect, interpolation="none", **scale
    )


def draw_scale_bar(ax: Any, grid: Grid, below_points: float = 7) -> None:
    across = grid.cell_size[0] * grid.width
    longest = across * max(1 / 3, min(1, map_shape(grid) / 6))
    power = 10 ** math.floor(math.log10(longest))
    metres = max(step * power for step in (1, 2, 5) if step * power <= longest)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    lowered = offset_copy(ax.transAxes, ax.figure, y=-below_points, units="points")
    below = {"transform": lowered, "clip_on": False, "color": INK}
    ax.plot([0, metres / across], [0, 0], linewidth=2, solid_capstyle="butt", **below)
    ax.text(metres / across, 0, f"\N{NO-BREAK SPACE} {label}", va="center", fontsize=8, **below)
