"""The networks of Pittman & Hu (2025), which see one cell's covariates.

In their 1-D networks a site is one row of channels and every kernel has size 1, so a convolution
is a dense layer and pooling changes nothing.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import onnx

from ....core.arrays import Array
from ....core.band import Band
from ....core.cells import Cells
from ....core.run import Run
from ....core.state import State
from ..base import Range, SearchSpace, Settings, Target
from ..features import Features
from ..onnx_graph import Graph
from .descent import Examples
from .fitted import NetworkLearner, draw_references, learning_curve
from .graphs import add_row_networks, add_scaling
from .layers import Network, NetworkLayer
from .scaling import Head, InputScale
from .trainer import BATCH, Trainer, TrainingSettings, generators, train_all

PAPER_EPOCHS = 5000
MEMBERS = 8
_BAG_SHARE = 0.8
# The paper sets no limits, so these are far enough out to leave ordinary predictions alone.
_PAPER_MARGIN = 0.5
_STAGES = (0.25, 0.5, 1.0)
# Cells per call, few enough for the layers' values to stay in the processor's cache.
_VALUES_PER_CALL = 2**17


class CellNetwork(NetworkLearner):
    """`regularised` off is the paper's training. Other settings are `None` if usual."""

    defaults: ClassVar[Settings] = {
        "regularised": True,
        "epochs": None,
        "rate": None,
        "decay": None,
        "noise": None,
    }
    hidden: ClassVar[tuple[NetworkLayer, ...]]

    @classmethod
    def layout(cls, columns: int, outputs: int) -> Network:
        return Network((1, 1, columns), (*cls.hidden, NetworkLayer(outputs, activation="linear")))

    @classmethod
    def search_space(cls, cells: Cells, settings: Settings) -> SearchSpace:
        if not settings["regularised"]:
            epochs = Range(50, 10_000, whole=True, log=True)
            return {"epochs": epochs, "rate": Range(1e-4, 1e-2, log=True)}
        return {
            "rate": Range(1e-3, 3e-2, log=True),
            "decay": Range(0.03, 6.0, log=True),
            "noise": Range(0.0, 0.8),
        }

    @classmethod
    def _training(
        cls, cells: Cells, target: Target, settings: Settings, run: Run
    ) -> Iterator[Self]:
        regularised, count = settings["regularised"], len(cells)
        margin = 0.0 if regularised else _PAPER_MARGIN
        features = Features.fit(cells)
        matrix = features.matrix(cells)
        scale, head = InputScale.fit(matrix.T, margin), Head.fit(target, margin, regularised)
        scale = scale.with_unscaled_indicators(features) if regularised else scale
        inputs = np.ascontiguousarray(scale.apply(matrix))
        examples = Examples.plain(inputs, head.targets(target), target.classes)
        network = cls.layout(len(features), head.units)
        training = _training_settings(settings, network, count)
        random = np.random.default_rng(run.seed)
        references = inputs[draw_references(target, random)]
        bags = _bags(count, random) if regularised else [np.arange(count)]
        trainers = [
            Trainer(network, examples, rows, training, own)
            for rows, own in zip(bags, generators(run.seed, len(bags)), strict=True)
        ]
        for start, end in zip((0.0, *_STAGES), _STAGES, strict=False):
            train_all(trainers, math.ceil(end * training.epochs), run.part(start, end))
            members = np.array([trainer.weights for trainer in trainers])
            curve = learning_curve(head, np.mean([trainer.losses for trainer in trainers], axis=0))
            yield cls(features, scale, head, network, members, references, curve)

    @classmethod
    def _restore_network(cls, state: State, columns: int, outputs: int) -> Network:
        return cls.layout(columns, outputs)

    def inputs(self, cells: Cells) -> Array:
        return self.scale.apply(self.features.matrix(cells))

    def predict(self, cells: Cells) -> Array:
        predictions = np.empty((len(cells), self.head.classes or 1))
        size = max(16, _VALUES_PER_CALL // (64 * self.network.shape[1]))
        for start in range(0, len(cells), size):
            part = slice(start, start + size)
            predictions[part] = self._run(self.inputs(cells.take(part)))
        return predictions

    def _map_graph(self) -> onnx.ModelProto:
        graph = Graph()
        return self._finish(graph, graph.input("scaled", ("cells", len(self.features))))

    def to_onnx(self, bands: Sequence[Band]) -> onnx.ModelProto:
        graph = Graph()
        scaled = add_scaling(graph, graph.features(self.features, bands), self.scale)
        return self._finish(graph, scaled)

    def _finish(self, graph: Graph, scaled: str) -> onnx.ModelProto:
        mean = add_row_networks(graph, scaled, self.network, self.members, self.head)
        return graph.model({"prediction": (mean, ("cells", self.head.classes or 1))})


def _training_settings(settings: Settings, network: Network, samples: int) -> TrainingSettings:
    training = TrainingSettings(PAPER_EPOCHS)
    if settings["regularised"]:
        steps, per_epoch = 25 * math.sqrt(samples), math.ceil(samples / BATCH)
        epochs = max(20, math.ceil(steps / per_epoch))
        training = TrainingSettings(epochs, rate=0.01, annealed=True).penalised(network, samples)
    given = [key for key in ("epochs", "rate", "decay", "noise") if settings[key] is not None]
    return replace(training, **{key: settings[key] for key in given})


def _bags(samples: int, random: np.random.Generator) -> list[Array]:
    return [random.permutation(samples)[: math.ceil(_BAG_SHARE * samples)] for _ in range(MEMBERS)]


class Dnn(CellNetwork):
    hidden = (NetworkLayer(32, dropout=0.25), NetworkLayer(16, dropout=0.25))


class Cnn(CellNetwork):
    hidden = (
        NetworkLayer(32, kernel=1),
        NetworkLayer(32, kernel=1, dropout=0.25),
        NetworkLayer(16, dropout=0.25),
    )


class Cnn2d(Cnn):
    """The CNN's layers on an image of one row, with a column per covariate and one channel."""

    @classmethod
    def layout(cls, columns: int, outputs: int) -> Network:
        return Network((1, columns, 1), super().layout(columns, outputs).layers)


class EdDnn(CellNetwork):
    encoder = (NetworkLayer(32), NetworkLayer(16), NetworkLayer(8))
    hidden = (*encoder, NetworkLayer(32), NetworkLayer(16))


class EdCnn(CellNetwork):
    """The decoder's upsampling gives two equal rows, so the next dense layer reads one twice."""

    encoder = (NetworkLayer(16, kernel=1), NetworkLayer(32, kernel=1), NetworkLayer(8))
    hidden = (
        *encoder,
        NetworkLayer(64),
        NetworkLayer(32, kernel=1),
        NetworkLayer(16, kernel=1),
        NetworkLayer(16, repeats=2),
    )
