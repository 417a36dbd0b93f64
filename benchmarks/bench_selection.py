"""Covariate selection and tuning beside scikit-learn, and the SEM beside lavaan.

Part of the gain is less work: RFECV drops one covariate at a time and grows all trees in every
fold, and the peer's trials all run to the end.
"""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, seconds
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV

from scorpan.core.band import Band
from scorpan.core.cells import Cells
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.forest.learners import RandomForest
from scorpan.models.learners.sem.learner import StructuralEquationModel
from scorpan.models.tuning.search import tune
from scorpan.models.tuning.selection import select_covariates

SAMPLES, COVARIATES, TREES, TRIALS = 4400, 23, 1000, 60
PEER_TREES = 5
RUN = Run(threads=1)
SEM = Path(__file__).resolve().parents[1] / "tests" / "references" / "sem"


def selection(values, classes):
    cells, target = Cells.from_table(values), Target.ungrouped(classes, 2)
    select_covariates(cells, target, RUN, 1)
    ours = seconds(lambda: select_covariates(cells, target, RUN, TREES), 1, warm_up=False)
    # Two sizes of forest, so that only the cost per tree is extrapolated.
    small, large = (
        seconds(
            lambda n=n: RFECV(RandomForestClassifier(n, random_state=0)).fit(values, classes),
            1,
            False,
        )
        for n in (1, 1 + PEER_TREES)
    )
    work = f"selection, {SAMPLES:,} samples, {COVARIATES} covariates, {TREES:,} trees"
    peer = f"scikit-learn RFECV, extrapolated from {PEER_TREES} trees"
    return Row(work, ours, peer, small + (large - small) * (TREES - 1) / PEER_TREES, 2)


def tuning(values, classes):
    cells, target, found = Cells.from_table(values), Target.ungrouped(classes, 2), []

    def search():
        found.append(tune(RandomForest, cells, target, RandomForest.defaults, (), TRIALS, RUN))

    def per_tree(settings):
        rules = {"max_features": settings["candidates"] or "sqrt"}
        rules["min_samples_split"] = (settings["node_size"] or 1) + 1
        forest, seen = RandomForestClassifier(PEER_TREES, **rules), len(values) * 4 // 5
        return seconds(lambda: forest.fit(values[:seen], classes[:seen]), 1, False) / PEER_TREES

    ours = seconds(search, 1, warm_up=False)
    theirs = sum(trial.settings["trees"] * per_tree(trial.settings) for trial in found[0].trials)
    work = f"tuning a forest, {TRIALS} trials, {len(values):,} samples"
    return Row(
        work,
        ours,
        f"the same trials in scikit-learn, extrapolated from {PEER_TREES} trees",
        theirs,
        2,
    )


def sem():
    frame, text = pd.read_csv(SEM / "samples.csv"), (SEM / "models" / "two_latents.txt").read_text()
    target = Target.ungrouped(frame.pop("carbon"))
    cells = replace(Cells.from_table(frame.to_numpy()), bands=tuple(map(Band, frame)))
    settings = {"structure": text, "target_name": "carbon"}
    ours = seconds(lambda: StructuralEquationModel.fit(cells, target, settings, RUN))
    script = (
        "given <- commandArgs(TRUE); samples <- read.csv(given[1]); model <- readLines(given[2]);"
        "cat(min(replicate(4, system.time(lavaan::fitMeasures(lavaan::sem(model, samples)))[[1]])))"
    )
    command = ["Rscript", "-e", script, SEM / "samples.csv", SEM / "models" / "two_latents.txt"]
    theirs = float(subprocess.run(command, capture_output=True, check=True).stdout)
    return Row(f"SEM with two latent variables, {len(cells)} samples", ours, "R lavaan", theirs, 2)


def rows(folder):
    random = np.random.default_rng(0)
    values = random.normal(size=(SAMPLES, COVARIATES)).astype(np.float32)
    signal = values[:, :12] @ np.linspace(1, 0.2, 12) + values[:, 0] * values[:, 1]
    classes = signal + random.normal(0, 1.5, SAMPLES) > 0
    yield sem()
    yield selection(values, classes)
    yield tuning(values[:1000, :14], classes[:1000])
