"""How each covariate is read: decided once, kept in its `Band`, and obeyed afterwards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.options import listed
from .catalogue import Covariate, find, refuse_other_meaning
from .directions import angle_unit, direction_by_name
from .metadata import OWN_MARK
from .recognise import are_whole, judge_kind, value_range
from .units import standard_unit

# float32 holds every whole number up to here.
_LARGEST_EXACT_CODE = 2**24
# A model of format 1 took these for class codes, never for fills.
_ANY_CODE = (-999.0, 2.0**32)


def interpret(
    covariates: Sequence[Covariate],
    categorical: Sequence[str],
    continuous: Sequence[str],
    feedback: Feedback,
) -> list[Covariate]:
    """Decide which are classes: by the user's word, else the file's, else by their values."""
    as_classes, as_continuous = (
        {one.band.name for one in find(covariates, _rejoined(names, covariates), parameter)}
        for names, parameter in ((categorical, "CATEGORICAL"), (continuous, "CONTINUOUS"))
    )
    if both := as_classes & as_continuous:
        raise ScorpanError(f"'{min(both)}' is in both CATEGORICAL and CONTINUOUS; keep it in one.")
    chosen = dict.fromkeys(as_classes, True) | dict.fromkeys(as_continuous, False)
    return [_interpreted(one, chosen.get(one.band.name), feedback) for one in covariates]


def _interpreted(covariate: Covariate, as_classes: bool | None, feedback: Feedback) -> Covariate:
    feedback.check()
    band, reason = covariate.band, covariate.reason
    is_own = reason == OWN_MARK
    # Of Scorpan's own continuous bands nothing has to be guessed, so nothing is read.
    pieces = [] if is_own and not (as_classes or band.categorical) else _telling_pieces(covariate)
    seen = value_range(pieces)
    if as_classes is not None:
        band, reason = replace(band, categorical=as_classes), "by your choice"
    elif not reason or covariate.is_hint:
        found, why = judge_kind(pieces, band, covariate.is_hint)
        band = replace(band, categorical=found)
        reason = reason if reason and found else why

    if band.categorical:
        band = replace(band, direction="")
    elif not is_own:
        direction = band.direction or direction_by_name(band.name, pieces)
        band = replace(band, direction=direction)
    if band.direction == "angle":
        stored = _stated_angle_unit(covariate) or angle_unit(seen)
        band = replace(band, unit="degrees", angle_unit=stored)
    fills = {fill for layer, index in covariate.parts for fill in layer.fills_met(index)}
    band = replace(band, fills=tuple(sorted(fills)), value_range=seen)
    covariate = replace(covariate, band=band, reason=reason)
    if band.categorical and seen and max(-seen[0], seen[1]) >= _LARGEST_EXACT_CODE:
        return _renumbered(covariate, feedback)
    return covariate


def check_hint(covariate: Covariate) -> Covariate:
    """For tools that guess nothing: a DEM with a colour ramp is still no layer of classes."""
    if not covariate.is_hint:
        return covariate
    found, _ = judge_kind(_telling_pieces(covariate), covariate.band, has_hint=True)
    return replace(covariate, band=replace(covariate.band, categorical=found))


def _telling_pieces(covariate: Covariate) -> list[Array]:
    """One fraction shows that a band is continuous, but an angle's unit takes all the probes."""
    may_be_angle = covariate.band.direction or "aspect" in covariate.band.name.lower()
    pieces = []
    for piece in covariate.probes():
        pieces.append(piece)
        if not (may_be_angle or are_whole([piece])):
            break
    return pieces


def _renumbered(covariate: Covariate, feedback: Feedback) -> Covariate:
    band = covariate.band
    found: Array = np.empty(0)
    for layer, index in covariate.parts:
        for piece in layer.scan(index, band, feedback, np.float64):
            found = np.union1d(found, piece[piece == np.round(piece)])
    codes = tuple(map(int, found))
    labels = {at: band.labels.get(code, str(code)) for at, code in enumerate(codes, 1)}
    return replace(covariate, band=replace(band, codes=codes, labels=labels))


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
    """The covariates that a model was trained on, read as they were then."""
    # Only a model of format 1 can know a layer by the name that its format gave the band.
    former = [band.name for band in bands if band.value_range is None]
    found = find(covariates, [band.name for band in bands], "The model", former)
    return [_matched(covariate, band) for covariate, band in zip(found, bands, strict=True)]


def _matched(covariate: Covariate, band: Band) -> Covariate:
    refuse_other_meaning(covariate, band, "the model")
    if band.direction == "angle":
        stored = _stated_angle_unit(covariate) or angle_unit(
            value_range(list(covariate.probes())), band.angle_unit
        )
        band = replace(band, angle_unit=stored)
    if band.categorical and band.value_range is None:
        band = replace(band, value_range=_ANY_CODE)
    band = replace(band, credit=covariate.band.credit or band.credit)
    return replace(covariate, band=band, reason="by the model")


def _stated_angle_unit(covariate: Covariate) -> str:
    if covariate.band.direction == "angle":
        return "degrees"
    unit = standard_unit(covariate.band.unit)
    return unit if unit in ("degrees", "radians") else ""
