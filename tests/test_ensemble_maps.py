from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rasterio.transform import from_origin
from scipy.stats import rankdata
from support.files import NORTH, WEST, read_bands, write_raster

from scorpan import jobs
from scorpan.core.errors import ScorpanError
from scorpan.core.run import Run
from scorpan.mapping.disagreement import write_ensemble
from scorpan.rasters import quantiles
from scorpan.rasters.stack import open_stack
from scorpan.reports.ensemble import ensemble_blocks

DPLYR = pd.read_csv(Path(__file__).parent / "references" / "ensemble" / "ntile.csv")
OUTPUTS = ("mean", "spread", "deciles", "decile_spread")


def image(column):
    return DPLYR[column].to_numpy(float).reshape(17, 13)


def run_ensemble(folder, maps, **options):
    written = jobs.ensemble(maps=maps, **{n: folder / f"{n}.tif" for n in OUTPUTS}, **options)
    return {name: read_bands(path) for name, path in written.items()}


def bins_by_sorting(values, bins):
    known = ~np.isnan(values)
    of_rank = np.concatenate(
        [np.full(len(part), at + 1) for at, part in enumerate(np.array_split(values[known], bins))]
    )
    expected = np.zeros(values.shape)
    expected[known] = of_rank[np.floor(rankdata(values[known])).astype(int) - 1]
    return expected


@pytest.mark.parametrize(("bins", "suffix"), [(10, "ten"), (7, "seven")])
def test_bins_equal_dplyr_ntile(tmp_path, bins, suffix):
    maps = [write_raster(tmp_path / f"{name}.tif", image(name)) for name in "abc"]
    found = run_ensemble(tmp_path, maps, quantiles=bins, threads=1)
    for name in "abc":
        np.testing.assert_array_equal(found["deciles"][name], image(f"{name}_{suffix}"))
    np.testing.assert_allclose(found["mean"]["mean"], sum(map(image, "abc")) / 3, rtol=1e-6)
    np.testing.assert_allclose(found["spread"]["spread"], image("spread"), rtol=1e-6)
    if bins == 10:
        spread = found["decile_spread"]["decile_spread"]
        np.testing.assert_allclose(spread, image("decile_spread"), rtol=1e-6)


VALUES = st.floats(-(2.0**100), 2.0**100, width=32) | st.sampled_from(
    [np.nan, 0.0, -0.0, 1, 1 + 2**-23]
)


@given(arrays(np.float32, (2, 5, 7), elements=VALUES), st.integers(2, 40), st.sampled_from([9, 23]))
def test_equal_values_share_the_bin_of_their_middle_rank(tmp_path_factory, values, bins, budget):
    path = write_raster(tmp_path_factory.mktemp("maps") / "maps.tif", values)
    with open_stack(path, as_covariates=False) as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantiles, "_MOST_COUNTERS", 2**budget)
        values = stack.read(stack.grid.window)
        found = quantiles.assign_bins(values, quantiles.quantile_cuts(stack, bins, Run(threads=1)))
    np.testing.assert_array_equal(found, [bins_by_sorting(band, bins) for band in values])


def test_tiles_and_threads_do_not_change_the_result(tmp_path):
    values = np.random.default_rng(0).normal(50, 9, (3, 301, 277)).astype(np.float32)
    values[0], values[1, :130], values[2] = values[0].round(), np.nan, 4
    maps = write_raster(tmp_path / "maps.tif", values, ["rounded", "holes", "flat"])
    one, three = (run_ensemble(tmp_path, maps, threads=threads) for threads in (1, 3))
    np.testing.assert_equal(one, three)
    for found, band in zip(one["deciles"].values(), values, strict=True):
        np.testing.assert_array_equal(np.nan_to_num(found), bins_by_sorting(band, 10))
    assert (one["deciles"]["flat"] == 5).all()
    assert np.isnan(one["decile_spread"]["decile_spread"][:130]).all()


def test_namesakes_on_other_grids_are_members_of_their_own(tmp_path):
    coarse = from_origin(WEST, NORTH, 20, 20)
    maps = [
        write_raster(tmp_path / "ours.tif", np.full((8, 8), 1.0), ["prediction"]),
        write_raster(tmp_path / "theirs.tif", np.full((4, 4), 3.0), ["prediction"], coarse),
    ]
    found = run_ensemble(tmp_path, maps)
    assert list(found["deciles"]) == ["ours_prediction", "theirs_prediction"]
    np.testing.assert_array_equal(found["mean"]["mean"], np.full((8, 8), 2))


def test_refusals(tmp_path):
    one = write_raster(tmp_path / "one.tif", np.eye(4))
    classes = write_raster(tmp_path / "soil.tif", np.eye(4, dtype=np.uint8))
    with rasterio.open(classes, "r+") as raster:
        raster.write_colormap(1, {0: (0, 0, 0), 1: (9, 9, 9)})
    for maps, options, message in (
        ([one], {}, "at least two maps, but only 'one'"),
        ([one, classes], {}, "'soil' holds classes"),
        ([one, one], {"quantiles": 256}, "QUANTILES is 256"),
    ):
        with pytest.raises(ScorpanError, match=message):
            run_ensemble(tmp_path, maps, **options)
    assert not (tmp_path / "mean.tif").exists()


def test_the_report_draws_members_deciles_and_disagreement(tmp_path):
    members = write_raster(tmp_path / "members.tif", [*map(image, "abc")], ["sem", "rf", "own"])
    paths = {name: tmp_path / f"{name}.tif" for name in OUTPUTS[1:]}
    with open_stack(members, as_covariates=False) as stack:
        write_ensemble(stack, paths, Run(threads=1))
    text, *pictures = ensemble_blocks(members, list(paths.values()))
    assert "disagreement between models" in text
    assert len(pictures) == 3
    assert b"Random forest" in pictures[0].svg
