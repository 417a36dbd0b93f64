"""The images that the patch CNN reads, prepared alike for training, mapping and explaining."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import groupby

import numpy as np

from ....core.arrays import Array
from ....core.cells import Cells, Surroundings
from ....core.feedback import LOGGED, Feedback
from ..features import Features
from ..onnx_graph import Graph
from .graphs import CHANNEL_STEP, add_scaling
from .scaling import InputScale

# A cell without data takes the mean of the valid cells this near, or else the training mean.
# The training mean alone would draw a cliff along every edge.
REACH = 2
_FILL_WINDOW = 2 * REACH + 1
_VALUES_AT_ONCE = 2**22


def surroundings_of(cells: Cells) -> Surroundings:
    if cells.surroundings is None:
        raise ValueError("The patch CNN needs cells that were read with their surroundings.")
    return cells.surroundings


def fit_scale(cells: Cells, features: Features, size: int, feedback: Feedback) -> InputScale:
    """Statistics of all the valid cells in the training patches."""
    around = surroundings_of(cells)

    def encoded() -> Iterator[Array]:
        for covariate, columns in groupby(features.columns, lambda column: column.covariate):
            feedback.check()
            band = replace(around, image=around.image[covariate, None]).patches(size)
            valid = band[~np.isnan(band)]
            yield from (column.encode(valid).astype(np.float32) for column in columns)

    return InputScale.fit(encoded(), margin=0.0).with_unscaled_indicators(features)


def prepare(images: Array, features: Features, scale: InputScale) -> Array:
    """Raw (image, covariate, row, column) as scaled columns without gaps, less a rim of `REACH`."""
    scaled = np.empty((len(images), len(features), *images.shape[2:]), np.float32)
    for index, column in enumerate(features.columns):
        scaled[:, index] = column.encode(images[:, column.covariate])
    scale.apply(scaled)
    inner = (..., slice(REACH, -REACH), slice(REACH, -REACH))
    missing = np.isnan(images)[:, features.owners]
    holed = missing[inner].any(axis=(2, 3))
    values = np.where(missing[holed], np.float32(0), scaled[holed])
    means = _window_sums(values) / np.maximum(_window_sums((~missing[holed]).astype(np.float32)), 1)
    scaled[inner][holed] = np.where(missing[inner][holed], means, values[inner])
    return scaled[inner]


def _window_sums(images: Array) -> Array:
    """Sums in a fixed order, which have the same bits wherever the image starts."""
    for _ in ("rows", "columns"):
        length = images.shape[1] - 2 * REACH
        shifted = [images[:, shift : shift + length] for shift in range(_FILL_WINDOW)]
        images = reduce(np.add, shifted).swapaxes(1, 2)
    return images


def add_preparation(graph: Graph, raw: str, features: Features, scale: InputScale) -> str:
    """`prepare` and `pad_channels`, for the exported graph."""
    picked = graph.add("Gather", raw, features.owners, axis=1)
    last = graph.add("Transpose", picked, perm=[0, 2, 3, 1])
    scaled = add_scaling(graph, graph.encode(last, features), scale)
    missing = graph.add("IsNaN", picked)
    values = graph.add("Where", missing, 0.0, graph.add("Transpose", scaled, perm=[0, 3, 1, 2]))
    window = {"kernel_shape": [_FILL_WINDOW] * 2, "pads": [REACH] * 4, "count_include_pad": 1}
    sums, shares = (
        graph.add("AveragePool", summed, **window)
        for summed in (values, graph.add("Where", missing, 0.0, 1.0))
    )
    means = graph.add("Div", sums, graph.add("Max", shares, _FILL_WINDOW**-2))
    filled = graph.add("Where", missing, means, values)
    inner = graph.add("Slice", filled, [REACH] * 2, [-REACH] * 2, [2, 3])
    return graph.add("Pad", inner, [0, 0, 0, 0, 0, -len(features) % CHANNEL_STEP, 0, 0])


def patch_rows(
    cells: Cells, features: Features, scale: InputScale, size: int, feedback: Feedback = LOGGED
) -> Array:
    """Each cell's patch as the trainer reads it: flat, by row, column and channel."""
    rows = np.empty((len(cells), size, size, len(features)), np.float32)
    step = max(1, _VALUES_AT_ONCE // ((size + 2 * REACH) ** 2 * len(features)))
    for start in range(0, len(cells), step):
        feedback.check()
        raw = surroundings_of(cells.take(slice(start, start + step))).patches(size + 2 * REACH)
        rows[start : start + step] = prepare(raw, features, scale).transpose(0, 2, 3, 1)
    return rows.reshape(len(cells), size * size * len(features))
