"""What all fitted networks share: their state, their explanation and their learning curve."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import onnx
import onnxruntime

from ....core.arrays import Array
from ....core.band import Band
from ....core.cells import Cells
from ....core.run import Run
from ....core.state import State, checked, require
from ..base import Attribution, Learner, Operations, Settings, Target
from ..features import Features
from .deep_shap import deep_shap
from .layers import Network
from .scaling import Head, InputScale

REFERENCES = 200
MOST_MEMBERS = 100
_CURVE_POINTS = 200


def draw_references(target: Target, random: np.random.Generator) -> Array:
    """The samples that SHAP compares with: `REFERENCES` of each class, or else in all."""
    strata = target.values if target.classes else np.zeros(len(target))
    drawn = (random.permutation(np.flatnonzero(strata == one)) for one in np.unique(strata))
    return np.sort(np.concatenate([rows[:REFERENCES] for rows in drawn]))


def learning_curve(head: Head, *losses: Any) -> Array:
    """Rows of the epoch, the training loss and any validation loss, in the target's unit.

    A long curve is thinned to means over stretches that grow with the epoch.
    """
    curve = np.array([np.arange(1, len(losses[0]) + 1), *np.multiply(losses, head.sd**2)])
    curve = curve[:, np.isfinite(curve).all(axis=0)]
    count = curve.shape[1]
    if count <= _CURVE_POINTS:
        return curve
    edges = np.unique(np.rint(np.geomspace(1, count + 1, _CURVE_POINTS)).astype(int)) - 1
    return np.add.reduceat(curve, edges[:-1], axis=1) / np.diff(edges)


@dataclass(frozen=True, eq=False)
class NetworkLearner(Learner):
    """The mean of `members`, which are rows of weights. `references` are the network's inputs."""

    features: Features
    scale: InputScale
    head: Head
    network: Network
    members: Array
    references: Array
    curve: Array

    @classmethod
    @abstractmethod
    def _training(
        cls, cells: Cells, target: Target, settings: Settings, run: Run
    ) -> Iterator[Self]:
        """The learner as it stands at each of a few stages of training."""

    @classmethod
    @abstractmethod
    def _restore_network(cls, state: State, columns: int, outputs: int) -> Network: ...

    @abstractmethod
    def inputs(self, cells: Cells) -> Array:
        """The network's input for each cell, as a flat row."""

    @abstractmethod
    def _map_graph(self) -> onnx.ModelProto:
        """A graph from `scaled` inputs to `prediction`."""

    @classmethod
    def fit(cls, cells: Cells, target: Target, settings: Settings, run: Run) -> Self:
        return deque(cls._training(cells, target, settings, run), maxlen=1)[0]

    @classmethod
    def stages(
        cls, cells: Cells, target: Target, held_out: Cells, settings: Settings, run: Run
    ) -> Iterator[Array]:
        for learner in cls._training(cells, target, settings, run):
            yield learner.predict(held_out)

    @cached_property
    def _session(self) -> Any:
        # The tile runner owns the threads, and each call runs on its caller's.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        graph = self._map_graph().SerializeToString()
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def _run(self, scaled: Array) -> Array:
        return self._session.run(None, {"scaled": np.ascontiguousarray(scaled)})[0]

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be sent to another process, which makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def explain(self, cells: Cells, outputs: Array) -> Attribution:
        inputs, features = self.inputs(cells), self.features
        owners = np.resize(features.owners, inputs.shape[1])
        values, baseline = np.zeros((len(cells), features.covariates)), np.zeros(len(cells))
        for weights in self.members:
            baseline += deep_shap(
                self.network, weights, self.head, self.references, inputs, outputs, owners, values
            )
        return Attribution(values / len(self.members), baseline / len(self.members))

    def operations(self, samples: int) -> Operations:
        members, epochs = len(self.members), self.curve[0].max(initial=1)
        forward = members * (100 + 0.01 * self.network.work)
        train = epochs * samples * members * (400 + 0.25 * self.network.work)
        return Operations(
            train, forward, len(self.references) * members * (70 + 0.025 * self.network.work)
        )

    def diagnostics(self) -> State:
        return {
            "layers": self.network.describe(),
            "parameters": sum(self.network.parameters),
            "members": len(self.members),
            "loss": "cross-entropy" if self.head.classes else "mean squared error",
            "curve": dict(
                zip(("epoch", "training", "validation"), self.curve.tolist(), strict=False)
            ),
        }

    def state(self) -> State:
        return {
            "features": self.features.state(),
            "scale": self.scale.state(),
            "head": self.head.state(),
            "members": self.members,
            "references": self.references,
            "curve": self.curve,
        }

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band], outputs: int) -> Self:
        features = Features.restore(state["features"], bands)
        require(not features.sizes, "a network's mean filter")
        head = Head.restore(state["head"], outputs)
        network = cls._restore_network(state, len(features), head.units)
        members = checked(state, "members", np.float32, None, sum(network.parameters))
        references = checked(state, "references", np.float32, None, int(np.prod(network.shape)))
        curve = checked(state, "curve", np.float64, None, None)
        require(0 < len(members) <= MOST_MEMBERS, "the number of networks")
        require(0 < len(references) <= REFERENCES * outputs, "the number of references")
        require(len(curve) in (2, 3), "the learning curve")
        scale = InputScale.restore(state["scale"], len(features))
        return cls(features, scale, head, network, members, references, curve)
