"""The `.qml` beside each raster, which makes it open styled and holds a style for every band."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from ..core.palettes import class_colours, ramp_colours, ramp_for
from ..core.templates import render_template, write_template
from .preview import read_preview

_PREVIEW_SIDE, _PREVIEW_CELLS = 200, 400_000


@dataclass(frozen=True)
class Style:
    """How to show a raster. It opens on band number `band`; classes get labelled colours.

    `ramp` is a key of `RAMPS`; left "general", each band gets the one that suits its name. The
    scale runs over `limits`, else over the bulk of a band's values; the bands numbered
    `scale_bands` share theirs. `colours` fixes each class's colour, as #rrggbb or #rrggbbaa.
    `title` says what the map is of, for its layer and legend. `bands` holds the exceptions.
    """

    ramp: str = "general"
    band: int = 1
    scale_bands: Sequence[int] = ()
    limits: tuple[float, float] | None = None
    colours: Sequence[str] = ()
    title: str = ""
    bands: Mapping[int, "Style"] = field(default_factory=dict, hash=False)


def style_for(name: str, unit: str = "", **settings: Any) -> Style:
    """The style that suits a property. `settings` are other fields of `Style`."""
    return Style(ramp_for(name, unit), **settings)


@dataclass(frozen=True)
class ColourScale:
    """`colours` are evenly spaced. An end is open if its colour also stands for values beyond."""

    low: float
    high: float
    colours: Sequence[str]
    open_low: bool
    open_high: bool

    @property
    def ends(self) -> tuple[str, str]:
        return f"{'≤ ' * self.open_low}{self.low:.6g}", f"{'≥ ' * self.open_high}{self.high:.6g}"


def colour_scale(values: Array, style: Style) -> ColourScale:
    low, high = scale_limits(values, style)
    slack = 1e-6 * (high - low)
    # The values are a sample, so only given limits and zero can be true ends.
    is_sampled = not style.limits
    return ColourScale(
        low,
        high,
        ramp_colours(style.ramp, low, high),
        bool((values < low - slack).any()) or (is_sampled and low != 0),
        bool((values > high + slack).any()) or (is_sampled and high != 0),
    )


def scale_limits(values: Array, style: Style) -> tuple[float, float]:
    if style.limits:
        return style.limits
    known = values[np.isfinite(values)]
    if not known.size:
        return 0.0, 1.0
    low, high = np.percentile(known, [1, 99]).tolist()
    if low == high:
        low, high = float(known.min()), float(known.max())
    if style.ramp == "diverging":
        low, high = -max(-low, high), max(-low, high)
    if low == high:
        return low - 0.5, high + 0.5
    step = 10 ** (math.floor(math.log10(high - low)) - 1)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def class_entries(band: Band, values: Array, style: Style) -> list[tuple[int, str, str]]:
    """Code, colour and label of each class."""
    codes = sorted({*band.labels, *np.unique(values[np.isfinite(values)]).astype(int).tolist()})
    colours = style.colours or class_colours(len(codes))
    return [
        (code, colour, band.labels.get(code, str(code)))
        for code, colour in zip(codes, colours, strict=False)
    ]


def write_style(raster: Path, bands: Sequence[Band], style: Style) -> None:
    side = min(_PREVIEW_SIDE, max(50, math.isqrt(_PREVIEW_CELLS // len(bands))))
    images, _ = read_preview(raster, side=side)
    scales: dict[tuple[Style, tuple[int, ...]], ColourScale] = {}
    entries = []
    for number, band in enumerate(bands, 1):
        own = style.bands.get(number, style)
        if band.categorical:
            classes = class_entries(band, images[number - 1], own)
            renderer = render_template("classes.qml", band=number, classes=classes)
        else:
            shared = tuple(own.scale_bands) if number in own.scale_bands else (number,)
            is_free = own.ramp == "general" and len(shared) == 1 and not own.limits
            ramp = ramp_for(band.name, band.unit) if is_free else own.ramp
            key = Style(ramp, limits=own.limits), shared
            if key not in scales:
                scales[key] = colour_scale(images[np.subtract(shared, 1)], key[0])
            renderer = _continuous(number, band, scales[key])
        entries.append({"name": band.name, "unit": band.unit, "renderer": renderer})
    write_template(
        "raster.qml",
        raster.with_suffix(".qml"),
        title=style.title,
        bands=json.dumps(entries),
        renderer=entries[style.band - 1]["renderer"],
    )


def _continuous(number: int, band: Band, scale: ColourScale) -> str:
    values = np.linspace(scale.low, scale.high, len(scale.colours)).tolist()
    stops = zip(values, scale.colours, strict=True)
    unit = f" {band.unit}" if band.unit else ""
    return render_template("continuous.qml", band=number, scale=scale, stops=stops, unit=unit)
