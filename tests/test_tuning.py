import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import recording, write_raster, write_samples

from scorpan import jobs
from scorpan.core.cells import Cells
from scorpan.core.run import Run
from scorpan.models.learners.base import Range, Target
from scorpan.models.learners.forest.learners import RandomForest
from scorpan.models.tuning.search import loss, tune
from scorpan.models.tuning.surrogate import UnitCube
from scorpan.reports.tuning import tuning_blocks

CELLS, ZEROS = Cells.from_table(np.arange(40.0)[:, None]), Target(np.zeros(40), np.arange(40) // 2)
SPACE = {
    "x": Range(-5, 10),
    "rate": Range(1e-4, 1, log=True),
    "depth": Range(1, 4, whole=True),
    "kind": ("a", "b", "c"),
}
START = {"x": 0.0, "rate": 0.001, "depth": None, "kind": "a", "other": 7}


def bowl(settings):
    """At least 1, which it is at x = 3, rate = 0.02, depth = 2 and kind b."""
    offsets = (
        (settings["x"] - 3) / 4,
        math.log10(settings["rate"] / 0.02),
        (settings["depth"] or 1) - 2,
    )
    return 1 + sum(offset**2 for offset in offsets) + (settings["kind"] != "b")


def learner_with(error, space=SPACE, calls=None):
    """A learner whose squared error falls towards `error(settings)` in three stages."""

    class Known:
        @staticmethod
        def search_space(cells, settings):
            return space

        @staticmethod
        def stages(cells, target, held_out, settings, run):
            for excess in (1.5, 1.1, 1):
                if calls is not None:
                    calls.append((cells, held_out))
                yield np.full((len(held_out), 1), math.sqrt(excess * error(settings)))

    return Known


def test_the_search_beats_random_search_and_stops_hopeless_trials():
    calls, (feedback, messages) = [], recording()
    search = tune(learner_with(bowl, calls=calls), CELLS, ZEROS, START, (), 40, Run(0, 1, feedback))
    cube, random = UnitCube(SPACE), np.random.default_rng(0)
    by_chance = [min(bowl(cube.settings(p)) for p in random.random((40, 4))) for _ in range(100)]
    assert bowl(search.best) < np.percentile(by_chance, 10)
    assert search.best["other"] == 7
    assert search.trials[0].settings == START

    stopped = [trial for trial in search.trials if trial.stopped]
    assert len(calls) == 3 * 40 - 2 * len(stopped)
    assert min(bowl(trial.settings) for trial in stopped) > bowl(search.best)
    assert messages[0].startswith("Tuning Known: trial 1 of 40 done, about ")

    seen, held_out = (set(cells.values[:, 0] // 2) for cells in calls[0])
    assert (len(seen), len(held_out), seen & held_out) == (16, 4, set())


def test_a_forest_is_tuned_alike_on_any_threads_and_fixed_settings_stay():
    values = np.random.default_rng(0).normal(size=(120, 12))
    target, start = Target.ungrouped(values[:, 0] > 0, 2), {**RandomForest.defaults, "trees": 120}
    one, three = (
        tune(RandomForest, Cells.from_table(values), target, start, ["trees"], 12, Run(3, threads))
        for threads in (1, 3)
    )
    assert one == three
    assert {trial.settings["trees"] for trial in one.trials} == {120}
    assert one.best["candidates"] > 6
    assert one.measure == "log-loss"


def test_a_small_space_is_tried_once_and_an_empty_one_not_at_all():
    small = learner_with(bowl, {"depth": SPACE["depth"], "kind": ("a", "b")})
    search = tune(small, CELLS, ZEROS, START | {"depth": 1}, (), 60, Run(0, 1))
    assert len(search.trials) == 8
    assert (search.best["depth"], search.best["kind"]) == (2, "b")
    untuned = tune(small, CELLS, ZEROS, START, ["depth", "kind"], 60, Run(0, 1))
    assert untuned.best == START
    assert tuning_blocks("Known", untuned.diagnostics()) == []


@pytest.mark.parametrize("trials", [1, 2, 3, 14])
def test_trials_that_diverge_are_never_chosen_and_the_report_shows_the_search(trials):
    learner = learner_with(lambda settings: math.nan if settings["x"] > 3 else bowl(settings))
    search = tune(learner, CELLS, ZEROS, START, (), trials, Run(0, 1))
    assert search.best["x"] <= 3
    assert len(search.trials) == trials
    diagnostics = json.loads(json.dumps(search.diagnostics(), allow_nan=False))
    if trials in (1, 14):
        text, picture, table = tuning_blocks("Known", diagnostics)
        assert text.startswith(f"Known: {trials} trial")
        assert b"depth" in picture.svg
        assert table.rows[2][:2] == ["depth", "default"]


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_settings_lie_in_the_space_and_map_back_to_their_point(shares):
    cube = UnitCube(SPACE)
    (point,) = cube.snapped(np.array([shares]))
    np.testing.assert_allclose(cube.point(cube.settings(point)), point, atol=1e-9)


def test_the_loss_is_log_loss_for_classes():
    chances = np.array([[0.8, 0.2], [0.4, 0.6], [0.0, 1.0]])
    expected = -np.log([0.8, 0.6, 1e-3]).mean()
    assert loss(Target.ungrouped([0, 1, 0], 2), chances) == pytest.approx(expected)


def test_a_random_target_scores_chance_with_selection_tuning_rotation_and_duplicates(tmp_path):
    random = np.random.default_rng(0)
    layers = write_raster(tmp_path / "noise.tif", random.normal(size=(12, 50, 50)))
    rows, columns = np.divmod(np.repeat(random.choice(2500, 160, replace=False), 2), 50)
    labels = np.repeat(random.permutation(["acid", "neutral"] * 80), 2)
    written = jobs.train(
        samples=write_samples(tmp_path / "samples.csv", rows, columns, soil=labels),
        target="soil",
        covariates=layers,
        model=tmp_path / "model.scorpan",
        metrics=tmp_path / "metrics.csv",
        recipe="beucher",
        select="on",
        rotate="on",
        trials=3,
        validation="random",
        folds=3,
        trees=40,
        epochs=6,
        patch_size=3,
        threads=1,
    )
    scores = pd.read_csv(written["metrics"], index_col="learner").loc[
        ["rf", "rf_scaled", "patch_cnn"]
    ]
    # Three standard errors at 160 sites. A forest that saw a site's twin scores over 0.8.
    assert (scores.n == 320).all()
    assert scores.accuracy.between(0.38, 0.62).all()
    assert scores.auc.between(0.36, 0.64).all()
