"""`validate`: any map against independent samples."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support.files import recording, write_raster, write_samples
from support.scene import make_scene

from scorpan import jobs
from scorpan.core.errors import ScorpanError
from scorpan.core.run import Run
from scorpan.models.validation.audit import Audit
from scorpan.rasters.source import RasterSource

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(10, 3, (8, 10)).astype(np.float32)
MEASURED = VALUES.ravel() + RANDOM.normal(0.5, 1, 80)
CODES = RANDOM.integers(1, 4, (8, 10)).astype(np.uint8)
SEEN = np.where(RANDOM.random(80) < 0.7, CODES.ravel(), 2)
WEIGHTS = RANDOM.uniform(1, 9, 80)
NAMES = np.array(["", "clay", "<script>", "sand"])


def scored(folder, values, fields, names=None, labels=None, **options):
    samples = write_samples(folder / "samples.csv", *np.divmod(np.arange(80), 10), **fields)
    source = RasterSource(
        str(write_raster(folder / "map.tif", values, names)), class_labels=labels or {}
    )
    jobs.validate(samples=samples, target="v", map=source, metrics=folder / "m.csv", **options)
    return pd.read_csv(folder / "m.csv").iloc[0]


def test_weighted_scores_of_continuous_values_and_an_interval(tmp_path):
    values, kept = VALUES.copy(), slice(1, None)
    values[0, 0] = np.nan
    ends = write_raster(tmp_path / "ends.tif", [VALUES + 1, VALUES - 1], ["upper", "lower"])
    options = {"weight_field": "w", "interval": ends, "report": tmp_path / "report.html"}
    row = scored(tmp_path, values, {"v": MEASURED, "w": WEIGHTS}, **options)
    pair, weights = (MEASURED[kept], values.ravel()[kept]), WEIGHTS[kept]
    expected = {
        "r2": metrics.r2_score(*pair, sample_weight=weights),
        "rmse": metrics.root_mean_squared_error(*pair, sample_weight=weights),
        "bias": np.average(pair[1] - pair[0], weights=weights),
        "coverage": np.average(np.abs(pair[1] - pair[0]) <= 1, weights=weights),
    }
    for name, value in expected.items():
        assert row[f"{name}_lower"] < row[name] == pytest.approx(value)
        assert row[f"{name}_upper"] > value
    assert row["n"] == 79
    page = options["report"].read_text()
    assert "nodata in the map" in page
    assert "too low on average" in page


def test_limits_match_the_stratified_standard_error():
    random, strata = np.random.default_rng(1), np.arange(120) % 40
    weights = random.uniform(1, 5, 40)[strata]
    errors = random.normal(0, 5, 40)[strata] + random.normal(size=120)
    bias = Audit(weights, weights + errors, (), weights, strata).estimates(Run())["bias"]
    shares = 3 * weights[:40] / weights.sum()
    error = np.sqrt(shares**2 @ errors.reshape(3, 40).var(axis=0, ddof=1) / 3)
    assert (bias.upper - bias.lower) / 2 == pytest.approx(1.96 * error, rel=0.08)


def test_a_perfect_small_audit_is_not_called_certain():
    codes = np.arange(20) % 2
    audit = Audit(codes, codes, ("a", "b"), np.ones(20), np.zeros(20, int))
    assert audit.estimates(Run())["accuracy"] == pytest.approx((1, 0.8389, 1), abs=1e-4)


@pytest.mark.parametrize("field", [SEEN, np.char.upper(NAMES[SEEN])], ids=["codes", "labels"])
def test_classes_are_matched_by_label_or_code(tmp_path, field):
    labels, report = {1: dict(enumerate(NAMES[1:].tolist(), 1))}, tmp_path / "report.html"
    row = scored(tmp_path, CODES, {"v": field}, labels=labels, report=report)
    assert row["accuracy"] == pytest.approx(metrics.accuracy_score(SEEN, CODES.ravel()))
    assert row["kappa"] == pytest.approx(metrics.cohen_kappa_score(SEEN, CODES.ravel()))
    assert "<script>" not in report.read_text().lower()


def test_a_mapped_class_that_no_sample_has_counts_as_wrong(tmp_path):
    row = scored(tmp_path, CODES, {"v": CODES.ravel().clip(1, 2)}, task="classes")
    assert row["accuracy"] == pytest.approx((CODES < 3).mean())


def test_probabilities_are_scored_as_such(tmp_path):
    chance, present = (VALUES / 25).clip(0, 1), MEASURED > 11
    brier = metrics.brier_score_loss(present, chance.ravel())
    words = np.where(present, "present", "absent")
    for values, field, names in (
        (chance, present * 1, None),
        (1 - chance, words, ["absent"]),
        ([chance, 1 - chance], words, ["present", "absent"]),
    ):
        assert scored(tmp_path, values, {"v": field}, names)["brier"] == pytest.approx(brier)


@pytest.mark.parametrize(
    ("values", "fields", "options", "message"),
    [
        (CODES, {"v": NAMES[SEEN]}, {}, "match none of the samples'"),
        (VALUES * np.nan, {"v": MEASURED}, {}, "0 usable samples.*80 nodata in the map"),
        (VALUES, {"v": MEASURED, "w": -WEIGHTS}, {"weight_field": "w"}, "negative in row 2"),
        (VALUES, {"v": MEASURED}, {"interval": "map.tif"}, "is no interval"),
    ],
)
def test_refusals(tmp_path, monkeypatch, values, fields, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ScorpanError, match=message):
        scored(tmp_path, values, fields, **options)
    assert not (tmp_path / "m.csv").exists()


@pytest.mark.parametrize("target", ["carbon", "kind"])
def test_it_says_when_its_samples_made_the_map(tmp_path, target):
    scene = make_scene(tmp_path, (30, 30), 60)
    table = pd.read_csv(scene.samples)
    table[:40].to_csv(tmp_path / "own.csv", index=False)
    run = jobs.mapsoil(
        samples=tmp_path / "own.csv",
        target=target,
        covariates=scene.covariates,
        explain=False,
        output=tmp_path / "run",
        threads=1,
    )
    said, report = [], tmp_path / "report.html"
    for rows in (slice(40, None), slice(30, None)):
        table[rows].to_csv(tmp_path / "new.csv", index=False)
        feedback, messages = recording()
        jobs.validate(
            samples=tmp_path / "new.csv",
            target=target,
            map=run["prediction"],
            metrics=tmp_path / "m.csv",
            report=report,
            feedback=feedback,
        )
        said.append([message[:22] for message in messages if "made the map" in message])
    assert said == [[], ["10 of these 30 samples"]]
    assert "made the map" in report.read_text("utf-8")


def test_of_a_band_per_depth_the_targets_own_is_scored(tmp_path):
    source = write_raster(tmp_path / "clay.tif", [VALUES + 9, VALUES], ["0_5", "5_15"])
    fields = {"clay_5_15": VALUES.ravel() + 1, "clay": MEASURED}
    samples = write_samples(tmp_path / "samples.csv", *np.divmod(np.arange(80), 10), **fields)
    given = {"samples": samples, "map": source, "metrics": tmp_path / "m.csv"}
    jobs.validate(target="clay_5_15", **given)
    assert pd.read_csv(tmp_path / "m.csv")["bias"][0] == pytest.approx(-1, abs=1e-4)
    with pytest.raises(ScorpanError, match="a band per depth"):
        jobs.validate(target="clay", **given)
