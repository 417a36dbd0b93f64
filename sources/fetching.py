"""Filling a run's folder, source by source."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from ..core.errors import ScorpanError
from ..core.grid import Grid
from ..core.run import Run
from ..core.runs import RunWriter
from .cache import clear_unused
from .connection import Connection, ServiceError
from .elevation import fetch_elevation
from .imagery import fetch_imagery
from .mosaic import fetch_mosaic
from .period import Period
from .plan import DownloadPlan
from .services import DEM, SENTINEL_2, SERVICES


def file_names(sources: Sequence[str]) -> list[str]:
    return [f"{name}.tif" for name in (*sources, *["terrain"] * ("dem" in sources))]


def fetch_sources(
    plan: DownloadPlan, period: Period, proxies: Mapping[str, str], folder: RunWriter, run: Run
) -> None:
    """A source that fails is named and left out. Only if all fail is the run refused."""
    for line in plan.lines():
        run.feedback.info(line)
    clear_unused()
    failures, done = {}, 0.0
    for name, size in plan.sizes.items():
        share = (size / sum(plan.sizes.values()) + 1 / len(plan.sizes)) / 2
        run.feedback.info(f"Fetching {SERVICES[name].title}.")
        try:
            with closing(Connection(proxies)) as connection:
                _fetch(name, plan.grid, period, folder, connection, run.part(done, done + share))
        except ServiceError as error:
            folder.discard(*file_names([name]))
            failures[name] = f"{SERVICES[name].title} (`{name}`) failed: {error}"
            run.feedback.warn(f"{failures[name]}.")
        done += share
    if len(failures) == len(plan.sizes):
        raise ScorpanError(
            f"{'; '.join(failures.values())}; check the area, the connection and the proxy, and "
            "run it again."
        )
    if failures:
        run.feedback.warn(
            f"Missing from the folder: {', '.join(failures)}; run it again with the same SOURCES."
        )
    folder.results["failed"] = failures


def _fetch(
    name: str, grid: Grid, period: Period, folder: RunWriter, connection: Connection, run: Run
) -> None:
    service, path = SERVICES[name], folder[f"{name}.tif"]
    credit = service.credit
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        if service is DEM:
            fetch_elevation(grid, path, folder["terrain.tif"], Path(scratch), connection, run)
        elif service is SENTINEL_2:
            credit, scenes = fetch_imagery(grid, period, path, Path(scratch), connection, run)
            folder.results["scenes"] = scenes
        else:
            fetch_mosaic(service, grid, path, connection, run)
    folder.credits.append(credit)
