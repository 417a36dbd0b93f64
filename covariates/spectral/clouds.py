"""Cloud masks: Landsat's QA_PIXEL, Sentinel-2's scene classification, or 0 for clear."""

import numpy as np

from ...core.arrays import Array
from ...core.errors import ScorpanError
from ...core.feedback import Feedback
from . import sentinel
from .scene import Scene, sample_of
from .sensors import Sensor, holds_word

# Fill, dilated cloud, cirrus, cloud, cloud shadow and snow.
_QA_PIXEL_FLAGS = 0b111111
# Vegetation, bare ground, water and unclassified.
_CLEAR_CLASSES = (4, 5, 6, 7)
WATER_CLASS = 6
# Dark ground before processing baseline 04.00, and cast shadow since.
_DARK_CLASS = 2
_LAST_CLASS = 11

_NAMED_KINDS = "qa_pixel|scl"
_MARKS_CLEAR_CELLS = "clear|valid|cloud[ _-]?free"
TITLES = {
    "qa_pixel": "Landsat's QA_PIXEL",
    "scl": "Sentinel-2's scene classification",
    "old_scl": "Sentinel-2's scene classification, with class 2 as dark ground",
    "valid": "0 for cloud and anything else for clear",
    "flag": "0 for clear and anything else for cloud",
}


def named_mask(scene: Scene) -> tuple[int, str] | None:
    """The number and kind of a band whose name says that it is a cloud mask."""
    for name, number in scene.keys.items():
        if found := holds_word(_NAMED_KINDS, name):
            return number, found[0]
    return None


def identify_mask(mask: Scene, sensor: Sensor | None, feedback: Feedback) -> tuple[int, str]:
    """The band number and kind of a layer that was given as a cloud mask."""
    if named := named_mask(mask):
        return named
    number = min(mask.bands)
    if found := holds_word(_NAMED_KINDS, mask.layer.name):
        return number, found[0]
    highest = sample_of(mask.layer, [number], feedback).max(initial=0)
    if highest <= 1 and holds_word(_MARKS_CLEAR_CELLS, mask.bands[number].name):
        return number, "valid"
    if highest <= 1 or (sensor and sensor.quality == "scl" and highest > _LAST_CLASS):
        return number, "flag"
    if not sensor:
        raise ScorpanError(
            f"The codes in the cloud mask '{mask.layer.name}' depend on the satellite; set SENSOR."
        )
    return number, sensor.quality


def is_before_baseline_4(scene: Scene, mask: Scene, number: int) -> bool:
    """For a calibrated Sentinel-2 scene, and the band `number` of its classification."""
    names = f"{scene.layer.name} {mask.layer.name}"
    baseline = sentinel.baseline(scene.tags(min(scene.bands)) | mask.tags(number), names)
    if baseline is not None:
        return baseline < 4
    return not (scene.is_from_baseline_4 or sentinel.is_dated_from_baseline_4(names))


def is_clear(kind: str, codes: Array) -> Array:
    """Where the mask has no data, a cell is not known to be clear."""
    if kind == "flag":
        return codes == 0
    if kind == "valid":
        return codes > 0
    whole = np.fmin(codes, 2**16 - 1).astype(np.int32)
    if kind == "qa_pixel":
        return whole & _QA_PIXEL_FLAGS == 0
    return np.isin(whole, _CLEAR_CLASSES + (_DARK_CLASS,) * (kind == "old_scl"))
