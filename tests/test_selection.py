import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.files import read_bands, write_raster, write_samples

from scorpan import jobs
from scorpan.core.band import Band
from scorpan.core.cells import Cells
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.tuning.selection import elimination_counts, select_covariates
from scorpan.reports.selection import selection_blocks


def table(samples=200, covariates=14, seed=0):
    return np.random.default_rng(seed).normal(size=(samples, covariates))


@pytest.mark.parametrize("classes", [0, 2])
def test_the_covariates_that_matter_are_kept_whatever_the_threads(classes):
    values = table(300)
    signal = values[:, 2] + values[:, 5] + values[:, 11]
    target = Target.ungrouped(signal > 0 if classes else signal, classes)
    one, three = (
        select_covariates(Cells.from_table(values), target, Run(0, threads), 200)
        for threads in (1, 3)
    )
    assert one.diagnostics() == three.diagnostics() == json.loads(json.dumps(one.diagnostics()))
    assert sorted(one.ranking[:3]) == [2, 5, 11]
    assert sorted(one.ranking) == list(range(14))
    assert {2, 5, 11} <= set(one.kept)
    assert len(one.kept) <= 5


def test_the_curve_of_a_random_target_with_duplicated_sites_is_no_better_than_chance():
    sites = np.repeat(np.arange(60), 2)
    values, noise = table(60, 80)[sites], table(60, 1, seed=1)[sites, 0]
    cells = Cells.from_table(values)
    grouped = select_covariates(cells, Target(noise, sites), Run(0, 1), 100)
    assert grouped.errors.mean(axis=0).min() > 0.95 * noise.var()
    leaky = select_covariates(cells, Target.ungrouped(noise), Run(0, 1), 100)
    assert leaky.errors.mean(axis=0).min() < 0.6 * noise.var()


def test_a_layer_of_classes_is_kept_or_dropped_as_one():
    values = table(covariates=5)
    values[:, 3] = np.random.default_rng(1).integers(0, 6, len(values))
    cells = Cells.from_table(values)
    cells = replace(cells, bands=(*cells.bands[:3], Band("soil", categorical=True), cells.bands[4]))
    assert select_covariates(cells, Target.ungrouped(values[:, 3] % 2), Run(0, 1), 50).kept == [3]


def test_with_one_covariate_or_one_group_everything_is_kept():
    values = table(20, 3)
    for cells, target in (
        (Cells.from_table(values[:, :1]), Target.ungrouped(values[:, 0])),
        (Cells.from_table(values), Target(values[:, 0], np.zeros(20, int))),
    ):
        selection = select_covariates(cells, target, Run(0, 1), 20)
        assert selection.kept == list(range(len(cells.bands)))
        assert len(selection_blocks(selection.diagnostics())) == 2


def test_steps_shrink_to_one_covariate_at_a_time():
    assert elimination_counts(23) == [23, 20, 17, 15, *range(13, 0, -1)]
    assert len(elimination_counts(2000)) < 50


def test_the_tool_writes_the_kept_layers_the_ranking_and_a_report(tmp_path):
    random = np.random.default_rng(0)
    images = random.normal(size=(5, 20, 20)).astype(np.float32)
    layers = write_raster(tmp_path / "layers.tif", images, ["a", "<b>", "c", "d", "e"])
    rows, columns = np.divmod(random.choice(400, 150, replace=False), 20)
    carbon = images[1, rows, columns] + 0.6 * images[3, rows, columns]
    written = jobs.selectcovariates(
        samples=write_samples(tmp_path / "samples.csv", rows, columns, carbon=carbon),
        target="carbon",
        covariates=layers,
        output=tmp_path / "kept.tif",
        ranking=tmp_path / "ranking.csv",
        report=tmp_path / "report.html",
        threads=1,
    )
    np.testing.assert_equal(read_bands(written["output"]), {"<b>": images[1], "d": images[3]})
    ranking = pd.read_csv(written["ranking"])
    assert list(ranking.covariate[:2]) == ["<b>", "d"]
    assert list(ranking.kept) == [1, 1, 0, 0, 0]
    page = written["report"].read_text()
    assert "kept 2 of 5 covariates" in page
    assert "&lt;b&gt;" in page
