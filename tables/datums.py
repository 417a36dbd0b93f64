"""The CRS that a table states itself: in a header, or row by row as a datum or a UTM zone."""

import re
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyproj

from ..core.arrays import Array
from ..core.crs import WGS84, parse_crs, reproject
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.text import tally_in_words
from .axes import Axes
from .labels import label, words
from .table import Table

_CRS_FIELD = re.compile(r"\b(datum|crs|srs|epsg|srid|coord[a-z]* sys(tem)?)\b")
_MOST_SYSTEMS = 100
_ZONE_FIELD = {"zone", "zona", "huso", "fuso", "fuseau", "utmzone"}
_ZONE = re.compile(r"([1-9]|[1-5][0-9]|60) ?([A-Za-z]?)")
_GRIDS = {"l93": "EPSG:2154", "lambert93": "EPSG:2154", "lv95": "EPSG:2056"}


def crs_in_names(axes: Axes, in_degrees: bool) -> str | None:
    """As in `x_epsg25832`, `X_L93` or `lat (NAD27)`. A datum alone is a CRS only for degrees."""
    found = set()
    for field in axes:
        single = words(field)
        texts = [*single, *map("".join, pairwise(single))]
        stated = (_crs_of(text, in_degrees) for text in texts if re.search("[a-z][0-9]", text))
        found.add(next(filter(None, stated), None))
    return found.pop() if len(found) == 1 else None


def crs_field(table: Table, in_degrees: bool) -> tuple[str, Array] | None:
    """A field such as `datum` or `EPSG` that names such systems, and each row's CRS or None."""
    for field in table.frame:
        if not (named := _CRS_FIELD.search(" ".join(words(field)))):
            continue
        index, texts = pd.factorize(table.frame[field].to_numpy(object))
        if len(texts) > _MOST_SYSTEMS:
            continue
        # The German Datum is a date, and may be a year.
        prefix = "" if named[0] == "datum" else "epsg"
        keys = ["".join(words(label(text))) for text in texts]
        systems = [_crs_of(prefix * key.isdigit() + key, in_degrees) for key in keys]
        if any(systems):
            return field, np.array([*systems, None], object)[index]
    return None


def in_one_crs(
    table: Table, x: Array, y: Array, in_degrees: bool, feedback: Feedback
) -> tuple[Array, Array, str] | None:
    """The points of a table with a `crs_field`, in WGS 84 or else in their commonest CRS."""
    if not (found := crs_field(table, in_degrees)):
        return None
    field, stated = found
    common = WGS84 if in_degrees else pd.Series(stated).mode()[0]
    x, y = x.copy(), y.copy()
    for crs in set(stated) - {None}:
        if (rows := (stated == crs) & np.isfinite(x + y)).any():
            x[rows], y[rows] = reproject(x[rows], y[rows], crs, common)
    names = tally_in_words(parse_crs(crs).name for crs in stated if crs)
    feedback.info(f"'{table.name}': '{field}' gives the CRS ({names}).")
    return x, y, common


def in_one_zone(table: Table, axes: Axes, x: Array, y: Array) -> tuple[Array, Array]:
    """Eastings of several UTM zones, brought into the zone of the table's CRS."""
    for field in table.frame:
        named = words(field)
        if not _ZONE_FIELD.intersection(named):
            continue
        index, texts = pd.factorize(table.frame[field].to_numpy(object))
        found = [_ZONE.fullmatch(label(text)) for text in texts]
        zones = np.array([*(int(zone[1]) if zone else 0 for zone in found), 0])[index]
        distinct = np.unique(zones[zones > 0])
        own = int(((table.crs and parse_crs(table.crs).utm_zone) or "0N")[:-1])
        # A plain `zone` is as often one of management.
        is_utm = re.search("utm|mga|[hf]uso", " ".join([*named, *axes]).lower()) or (
            len(distinct) > 1 and (own in distinct or distinct[0] > 9) and all(found)
        )
        if len(distinct) < 2 or not is_utm:
            continue
        if not table.crs or not own:
            raise ScorpanError(
                f"'{table.name}' has eastings in the UTM zones {', '.join(map(str, distinct))} "
                f"('{field}'); give one of those as the CRS in preparesamples, or rename the field."
            )
        crs, x, y = parse_crs(table.crs), x.copy(), y.copy()
        for zone in distinct[distinct != own]:
            conversion = pyproj.crs.coordinate_operation.UTMConversion(zone, crs.utm_zone[-1])
            other = pyproj.crs.ProjectedCRS(conversion, geodetic_crs=crs.geodetic_crs).to_wkt()
            rows = zones == zone
            x[rows], y[rows] = reproject(x[rows], y[rows], other, table.crs)
        break
    return x, y


def _crs_of(key: str, in_degrees: bool) -> str | None:
    """`key` is in lower case, without separators."""
    if code := re.fullmatch("epsg([0-9]{4,5})", key):
        known = code[1] in pyproj.get_codes("EPSG", "CRS")
        crs = f"EPSG:{code[1]}" if known else None
    elif in_degrees:
        crs = WGS84 if key in ("wgs84", "wgs1984") else _datums().get(key)
    else:
        crs = _GRIDS.get(key)
    return crs if crs and parse_crs(crs).is_geographic == in_degrees else None


@lru_cache(1)
def _datums() -> dict[str, str]:
    """By their whole names. PROJ's own search by name also takes a part of one."""
    found = pyproj.database.query_crs_info("EPSG", pyproj.enums.PJType.GEOGRAPHIC_2D_CRS)
    return {"".join(words(crs.name)): f"EPSG:{crs.code}" for crs in found}
