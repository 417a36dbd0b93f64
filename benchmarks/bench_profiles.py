"""`mapprofiles` beside a random forest with depth as a covariate, on the same folds of profiles.

Both are scored at the horizons that lie wholly within a held-out profile's predicted intervals.
"""

import logging
from itertools import pairwise

import numpy as np
import pandas as pd
import rasterio
from harness import DATA
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score

from scorpan import jobs
from scorpan.tables.read import read_table

HEADER = ["task", "horizons", "R², Scorpan", "R², forest", "inside the 90 % limits, by depth"]
STANDARD = [0, 5, 15, 30, 60, 100, 200]
SURVEYS = {
    "edgeroi": ["soc", "clay", "ph"],
    "cookfarm": ["bulk_density", "ph"],
    "ebergoetzen": ["sand", "clay"],
}


def rows(folder):
    logging.disable(logging.WARNING)
    scores = []
    for survey, fields in SURVEYS.items():
        covariates = sorted((DATA / survey / "covariates").glob("*.tif"))
        horizons = pd.read_csv(DATA / survey / "horizons.csv")
        # The last interval ends where most profiles do.
        usual_end = horizons.groupby("id")["bottom_cm"].max().quantile(0.4)
        depths = np.unique(np.minimum(STANDARD, usual_end))
        run = jobs.mapprofiles(
            input=DATA / survey / "horizons.csv",
            profile_field="id",
            top_field="top_cm",
            bottom_field="bottom_cm",
            fields=fields,
            depths=depths,
            covariates=covariates,
            output=folder / survey,
            threads=1,
        )
        profiles = read_table(folder / survey / "profiles.gpkg").frame.set_index("id")
        metrics = pd.read_csv(run["metrics"]).query("learner == 'ensemble'")
        horizons = horizons[horizons["id"].map(profiles["fold"]) > 0]
        for field in fields:
            own = horizons[horizons[field].notna() & (horizons["bottom_cm"] <= depths[-1])]
            ours = _at_horizons(own, profiles, field, depths)
            theirs = _forest(own, field, own["id"].map(profiles["fold"]).to_numpy(), covariates)
            scored = np.isfinite(ours)
            scores.append([r2_score(own[field][scored], one[scored]) for one in (ours, theirs)])
            covered = " ".join(f"{c:.0%}" for c in metrics["coverage"][metrics["field"] == field])
            r2 = (f"{one:.3f}" for one in scores[-1])
            yield [f"{survey}, {field}", f"{scored.sum():,}", *r2, covered]
    yield ["mean", "", *(f"{one:.3f}" for one in np.mean(scores, axis=0)), ""]


def _at_horizons(horizons, profiles, field, depths):
    """The mean of the held-out predictions over each horizon."""
    top, bottom, total = horizons["top_cm"], horizons["bottom_cm"], 0
    for upper, lower in pairwise(depths):
        predicted = horizons["id"].map(profiles[f"{field}_{upper:g}_{lower:g}_predicted"])
        length = (bottom.clip(upper=lower) - top.clip(lower=upper)).clip(lower=0)
        total += (predicted * length).where(length > 0, 0)
    return (total / (bottom - top)).to_numpy()


def _forest(horizons, field, fold, covariates):
    columns = [(horizons["top_cm"] + horizons["bottom_cm"]) / 2]
    for path in covariates:
        with rasterio.open(path) as raster:
            rows, across = rasterio.transform.rowcol(raster.transform, horizons["x"], horizons["y"])
            cells = np.clip(rows, 0, raster.height - 1), np.clip(across, 0, raster.width - 1)
            columns.append(raster.read(1, masked=True).astype(float).filled(np.nan)[cells])
    features, predicted = np.column_stack(columns), np.empty(len(horizons))
    for held_out in (fold == number for number in np.unique(fold)):
        forest = RandomForestRegressor(200, max_features=1 / 3, min_samples_leaf=2, random_state=0)
        forest.fit(features[~held_out], horizons[field][~held_out])
        predicted[held_out] = forest.predict(features[held_out])
    return predicted
