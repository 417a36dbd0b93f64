"""Reading any table or vector layer."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from ..core.crs import parse_crs
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from .coordinates import Axes, locate
from .delimited import read_delimited
from .frames import read_frame
from .source import WORKBOOK_SUFFIXES, VectorLike, VectorSource, as_vector, is_sheet
from .table import Table, has_fields
from .workbook import read_workbook


def read_table(
    source: VectorLike | Table,
    feedback: Feedback = LOGGED,
    axes: Axes | None = None,
    wanted: Collection[str] = (),
) -> Table:
    """A table without geometry gets points from `axes`, by default found by their names.

    Of a file's sheets or layers, one that holds the `wanted` fields is read, and of several such
    the one with coordinates.
    """
    if isinstance(source, Table):
        return source
    source = as_vector(source)
    wanted = (*wanted, *(axes or ()))
    if source.frame is not None:
        table = read_frame(source, source.frame, feedback)
    elif is_sheet(source):
        is_workbook = Path(source.path).suffix.lower() in WORKBOOK_SUFFIXES
        try:
            table = (read_workbook if is_workbook else read_delimited)(source, wanted, feedback)
        except OSError as error:
            raise ScorpanError(
                f"Cannot read '{source.path}' ({error.strerror or error}); check the path."
            ) from error
    else:
        table = _read_layer(source, wanted)
    if source.crs:
        table = replace(table, crs=parse_crs(source.crs).to_wkt())
    return locate(table, axes, feedback) if axes or not table.has_geometry else table


def _read_layer(source: VectorSource, wanted: Collection[str]) -> Table:
    import pyogrio

    try:
        layer = source.layer or _choose_layer(source, wanted)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Measured .* geometry types are not supported")
            about, _, wkb, fields = pyogrio.raw.read(
                source.path, layer=layer, force_2d=True, datetime_as_string=True
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise ScorpanError(
            f"'{source.name}' cannot be read as a table or vector layer "
            f"({str(error).rstrip('.')}); check the file."
        ) from error
    rows = len(wkb) if wkb is not None else max(map(len, fields), default=0)
    geometry = np.full(rows, None) if wkb is None else shapely.from_wkb(wkb, on_invalid="ignore")
    geometry[shapely.is_empty(geometry)] = None
    frame = pd.DataFrame(dict(zip(about["fields"], fields, strict=True)), range(1, rows + 1))
    for name, kind in zip(about["fields"], about["dtypes"], strict=True):
        if str(kind).startswith("list"):
            frame[name] = frame[name].map(lambda items: ", ".join(map(str, items)), "ignore")
    crs = None
    if not source.crs and about["crs"] and "undefined" not in parse_crs(about["crs"]).name.lower():
        crs = parse_crs(about["crs"]).to_wkt()
    return Table(frame, geometry, crs, source.name)


def _choose_layer(source: VectorSource, wanted: Collection[str]) -> str | None:
    import pyogrio

    layers = pyogrio.list_layers(source.path).tolist()
    if wanted and len(layers) > 1:
        fields = {name: list(pyogrio.read_info(source.path, name)["fields"]) for name, _ in layers}
        layers = [layer for layer in layers if has_fields(fields[layer[0]], wanted)] or layers
    names = [name for name, kind in layers if kind] or [name for name, _ in layers]
    if len(names) > 1:
        raise ScorpanError(
            f"'{source.name}' holds the layers {', '.join(names)}; choose one, as in "
            f"'{Path(source.path).name}|layername={names[0]}'."
        )
    return names[0] if names else None
