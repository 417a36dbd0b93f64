"""From the user's layers to named covariates, and to the grid that most of them share."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import Grid, area, clipped, intersection, windows
from ..core.limits import check_limit
from ..core.options import listed
from .align import AlignedLayer
from .extent import covering
from .layer import Layer
from .recognise import direction_by_name, looks_like_classes


@dataclass(frozen=True)
class Covariate:
    """A named band. Several `parts` (layer, band number) cover different areas; the first wins.

    `reason` says why it is taken as classes or as continuous. `alias` adds the layer's name.
    """

    band: Band
    parts: tuple[tuple[Layer, int], ...]
    reason: str
    alias: str

    @property
    def grid(self) -> Grid:
        first = self.parts[0][0].grid.north_up()
        if len(self.parts) == 1:
            return first
        return covering(first, [layer.grid.bounds(first.crs) for layer, _ in self.parts])

    def probes(self) -> Iterator[Array]:
        return (piece for layer, index in self.parts for piece in layer.probe(index))

    def is_flat(self, feedback: Feedback) -> bool:
        layer, index = self.parts[0]
        return len(self.parts) == 1 and layer.is_flat(index, feedback)


def list_covariates(layers: Sequence[Layer], merge: bool = True) -> list[Covariate]:
    """Every band of the layers. Without `merge`, bands of one name stay apart under that name."""
    check_limit("covariates", sum(len(layer.indexes) for layer in layers), "The set of layers")
    found = []
    for layer in layers:
        for index, (band, reason) in zip(layer.indexes, layer.declared_bands(), strict=True):
            name = band.name or (f"{layer.name}_{index}" if len(layer.indexes) > 1 else layer.name)
            named = replace(band, name=name)
            found.append(Covariate(named, ((layer, index),), reason, f"{layer.name}_{name}"))
    if not merge:
        return found
    namesakes = defaultdict(list)
    for covariate in found:
        namesakes[covariate.band.name].append(covariate)
    covariates = [one for group in namesakes.values() for one in _join_or_rename(group)]
    names = [covariate.band.name for covariate in covariates]
    for covariate in covariates:
        if names.count(covariate.band.name) > 1:
            layer = covariate.parts[0][0].name
            name = covariate.band.name.removeprefix(f"{layer}_")
            raise ScorpanError(
                f"Two overlapping bands are both named '{name}', in layers named '{layer}'; "
                "rename a layer or a band, or leave one out."
            )
    return covariates


def _join_or_rename(namesakes: list[Covariate]) -> list[Covariate]:
    if any(_cover_the_same_area(one, two) for one, two in combinations(namesakes, 2)):
        return [replace(one, band=replace(one.band, name=one.alias)) for one in namesakes]
    for one, two in combinations(namesakes, 2):
        _refuse_other_codes(two, one.band, f"'{one.parts[0][0].name}'")
    return [replace(namesakes[0], parts=tuple(one.parts[0] for one in namesakes))]


def _refuse_other_codes(covariate: Covariate, other: Band, where: str) -> None:
    """Programs number classes in the order in which they meet them."""
    for code, label in covariate.band.labels.items():
        if other.categorical and other.labels.get(code) != label and label in other.labels.values():
            raise ScorpanError(
                f"The layer '{covariate.parts[0][0].name}' gives '{label}' the code {code}, which "
                f"it does not have in {where}; reclassify the layer to the same codes."
            )


def _cover_the_same_area(one: Covariate, two: Covariate) -> bool:
    """Map sheets overlap only a little, and regions cut from one grid share no valid cells."""
    grid = one.grid
    boxes = grid.bounds(), two.grid.bounds(grid.crs)
    common = intersection(*boxes)
    if area(common) <= 0.5 * min(map(area, boxes)):
        return False
    readers = [AlignedLayer(c.parts[0][0], [c.parts[0][1]], [c.band], grid) for c in (one, two)]
    shared = either = 0
    for window in windows(clipped(grid.window_over(common), grid) or grid.window, 512, 512):
        first, second = (np.isfinite(reader.read(window)) for reader in readers)
        shared, either = shared + int((first & second).sum()), either + int((first | second).sum())
        if shared > 0.1 * either:
            return True
    return not either


def settle_kinds(
    covariates: Sequence[Covariate], categorical: Sequence[str], continuous: Sequence[str]
) -> list[Covariate]:
    """Decide which are classes: by the user's word, else the file's, else by their values."""
    classes, amounts = (
        {
            covariate.band.name
            for covariate in find(covariates, _rejoined(names, covariates), parameter)
        }
        for names, parameter in ((categorical, "CATEGORICAL"), (continuous, "CONTINUOUS"))
    )
    if both := classes & amounts:
        raise ScorpanError(f"'{min(both)}' is in both CATEGORICAL and CONTINUOUS; keep it in one.")
    settled = []
    for covariate in covariates:
        band, reason = covariate.band, covariate.reason
        if band.name in classes | amounts:
            band, reason = replace(band, categorical=band.name in classes), "your choice"
        elif not reason:
            pieces = covariate.probes()
            band, reason = replace(band, categorical=looks_like_classes(pieces)), "its values"
        settled.append(replace(_with_direction(replace(covariate, band=band)), reason=reason))
    return settled


def _rejoined(pieces: Sequence[str], covariates: Sequence[Covariate]) -> list[str]:
    """A name such as "Geology 1:50,000" arrives cut at its commas."""
    names = list(pieces)
    for name in (covariate.band.name for covariate in covariates):
        own = listed(name)
        for start in range(len(names)) if len(own) > 1 else ():
            if names[start : start + len(own)] == own:
                names[start : start + len(own)] = [name]
    return names


def match_bands(covariates: Sequence[Covariate], bands: Sequence[Band]) -> list[Covariate]:
    """The covariates that a model was trained on, taken as they were then."""
    found = find(covariates, [band.name for band in bands], "The model")
    for covariate, band in zip(found, bands, strict=True):
        _refuse_other_codes(covariate, band, "the model")
    return [
        replace(_with_direction(covariate), band=band, reason="the model")
        for covariate, band in zip(found, bands, strict=True)
    ]


def _with_direction(covariate: Covariate) -> Covariate:
    band = covariate.band
    if band.categorical or band.direction or covariate.reason == "its mark":
        return covariate
    direction, to_degrees = direction_by_name(band.name, covariate.probes())
    for layer, index in covariate.parts:
        scale, offset = layer.scale_and_offset[index]
        layer.scale_and_offset[index] = (scale * to_degrees, offset * to_degrees)
    unit = "degrees" if direction == "angle" else band.unit
    return replace(covariate, band=replace(band, direction=direction, unit=unit))


def find(covariates: Sequence[Covariate], names: Sequence[str], who: str) -> list[Covariate]:
    """By name, else by the name with its layer's, else in any letter case if that is unique."""
    folded = defaultdict(list)
    for covariate in covariates:
        folded[covariate.band.name.casefold()].append(covariate)
    known = {one.alias: one for one in covariates} | {one.band.name: one for one in covariates}
    for name in names:
        if (
            name not in known
            and len(alike := folded[name.casefold()]) == 1
            and alike[0].band.name not in names
        ):
            known[name] = alike[0]
    if missing := [name for name in names if name not in known]:
        raise ScorpanError(
            f"{who} names {_quoted(missing)}, but the layers given hold "
            f"{_quoted([one.band.name for one in covariates])}; add or rename layers."
        )
    return [known[name] for name in names]


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def common_grid(covariates: Sequence[Covariate]) -> Grid:
    """The grid that most covariates share, the finest on a tie."""
    votes: dict[Grid, int] = {}
    for grid in (covariate.grid for covariate in covariates):
        known = next((other for other in votes if other == grid or other.matches(grid)), grid)
        votes[known] = votes.get(known, 0) + 1
    # The last key only keeps the choice independent of the layers' order.
    return min(votes, key=lambda g: (-votes[g], round(math.prod(g.cell_size), 6), g.bounds()))


def share_crs(layers: Sequence[Layer]) -> None:
    """Give each layer without a CRS that of the first layer whose coordinates it fits."""
    placed = [layer.grid for layer in layers if layer.grid.crs]
    for layer in layers:
        if layer.grid.crs is None:
            layer.assume_crs(next((grid.crs for grid in placed if grid.overlaps(layer.grid)), None))
    if placed and (lost := [layer.name for layer in layers if layer.grid.crs is None]):
        raise ScorpanError(
            f"{_quoted(lost)} has no CRS, and its coordinates do not fit the other layers; "
            "set its CRS in the layer's properties."
        )
