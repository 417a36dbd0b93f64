"""Usage: honest_scores.py [FIELDS [FIRST]]. What the default says of itself, against the truth.

On generated fields: `map_rmse` over the map's true RMSE, and how often 90 % intervals hold single
cells and the totals of a small zone (1 % of the map), a large one (11 %) and the whole.
"""

import sys

import numpy as np
import pandas as pd
from fields import SIDE, make_field, train_on

from scorpan.models.uncertainty.blobs import moments_of
from scorpan.models.uncertainty.totals import ZoneTerms, blocks_per_side, zone_mean

LEVEL = 0.9
ZONES = {"small": (9, 8), "large": (30, 3), "whole": (SIDE, 1)}


def holds_total(model, distribution, cells, truth, side, random):
    """For a square zone at a random place."""
    down, across = np.indices((side, side)).reshape(2, -1)
    top, left = random.integers(0, SIDE - side + 1, 2)
    zone, blocks = (top + down) * SIDE + left + across, blocks_per_side(np.array(side / SIDE))
    block = down * blocks // side * blocks + across * blocks // side
    factor, basis = (each[zone] for each in distribution.loadings)
    moments = moments_of(block, cells.xy[zone] - model.uncertainty.process.origin, factor)[1]
    terms = ZoneTerms(len(zone), distribution.value[zone].sum(), factor @ basis, moments)
    mean = zone_mean(model, model.uncertainty, terms, LEVEL)
    return mean.lower <= truth[zone].mean() <= mean.upper


def row(number):
    field, random = make_field(number), np.random.default_rng(number)
    trained, cells = train_on(field)
    model, scores, truth = trained.model, trained.scores[trained.mapped], field.truth
    distribution = model.distribution(cells)
    lower, upper = distribution.interval(LEVEL)
    true_rmse = np.sqrt(np.mean((truth - distribution.value) ** 2))
    found = {
        "design": field.design,
        "kind": field.kind,
        "rmse": scores["rmse"] / true_rmse,
        "map_rmse": scores["map_rmse"] / true_rmse,
        "cells": np.mean((lower <= truth) & (truth <= upper)),
    }
    for name, (side, count) in ZONES.items():
        held = [holds_total(model, distribution, cells, truth, side, random) for _ in range(count)]
        found[name] = np.mean(held)
    return found


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 280
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 2000
    table = pd.DataFrame(map(row, range(first, first + count)))
    for by in ("design", "kind"):
        print(table.groupby(by).mean(numeric_only=True).round(3), end="\n\n")
    print(table.mean(numeric_only=True).round(3).to_string())
