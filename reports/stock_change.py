"""The report of `stockchange`."""

import numpy as np
from matplotlib.figure import Figure

from ..core.text import number, tally
from ..samples.estimates import LEVEL, POWER
from ..samples.stock_change import SurveyComparison
from .figures import BROWN, GREEN, GREY, panels, svg
from .page import Block, Caution, DataTable, Picture, Section, Verdict

_BASES = {"equivalent_mass": "Equivalent soil mass", "fixed_depth": "Fixed depth"}
_CHANGES_TO_DETECT = (0.5, 1, 2, 5, 10)


def change_sections(change: SurveyComparison) -> list[Section]:
    left_out = DataTable(["Reason", "Profiles"], tally(change.reasons))
    return [
        Section("Summary", [Verdict(change.summary), *map(Caution, change.cautions)]),
        Section("The change", _change_blocks(change)),
        Section("What a survey can detect", _power_blocks(change)),
        Section("Profiles left out", [left_out] if left_out.rows else []),
        Section("Method", _method(change)),
    ]


def _change_blocks(change: SurveyComparison) -> list[Block]:
    before, after = change.revisit.names
    rows = [
        [
            _BASES[basis],
            *map(np.mean, change.stocks[basis]),
            one.mean,
            one.standard_error,
            *one.interval,
        ]
        for basis, one in change.estimates.items()
    ]
    header = ["Basis", before, after, "Change", "Standard error", "Lower", "Upper"]
    earlier, later = (float(mass.mean()) for mass in change.masses)
    return [
        DataTable(header, rows, f"Means in t/ha of organic carbon, with {LEVEL:.0%} limits."),
        f"The fine earth to {change.depth:g} cm weighed {number(earlier)} t/ha in {before} and "
        f"{number(later)} t/ha in {after} ({later / earlier - 1:+.1%}). At a fixed depth, soil "
        "that has settled seems to gain carbon and loosened soil to lose it; on equivalent mass "
        "it does not.",
        Picture(_figure(change), "The sites on equivalent soil mass, and the mean change."),
    ]


def _power_blocks(change: SurveyComparison) -> list[Block]:
    estimate = change.estimates["equivalent_mass"]
    rows = [[size, estimate.samples_needed(size)] for size in _CHANGES_TO_DETECT]
    return [
        f"The smallest change that these surveys can detect is {number(estimate.detectable)} "
        f"t/ha: with a true change of that size, the {LEVEL:.0%} interval leaves out zero in "
        f"{POWER:.0%} of such surveys.",
        DataTable(
            ["Change to detect (t/ha)", "Sites in each survey"],
            rows,
            "The samples needed, if the sites vary as they did here.",
        ),
    ]


def _method(change: SurveyComparison) -> list[Block]:
    first, depth = change.revisit.names[0], f"{change.depth:g} cm"
    reference = (
        f"Each site's reference is its own mass of fine earth to {depth} in {first}, and the "
        "interval is Student's, on the sites' changes."
        if change.revisit.is_paired
        else f"All sites share one reference, the mean mass of fine earth to {depth} in {first}, "
        "and the interval is Welch's, on the two groups."
    )
    return [
        "Cumulative carbon is interpolated linearly against cumulative soil mass, from measured "
        f"densities. {reference}",
        "The interval holds for the area if the sites are a random sample of it. It does not "
        "include a shift between the two surveys' laboratories or ways of coring. This report "
        "claims compliance with no standard.",
    ]


@svg
def _figure(change: SurveyComparison) -> Figure:
    figure, (sites, means) = panels(2)
    before, after = change.stocks["equivalent_mass"]
    names = change.revisit.names
    if change.revisit.is_paired:
        sites.scatter(before, after, 12, GREEN, alpha=0.6, linewidths=0, rasterized=True)
        sites.axline((before[0], before[0]), slope=1, color=GREY, linewidth=0.8)
        sites.set(xlabel=f"{names[0]} (t/ha)", ylabel=f"{names[1]} (t/ha)")
    else:
        sites.hist([before, after], 15, color=[BROWN, GREEN], label=names)
        sites.set(xlabel="Stock (t/ha)", ylabel="Sites")
        sites.legend()
    for place, one in enumerate(change.estimates.values()):
        means.errorbar(place, one.mean, one.interval[1] - one.mean, fmt="o", color=GREEN, capsize=4)
    means.axhline(0, color=GREY, linewidth=0.8)
    means.set_xticks(range(len(_BASES)), list(_BASES.values()))
    means.set(xlim=(-0.6, 1.6), ylabel=f"Mean change (t/ha), {LEVEL:.0%} interval")
    return figure
