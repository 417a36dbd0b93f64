"""A network as a list of layers, and the tables through which the kernels walk it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array

ACTIVATIONS = ("linear", "relu", "elu", "tanh")
LINEAR, RELU, ELU, TANH = range(len(ACTIVATIONS))


@dataclass(frozen=True)
class NetworkLayer:
    """An unpadded convolution, its activation, a max pool that keeps the ragged edge, and dropout.

    Without a `kernel` the layer is dense: one window over its whole input, which it may read
    `repeats` times over, as after upsampling.
    """

    units: int
    kernel: int = 0
    pool: int = 1
    activation: str = "relu"
    dropout: float = 0.0
    repeats: int = 1


class Sizes(NamedTuple):
    """A layer's rows and columns: of its input and window, after convolving, after pooling."""

    source: tuple[int, int]
    window: tuple[int, int]
    convolved: tuple[int, int]
    pooled: tuple[int, int]
    channels: int
    fan_in: int


# What a kernel knows of a layer. Its `input` is copied into `columns`, a row per position, whose
# product with the weights gives `sums`, and those give `output`. These four are offsets into a
# workspace, per sample; `taps` and `pools` are offsets into `LayerTables.indices`.
_OFFSETS = ("input", "columns", "sums", "output", "weights", "biases", "taps", "pools")
_COUNTS = ("sources", "positions", "pooled", "channels", "fan_in", "units", "activation")
STEP = np.dtype([*((name, np.int64) for name in _OFFSETS + _COUNTS), ("dropout", np.float64)])


class LayerTables(NamedTuple):
    """`indices` holds the source of each tap of each position, and each position's pool."""

    steps: Array
    indices: Array


class Workspace(NamedTuple):
    """A batch's values in every layer, the derivatives by them, and who won each pool."""

    values: Array
    gradients: Array
    winners: Array


@dataclass(frozen=True)
class Network:
    """`shape` is one input's (rows, columns, channels). Its weights are one float32 vector."""

    shape: tuple[int, int, int]
    layers: tuple[NetworkLayer, ...]

    @cached_property
    def sizes(self) -> list[Sizes]:
        rows, columns, channels = self.shape
        found = []
        for layer in self.layers:
            window = (layer.kernel or rows, layer.kernel or columns)
            convolved = (rows - window[0] + 1, columns - window[1] + 1)
            pooled = (-(-convolved[0] // layer.pool), -(-convolved[1] // layer.pool))
            fan_in = math.prod(window) * channels * layer.repeats
            found.append(Sizes((rows, columns), window, convolved, pooled, channels, fan_in))
            (rows, columns), channels = pooled, layer.units
        return found

    @property
    def parameters(self) -> list[int]:
        """The number of weights and biases in each layer."""
        return [(size.fan_in + 1) * layer.units for layer, size in self]

    @property
    def work(self) -> int:
        """Multiplications in one forward pass."""
        return sum(math.prod(size.convolved) * size.fan_in * layer.units for layer, size in self)

    def __iter__(self) -> "zip[tuple[NetworkLayer, Sizes]]":
        return zip(self.layers, self.sizes, strict=True)

    def describe(self) -> str:
        words = []
        for layer in self.layers:
            kind = f"conv {layer.kernel}×{layer.kernel}" if layer.kernel else "dense"
            words.append(f"{kind} {layer.units}")
            words += [f"max pool {layer.pool}×{layer.pool}"] * (layer.pool > 1)
        return ", ".join(words)

    def unpack(self, weights: Array) -> list[tuple[Array, Array]]:
        """Per layer, views of its matrix (window's row, column and channel; unit) and biases."""
        pieces = np.split(weights, np.cumsum(self.parameters)[:-1])
        return [
            (piece[: -layer.units].reshape(-1, layer.units), piece[-layer.units :])
            for layer, piece in zip(self.layers, pieces, strict=True)
        ]

    def initial_weights(self, rng: np.random.Generator) -> Array:
        """Glorot uniform, and zero biases."""
        weights = np.zeros(sum(self.parameters), np.float32)
        for layer, (matrix, _) in zip(self.layers, self.unpack(weights), strict=True):
            limit = math.sqrt(6 / (len(matrix) + layer.units * (layer.kernel or 1) ** 2))
            matrix[:] = rng.uniform(-limit, limit, matrix.shape)
        return weights

    @cached_property
    def tables(self) -> LayerTables:
        steps = np.zeros(len(self.layers), STEP)
        indices: list[Array] = []
        source, free, weights = 0, math.prod(self.shape), 0
        for step, (layer, size) in zip(steps, self, strict=True):
            taps, pools = _taps(layer, size), _pools(layer, size)
            step["sources"], step["channels"] = math.prod(size.source), size.channels
            step["positions"], step["pooled"] = len(pools), math.prod(size.pooled)
            step["fan_in"], step["units"] = size.fan_in, layer.units
            step["activation"], step["dropout"] = ACTIVATIONS.index(layer.activation), layer.dropout
            step["weights"], step["biases"] = weights, weights + size.fan_in * layer.units
            step["taps"] = sum(map(len, indices))
            step["pools"] = step["taps"] + len(taps)
            step["input"] = step["columns"] = source
            if len(taps) > step["sources"]:
                step["columns"], free = free, free + len(pools) * size.fan_in
            step["sums"], step["output"] = free, free + len(pools) * layer.units
            source, weights = step["output"], step["biases"] + layer.units
            free = source + step["pooled"] * layer.units
            indices += [taps, pools]
        return LayerTables(steps, np.concatenate(indices).astype(np.int32))

    def workspace(self, samples: int) -> Workspace:
        size = samples * (self.tables.steps[-1]["output"] + self.layers[-1].units)
        return Workspace(*(np.zeros(size, kind) for kind in (np.float32, np.float32, np.int32)))


def _taps(layer: NetworkLayer, size: Sizes) -> Array:
    places = np.arange(math.prod(size.source)).reshape(size.source)
    windows = np.lib.stride_tricks.sliding_window_view(places, size.window)
    return np.tile(windows.ravel(), layer.repeats)


def _pools(layer: NetworkLayer, size: Sizes) -> Array:
    rows, columns = np.indices(size.convolved) // layer.pool
    return (rows * size.pooled[1] + columns).ravel()
