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

from ..core.arrays import Array
from ..core.band import Band
from ..core.grid import Grid
from ..core.palettes import RAMPS, class_colours
from ..core.text import with_unit
from ..rasters.styles import Style, class_entries, scale_limits

Arguments = ParamSpec("Arguments")

GREEN, BROWN, GREY = "#2f7a45", "#a9722c", "#8a857b"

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
    """Decorates a function that returns a figure, so that it returns that figure as SVG."""

    @wraps(draw)
    def render(*args: Arguments.args, **kwargs: Arguments.kwargs) -> bytes:
        file = io.BytesIO()
        with _drawing, matplotlib.rc_context(_LOOK), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            draw(*args, **kwargs).savefig(file, format="svg", dpi=144, metadata={"Date": None})
        return file.getvalue()

    return render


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


@svg
def maps(images: Array, grid: Grid, titles: Sequence[str], band: Band, style: Style) -> Figure:
    """Previews side by side on one scale, which `band` names."""
    width = 3.9 if len(images) <= 2 else 2.7
    cell_width, cell_height = grid.cell_size
    shape = np.clip(grid.height * cell_height / (grid.width * cell_width), 0.45, 1.25)
    figure, axes = panels(len(images), (width, width * shape + 0.3))
    figure.set_figwidth(figure.get_figwidth() + (1.8 if band.categorical else 0.9))
    if band.categorical:
        codes, colours, labels = zip(*class_entries(band, images, style), strict=True)
        images = np.where(np.isnan(images), np.nan, np.searchsorted(codes, images))
        scale: Any = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(codes) - 0.5}
    else:
        low, high = scale_limits(images, style)
        scale = {"cmap": colour_map(style.ramp), "vmin": low, "vmax": high}
    for ax, image, title in zip(axes, images, titles, strict=True):
        drawn = draw_map(ax, image, grid, **scale)
        ax.set_title(title)
    draw_scale_bar(axes[0], grid)
    if band.categorical:
        patches = [Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4) for colour in colours]
        figure.legend(patches, labels, loc="outside right center", ncols=1 + len(labels) // 25)
    else:
        figure.colorbar(drawn, ax=axes, shrink=0.7, label=with_unit(band.name, band.unit))
    return figure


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


def draw_scale_bar(ax: Any, grid: Grid) -> None:
    across = grid.cell_size[0] * grid.width
    power = 10 ** math.floor(math.log10(across / 3))
    metres = max(step * power for step in (1, 2, 5) if step * power <= across / 3)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    below = {"transform": ax.transAxes, "clip_on": False, "color": "#26221c"}
    ax.plot([0, metres / across], [-0.025, -0.025], linewidth=2, solid_capstyle="butt", **below)
    ax.text(metres / across + 0.015, -0.025, label, va="center", fontsize=8, **below)
