"""What the guided dialog shows before a run."""

import numpy as np
import pytest
from support.files import write_raster, write_samples

from scorpan.mapping.preview import CovariatePreview, preview_covariates, preview_target


def test_the_histogram_counts_the_samples_that_have_a_value(tmp_path):
    fields = {"clay": ["1,5", "n.d.", "2,5", "9,5"], "kind": ["Peat", "peat ", "sand", ""]}
    samples = write_samples(tmp_path / "samples.csv", range(4), range(4), **fields)
    clay, kind = preview_target(samples, "clay"), preview_target(samples, "kind")
    assert (clay.rows, clay.counts) == (4, [2, 0, 0, 0, 1])
    assert (clay.edges[0], clay.edges[-1]) == (1.5, 9.5)
    assert ([label.lower() for label in kind.labels], kind.counts) == (["peat", "sand"], [2, 1])


def test_each_covariate_shows_the_samples_that_it_would_lose(tmp_path):
    whole = np.random.default_rng(0).random((10, 10))
    holed = np.where(np.arange(10)[:, None] < 2, np.nan, whole)
    layers = [
        write_raster(tmp_path / "flat.tif", np.ones((10, 10))),
        write_raster(tmp_path / "both.tif", [whole, holed], ["whole", "holed"]),
        write_raster(tmp_path / "north.tif", whole[:5]),
    ]
    rows = [0, 1, 2, 3, 6, 7, 8, 20]
    samples = write_samples(tmp_path / "samples.csv", rows, [4] * len(rows))
    assert preview_covariates(layers, samples).covariates == [
        CovariatePreview("whole", ((1, 1),), False, 1),
        CovariatePreview("holed", ((1, 2),), False, 3),
        CovariatePreview("north", ((2, 1),), False, 4),
    ]


def test_the_cells_to_map_are_estimated_inside_the_mask(tmp_path):
    layer = write_raster(tmp_path / "layer.tif", np.random.default_rng(0).random((200, 300)))
    west = np.broadcast_to(np.arange(300) < 90, (200, 300)).astype(np.uint8)
    mask = write_raster(tmp_path / "mask.tif", west)
    assert preview_covariates(layer).cells == 60_000
    assert preview_covariates(layer, mask=mask).cells == pytest.approx(18_000, rel=0.2)
