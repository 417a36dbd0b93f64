"""The `.scorpan` file; docs/model-file.md describes its format."""

from pathlib import Path

import numpy as np
from affine import Affine

from ... import __version__
from ...core.archive import read_archive, write_archive
from ...core.band import Band
from ...core.crs import parse_crs
from ...core.errors import ScorpanError
from ...core.grid import Grid
from ...core.limits import LIMITS
from ...core.staging import PathLike
from ...core.state import State, checked, require
from ...rasters.source import GAPS
from ..ensemble import Ensemble
from ..model import Model
from ..site_check import SiteCheck
from ..suspects import Suspects
from ..uncertainty.applicability import Applicability
from ..uncertainty.errors import Uncertainty
from .migrations import migrate

FORMAT, FORMAT_VERSION = "scorpan-model", 2


def save_model(model: Model, path: Path) -> None:
    state = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"Scorpan {__version__}",
        "covariates": [band.state() for band in model.bands],
        "grid": _grid_state(model.grid),
        "layers_grid": _grid_state(model.layers_grid),
        "record": model.record,
        "ensemble": model.ensemble.state(),
        "other_parts": [part.state() for part in model.other_parts],
        "uncertainty": model.uncertainty and model.uncertainty.state(),
        "applicability": model.applicability and model.applicability.state(),
        "gaps": model.gaps,
        "site_check": model.site_check and model.site_check.state(),
        "suspects": model.suspects.state(),
        "surveyed": model.surveyed,
    }
    write_archive(path, state)


def load_model(path: PathLike) -> Model:
    path = Path(path)
    if not path.is_file():
        raise ScorpanError(f"The model file '{path}' does not exist; make one with `train`.")
    try:
        state = read_archive(path)
        require(state["format"] == FORMAT, "its format")
        version = int(state["format_version"])
        require(version >= 1, "its format")
        if version <= FORMAT_VERSION:
            return _restore(migrate(state, version))
    # Any part of a foreign file can have any type, so any error here means the same thing.
    except Exception as error:
        cause = f" ({error})" if isinstance(error, ScorpanError) else ""
        raise ScorpanError(
            f"'{path.name}' is damaged or is no Scorpan model{cause}; train the model again."
        ) from error
    raise ScorpanError(
        f"'{path.name}' has the newer format {version}, and this Scorpan reads up to "
        f"{FORMAT_VERSION}; update the plugin."
    )


def _restore(state: State) -> Model:
    bands = tuple(Band.restore(band) for band in state["covariates"])
    require(len({band.name for band in bands}) == len(bands) <= LIMITS["covariates"], "a covariate")
    ensemble, *others = (
        Ensemble.restore(part, bands) for part in (state["ensemble"], *state["other_parts"])
    )
    require(not any(part.response.labels for part in others), "a part of the whole")
    grids = (_restore_grid(state[key]) for key in ("grid", "layers_grid"))
    uncertainty, applicability = state["uncertainty"], state["applicability"]
    require(not (uncertainty and ensemble.response.labels), "the intervals")
    require(0 <= state["record"].get("density_error_share", 0) < 100, "the densities' error")
    require(state["gaps"] in GAPS, "the rule for gaps")
    own = [bands[place] for place in ensemble.places(bands)]
    return Model(
        bands,
        ensemble,
        tuple(others),
        next(grids),
        next(grids),
        dict(state["record"]),
        None if uncertainty is None else Uncertainty.restore(uncertainty, own),
        None if applicability is None else Applicability.restore(applicability, own),
        state["gaps"],
        None if state["site_check"] is None else SiteCheck.restore(state["site_check"], bands),
        Suspects.restore(state["suspects"]),
        None if state["surveyed"] is None else checked(state, "surveyed", np.float64, None, 2),
    )


def _grid_state(grid: Grid | None) -> State | None:
    if grid is None:
        return None
    return {"crs": grid.crs, "transform": grid.transform[:6], "size": (grid.width, grid.height)}


def _restore_grid(state: State | None) -> Grid | None:
    if state is None:
        return None
    transform = Affine(*map(float, state["transform"][:6]))
    width, height = map(int, state["size"])
    upright = transform.b == transform.d == 0 and transform.a > 0 > transform.e
    require(upright and np.isfinite(transform[:6]).all(), "the grid")
    require(0 < width < 2**31 and 0 < height < 2**31, "the grid's size")
    # Only as WKT: PROJ would open the files that other spellings can name.
    require(state["crs"] is None or state["crs"].endswith("]"), "the CRS")
    grid = Grid(state["crs"] and parse_crs(state["crs"]).to_wkt(), transform, width, height)
    require(np.isfinite(grid.cell_size).all() and min(grid.cell_size) > 0, "the cell size")
    return grid
