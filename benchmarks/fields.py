"""Generated soil properties whose every cell is known, and samples of them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from scorpan.core.band import Band
from scorpan.core.cells import Cells, Surroundings
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.plan import make_plan
from scorpan.models.recipes import RECIPES
from scorpan.models.response import Response
from scorpan.models.training import train_model
from scorpan.models.validation.folds import make_folds

SIDE, CELL = 90, 30.0
KINDS = ("normal", "skewed", "noisy", "patchy", "smooth", "linear", "unexplained")
DESIGNS = ("transect", "clusters", "grid", "random")
# The noise's standard deviation, where the covariates' effect has one of 1.
_NOISE = {"noisy": (0.8, 1.4), "smooth": (0.02, 0.15)}


class Survey(NamedTuple):
    """`truth` has a value per cell, row by row, and `sampled` indexes it."""

    kind: str
    design: str
    covariates: np.ndarray
    truth: np.ndarray
    sampled: np.ndarray


def make_field(number):
    """Kinds and designs take turns; ranges, shares of variance and sample sizes are drawn."""
    random = np.random.default_rng(number)
    kind, design = KINDS[number % len(KINDS)], DESIGNS[number % len(DESIGNS)]
    count = 3 if kind == "linear" else random.integers(3, 9)
    covariates = np.array([_surface(random, random.uniform(2, 12)) for _ in range(count)])
    a, b, c, *_ = covariates
    trend = a + random.uniform(0, 1.2) * np.sin(1.5 * b) + random.uniform(0, 0.5) * a * c
    if kind == "linear":
        trend = a + 0.7 * b - 0.5 * c
    if kind == "unexplained":
        trend = _surface(random, random.uniform(2, 12))
    hidden = _surface(random, random.uniform(1.5, 14))
    noise = random.normal(size=hidden.shape)
    if kind == "patchy":
        hidden, noise = np.sign(hidden), random.standard_t(4, hidden.shape) / np.sqrt(2)
    noisiness = random.uniform(*_NOISE.get(kind, (0.15, 0.5)))
    z = trend / trend.std() + random.uniform(0.3, 1) * hidden + noisiness * noise
    z = (z - z.mean()) / z.std()
    truth = 40 * np.exp(random.uniform(0.4, 0.8) * z) if kind == "skewed" else 60 + 10 * z
    return Survey(kind, design, covariates, truth.ravel(), _sample(random, design))


def train_default(cells, target, map_cells, learners=()):
    """The default recipe with its default validation."""
    plan = make_plan(RECIPES["best"], Response("y"), learners)
    folds = make_folds("mapping", target, cells.xy, map_cells.xy, 5, 0.3, 0)
    return train_model(cells, target, plan, folds, Run(threads=1), map_cells)


def train_on(field, learners=()):
    """The trained default, and every cell of the map."""
    needs = make_plan(RECIPES["best"], Response("y")).needs
    image = np.pad(field.covariates, [(0, 0), *[(needs.halo,) * 2] * 2], constant_values=np.nan)
    rows, columns = np.divmod(np.arange(SIDE**2), SIDE)
    around = Surroundings(image.astype(np.float32), rows + needs.halo, columns + needs.halo)
    bands = tuple(Band(f"x{number}") for number in range(len(image)))
    cells = Cells.from_image(bands, around, CELL * np.column_stack([columns, -rows]), needs)
    target = Target.ungrouped(field.truth[field.sampled])
    return train_default(
        cells.take(field.sampled), target, cells.take(slice(0, None, 7)), learners
    ), cells


def _surface(random, length):
    """Smooth, or as rough as an exponential covariance; standardised."""
    scales = [length] if random.random() < 0.5 else [length * 1.6, length / 1.6, length / 4]
    size = 2 * SIDE
    layers = [gaussian_filter(random.normal(size=(size, size)), s, mode="wrap") for s in scales]
    surface = sum(layer / layer.std() for layer in layers)[:SIDE, :SIDE]
    return (surface - surface.mean()) / surface.std()


def _sample(random, design):
    """40 to 200 cells: on a line (at most 80), in 4 to 6 clusters, on a square grid or anywhere."""
    count = round(40 * 5 ** random.random())
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    if design == "random":
        return random.choice(SIDE**2, count, replace=False)
    if design == "grid":
        step = round(SIDE / np.sqrt(count))
        return np.flatnonzero((places % step == step // 2).all(axis=1))
    if design == "transect":
        across = np.linspace(*random.uniform(0.1 * SIDE, 0.9 * SIDE, 2), min(count, 80))
        return across.astype(int) * SIDE + np.linspace(2, SIDE - 3, len(across)).astype(int)
    centres = random.uniform(0.08 * SIDE, 0.92 * SIDE, (random.integers(4, 7), 2))
    squares = (((places[:, None] - centres) / random.uniform(1.5, 4)) ** 2).sum(axis=2)
    near = np.exp(-squares / 2).sum(axis=1)
    return random.choice(SIDE**2, count, replace=False, p=near / near.sum())
