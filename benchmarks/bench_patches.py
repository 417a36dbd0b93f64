"""The second paper's patch CNN on 14 covariates: training, and mapping a tile."""

import numpy as np
import peer_networks as peers
from harness import Row, seconds

from scorpan.core.band import Band
from scorpan.core.cells import Cells, Surroundings
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.networks.patch_cnn import PatchCnn

COVARIATES, SITES, SIDE = 14, 4400, 256
# An epoch takes the 80 % outside the inner split, in four turns.
EPOCHS, EXAMPLES = 3, SITES * 4 // 5 * 4


def scene():
    """A tile's cells, some of them as sites, and the sites' two classes."""
    needs = PatchCnn.needs_to_fit(PatchCnn.defaults, tuned=False)
    random = np.random.default_rng(0)
    image = random.normal(size=(COVARIATES, *[SIDE + 2 * needs.halo] * 2)).astype(np.float32)
    around = Surroundings(image, *np.indices((SIDE, SIDE)).reshape(2, -1) + needs.halo)
    bands = tuple(Band(f"x{index}") for index in range(COVARIATES))
    tile = Cells.from_image(bands, around, np.zeros((SIDE**2, 2)), needs)
    sites = tile.take(random.choice(len(tile), SITES, replace=False))
    return tile, sites, Target.ungrouped(sites.values[:, 0] > random.normal(size=SITES), 2)


def fit(sites, target, epochs):
    settings = PatchCnn.defaults | {"regularised": False, "epochs": epochs}
    return PatchCnn.fit(sites, target, settings, Run(threads=1))


def rows(folder):
    peers.use_one_thread()
    tile, sites, target = scene()
    learner = fit(sites, target, 1)
    steps, shape = peers.literal_patch_cnn(learner.network), learner.network.shape
    patches = sites.surroundings.patches(learner.size).transpose(0, 2, 3, 1).reshape(SITES, -1)

    # Ours includes preparing the patches and scoring the inner split; the peers' does not.
    ours = seconds(lambda: fit(sites, target, EPOCHS), 2, warm_up=False) / EPOCHS / EXAMPLES * 1e6
    work = "Patch CNN: training, per sample"
    theirs = peers.torch_epoch(steps, shape, patches, target.values, 2, epochs=1)
    yield Row(work, ours, "PyTorch", theirs / SITES * 1e6, 2, "µs")
    model, theirs = peers.keras_epoch(steps, shape, patches, target.values, 2, epochs=2)
    yield Row(work, ours, "Keras", theirs / SITES * 1e6, 2, "µs")

    def map_with_keras():
        patches = tile.surroundings.patches(learner.size).transpose(0, 2, 3, 1)
        model.predict(patches, batch_size=256, verbose=0)

    ours, theirs = seconds(lambda: learner.predict(tile)), seconds(map_with_keras, repeats=1)
    per_cell = 1e6 / len(tile)
    yield Row("Patch CNN: map, per cell", ours * per_cell, "Keras", theirs * per_cell, 4, "µs")
