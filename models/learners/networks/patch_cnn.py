"""The CNN of Beucher et al. (2022), which sees a square patch around each cell."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
import onnx

from ....core.arrays import Array
from ....core.band import Band
from ....core.cells import Cells, Needs
from ....core.errors import ScorpanError
from ....core.run import Run
from ....core.scales import PAPER_SIZES
from ....core.state import State, require
from ...validation.splits import holdout
from ..base import Range, SearchSpace, Settings, Target
from ..features import Features
from ..onnx_graph import Graph
from .descent import Examples
from .fitted import NetworkLearner, draw_references, learning_curve
from .graphs import CHANNEL_STEP, add_image_network, pad_channels
from .layers import ACTIVATIONS, Network, NetworkLayer
from .patches import REACH, add_preparation, fit_scale, patch_rows, prepare, surroundings_of
from .rotation import Turns
from .scaling import Head
from .trainer import OPTIMISERS, EarlyStopping, Trainer, TrainingSettings, generators, train_all

PATCH_SIZES = tuple(size for size in PAPER_SIZES if size > 1)
LARGEST_PATCH = 63
DEEPEST = 3
MEMBERS = 4
_UNIT_STEP = 8
_INNER_SHARE = 0.2
_STAGE_EPOCHS = (2, 5, 12, sys.maxsize)
_CELLS_PER_CALL = 2304


def patch_network(settings: Settings, columns: int, outputs: int) -> Network:
    """Kernels and pools shrink to the map that is left, so every depth fits every patch size.

    Filters are dropped until a forward pass takes at most `max_work` multiplications.
    """
    size, activation = int(settings["patch_size"]), settings["activation"]
    dense = NetworkLayer(_rounded(settings["dense_units"]), activation=activation)
    for filters in range(_rounded(settings["max_filters"]), 0, -_UNIT_STEP):
        layers, side = [], size
        for _ in range(int(settings["depth"])):
            kernel = min(int(settings["kernel"]), side)
            pool = min(int(settings["pool"]), side - kernel + 1)
            layers.append(
                NetworkLayer(filters, kernel, pool, activation, float(settings["dropout"]))
            )
            side = math.ceil((side - kernel + 1) / pool)
        network = Network(
            (size, size, columns), (*layers, dense, NetworkLayer(outputs, 0, 1, "linear"))
        )
        if network.work <= settings["max_work"]:
            break
    return network


def _rounded(units: float) -> int:
    return max(1, round(units / _UNIT_STEP)) * _UNIT_STEP


class PatchCnn(NetworkLearner):
    """`epochs` is the most that early stopping may take. `max_work` fits the paper's six times.

    `regularised` shares the filters and the work among `MEMBERS` penalised copies, each with an
    inner split of its own.
    """

    defaults: ClassVar[Settings] = {
        "regularised": True,
        "patch_size": 5,
        "depth": 1,
        "max_filters": 448,
        "kernel": 3,
        "pool": 2,
        "dense_units": 64,
        "dropout": 0.15,
        "activation": "relu",
        "optimiser": "adam",
        "rate": 0.001,
        "rotate": True,
        "epochs": 200,
        "max_work": 4_000_000,
    }

    @classmethod
    def needs_to_fit(cls, settings: Settings, tuned: bool) -> Needs:
        size = settings["patch_size"]
        if size not in range(3, LARGEST_PATCH + 1, 2):
            raise ScorpanError(
                f"PATCH_SIZE is {size}; give an odd number of cells from 3 to {LARGEST_PATCH}."
            )
        return Needs(patch_size=max([int(size), *PATCH_SIZES * tuned]) + 2 * REACH)

    @classmethod
    def search_space(cls, cells: Cells, settings: Settings) -> SearchSpace:
        return {
            "patch_size": PATCH_SIZES,
            "depth": Range(1, DEEPEST, whole=True),
            "max_filters": Range(16, 512, whole=True, log=True),
            "kernel": (2, 3, 5),
            "pool": (1, 2, 3),
            "dense_units": Range(16, 256, whole=True, log=True),
            "dropout": Range(0.0, 0.5),
            "activation": ACTIVATIONS[1:],
            "optimiser": tuple(OPTIMISERS),
            "rate": Range(1e-4, 1e-2, log=True),
        }

    @classmethod
    def _training(
        cls, cells: Cells, target: Target, settings: Settings, run: Run
    ) -> Iterator[Self]:
        features, head = Features.fit(cells), Head.fit(target, margin=0.0, standardise=True)
        count = MEMBERS if settings["regularised"] else 1
        share = {key: settings[key] / count for key in ("max_filters", "max_work")}
        network = patch_network({**settings, **share}, len(features), head.units)
        turns = Turns.fit(features, cells.bands, settings["rotate"])
        scale = turns.adapt(fit_scale(cells, features, network.shape[0], run.feedback))
        inputs = patch_rows(cells, features, scale, network.shape[0], run.feedback)
        examples = Examples(inputs, head.targets(target), target.classes, *turns.views(network))
        random = np.random.default_rng(run.seed)
        references = inputs[draw_references(target, random)]
        training = TrainingSettings(
            int(settings["epochs"]), settings["rate"], settings["optimiser"]
        )
        training = training.penalised(network, len(cells)) if settings["regularised"] else training
        copies = []
        for number, own in enumerate(generators(run.seed, count)):
            held = holdout(target, _INNER_SHARE, run.seed + number)
            # Samples that are all one group cannot be split.
            rows = np.flatnonzero(held if held.all() else ~held)
            trainer = Trainer(turns.widen(network), examples, rows, training, own)
            copies.append(EarlyStopping(trainer, np.flatnonzero(held)))
        for stage, epochs in enumerate(_STAGE_EPOCHS):
            part = run.part(stage / len(_STAGE_EPOCHS), (stage + 1) / len(_STAGE_EPOCHS))
            train_all(copies, min(epochs, training.epochs), part)
            members = np.array([turns.fold(network, copy.weights) for copy in copies])
            curve = learning_curve(head, copies[0].trainer.losses, copies[0].losses)
            yield cls(features, scale, head, network, members, references, curve)

    @property
    def size(self) -> int:
        return self.network.shape[0]

    @property
    def needs(self) -> Needs:
        return Needs(patch_size=self.size + 2 * REACH)

    def inputs(self, cells: Cells) -> Array:
        return patch_rows(cells, self.features, self.scale, self.size)

    def predict(self, cells: Cells) -> Array:
        """Cells that lie close together are mapped as one image, and the rest patch by patch."""
        around, halo = surroundings_of(cells), self.needs.halo
        predictions = np.empty((len(cells), self.head.classes or 1))
        scattered = np.zeros(len(cells), bool)
        for block in _blocks(around.rows, around.columns, max(48, 4 * self.size)):
            rows, columns = around.rows[block], around.columns[block]
            top, left, bottom, right = rows.min(), columns.min(), rows.max(), columns.max()
            area = (bottom - top + self.size) * (right - left + self.size)
            if 3 * area > len(block) * self.size**2:
                scattered[block] = True
                continue
            image = around.image[:, top - halo : bottom + halo + 1, left - halo : right + halo + 1]
            predictions[block] = self._map(image[None])[0][:, rows - top, columns - left].T
        rest, step = np.flatnonzero(scattered), max(1, _CELLS_PER_CALL // self.size**2)
        for start in range(0, len(rest), step):
            batch = rest[start : start + step]
            patches = surroundings_of(cells.take(batch)).patches(self.needs.patch_size)
            predictions[batch] = self._map(patches)[:, :, 0, 0]
        return predictions

    def _map(self, images: Array) -> Array:
        return self._run(pad_channels(prepare(images, self.features, self.scale)))

    def _map_graph(self) -> onnx.ModelProto:
        graph, channels = Graph(), len(self.features) + -len(self.features) % CHANNEL_STEP
        return self._finish(graph, graph.input("scaled", ("images", channels, "rows", "columns")))

    def to_onnx(self, bands: Sequence[Band]) -> onnx.ModelProto:
        """Takes images with NaN for nodata, and predicts all but a rim of the metadata's `halo`."""
        graph = Graph()
        graph.metadata |= {"covariates": [band.name for band in bands], "halo": self.needs.halo}
        raw = graph.input("covariates", ("images", len(bands), "rows", "columns"))
        return self._finish(graph, add_preparation(graph, raw, self.features, self.scale))

    def _finish(self, graph: Graph, scaled: str) -> onnx.ModelProto:
        each = [
            add_image_network(graph, scaled, self.network, one, self.head) for one in self.members
        ]
        shape = ("images", self.head.classes or 1, "inner_rows", "inner_columns")
        return graph.model({"prediction": (graph.add("Mean", *each), shape)})

    def state(self) -> State:
        *convolutions, dense, _ = self.network.layers
        first = convolutions[0]
        return super().state() | {
            "layout": {
                "patch_size": self.size,
                "depth": len(convolutions),
                "max_filters": first.units,
                "kernel": first.kernel,
                "pool": first.pool,
                "dense_units": dense.units,
                "activation": dense.activation,
            }
        }

    @classmethod
    def _restore_network(cls, state: State, columns: int, outputs: int) -> Network:
        layout = state["layout"]
        allowed = {
            "patch_size": range(3, LARGEST_PATCH + 1, 2),
            "depth": range(1, DEEPEST + 1),
            "activation": ACTIVATIONS,
        }
        allowed |= dict.fromkeys(("kernel", "pool"), range(1, LARGEST_PATCH + 1))
        allowed |= dict.fromkeys(("max_filters", "dense_units"), range(1, 2**14))
        for key, values in allowed.items():
            require(layout[key] in values, f"the patch CNN's {key}")
        return patch_network({**layout, "dropout": 0, "max_work": math.inf}, columns, outputs)


def _blocks(rows: Array, columns: Array, side: int) -> list[Array]:
    """The cells' numbers, grouped by the square of the image that they lie in."""
    if not len(rows):
        return []
    squares = (rows - rows.min()) // side * (columns.max() + 1) + (columns - columns.min()) // side
    order = np.argsort(squares, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(squares[order])) + 1)
