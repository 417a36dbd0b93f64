"""Gaps in covariates: filled or kept, and named."""

import pickle

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window
from scipy import ndimage
from support.files import CRS, TRANSFORM, recording

from scorpan.core.band import Band
from scorpan.core.cells import Needs
from scorpan.core.grid import Grid
from scorpan.core.run import Run
from scorpan.rasters import gaps as filling
from scorpan.rasters import survey
from scorpan.rasters.cells import sample_cells, tile_cells
from scorpan.rasters.source import ArraySource
from scorpan.rasters.stack import open_stack

GRID = Grid(CRS, TRANSFORM, 48, 40)
BANDS = [Band("plane"), Band("rock", categorical=True), Band("aspect"), Band("other")]
RUN = Run(threads=1)


def whole(grid=GRID):
    rows, columns = np.indices((grid.height, grid.width))
    angles = np.where((rows + columns) % 2, 350.5, 9.5)
    return np.array(
        [3 * rows - 2 * columns + 0.5, 2 + 5 * (columns > 20), angles, rows + 0.5], "f4"
    )


def opened(values, grid=GRID, **options):
    return open_stack(ArraySource(values, grid, "layers", BANDS), **options)


def test_small_holes_are_interpolated_and_others_stay():
    values = whole()
    values[0, 5:8, 5:8] = values[0, 30, 3:12] = values[1, 10:13, 19:22] = np.nan
    values[2, 20, 20] = np.nan
    small = np.isnan(values)
    values[0, 20:22, 30:35] = values[:3, 35, 40] = np.nan
    with opened(values, gaps="small") as stack:
        found, filled = stack.read_filled(GRID.window)
    assert np.array_equal(filled, small)
    assert np.array_equal(np.isnan(found), np.isnan(values) & ~small)
    np.testing.assert_allclose(found[0][small[0]], whole()[0][small[0]], atol=1e-5)
    assert found[1, 11, 19:22].tolist() == [2, 2, 7]
    assert abs((found[2, 20, 20] + 180) % 360 - 180) < 5
    with opened(values) as stack:
        np.testing.assert_array_equal(stack.read(GRID.window), values)


def test_a_single_covariate_has_its_small_holes_filled_but_not_its_edge():
    plane = whole()[0]
    values = plane.copy()
    values[5:8, 5:8] = values[20:22, 30:35] = values[:2, :2] = np.nan
    expected = values.copy()
    expected[5:8, 5:8] = plane[5:8, 5:8]
    with open_stack(ArraySource(values, GRID, "plane"), gaps="small") as stack:
        np.testing.assert_allclose(stack.read(GRID.window)[0], expected, atol=1e-5)


def test_all_fills_the_area_to_map_with_the_nearest_values():
    values = whole()
    values[:2, :, 30:] = values[:, :4] = np.nan
    expected = whole()
    expected[:2, :, 30:] = expected[:2, :, 29:30]
    with opened(values, gaps="all") as stack:
        found = stack.read(GRID.window)
    assert np.isnan(found[:, :4]).all()
    assert np.array_equal(found[:, 4:], expected[:, 4:])
    mask = ArraySource(np.indices((40, 48))[0] > 1, GRID, "mask")
    with opened(values, gaps="all", mask=mask) as stack:
        found = pickle.loads(pickle.dumps(stack.select([1, 0]))).read(GRID.window)
    assert np.isnan(found[:, :2]).all()
    assert np.array_equal(found[:, 2], expected[[1, 0], 4])


@pytest.fixture(scope="module", params=["small", "all"])
def holed(request):
    values = whole()
    values[np.random.default_rng(0).random(values.shape) < 0.25] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filling, "_MOST_LATTICE_CELLS", 300)
        with opened(values, gaps=request.param) as stack:
            yield stack, stack.read(GRID.window, 3), values, request.param


@given(st.integers(0, 39), st.integers(0, 47), st.integers(1, 20), st.integers(0, 3))
def test_a_filled_cell_has_the_same_bits_in_any_window(holed, top, left, size, halo):
    stack, all_cells, *_ = holed
    part = stack.read(Window(left, top, min(size, 48 - left), min(size, 40 - top)), halo)
    expected = all_cells[:, 3 + top - halo :, 3 + left - halo :][
        :, : part.shape[1], : part.shape[2]
    ]
    np.testing.assert_array_equal(part, expected)


def test_samples_and_tiles_know_their_filled_cells(holed):
    stack, _, values, gaps = holed
    cells, valid = tile_cells(stack, GRID.window, np.ones((40, 48), bool), Needs(), GRID)
    missing = np.isnan(values)
    holes = missing & (missing.sum(axis=0) <= 2)
    labels = [ndimage.label(band, np.ones((3, 3)))[0] for band in holes]
    small = holes & [np.bincount(own.ravel())[own] <= 9 for own in labels]
    expected = (small == missing).all(axis=0) if gaps == "small" else ~missing.all(axis=0)
    assert np.array_equal(valid, expected)
    assert np.array_equal(cells.has_filled_value, missing.any(axis=0)[valid])
    sampled = sample_cells(stack, *np.nonzero(valid), Needs(), RUN)
    assert np.array_equal(sampled.values, cells.values)
    assert np.array_equal(sampled.select([1]).take(slice(9)).filled[:, 0], missing[1][valid][:9])


@pytest.mark.parametrize("most_values", [10**9, 10], ids=["scanned", "sampled"])
def test_the_covariate_that_blanks_the_map_is_named(monkeypatch, most_values):
    monkeypatch.setattr(survey, "_MOST_VALUES_TO_SCAN", most_values)
    grid = Grid(CRS, TRANSFORM * Affine.scale(2), 300, 400)
    values = whole(grid)
    values[:, 300:] = values[0, :, 180:] = values[2, 0, 0] = np.nan
    mask = ArraySource(np.indices((400, 300))[0] >= 100, grid, "mask")
    feedback, log = recording()
    with opened(values, grid, mask=mask) as stack:
        found = survey.survey_map(stack, Run(threads=1, feedback=feedback), Needs(frozenset({3})))
    assert found.gaps == {"plane": pytest.approx(0.4, abs=0.01)}
    assert log[0].startswith("'plane' has no data in 40")
    rows, columns = np.floor(grid.position(*found.cells.xy.T)).astype(int)
    assert 1250 <= len(rows) <= 5000
    assert (rows.min(), rows.max(), columns.max()) == pytest.approx((100, 299, 179), abs=6)
    assert np.array_equal(found.cells.values, values[:, rows, columns].T)
    assert set(found.cells.means) == {3}
