"""The first paper's training, 5,000 epochs on 103 sites and 34 covariates, and its maps."""

import numpy as np
import peer_networks as peers
from harness import Row, seconds

from scorpan.core.cells import Cells
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.registry import LEARNERS, learner_class

SITES, COVARIATES, EPOCHS = 103, 34, 5000
TORCH_EPOCHS, KERAS_EPOCHS = 50, 15
MAPPED = 200_000


def fit(name, sites=SITES, **settings):
    random = np.random.default_rng(0)
    cells = Cells.from_table(random.normal(size=(sites, COVARIATES)))
    target = Target.ungrouped(3 + cells.values[:, 0] + random.normal(size=sites))
    learner = learner_class(name)
    settings = learner.defaults | {"regularised": False} | settings
    return learner.fit(cells, target, settings, Run(threads=1)), cells, target


def compare(name):
    title = LEARNERS[name].title
    learner, cells, target = fit(name, epochs=1)
    ours = seconds(lambda: fit(name), repeats=2, warm_up=False)
    steps, shape = peers.LITERAL[name], peers.input_shape(name, learner.network)
    work = f"{title}: 5,000 epochs on 103 sites"
    theirs = peers.torch_epoch(steps, shape, cells.values, target.values, 0, TORCH_EPOCHS)
    yield Row(work, ours, f"PyTorch, from {TORCH_EPOCHS} epochs", theirs * EPOCHS, 20)
    model, theirs = peers.keras_epoch(steps, shape, cells.values, target.values, 0, KERAS_EPOCHS)
    yield Row(work, ours, f"Keras, from {KERAS_EPOCHS} epochs", theirs * EPOCHS, 200)

    tile = Cells.from_table(np.random.default_rng(1).normal(size=(COVARIATES, MAPPED)).T)
    inputs = np.ascontiguousarray(tile.values).reshape(MAPPED, *shape)
    ours = seconds(lambda: learner.predict(tile), repeats=2)
    theirs = seconds(lambda: model.predict(inputs, batch_size=2048, verbose=0), repeats=1)
    yield Row(
        f"{title}: map, per cell", ours / MAPPED * 1e9, "Keras", theirs / MAPPED * 1e9, 2, "ns"
    )


def rows(folder):
    peers.use_one_thread()
    for name in ("ed_cnn", "ed_dnn", "cnn", "dnn"):
        yield from compare(name)
