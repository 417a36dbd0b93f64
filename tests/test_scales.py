import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorpan.core.band import Band
from scorpan.core.mean_filters import image_means, window_means


def inner_cells(image, halo):
    rows, columns = np.indices(np.subtract(image.shape, 2 * halo)) + halo
    return rows.ravel(), columns.ravel()


@given(st.integers(0, 1000), st.sampled_from([1e-30, 1e-3, 1.0, 1e6, 1e30]))
def test_means_equal_numpy_and_skip_nodata(seed, scale):
    random = np.random.default_rng(seed)
    image = (random.normal(size=(20, 23)) ** 5 * scale).astype(np.float32)
    image[random.random(image.shape) < 0.2] = np.nan
    rows, columns = inner_cells(image, 3)
    means = window_means(image, Band("a"), [1, 3, 7], rows, columns)
    for half, found in zip([0, 1, 3], means, strict=True):
        expected = [
            np.nanmean(image[r - half : r + half + 1, c - half : c + half + 1], dtype=np.float64)
            if np.isfinite(image[r, c])
            else np.nan
            for r, c in zip(rows, columns, strict=True)
        ]
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-37)


def test_a_mean_has_the_same_bits_wherever_the_tile_starts():
    image = np.random.default_rng(0).lognormal(0, 6, (60, 60)).astype(np.float32)
    rows, columns = inner_cells(image[31:, 27:], 7)
    whole = window_means(image, Band("a"), [15], rows + 31, columns + 27)
    assert np.array_equal(whole, window_means(image[31:, 27:], Band("a"), [15], rows, columns))


def test_angles_average_around_north_and_categories_stay():
    image = np.array([[350, 20, 350], [20, 5, 20], [350, 20, 350]], np.float32)
    centre = inner_cells(image, 1)
    angle = window_means(image, Band("aspect", direction="angle"), [3], *centre)
    assert angle.item() == pytest.approx(5, abs=1e-3)
    assert window_means(image, Band("soil", categorical=True), [3], *centre).item() == 5


@given(st.integers(0, 1000))
def test_cells_may_come_in_any_order(seed):
    random = np.random.default_rng(seed)
    image = random.lognormal(0, 9, (40, 25)).astype(np.float32)
    image[random.random(image.shape) < 0.02] = np.nan
    rows, columns = inner_cells(image, 2)
    some = random.choice(len(rows), 30)
    some = np.sort(some) if seed % 2 else some
    found = window_means(image, Band("a"), [3, 5], rows[some], columns[some])
    whole = image_means(image, Band("a"), [3, 5], 2)
    np.testing.assert_array_equal(found, whole.reshape(2, -1)[:, some])
