"""The map at the head of a report: with its samples, coordinates, scale and north."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..core.arrays import Array
from ..core.band import Band
from ..core.crs import WGS84, is_on_earth, reproject
from ..core.grid import Grid
from ..rasters.styles import Style
from .figures import GREY, INK, draw_maps, draw_scale_bar, map_shape, panels, svg

_MOST_WIDTH, _MOST_HEIGHT = 6.4, 5.5
_MOST_DOTS = 5000
_SUSPECT = "#e0112b"


@svg
def main_map(
    images: Array, grid: Grid, band: Band, style: Style, samples: Array, is_suspect: Array
) -> Figure:
    """`samples` is (sample, 2) in the grid's CRS."""
    shape = map_shape(grid)
    width = min(_MOST_WIDTH, _MOST_HEIGHT / shape)
    figure, (ax,) = panels(1, (max(width, 1.4) + 0.7, width * shape + 0.65))
    draw_maps(figure, [ax], images, grid, band, style)
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    dots = samples[:: 1 + len(samples) // _MOST_DOTS]
    ax.plot(
        *dots.T,
        "o",
        markersize=float(np.clip(45 / math.sqrt(len(dots)), 1, 3.2)),
        color=INK,
        markeredgecolor="white",
        markeredgewidth=0.4 if len(dots) < 500 else 0,
        rasterized=len(dots) > 500,
    )
    ring = {"markersize": 10, "fillstyle": "none", "markeredgewidth": 1.6, "color": _SUSPECT}
    ax.plot(*samples[is_suspect].T, "o", **ring)
    ax.set(**limits)
    _draw_coordinates(ax, grid, width, width * shape)
    draw_scale_bar(ax, grid, below_points=26)
    _draw_north(ax, grid)
    return figure


def _draw_coordinates(ax: Any, grid: Grid, width: float, height: float) -> None:
    ax.set_axis_on()
    ax.spines[:].set_visible(True)
    ax.spines[:].set_linewidth(0.6)
    mark = "°" if grid.is_geographic else ""
    for axis, inches in ((ax.xaxis, width), (ax.yaxis, height)):
        ticks = MaxNLocator(max(1, int(inches / 0.9)), steps=[1, 2, 5, 10], min_n_ticks=1)
        axis.set_major_locator(ticks)
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}{mark}"))
    ax.tick_params(labelsize=7.5, colors=GREY, labelcolor="#5e574c", length=2.5)


def _draw_north(ax: Any, grid: Grid) -> None:
    """True north at the map's middle. A local grid has none."""
    if not is_on_earth(grid.crs):
        return
    x, y = grid.coordinates(np.array([grid.height / 2]), np.array([grid.width / 2]))
    longitude, latitude = reproject(x, y, grid.crs, WGS84)
    below = reproject(longitude, latitude - 0.001, WGS84, grid.crs)
    angle = 0.0 if grid.is_geographic else math.atan2((x - below[0])[0], (y - below[1])[0])
    ax.annotate(
        "N ↑",
        (0, 0),
        (-8, -26),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        va="center",
        rotation=-math.degrees(angle),
        fontsize=10,
        color=INK,
    )
