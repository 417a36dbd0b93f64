"""Networks as ONNX graphs: for rows of a table, and for whole images."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ..onnx_graph import Graph
from .layers import Network, NetworkLayer
from .scaling import Head, InputScale

# onnxruntime's fast convolutions take channels in fours; its others round by the image's size.
CHANNEL_STEP = 4


def add_scaling(graph: Graph, values: str, scale: InputScale) -> str:
    """`scale.apply`, with the columns along the last axis."""
    steps = {"Max": scale.low, "Min": scale.high, "Sub": scale.centre, "Mul": scale.factor}
    for operator, operand in steps.items():
        values = graph.add(operator, values, operand)
    return values


def add_row_networks(graph: Graph, rows: str, network: Network, members: Array, head: Head) -> str:
    """The members' mean prediction. Layers are dense or have kernels of 1, and do not pool."""
    predictions = []
    for weights in members:
        values, width = rows, int(np.prod(network.shape))
        for layer, (matrix, biases) in zip(
            network.layers, _with_scores(network, weights, head), strict=True
        ):
            matrix = matrix.reshape(layer.repeats, -1, len(biases)).sum(axis=0)
            if len(matrix) != width:
                values = graph.add("Reshape", values, [-1, len(matrix)])
            values = _activate(graph, graph.add("Gemm", values, matrix, biases), layer)
            width = len(biases)
        predictions.append(_add_head(graph, values, head))
    return graph.add("Mean", *predictions)


class _Stage(NamedTuple):
    """A convolution or a pool (which has no weights), along either axis of the square patch.

    The positions that it reads are `stride` cells apart. The last window takes `last_window` of
    them. `reads_ragged` says that the last of those was itself computed unlike the others.
    """

    layer: NetworkLayer
    weights: tuple[Array, Array] | None
    window: int
    last_window: int
    stride: int
    reads_ragged: bool

    @property
    def ragged(self) -> bool:
        return self.reads_ragged or self.last_window < self.window

    def runs(self, last: bool) -> list[tuple[range, bool]]:
        """A window's taps, in runs that read one map, and whether that is the ragged edge's."""
        taps = range(self.last_window if last else self.window)
        if last and self.reads_ragged:
            return [run for run in ((taps[:-1], False), (taps[-1:], True)) if run[0]]
        return [(taps, False)]


def add_image_network(
    graph: Graph, image: str, network: Network, weights: Array, head: Head
) -> str:
    """Predict every whole patch of (image, channel, row, column), as a fully convolutional graph.

    Neighbouring patches share their convolutions: pools move by one cell, and what follows them
    is dilated. A patch's last row and column may come from smaller pools than the rest, so each
    stage has up to four maps: for the inner positions, the last row, the last column, the corner.
    """
    stages = _stages(network, _with_scores(network, weights, head))

    @cache
    def build(depth: int, last_row: bool, last_column: bool) -> tuple[str, Array]:
        """A map, and how many rows and columns it has fewer than the image."""
        if depth == 0:
            return image, np.zeros(2, int)
        stage, pieces = stages[depth - 1], []
        for (rows, edge_row), (columns, edge_column) in product(
            stage.runs(last_row), stage.runs(last_column)
        ):
            source, lost = build(depth - 1, edge_row, edge_column)
            first = np.array([rows[0], columns[0]]) * stage.stride
            lost = lost + np.array([rows[-1], columns[-1]]) * stage.stride
            pieces.append((_add_window(graph, source, stage, rows, columns), first, lost))
        lost = np.max([piece[2] for piece in pieces], axis=0)
        cropped = [_crop(graph, value, first, lost - own) for value, first, own in pieces]
        combine = "Sum" if stage.weights else "Max"
        value = graph.add(combine, *cropped) if len(cropped) > 1 else cropped[0]
        return (_activate(graph, value, stage.layer) if stage.weights else value), lost

    return _add_head(graph, build(len(stages), stages[-1].ragged, stages[-1].ragged)[0], head)


def _stages(network: Network, unpacked: list[tuple[Array, Array]]) -> list[_Stage]:
    stages: list[_Stage] = []
    stride, ragged = 1, False
    for (layer, size), (matrix, biases) in zip(network, unpacked, strict=True):
        window = size.window[0]
        filters = matrix.reshape(window, window, size.channels, -1).transpose(3, 2, 0, 1)
        if not stages:
            filters = pad_channels(filters)
        stages.append(_Stage(layer, (filters, biases), window, window, stride, ragged))
        if layer.pool > 1:
            last = (size.convolved[0] - 1) % layer.pool + 1
            stages.append(_Stage(layer, None, layer.pool, last, stride, ragged))
            stride, ragged = stride * layer.pool, stages[-1].ragged
    return stages


def pad_channels(images: Array) -> Array:
    """Add channels of zeros, up to the number that `add_image_network` takes."""
    return np.pad(images, [(0, 0), (0, -images.shape[1] % CHANNEL_STEP), (0, 0), (0, 0)])


def _add_window(graph: Graph, source: str, stage: _Stage, rows: range, columns: range) -> str:
    shape = [len(rows), len(columns)]
    dilations = [stage.stride if length > 1 else 1 for length in shape]
    if stage.weights is None:
        if shape == [1, 1]:
            return source
        return graph.add("MaxPool", source, kernel_shape=shape, dilations=dilations)
    filters, biases = stage.weights
    part = filters[:, :, rows.start : rows.stop, columns.start : columns.stop]
    once = [biases] if rows[0] == columns[0] == 0 else []
    return graph.add("Conv", source, part, *once, kernel_shape=shape, dilations=dilations)


def _crop(graph: Graph, value: str, before: Array, after: Array) -> str:
    if not (before.any() or after.any()):
        return value
    return graph.add("Slice", value, before, np.where(after, -after, 2**31), [2, 3])


def _with_scores(network: Network, weights: Array, head: Head) -> list[tuple[Array, Array]]:
    """The layers' weights, with the last changed to give `head.scores`."""
    *hidden, (matrix, biases) = network.unpack(weights)
    return [*hidden, (head.scores(matrix) - head.centre, head.scores(biases))]


def _activate(graph: Graph, values: str, layer: NetworkLayer) -> str:
    return values if layer.activation == "linear" else graph.add(layer.activation.title(), values)


def _add_head(graph: Graph, scores: str, head: Head) -> str:
    if head.classes:
        return graph.add("Softmax", scores, axis=1)
    return graph.add("Clip", scores, head.low, head.high)
