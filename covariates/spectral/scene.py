"""One multiband scene: which band is which, and whether its numbers are reflectance yet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Array
from ...core.band import Band
from ...core.errors import ScorpanError
from ...core.feedback import Feedback
from ...core.grid import Grid
from ...rasters.catalogue import Covariate
from ...rasters.layer import Layer
from ...rasters.source import Rasters
from ...rasters.stack import open_stack
from .names import ROLES
from .sensors import PRESETS, Sensor, key_in, recognise

REFLECTANCE = "reflectance"

# Stored numbers run into the hundreds or thousands; reflectance hardly passes 1.
_MOST_REFLECTANCE = 2.0
# A 16-bit product passes this somewhere; 8-bit raw numbers cannot.
_LEAST_NUMBERS = 256
# Atmospheric correction leaves dark cells a little below zero, but not this far.
_LEAST_REFLECTANCE = -0.03


@dataclass(frozen=True)
class Scene:
    """`keys` gives each band's number under its role, else its code, else its own name."""

    layer: Layer
    sensor: Sensor | None
    bands: dict[int, Band]
    keys: dict[str, int]

    @classmethod
    def of(cls, layer: Layer, bands: dict[int, Band], sensor_name: str) -> "Scene":
        names = [band.name for band in bands.values()]
        sensor = PRESETS.get(sensor_name) or recognise([layer.name, *names])
        with layer.dataset() as dataset:
            own = [dataset.descriptions[number - 1] or "" for number in bands]
        # A layer's name tells which band it is only if it has just one.
        keys = [key_in(name, sensor, own) for name in (own if len(own) > 1 else names)]
        if sensor and not any(keys) and len(keys) in sensor.orders:
            keys = [sensor.key_of(code) for code in sensor.orders[len(keys)]]
        numbers: dict[str, int] = {}
        for key, name, number in zip(keys, own, bands, strict=True):
            usable = (one for one in (key, name.strip()) if one and one not in numbers)
            numbers[next(usable, f"band_{number}")] = number
        return cls(layer, sensor, bands, numbers)

    def number(self, wanted: str, parameter: str) -> int:
        """The band with this number, role or name."""
        known = {band.name.lower(): number for number, band in self.bands.items()} | self.keys
        known |= {str(number): number for number in self.layer.scale_and_offset}
        if (number := known.get(wanted.lower())) is None:
            raise ScorpanError(
                f"'{self.layer.name}' has no band known as '{wanted}', only "
                f"{', '.join(self.keys)}; set SENSOR, or give band numbers in {parameter}."
            )
        return number

    def is_optical(self, key: str) -> bool:
        return key in ROLES or bool(self.sensor and self.sensor.is_optical(key))

    def covariate(self, number: int, band: Band) -> Covariate:
        return Covariate(band, ((self.layer, number),), "", band.name)

    def calibrate(self, numbers: Sequence[int], feedback: Feedback) -> bool:
        """Make these optical bands read as reflectance if that is possible, and say if it is.

        The values decide, so a file that is reflectance already, by its own scale and offset or
        because `composite` wrote it, is never converted again.
        """
        layer, sensor = self.layer, self.sensor
        numbers = list(dict.fromkeys(numbers))
        scaled = [number for number in numbers if layer.scale_and_offset[number] != (1, 0)]
        self._blank_fill(scaled)
        # One band is enough to judge by, and over land the near infrared is the farthest from 0.
        in_turn = sorted(numbers, key=lambda number: number != self.keys.get("nir"))
        samples = (sample_of(layer, number, feedback) for number in in_turn)
        values = next((sample for sample in samples if sample.size), np.zeros(1))
        if np.median(np.abs(values)) < _MOST_REFLECTANCE and values.max() < _LEAST_NUMBERS:
            return True
        thermal = [number for key, number in self.keys.items() if re.fullmatch(r"b\d+", key)]
        self._blank_fill([*numbers, *thermal])
        offset = self._offset(sensor, numbers, feedback) if sensor else 0.0
        if (
            not sensor
            or values.max() < _LEAST_NUMBERS
            or np.median(values) * sensor.scale + offset < _LEAST_REFLECTANCE
        ):
            why = f"do not fit {sensor.title} surface reflectance" if sensor else "have no SENSOR"
            feedback.warn(f"The numbers in '{layer.name}' {why}, and are used as they are.")
            return False
        for number in numbers:
            own_scale, own_offset = layer.scale_and_offset[number]
            layer.scale_and_offset[number] = (
                own_scale * sensor.scale,
                own_offset * sensor.scale + offset,
            )
        feedback.info(
            f"'{layer.name}' is read as {sensor.title}: reflectance = {sensor.scale:g} × number"
            + (f" − {-offset:g}." if offset else ", without an offset.")
        )
        return True

    def _blank_fill(self, numbers: Sequence[int]) -> None:
        """All these sensors store 0 outside the swath, whether or not the file declares it."""
        if self.sensor:
            source = self.layer.source
            fill = {number: [*source.nodata.get(number, ()), (0.0, 0.0)] for number in numbers}
            self.layer.source = replace(source, nodata=source.nodata | fill)

    def _offset(self, sensor: Sensor, numbers: Sequence[int], feedback: Feedback) -> float:
        number = numbers[0]
        if self.layer.scale_and_offset[number][1]:
            return 0.0
        if sensor != PRESETS["sentinel_2"]:
            return sensor.offset
        # ESA added the offset in 2022, and some catalogues take it off again.
        with self.layer.dataset() as dataset:
            tags = dataset.tags() | dataset.tags(number)
        for tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET"):
            if (stated := tags.get(tag, "").strip().lstrip("-")).isdecimal():
                return -int(stated) * sensor.scale
        if "0" < tags.get("PROCESSING_BASELINE", "") < "04":
            return 0.0
        if re.search(r"_N0[0-3]\d\d_", self.layer.name):  # The baseline in ESA's file names.
            return 0.0
        # All optical bands, so that the choice does not depend on which are asked for.
        optical = {number for key, number in self.keys.items() if self.is_optical(key)}
        samples = (sample_of(self.layer, number, feedback) for number in optical | {*numbers})
        darkest = min(np.percentile(sample, 1) for sample in samples if sample.size)
        return 0.0 if darkest * sensor.scale + sensor.offset < _LEAST_REFLECTANCE else sensor.offset


def sample_of(layer: Layer, number: int, feedback: Feedback) -> Array:
    """Some of a band's values other than 0 and nodata; none only if it has none."""

    def telling(values: Array) -> Array:
        return values[np.abs(values) > 0]

    found = telling(np.concatenate([piece.ravel() for piece in layer.probe(number)]))
    for window in layer.scan_windows:
        if found.size:
            break
        feedback.check()
        found = telling(layer.read([number], window))
    return found[:: 1 + found.size // 20_000]


@contextmanager
def open_scenes(
    rasters: Rasters, sensors: Sequence[str], feedback: Feedback
) -> Iterator[tuple[list[Scene], Grid]]:
    """A scene per layer, each with its entry of `SENSORS`, and the grid that most of them share."""
    with open_stack(rasters, as_covariates=False, feedback=feedback) as stack:
        layers: dict[Layer, dict[int, Band]] = {}
        for covariate in stack.covariates:
            ((layer, number),) = covariate.parts
            layers.setdefault(layer, {})[number] = covariate.band
        each = zip(layers.items(), sensors, strict=True)
        yield [Scene.of(layer, bands, sensor) for (layer, bands), sensor in each], stack.grid


def calibrate_alike(
    scenes: Sequence[Scene], numbers: Sequence[Sequence[int]], feedback: Feedback
) -> bool:
    """`calibrate` scenes that will be compared, and refuse if only some become reflectance."""
    done = [scene.calibrate(own, feedback) for scene, own in zip(scenes, numbers, strict=True)]
    if any(done) and not all(done):
        one, other = (scenes[done.index(state)].layer.name for state in (True, False))
        raise ScorpanError(
            f"'{one}' holds reflectance but '{other}' holds other numbers, so they cannot be "
            "compared; set SENSOR, or use surface reflectance for both."
        )
    return done[0]
