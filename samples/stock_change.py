"""The change in carbon stocks between two surveys, on equivalent soil mass and at fixed depth.

Cumulative carbon is interpolated linearly against the cumulative mass of fine earth (Gifford and
Roderick 2003). Masses are in g/cm², of which one is 100 t/ha.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.text import count, number, tally_in_words
from ..tables.table import Table
from .estimates import LEVEL, MeanChange
from .profiles import ROUNDING_CM, log_left_out
from .ranges import DepthRanges
from .revisits import Revisit
from .stock_fields import StockFields
from .stock_notes import NOTE_FIELD, stock_notes
from .stocks import Stocks, with_reason

# Unpaired sites share a mass that this share of cores may fall short of, each by a fifth at most.
_LIGHTEST, _LEAST_MASS = 0.1, 0.8


@dataclass(frozen=True, eq=False)
class SurveyComparison:
    """`estimates` is by basis. `reasons` is per profile, and `points` per site.

    `stocks` and `masses` hold t/ha for the earlier and the later survey's compared profiles: the
    stocks on each basis, and the fine earth to the fixed depth.
    """

    revisit: Revisit
    depth: float
    estimates: Mapping[str, MeanChange]
    stocks: Mapping[str, tuple[Array, Array]]
    masses: tuple[Array, Array]
    reasons: Array
    points: Table
    cautions: Sequence[str]

    @property
    def metrics(self) -> Table:
        rows = [
            {
                "basis": basis,
                "n": one.n,
                "mean": one.mean,
                "standard_error": one.standard_error,
                "lower": one.interval[0],
                "upper": one.interval[1],
                "detectable": one.detectable,
                "samples_needed": one.samples_needed(one.mean),
            }
            for basis, one in self.estimates.items()
        ]
        return Table.from_rows(rows)

    @property
    def summary(self) -> str:
        mass, fixed = self.estimates["equivalent_mass"], self.estimates["fixed_depth"]
        (lower, upper), (before, after) = mass.interval, self.revisit.names
        sites = count(mass.n, "paired site" if self.revisit.is_paired else "unpaired site")
        verdict = "a loss" if upper < -1e-9 else "a gain" if lower > 1e-9 else "no clear change"
        return (
            f"From {before} to {after}, {sites} show {verdict}: {mass.mean:+.2f} t/ha of organic "
            f"carbon on equivalent soil mass ({LEVEL:.0%} interval {lower:+.2f} to {upper:+.2f}). "
            f"At the fixed depth of {self.depth:g} cm it is {fixed.mean:+.2f} t/ha."
        )


@dataclass(frozen=True, eq=False)
class _Cores:
    """Each profile's unbroken run of layers from the surface, with masses in place of depths."""

    layers: DepthRanges
    carbon: Array
    to_depth: Array

    @classmethod
    def of(cls, stocks: Stocks, depth: float) -> "_Cores":
        layers, limit = stocks.layers, stocks.limit[stocks.layers.profile]
        gap = layers.top - np.maximum(np.roll(layers.bottom, 1) * layers.follows, limit)
        broken = (gap > ROUNDING_CM) | np.isnan(stocks.fine_earth + stocks.carbon)
        unbroken = ~pd.Series(broken).groupby(layers.profile).cummax().to_numpy()
        deeper = np.where(limit < depth, 0, layers.within(depth, np.inf))
        mass = np.where(unbroken, stocks.fine_earth * (stocks.thickness + deeper), 0)
        below = pd.Series(mass).groupby(layers.profile).cumsum().to_numpy()
        return cls(
            replace(layers, top=below - mass, bottom=below).take(mass > 0),
            stocks.carbon[mass > 0],
            layers.total(np.nan_to_num(stocks.fine_earth) * stocks.thickness),
        )

    def stock(self, mass: Array) -> Array:
        return self.layers.total(self.carbon * self.layers.within(0, mass))

    def extended(self, profiles: Array) -> "_Cores":
        """With the last layer of these profiles going on without end."""
        last = ~np.roll(self.layers.follows, -1) & profiles[self.layers.profile]
        bottom = np.where(last, np.inf, self.layers.bottom)
        return replace(self, layers=replace(self.layers, bottom=bottom))


def stock_change(
    revisit: Revisit, stocks: Stocks, fields: StockFields, depth: float, feedback: Feedback
) -> SurveyComparison:
    cores, is_later, partner = _Cores.of(stocks, depth), revisit.is_later, revisit.partner
    compare = _pairs if revisit.is_paired else _groups
    reasons, mass, cores, cautions = compare(revisit, stocks, cores, depth)
    log_left_out(reasons, "profile", feedback)
    before = np.flatnonzero((reasons == "") & ~is_later)
    after = partner[before] if revisit.is_paired else np.flatnonzero((reasons == "") & is_later)
    _require_sites(revisit, reasons)

    unless_left_out = np.where(reasons == "", 1.0, np.nan)
    by_basis = {"equivalent_mass": cores.stock(mass), "fixed_depth": stocks.t_ha}
    by_basis = {basis: t_ha * unless_left_out for basis, t_ha in by_basis.items()}
    estimates = {
        basis: MeanChange.paired(t_ha[after] - t_ha[before])
        if revisit.is_paired
        else MeanChange.unpaired(t_ha[before], t_ha[after])
        for basis, t_ha in by_basis.items()
    }
    masses = (100 * cores.to_depth[before], 100 * cores.to_depth[after])
    if revisit.is_paired and np.isclose(*masses, rtol=1e-9).mean() > 0.5:
        cautions.append(
            "Most sites have the very same soil mass in both surveys. If one survey's densities "
            "were copied to the other, compaction is hidden and passes for a change in carbon."
        )
    if _follows_from_carbon(stocks):
        raise ScorpanError(
            f"'{fields.density}' follows exactly from '{fields.carbon}', so it was estimated and "
            "cannot show compaction; give measured densities."
        )
    change = SurveyComparison(
        revisit,
        depth,
        estimates,
        {basis: (t_ha[before], t_ha[after]) for basis, t_ha in by_basis.items()},
        masses,
        reasons,
        _points(revisit, by_basis, 100 * mass * unless_left_out, reasons, fields, depth),
        cautions,
    )
    for caution in cautions:
        feedback.warn(caution)
    feedback.info(change.summary)
    return change


def _follows_from_carbon(stocks: Stocks) -> bool:
    """Whether density never rises with carbon, as only a pedotransfer function has it."""
    known = (stocks.thickness > 0) & np.isfinite(stocks.fine_earth + stocks.carbon)
    carbon, density = stocks.carbon[known], stocks.fine_earth[known]
    steps = np.diff(density[np.lexsort((-density, carbon))])
    return bool((steps <= 0).all() and np.count_nonzero(steps) >= 20)


def _pairs(
    revisit: Revisit, stocks: Stocks, cores: _Cores, depth: float
) -> tuple[Array, Array, _Cores, list[str]]:
    """Each profile's reason and the mass to compare at, the cores, and cautions."""
    partner, is_later = revisit.partner, revisit.is_later
    reasons = with_reason(stocks.reasons, partner < 0, "sampled in one survey only")
    reasons = np.where(reasons == "", stocks.reasons[partner], reasons)
    own = np.arange(len(partner))
    reference = cores.to_depth[np.where(is_later, partner, own)]
    mass = np.minimum(reference, cores.layers.deepest()[np.where(is_later, own, partner)])
    used = (reasons == "") & is_later
    if not (lighter := used & (mass < reference * (1 - 1e-9))).any():
        return reasons, mass, cores, []
    caution = (
        f"At {lighter.sum():,} of {count(int(used.sum()), 'site')} the later core is lighter than "
        f"the earlier soil to {depth:g} cm, so both are compared at the lesser mass, on average "
        f"{np.mean(mass[lighter] / reference[lighter]):.0%} of the reference. Deeper cores "
        "would avoid this."
    )
    return reasons, mass, cores, [caution]


def _groups(
    revisit: Revisit, stocks: Stocks, cores: _Cores, depth: float
) -> tuple[Array, Array, _Cores, list[str]]:
    """As `_pairs`. A profile on bedrock has no more soil, so it neither lacks nor sets the mass."""
    _require_sites(revisit, stocks.reasons)
    usable, whole = stocks.reasons == "", cores.layers.deepest()
    deep = usable & (stocks.limit >= depth)
    earlier = (deep if (deep & ~revisit.is_later).any() else usable) & ~revisit.is_later
    mass = reference = cores.to_depth[earlier].mean()
    if deep.any():
        mass = min(reference, np.quantile(whole[deep], _LIGHTEST, method="lower"))
    lighter = deep & (whole < mass * (1 - 1e-9))
    too_light = lighter & (whole < _LEAST_MASS * mass)
    cautions = []
    if mass < reference * (1 - 1e-9):
        cautions.append(
            f"Some cores are lighter than the earlier soil to {depth:g} cm "
            f"({number(100 * reference)} t/ha), so all are compared at the lesser mass of "
            f"{number(100 * mass)} t/ha. Deeper cores would avoid this."
        )
    if extended := int((lighter & ~too_light).sum()):
        cautions.append(f"The last layer of {count(extended, 'core')} is extended to that mass.")
    reasons = with_reason(stocks.reasons, too_light, "too light for the shared soil mass")
    return reasons, np.full(len(whole), mass), cores.extended(lighter), cautions


def _require_sites(revisit: Revisit, reasons: Array) -> None:
    for name, own in zip(revisit.names, (~revisit.is_later, revisit.is_later), strict=True):
        if (usable := int((reasons[own] == "").sum())) < 2:
            why = f" (left out: {tally_in_words(reasons[own])})" if usable < own.sum() else ""
            raise ScorpanError(
                f"The survey '{name}' has {count(usable, 'usable site')}{why}; a mean change needs "
                "at least 2."
            )


def _points(
    revisit: Revisit,
    by_basis: Mapping[str, Array],
    mass_t_ha: Array,
    reasons: Array,
    fields: StockFields,
    depth: float,
) -> Table:
    """A point per site: its earlier profile, or its later one if it has no other."""
    profiles, partner, is_later = revisit.profiles, revisit.partner, revisit.is_later
    equivalent, fixed = by_basis["equivalent_mass"], by_basis["fixed_depth"]
    change, at_depth = (np.where(partner < 0, np.nan, t[partner] - t) for t in (equivalent, fixed))
    columns = {
        "stock_before_t_ha": np.where(is_later, np.nan, fixed),
        "change_t_ha": change,
        "change_fixed_depth_t_ha": at_depth,
        "soil_mass_t_ha": mass_t_ha,
    }
    if revisit.is_paired:
        what = f"Change in organic carbon on the soil mass of 0-{depth:g} cm"
        period = {"from {} to {}".format(*revisit.names): np.ones(len(change), bool)}
        columns[NOTE_FIELD] = stock_notes(what, change, np.zeros(len(change)), period)
    else:
        columns["stock_equivalent_t_ha"] = equivalent
        reasons = with_reason(reasons, partner < 0, "unpaired, so no change at a single site")
    sites = profiles.sites(fields.of_horizons, columns | {"reason": profiles.or_unplaced(reasons)})
    if not revisit.is_paired:
        return sites
    # An old survey may lack coordinates.
    geometry = np.where(
        pd.isna(sites.geometry) & (partner >= 0), sites.geometry[partner], sites.geometry
    )
    sites = replace(sites, frame=sites.frame.drop(columns=revisit.field), geometry=geometry)
    return sites.take(~is_later | (partner < 0))
