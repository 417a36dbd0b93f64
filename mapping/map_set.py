"""The set of maps that a run writes for one target."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.grid import HECTARE
from ..core.run import Run
from ..core.text import number, rounded
from ..rasters.preview import read_preview
from ..rasters.stack import Stack, open_stack
from ..rasters.styles import scale_limits, write_style
from ..rasters.writer import RasterOutput
from .disagreement import write_ensemble
from .fitting import Outcome, property_of
from .formats import map_formats
from .layer_check import extrapolation_warnings
from .maps import MapOptions, MapSums, make_maps
from .zone_table import map_total

DISAGREEMENT = ("spread", "deciles", "decile_spread")

_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class MapSet:
    """`disagreement` holds the paths of the maps that compare the members, if they were made."""

    outcome: Outcome
    options: MapOptions
    outputs: Mapping[str, RasterOutput]
    sums: MapSums
    disagreement: Sequence[Path] = ()

    @property
    def findings(self) -> list[str]:
        """What the map says as a whole."""
        return [*self._total(), *self._above_threshold()]

    def _total(self) -> list[str]:
        model, level = self.outcome.trained.model, self.options.level
        if self.sums.total is None or not (total := map_total(model, self.sums.total, level)):
            return []
        value, lower, upper = map(rounded, (total.value, total.lower, total.upper))
        said = (
            f"The total on the {number(total.area_ha)} ha mapped is {value} {total.unit} "
            f"({level:.0%} interval: {lower} to {upper})."
        )
        if total.trusted is not None:
            said += f" With the suspect values trusted it is {rounded(total.trusted)} {total.unit}."
        return [said]

    def _above_threshold(self) -> list[str]:
        response, sums = self.outcome.trained.model.response, self.sums
        if "exceedance" not in self.outputs:
            return []
        threshold = f"{self.options.threshold:g} {response.unit}".strip()
        above, expected = (
            f"{number(area / HECTARE)} ha ({area / sums.area:.0%})"
            for area in (sums.above, sums.expected_above)
        )
        return [
            f"The map is above {threshold} on {above}. Allowing for its errors, expect {expected} "
            "to be truly above it."
        ]

    @property
    def cautions(self) -> list[str]:
        outside = 1 - self.sums.applicable / self.sums.area
        said = extrapolation_warnings(
            self.outcome.trained.model, self.sums.extrapolated / self.sums.cells
        )
        if outside >= _NOTABLE_SHARE:
            said.append(
                f"{outside:.0%} of the map is unlike any sample, and the scores do not hold there."
            )
        return said


def model_stack(outcome: Outcome) -> Stack:
    """The covariates that the model kept."""
    stack = outcome.data.stack
    return stack.select([stack.bands.index(band) for band in outcome.trained.model.bands])


def write_map_set(
    outcome: Outcome, paths: Mapping[str, Path], options: MapOptions, run: Run
) -> MapSet:
    """Write every map that applies to the model."""
    model = outcome.trained.model
    formats = map_formats(model, options.level, options.threshold)
    if model.response.labels and options.threshold is not None:
        run.feedback.warn(f"THRESHOLD does not apply to the classes of '{model.response.name}'.")
    if len(model.ensemble.members) == 1:
        del formats["members"]
    outputs = {name: one.at(paths[name]) for name, one in formats.items()}
    run.feedback.info(f"Mapping '{model.response.name}'.")
    sums = make_maps(
        model, model_stack(outcome), outputs, options, run.part(0, 0.9), with_total=True
    )
    compared = {}
    # Two members have no spread worth a map, and with many classes a band is no whole member.
    if len(model.ensemble.mapped) > 2 and len(model.response.labels) <= 2:
        compared = {name: paths[name] for name in DISAGREEMENT}
        with open_stack(paths["members"], as_covariates=False) as members:
            write_ensemble(members, compared, run.part(0.9, 1))
    mapped = MapSet(outcome, options, outputs, sums, list(compared.values()))
    for caution in mapped.cautions:
        run.feedback.warn(caution)
    return mapped


def share_scales(sets: Mapping[str, MapSet]) -> dict[str, MapSet]:
    """Give the depths of each property one colour scale."""
    depths = defaultdict(list)
    for name, one in sets.items():
        if not one.outcome.data.labels:
            depths[property_of(name)].append(name)
    restyled = dict(sets)
    for names in (names for names in depths.values() if len(names) > 1):
        outputs = [sets[name].outputs["prediction"] for name in names]
        ends = [scale_limits(read_preview(one.path, side=200)[0], one.style) for one in outputs]
        for name, output in zip(names, outputs, strict=True):
            style = replace(output.style, limits=(float(np.min(ends)), float(np.max(ends))))
            write_style(output.path, output.bands, style)
            shown = {**sets[name].outputs, "prediction": replace(output, style=style)}
            restyled[name] = replace(sets[name], outputs=shown)
    return restyled
