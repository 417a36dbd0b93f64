"""Layers held in memory, and a stack without any."""

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from support.files import CRS, TRANSFORM, write_raster
from support.scene import smooth_field

from scorpan import jobs
from scorpan.core.band import Band
from scorpan.core.cells import Needs
from scorpan.core.errors import ScorpanError
from scorpan.core.grid import Grid
from scorpan.core.run import Run
from scorpan.rasters.cells import sample_cells, tile_cells
from scorpan.rasters.source import ArraySource
from scorpan.rasters.stack import open_bare_stack, open_stack
from scorpan.rasters.survey import survey_map

GRID = Grid(CRS, TRANSFORM, 48, 40)


def test_arrays_are_read_like_files(tmp_path):
    random = np.random.default_rng(0)
    coarse = Grid(CRS, TRANSFORM * Affine.scale(2), 24, 20)
    dem = (100 + np.array([smooth_field(random, (40, 48)) for _ in "ab"])).astype(np.float32)
    dem[0, 3, 4], dem[1, 9, 9] = -9999, np.nan
    layers = {
        "dem": (dem, GRID),
        "rock": (random.choice([2, 7, 30], (5, 6)).repeat(4, 0).repeat(4, 1).astype("u1"), coarse),
        "aspect": (random.uniform(0, 6.28, (20, 24)).astype(np.float32), coarse),
    }
    files = [
        write_raster(tmp_path / f"{name}.tif", values, transform=grid.transform)
        for name, (values, grid) in layers.items()
    ]
    arrays = [ArraySource(values, grid, name) for name, (values, grid) in layers.items()]
    with open_stack(files) as one, open_stack(arrays) as two:
        assert [band.name for band in two.bands] == ["dem_1", "dem_2", "rock", "aspect"]
        assert one.bands == two.bands
        assert one.grid.matches(two.grid)
        assert two.bands[2].categorical
        np.testing.assert_array_equal(one.read(GRID.window, 2), two.read(GRID.window, 2))
    assert dem[0, 3, 4] == -9999


def test_a_masked_array_keeps_its_mask_and_its_band_facts_reach_the_file(tmp_path):
    values = np.ma.masked_equal(np.arange(40 * 48).reshape(40, 48) // 500, 3)
    band = Band("unit", categorical=True, labels={1: "peat"}, credit="© A survey, CC BY 4.0")
    jobs.stack(covariates=ArraySource(values, GRID, "x", [band]), output=tmp_path / "out.tif")
    with open_stack(tmp_path / "out.tif") as stack:
        assert (stack.bands, stack.credits) == ((band,), [band.credit])
        np.testing.assert_array_equal(stack.read(GRID.window)[0], (values * 1.0).filled(np.nan))


@pytest.mark.parametrize(
    "given",
    [
        *(None, 3, [object()], {"dem": 1}, np.zeros((3, 3)), np.array(1.0), b"dem"),
        pd.DataFrame({"dem": [1]}),
        ArraySource(np.zeros((3, 3)), GRID, "dem"),
        ArraySource("text", GRID, "dem"),
    ],
    ids=lambda given: type(given).__name__,
)
def test_other_objects_are_refused(given):
    with pytest.raises(ScorpanError, match=r"is no (raster layer|array)"), open_stack(given):
        pass


def test_a_stack_without_covariates_has_the_cells_of_its_mask():
    keep = np.zeros((40, 48), bool)
    keep[5:20, 10:30] = True
    with open_bare_stack(GRID, ArraySource(keep, GRID, "mask")) as stack:
        assert stack.read(GRID.window, 1).shape == (0, 42, 50)
        cells, valid = tile_cells(stack, GRID.window, stack.inside(GRID.window), Needs(), GRID)
        sampled = sample_cells(stack, *np.nonzero(keep), Needs(), Run(threads=1))
        points = survey_map(stack, Run(threads=1)).cells.xy
    assert np.array_equal(valid, keep)
    assert cells.values.shape == sampled.values.shape == (300, 0)
    assert np.array_equal(cells.xy, sampled.xy)
    assert np.array_equal(cells.xy, points)
    np.testing.assert_allclose(GRID.from_metres(points), GRID.coordinates(*np.nonzero(keep)))
