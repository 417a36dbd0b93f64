"""The report of a sampling design: where the points are, and how they cover the covariates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..core.arrays import Array
from ..core.band import Band
from ..core.text import count, number, with_unit
from ..rasters.stack import Stack
from ..samples.design import Design
from ..samples.pool import preview_step
from .figures import BROWN, GREEN, colour_map, draw_map, draw_scale_bar, panels, svg
from .page import Block, DataTable, Picture, Section, write_report

_MOST_PANELS = 24
_RANDOM_DESIGNS = 30
_AREA = "#d8d2c4"


def write_design_report(path: Path, design: Design, stack: Stack) -> None:
    area, new, old = design.pool.area.values, design.points.values, design.pool.existing.values
    weights = design.fields.get("weight")
    # An audit stands alone, while a hypercube completes the existing samples.
    points = new if weights is not None else np.concatenate([new, old])
    weights = np.ones(len(points)) if weights is None else weights
    weights = weights / weights.sum()
    rows = _gaps(stack.bands, area, points, weights)
    shown = np.sort(np.argsort([-row[1] for row in rows], kind="stable")[:_MOST_PANELS])
    bands = [stack.bands[column] for column in shown]
    which = "" if len(shown) == len(rows) else f" These are the {len(shown)} covered least well."
    coverage: list[Block] = [
        Picture(
            _distributions(bands, area[:, shown], points[:, shown], weights),
            "The share of the area (grey) and of the points (green) below each value, or in each "
            f"class. In a good design the two coincide.{which}",
        ),
        DataTable(
            ["covariate", "gap (%)", "gap of random points (%)", "area within range (%)"],
            rows,
            "The gap is the largest difference between the two shares in the figure; smaller is "
            "better. The last column is the area within the points' range, or in their classes.",
        ),
    ]
    where = Picture(_map(design, stack), f"The points over {stack.bands[0].name}.")
    sections = [Section("Points", [_summary(design), where]), Section("Coverage", coverage)]
    write_report(path, "Sampling design", sections)


def _summary(design: Design) -> str:
    points, old = count(len(design.points.cells), "point"), len(design.pool.existing.cells)
    if "weight" in design.fields:
        strata = count(design.fields["stratum"].max(), "stratum", "strata")
        text = (
            f"{points}, drawn at random within {strata}. Each point's weight is the area that it "
            f"stands for, {number(design.fields['weight'].sum())} ha in all. Give that field to "
            "the validation tool for an unbiased audit of a map."
        )
    else:
        beside = f", completing {count(old, 'sampled cell')}" if old else ""
        text = (
            f"{points} in a conditioned Latin hypercube{beside}. They suit the training of a "
            "model; an audit of a map needs the stratified random design."
        )
    if "cost" in design.fields:
        text += (
            f" Their mean cost is {number(design.points.cost.mean())}, against "
            f"{number(design.pool.free.cost.mean())} for all cells that can be reached."
        )
    return text


def _gaps(bands: Sequence[Band], area: Array, points: Array, weights: Array) -> list[list[Any]]:
    draws = np.random.default_rng(0).integers(0, len(area), (_RANDOM_DESIGNS, len(points)))
    even = np.full(len(points), 1 / len(points))
    rows = []
    for band, cells, sampled in zip(bands, area.T, points.T, strict=True):
        ordered = np.sort(cells)
        if band.categorical:
            within = np.isin(cells, sampled)
        else:
            within = (cells >= sampled.min()) & (cells <= sampled.max())
        by_chance = np.mean([_gap(band, ordered, cells[draw], even) for draw in draws])
        shares = (_gap(band, ordered, sampled, weights), by_chance, within.mean())
        rows.append([band.name, *(round(100 * float(share), 1) for share in shares)])
    return rows


def _gap(band: Band, ordered: Array, sampled: Array, weights: Array) -> float:
    """For a continuous covariate, the Kolmogorov-Smirnov distance."""
    if band.categorical:
        _, of_area, of_points = _class_shares(ordered, sampled, weights)
        return float(np.abs(of_area - of_points).max())
    values, index = np.unique(sampled, return_inverse=True)
    steps = np.append(0, np.bincount(index, weights).cumsum())
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    return max(
        np.abs(below / len(ordered) - steps[:-1]).max(),
        np.abs(up_to / len(ordered) - steps[1:]).max(),
    )


def _class_shares(cells: Array, sampled: Array, weights: Array) -> tuple[Array, Array, Array]:
    codes, sizes = np.unique(cells, return_counts=True)
    return codes, sizes / len(cells), (sampled == codes[:, None]) @ weights


@svg
def _distributions(bands: Sequence[Band], area: Array, points: Array, weights: Array) -> Figure:
    figure, axes = panels(len(bands), (2.4, 1.9), columns=4)
    levels = np.linspace(0.002, 0.998, 201)
    for ax, band, cells, sampled in zip(axes, bands, area.T, points.T, strict=True):
        if band.categorical:
            codes, of_area, of_points = _class_shares(cells, sampled, weights)
            places = np.arange(len(codes))
            ax.bar(places, 100 * of_area, color=_AREA)
            ax.plot(places, 100 * of_points, "o", color=GREEN, markersize=3)
            names = [band.labels.get(int(code), f"{code:g}")[:12] for code in codes]
            every = 1 + len(codes) // 9
            upright = 90 * (max(map(len, names)) > 2)
            ax.set_xticks(places[::every], names[::every], rotation=upright, fontsize=7)
        else:
            order = np.argsort(sampled)
            ax.plot(np.quantile(cells, levels), 100 * levels, color=_AREA, linewidth=4.5)
            ax.step(sampled[order], 100 * weights[order].cumsum(), GREEN, where="post", linewidth=1)
            ax.locator_params(axis="x", nbins=4)
        ax.set_title(with_unit(band.name, band.unit))
    for ax in axes[::4]:
        ax.set_ylabel("share (%)")
    return figure


@svg
def _map(design: Design, stack: Stack) -> Figure:
    grid, step, preview = stack.grid, preview_step(stack), design.pool.preview
    image = np.full((-(-grid.height // step), -(-grid.width // step)), np.nan, np.float32)
    rows, columns = np.divmod(preview.cells, grid.width)
    # Ranks, so that the background shows its pattern whatever the covariate's distribution.
    values = preview.values[:, 0]
    image[rows // step, columns // step] = np.searchsorted(np.sort(values), values)
    figure, (ax,) = panels(1, (7, float(np.clip(7 * grid.height / grid.width, 3, 7)) + 0.5))
    draw_map(ax, image, grid, cmap=colour_map("grey"), vmin=-len(values), vmax=1.2 * len(values))
    for drawn, marker, colour, name in (
        (design.pool.existing, "^", BROWN, "existing samples"),
        (design.points, "o", GREEN, "new points"),
    ):
        if len(drawn.cells):
            x, y = grid.coordinates(*np.divmod(drawn.cells, grid.width))
            size = np.clip(6000 / len(x), 4, 30)
            style = {"edgecolors": "white", "linewidths": 0.5, "rasterized": len(x) > 2000}
            ax.scatter(x, y, size, colour, marker=marker, label=name, **style)
    draw_scale_bar(ax, grid)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure
