"""A field with a known pattern, and sensor surveys of it."""

import numpy as np
import pandas as pd

from .files import NORTH, WEST


def pattern(x, y):
    """Waves from 40 to 800 m long, with a mean near 20 and a standard deviation near 2."""
    random = np.random.default_rng(1)
    total = 0
    for length in np.geomspace(40, 800, 40):
        heading, phase = random.uniform(0, 2 * np.pi, 2)
        along = (x - WEST) * np.cos(heading) + (y - NORTH) * np.sin(heading)
        total = total + np.sqrt(length / 1300) * np.cos(2 * np.pi * along / length + phase)
    return 20 + total


def survey(tracks=30, readings=150, side=300, noise=0.5, offsets=0.0):
    """x, y and z of passes up and down a square. Each pass errs by its own normal offset."""
    random = np.random.default_rng(0)
    track, step = np.divmod(np.arange(tracks * readings), readings)
    along = np.where(track % 2, step, readings - 1 - step)
    x = WEST + (track + 0.5) * side / tracks + random.normal(0, 0.2, len(track))
    y = NORTH - (along + 0.5) * side / readings + random.normal(0, 0.2, len(track))
    errors = random.normal(0, noise, len(x)) + random.normal(0, offsets, tracks)[track]
    return pd.DataFrame({"x": x, "y": y, "z": pattern(x, y) + errors}).round(4)
