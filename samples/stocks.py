"""Organic carbon stocks of profiles, down to a fixed depth."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.text import count, number
from ..tables.table import Table
from .density import estimate_density
from .profiles import INVERTED, LEAST_COVER, OVERLAP, TOO_LITTLE_COVER, Profiles, log_left_out
from .ranges import DepthRanges
from .stock_fields import DENSITIES, StockFields, bedrock_depths, read_measurements
from .stock_notes import NOTE_FIELD, stock_notes

SHORT = "ends above the stock's depth, not on bedrock"
# The share of the stock's depth that a profile must reach.
_LEAST_REACH = 0.95 - 1e-9
# With a larger share of short profiles, how they are read moves the mean by several percent.
_MOST_SHORT = 0.1
_PLAUSIBLE = (
    (0, 100, "carbon is not between 0 and 100 %"),
    (*DENSITIES, "density is not between 0.01 and 2.65 g/cm³"),
    (0, 100, "coarse fragments are not between 0 and 100 %"),
)


@dataclass(frozen=True, eq=False)
class Stocks:
    """`t_ha`, its standard error from estimated densities, `reasons` and `limit` are per profile.

    A profile with a reason has no stock. `limit` is the stock's depth, or that of bedrock above it.
    The `layers` with carbon run on below it. Each has its `carbon` in %, the `fine_earth` in g per
    cm³ of soil (NaN if unknown), and the `thickness` that it stands for in the stock.
    """

    t_ha: Array
    error_t_ha: Array
    reasons: Array
    limit: Array
    layers: DepthRanges
    carbon: Array
    fine_earth: Array
    thickness: Array
    estimated: Array
    density_method: str


def carbon_stocks(
    profiles: Profiles,
    fields: StockFields,
    depth: float,
    estimate: str,
    short_profiles: str,
    feedback: Feedback,
) -> Stocks:
    per_row = read_measurements(profiles.table, fields, feedback)
    carbon = profiles.horizon_means(per_row[0])
    layers, horizon, contradicted = profiles.measured(carbon)
    bedrock = bedrock_depths(profiles, fields.bedrock, carbon, feedback)
    end = np.maximum(profiles.horizons.deepest(), profiles.inverted.deepest())
    # Short profiles are first read as ending on rock, which gives the mean under both readings.
    short = np.isnan(bedrock) & (end < (1 if short_profiles == "rock" else _LEAST_REACH) * depth)
    limit = np.fmin(np.where(short, end, depth), bedrock)
    counted = layers.within(0, limit) > 0

    reasons = with_reason(profiles.faults, contradicted.cover(0, limit) > 0, OVERLAP)
    reasons = with_reason(reasons, layers.total(layers.bottom) == 0, "no carbon value")
    reasons = _with_shortfalls(reasons, profiles, layers, end, limit)
    carbon = carbon[horizon]
    density, coarse = (profiles.horizon_means(values)[horizon] for values in per_row[1:])
    coarse = np.nan_to_num(coarse)
    for values, of_rows, (low, high, fault) in zip(
        (carbon, density, coarse), per_row, _PLAUSIBLE, strict=True
    ):
        # Rows are checked, since a mean of replicates would hide a wrong one.
        wrong = np.isin(horizon, profiles.horizon[(of_rows < low) | (of_rows > high)])
        reasons = with_reason(reasons, layers.total(counted & wrong) > 0, fault)
        values[wrong] = np.nan

    estimated, error, method, fault = counted & np.isnan(density), 0.0, "", "no density"
    if estimate != "reject" and estimated.any():
        guess, error, method = estimate_density(
            estimate, carbon[counted], density[counted], feedback
        )
        density[estimated] = guess[estimated[counted]]
        fault = "no density, and too much carbon for the chosen estimate"
    reasons = with_reason(reasons, layers.total(counted & np.isnan(density)) > 0, fault)

    fine_earth = density * (1 - coarse / 100)
    thickness = np.zeros(len(layers))
    thickness[counted] = _thickness_with_gaps(layers.take(counted), limit)
    # 1 % of 1 g/cm³ over 1 cm is 1 t/ha.
    stock = np.where(counted, carbon * fine_earth * thickness, 0)
    t_ha = layers.total(stock)
    if short_profiles == "unset" and not fields.bedrock:
        _refuse_many_short(t_ha[reasons == ""], short[reasons == ""], depth)
    if short_profiles != "rock":
        reasons = with_reason(reasons, short, SHORT)
    whole = np.where(reasons == "", 1.0, np.nan)
    return Stocks(
        whole * t_ha,
        whole * layers.total(stock * estimated) * error,
        reasons,
        limit,
        layers,
        carbon,
        fine_earth,
        thickness,
        (layers.total(estimated) > 0) & (reasons == ""),
        method,
    )


def check_depth(depth: float) -> None:
    if not 0 < depth < np.inf:
        raise ScorpanError(f"DEPTH cannot be {depth:g}; give a depth in cm, like 30.")


def stock_points(
    profiles: Profiles, stocks: Stocks, fields: StockFields, depth: float, feedback: Feedback
) -> Table:
    """A point per profile. One without a stock stays, so that a map's report can show it."""
    log_left_out(stocks.reasons, "profile", feedback)
    if len(found := stocks.t_ha[stocks.reasons == ""]):
        feedback.info(
            f"Stock of 0–{depth:g} cm for {count(len(found), 'profile')}: median "
            f"{number(np.median(found))} t/ha, {number(found.min())} to {number(found.max())}."
        )
    remarks = {
        "density measured": ~stocks.estimated,
        f"density estimated after {stocks.density_method}": stocks.estimated,
        f"coarse fragments {'' if fields.coarse else 'not '}subtracted": np.ones(
            len(profiles), bool
        ),
        "ends on bedrock": stocks.limit < depth,
    }
    what = f"Organic carbon in 0-{depth:g} cm"
    columns = {
        "stock_t_ha": stocks.t_ha,
        "stock_error_t_ha": stocks.error_t_ha,
        "density_estimated": stocks.estimated.astype(np.int32),
        "reason": profiles.or_unplaced(stocks.reasons),
        NOTE_FIELD: stock_notes(what, stocks.t_ha, stocks.error_t_ha, remarks),
    }
    return profiles.sites(fields.of_horizons, columns)


def with_reason(reasons: Array, profiles: Array, reason: str) -> Array:
    """Give these profiles the reason, unless they have one."""
    reasons = reasons.copy()
    hit = np.flatnonzero(profiles)
    reasons[hit[reasons[hit] == ""]] = reason
    return reasons


def _with_shortfalls(
    reasons: Array, profiles: Profiles, layers: DepthRanges, end: Array, limit: Array
) -> Array:
    """Add why the layers with carbon do not stand for the soil down to the limit."""
    stops = layers.deepest() < _LEAST_REACH * limit
    hollow = layers.cover(0, limit) < LEAST_COVER * limit
    for lacking, reason in (
        ((stops | hollow) & (profiles.inverted.cover(0, limit) > 0), INVERTED),
        (end < _LEAST_REACH * limit, SHORT),
        (stops, "carbon is not measured down to the stock's depth"),
        (hollow, TOO_LITTLE_COVER),
    ):
        reasons = with_reason(reasons, lacking, reason)
    return reasons


def _thickness_with_gaps(layers: DepthRanges, limit: Array) -> Array:
    """Each layer also stands for half of a gap beside it, and the outer ones reach the ends."""
    follows = layers.follows
    upper = np.where(follows, (layers.top + np.roll(layers.bottom, 1)) / 2, 0)
    return np.where(np.roll(follows, -1), np.roll(upper, -1), limit[layers.profile]) - upper


def _refuse_many_short(t_ha: Array, short: Array, depth: float) -> None:
    if short.sum() <= _MOST_SHORT * len(short):
        return
    dropped = "none" if short.all() else f"{t_ha[~short].mean():.1f} t/ha"
    raise ScorpanError(
        f"{short.sum():,} of {count(len(short), 'profile')} end above {depth:g} cm, so the mean "
        f"stock is {dropped} if they are dropped and {t_ha.mean():.1f} t/ha if they end on rock; "
        "set SHORT_PROFILES to drop or rock, or give BEDROCK_FIELD or a smaller DEPTH."
    )
