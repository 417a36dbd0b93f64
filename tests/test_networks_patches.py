import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support.files import read_bands, write_raster, write_samples
from support.networks import SMALL, fit, fit_quickly, mixed_scene, mixed_target, scene_cells

from scorpan.core.band import Band
from scorpan.core.errors import ScorpanError
from scorpan.core.feedback import LOGGED
from scorpan.jobs.predict import predict
from scorpan.jobs.train import train
from scorpan.models.learners.base import Target
from scorpan.models.learners.features import Features
from scorpan.models.learners.networks import patch_cnn
from scorpan.models.learners.networks.passes import forward
from scorpan.models.learners.networks.patch_cnn import PATCH_SIZES, PatchCnn, patch_network
from scorpan.models.learners.networks.patches import fit_scale, patch_rows
from scorpan.models.learners.networks.rotation import Turns
from scorpan.models.storage.modelfile import load_model


def patch_by_patch(learner, cells):
    inputs = patch_rows(cells, learner.features, learner.scale, learner.size)
    return learner.head.predict(
        learner.head.scores(sums(learner.network, learner.members[0], inputs))
    )


def sums(network, weights, inputs):
    space = network.workspace(len(inputs))
    space.values[: inputs.size] = inputs.ravel()
    return forward(network.tables, weights, space, len(inputs), 0)


def assert_the_map_equals_the_patches(**settings):
    cells, few = mixed_scene(22, 53), slice(0, None, 29)
    target = mixed_target(cells, 3).take(few)
    learner = fit_quickly(
        "patch_cnn", cells.take(few), target, epochs=1, regularised=False, **settings
    )
    mapped = learner.predict(cells)
    assert mapped.std(axis=0).max() > 1e-4
    np.testing.assert_allclose(mapped, patch_by_patch(learner, cells), 0, 3e-6)
    assert np.array_equal(learner.predict(cells.take(slice(3, None, 401))), mapped[3::401])


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("size", PATCH_SIZES)
def test_the_tile_graph_equals_patch_by_patch_at_every_cell(size, depth):
    assert_the_map_equals_the_patches(patch_size=size, depth=depth, activation="elu")


@given(
    st.sampled_from([3, 5, 7, 9, 11, 15]), st.integers(1, 3), st.integers(1, 5), st.integers(1, 4)
)
def test_the_tile_graph_is_right_for_any_kernel_and_pool(size, depth, kernel, pool):
    settings = {"patch_size": size, "depth": depth, "kernel": kernel, "pool": pool}
    assert_the_map_equals_the_patches(**settings, activation="tanh")


def test_the_default_is_the_papers_network_and_larger_ones_are_narrowed():
    network = patch_network(PatchCnn.defaults, 14, 1)
    assert network.parameters == [(9 * 14 + 1) * 448, (2 * 2 * 448 + 1) * 64, 65]
    large = patch_network(PatchCnn.defaults | {"patch_size": 29, "depth": 3}, 14, 1)
    assert 2_000_000 < large.work <= 4_000_000


def test_gaps_are_filled_from_valid_neighbours_then_with_the_mean():
    image = np.full((1, 3, 12), np.nan)
    image[0, 1, :2], image[0, 1, 11] = (10, 20), 60
    cells = scene_cells(image)
    features = Features.fit(cells)
    scale = fit_scale(cells, features, 1, LOGGED)
    patch = patch_rows(cells, features, scale, 9)[1].reshape(9, 9) / scale.factor + scale.centre
    np.testing.assert_allclose(patch[4], [30, 10, 15, 10, 20, 15, 20, 30, 30], 1e-6)


def test_the_exported_graph_takes_raw_images_with_gaps():
    cells = mixed_scene()
    learner = fit_quickly("patch_cnn", cells, mixed_target(cells, 2), patch_size=9, depth=2)
    model, around, halo = learner.to_onnx(cells.bands), cells.surroundings, learner.needs.halo
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    found = session.run(["prediction"], {"covariates": around.image[None]})[0]
    found = found[0][:, around.rows - halo, around.columns - halo].T
    np.testing.assert_allclose(found, learner.predict(cells), 0, 3e-6)


def terrain(dem):
    """The DEM with the directions of its slopes, one of them without a partner."""
    north, west = np.gradient(dem)
    aspect = np.arctan2(-west, north)
    bands = (
        Band("dem"),
        Band("Eastness 30 m", direction="east"),
        Band("aspect", direction="angle"),
        Band("Northness 30 m", direction="north"),
        Band("northness_coarse", direction="north"),
    )
    layers = [dem, np.sin(aspect), np.degrees(aspect) % 360, np.cos(aspect), np.cos(aspect)]
    return scene_cells(layers, bands)


def test_a_turned_patch_is_that_of_the_turned_landscape_and_keeps_its_compass():
    dem = np.random.default_rng(0).normal(size=(9, 9))
    cells = terrain(dem)
    features = Features.fit(cells)
    turns = Turns.fit(features, cells.bands, rotate=True)
    scale = turns.adapt(fit_scale(cells, features, 5, LOGGED))
    network = patch_network(PatchCnn.defaults | SMALL, len(features), 1)
    assert sorted(turns.pairs.tolist()) == [[3, 2], [4, 1]]
    centre = patch_rows(cells, features, scale, 5)[40]
    for turn, (sources, signs) in enumerate(zip(*turns.views(network), strict=True)):
        view = (centre[sources] * signs).reshape(5, 5, -1)
        turned = patch_rows(terrain(np.rot90(dem, turn)), features, scale, 5)[40].reshape(5, 5, -1)
        np.testing.assert_allclose(view[..., 6:], turned[..., turns.pairs.ravel()], 0, 1e-5)
        assert np.array_equal(view[..., :6], np.rot90(centre.reshape(5, 5, -1), turn))
    wide = turns.widen(network)
    weights = wide.initial_weights(np.random.default_rng(0))
    unturned = centre[turns.views(network)[0][:1]]
    folded = sums(network, turns.fold(network, weights), centre[None])
    assert folded == pytest.approx(sums(wide, weights, unturned), abs=1e-6)


def test_with_rotation_a_north_facing_effect_is_still_learned():
    cells = terrain(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 40)), 2))
    target, known = Target.ungrouped(cells.values[:, 3] > 0, 2), slice(0, None, 5)
    cells = cells.select([0, 2])
    learner = fit("patch_cnn", cells.take(known), target.take(known), max_filters=32, epochs=30)
    assert np.mean(learner.predict(cells).argmax(axis=1) == target.values) > 0.9


def test_on_local_roughness_the_patch_cnn_beats_the_forest_on_single_cells():
    random = np.random.default_rng(0)
    region, relief = (ndimage.gaussian_filter(random.normal(size=(90, 90)), 5) for _ in "ab")
    rough = region > np.median(region)
    layer = relief / relief.std() + rough * random.normal(0, 0.4, rough.shape)
    cells = scene_cells([layer, random.normal(size=rough.shape)])
    target = Target.ungrouped(rough.ravel(), 2)
    known, new = random.choice(90 * 55, 800, replace=False), np.arange(90 * 60, 90 * 90)
    cnn, forest = (
        fit(name, cells.take(known), target.take(known), **settings).predict(cells.take(new))
        for name, settings in (("patch_cnn", {"max_filters": 64}), ("rf", {"trees": 100}))
    )
    scores = [np.mean(shares.argmax(axis=1) == target.values[new]) for shares in (cnn, forest)]
    assert scores[0] > 0.85 > 0.65 > scores[1]


def test_early_stopping_watches_whole_groups_and_keeps_the_best_epoch(monkeypatch):
    # Every site twice, with a random class: a split site would reward memorising it.
    random = np.random.default_rng(0)
    sites = np.repeat(random.choice(900, 200, replace=False), 2)
    cells = scene_cells(random.normal(size=(3, 30, 30))).take(sites)
    target, watched = Target(random.integers(0, 2, 900)[sites], sites, 2), []
    original = patch_cnn.holdout
    monkeypatch.setattr(patch_cnn, "holdout", lambda *a: watched.append(original(*a)) or watched[0])
    learner = fit("patch_cnn", cells, target, max_filters=64, regularised=False)
    losses = learner.diagnostics()["curve"]["validation"]
    assert len(losses) < 30
    assert 0.62 < min(losses) < losses[-1]
    chances = learner.predict(cells)[np.arange(400), target.values][watched[0]]
    assert -np.log(chances).mean() == pytest.approx(min(losses), rel=1e-4)


def test_a_diverging_trial_still_predicts_numbers():
    cells = mixed_scene()
    learner = fit_quickly("patch_cnn", cells, mixed_target(cells), optimiser="sgd", rate=1e4)
    restored = PatchCnn.restore(learner.state(), cells.bands, 1)
    assert np.isfinite(restored.predict(cells)).all()


@pytest.mark.parametrize("size", [4, 1, -3, 65])
def test_an_impossible_patch_size_is_refused(size):
    with pytest.raises(ScorpanError, match=f"PATCH_SIZE is {size}; give an odd number"):
        PatchCnn.needs_to_fit(PatchCnn.defaults | {"patch_size": size}, tuned=False)


def test_a_saved_model_maps_every_valid_cell_without_seams_whatever_the_tiles(tmp_path):
    random = np.random.default_rng(0)
    image = ndimage.gaussian_filter(random.normal(size=(2, 150, 170)), (0, 2, 2)).astype(np.float32)
    image[0, 60:70, 55:75] = np.nan
    rows, columns = random.integers(0, 60, 150), random.integers(0, 170, 150)
    layers = [write_raster(tmp_path / "layers.tif", image, ["b0", "b1"])]
    samples = write_samples(tmp_path / "sites.csv", rows, columns, ph=7 + image[1, rows, columns])
    model = tmp_path / "model.scorpan"
    options = {"learners": ["patch_cnn"], "validation": "holdout", "patch_size": 7, "epochs": 2}
    train(samples=samples, target="ph", covariates=layers, model=model, **options)
    inside = np.zeros(image.shape[1:], np.uint8)
    inside[::7, 30:90] = 1
    maps = []
    for index, mask in enumerate([None, write_raster(tmp_path / "mask.tif", inside, nodata=0)]):
        output = tmp_path / f"map{index}.tif"
        predict(model=model, covariates=layers, output=output, mask=mask, threads=1 + index)
        maps.append(read_bands(output)["prediction"])
    valid = np.isfinite(image[0])
    assert np.array_equal(np.isfinite(maps[0]), valid)
    learner = load_model(model).ensemble.members["patch_cnn"]
    np.testing.assert_allclose(maps[0][valid], learner.predict(scene_cells(image))[:, 0], 1e-7)
    assert np.array_equal(maps[1], np.where(inside, maps[0], np.nan), equal_nan=True)
