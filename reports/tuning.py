"""The report on one learner's Bayesian optimisation."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from ..core.arrays import Array
from ..core.state import State
from ..core.text import count, number
from .figures import BROWN, GREEN, GREY, panels, svg
from .page import Block, DataTable, Picture


def tuning_blocks(title: str, diagnostics: State) -> list[Block]:
    """Nothing for a learner that was not tuned."""
    if not diagnostics:
        return []
    trials, measure = diagnostics["trials"], diagnostics["measure"]
    first, best = trials[0], trials[diagnostics["best"]]
    stopped = sum(trial["stopped"] for trial in trials)
    rows = [
        [name.replace("_", " "), *(_shown(t["settings"][name]) for t in (first, best))]
        for name in best["settings"]
    ]
    return [
        f"{title}: {count(len(trials), 'trial')}, of which {stopped:,} stopped early as hopeless. "
        f"Trial {diagnostics['best'] + 1} was the best. The {measure} is measured on a fifth of "
        "the training samples and was used to choose, so it is no score of the model.",
        Picture(
            _search(diagnostics),
            "The search, and each setting against the loss. Triangles lie above the scale.",
        ),
        DataTable(
            ["setting", "at the start", "chosen"],
            [*rows, [measure, _shown(first["loss"]), _shown(best["loss"])]],
        ),
    ]


def _shown(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return "default" if value is None else str(value)
    return number(value)


@svg
def _search(diagnostics: State) -> Figure:
    trials, best = diagnostics["trials"], diagnostics["best"]
    names = list(trials[0]["settings"])
    losses = np.array([np.inf if trial["loss"] is None else trial["loss"] for trial in trials])
    stopped = np.array([trial["stopped"] for trial in trials])
    finite = losses[np.isfinite(losses)]
    lowest, bulk = np.percentile(finite, [0, 75]) if finite.size else (0, 0)
    ceiling = bulk + 2 * (bulk - lowest)
    heights, off_scale = np.minimum(losses, ceiling), losses > ceiling

    def scatter(ax: Any, x: Array) -> None:
        for shown, look in (
            (~stopped & ~off_scale, {"color": GREEN, "label": "finished"}),
            (stopped & ~off_scale, {"facecolor": "none", "edgecolor": GREY, "label": "stopped"}),
            (off_scale, {"color": GREY, "marker": "^"}),
        ):
            ax.scatter(x[shown], heights[shown], 14, linewidths=0.8, **look)
        ax.scatter(x[best], heights[best], 120, BROWN, marker="*", label="chosen", zorder=3)

    figure, axes = panels(1 + len(names), (2.45, 2.2), columns=4)
    order = np.arange(1, len(trials) + 1)
    scatter(axes[0], order)
    record = np.minimum.accumulate(np.where(stopped, ceiling, heights))
    axes[0].step(order, record, where="post", color=BROWN, linewidth=1, label="best so far")
    axes[0].set_xlabel("trial")
    axes[0].xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for ax, name in zip(axes[1:], names, strict=True):
        values = [trial["settings"][name] for trial in trials]
        scatter(ax, _axis(ax, values, name in diagnostics["logarithmic"]))
        ax.set_xlabel(name.replace("_", " "))
        ax.sharey(axes[0])
    for place, ax in enumerate(axes):
        ax.set_ylabel("" if place % 4 else diagnostics["measure"])
        ax.tick_params(labelleft=not place % 4)
    axes[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize=8)
    return figure


def _axis(ax: Any, values: list[Any], logarithmic: bool) -> Array:
    """Set up the x axis for these values of a setting, and return their places on it."""
    known = [value for value in values if value is not None]
    if not all(isinstance(value, Real) and not isinstance(value, bool) for value in known):
        labels, places = np.unique([_shown(value) for value in values], return_inverse=True)
        ax.set_xticks(range(len(labels)), labels)
        ax.set_xlim(-0.5, len(labels) - 0.5)
        return places
    if logarithmic and known and min(known) > 0:
        ax.set_xscale("log")
        wide = max(known) > 40 * min(known)
        ax.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        whole = all(isinstance(value, int) for value in known)
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=whole))
    return np.array(values, float)
