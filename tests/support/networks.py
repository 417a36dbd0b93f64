"""Generated networks and scenes. The reference script and the tests build the same ones."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scorpan.core.band import Band
from scorpan.core.cells import Cells, Needs, Surroundings
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.features import Features
from scorpan.models.learners.networks.descent import Examples
from scorpan.models.learners.networks.layers import Network
from scorpan.models.learners.networks.patch_cnn import PatchCnn, patch_network
from scorpan.models.learners.networks.scaling import Head, InputScale
from scorpan.models.learners.networks.trainer import Trainer
from scorpan.models.learners.registry import learner_class

PYTORCH = Path(__file__).parents[1] / "references" / "networks" / "pytorch.npz"
CELL_NETWORKS = ("dnn", "cnn", "ed_dnn", "ed_cnn", "cnn_2d")
SMALL = {"max_filters": 8, "dense_units": 8}

# The learner, the number of classes, and for the patch CNN its settings.
CASES = {
    "dnn": ("dnn", 2, {}),
    "cnn": ("cnn", 4, {}),
    "ed_dnn": ("ed_dnn", 0, {}),
    "ed_cnn": ("ed_cnn", 0, {}),
    "cnn_2d": ("cnn_2d", 0, {}),
    "patch5": ("patch_cnn", 2, {}),
    "patch3": ("patch_cnn", 0, {"patch_size": 3}),
    "patch9": ("patch_cnn", 3, {"patch_size": 9, "depth": 2, "activation": "elu", "pool": 3}),
    "patch7": ("patch_cnn", 2, {"patch_size": 7, "depth": 2, "activation": "tanh", "pool": 1}),
    "patch21": ("patch_cnn", 0, {"patch_size": 21, "depth": 3}),
}
# Three batches, the last of them short.
EDGES = np.array([0, 32, 64, 71])
# The samples that are explained, and those they are compared with: both more than one block.
EXPLAINED, COMPARED = slice(0, 50), slice(15, 71)


class Case(NamedTuple):
    learner: str
    network: Network
    weights: np.ndarray
    examples: Examples


def make_case(name):
    learner, classes, settings = CASES[name]
    units = classes if classes > 2 else 1
    if learner == "patch_cnn":
        network = patch_network(PatchCnn.defaults | SMALL | settings, 3, units)
    else:
        network = learner_class(learner).layout(5, units)
    random = np.random.default_rng(list(CASES).index(name))
    weights = network.initial_weights(random)
    weights += random.normal(0, 0.1, len(weights)).astype(np.float32)
    inputs = random.normal(size=(EDGES[-1], np.prod(network.shape))).astype(np.float32)
    targets = random.integers(0, classes or 5, len(inputs)).astype(np.float32)
    return Case(learner, network, weights, Examples.plain(inputs, targets, classes))


def case_learner(case):
    """The case as a fitted learner that scales nothing, and its samples as cells."""
    inputs, classes = case.examples.inputs, case.examples.classes
    if case.learner == "patch_cnn":
        size = case.network.shape[0]
        patches = np.pad(inputs.reshape(-1, size, size, 3), [(0, 0), (2, 2), (2, 2), (0, 0)])
        rows = np.arange(len(inputs)) * (size + 4) + size // 2 + 2
        around = Surroundings(np.vstack(patches).transpose(2, 0, 1), rows, rows * 0 + rows[0])
        cells = replace(Cells.from_table(inputs[:, :3]), surroundings=around)
    else:
        cells = Cells.from_table(inputs)
    scale = InputScale(*np.float32([[-99], [99], [0], [1]]).repeat(len(cells.bands), axis=1))
    parts = (Features.fit(cells), scale, Head(classes, -1e9, 1e9), case.network, case.weights[None])
    return learner_class(case.learner)(*parts, inputs[COMPARED], np.zeros((2, 0))), cells


def case_trainer(case, training, dropout=False):
    layers = [layer if dropout else replace(layer, dropout=0) for layer in case.network.layers]
    network, rows = replace(case.network, layers=tuple(layers)), np.arange(EDGES[-1])
    trainer = Trainer(network, case.examples, rows, training, np.random.default_rng(0))
    trainer.weights[:] = case.weights
    return trainer


def fit(name, cells, target, run=None, **settings):
    learner = learner_class(name)
    return learner.fit(cells, target, learner.defaults | settings, run or Run(threads=1))


def scene_cells(image, bands=None, halo=16):
    """Every valid cell of (covariate, row, column), as a tile with nodata all around."""
    image = np.pad(np.float32(image), [(0, 0), (halo, halo), (halo, halo)], constant_values=np.nan)
    rows, columns = np.nonzero(np.isfinite(image).all(axis=0))
    bands = bands or tuple(Band(f"b{index}") for index in range(len(image)))
    around, xy = Surroundings(image, rows, columns), np.column_stack([columns, -rows])
    return Cells.from_image(bands, around, xy, Needs(patch_size=2 * halo + 1))


def mixed_scene(height=24, width=26):
    """Amounts far from zero with a hole, categories, an angle, and a constant."""
    random = np.random.default_rng(0)
    image = np.full((5, height, width), 7.0)
    image[0], image[1] = random.normal(900, 50, image[0].shape), random.normal(size=image[0].shape)
    image[2], image[3] = (
        random.choice([3, 8, 20], image[0].shape),
        random.uniform(0, 360, image[0].shape),
    )
    image[0, 5:12, 8:15] = image[2, 20, 3] = np.nan
    bands = (Band("height"), Band("noise"), Band("soil", categorical=True))
    return scene_cells(image, (*bands, Band("aspect", direction="angle"), Band("constant")))


def mixed_target(cells, classes=0):
    amounts = 1000 + (cells.values[:, 0] - 900) / 25 + 2 * (cells.values[:, 2] == 8)
    if not classes:
        return Target.ungrouped(amounts)
    return Target.ungrouped(np.argsort(np.argsort(amounts)) * classes // len(cells), classes)


def fit_quickly(name, cells, target, run=None, **settings):
    small = SMALL | {"rate": 0.01} if name == "patch_cnn" else {}
    return fit(name, cells, target, run, **{"epochs": 4} | small | settings)
