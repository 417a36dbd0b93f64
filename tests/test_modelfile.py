import io
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from support.saved_models import all_maps
from support.scene import make_scene

from scorpan import jobs
from scorpan.core.errors import ScorpanError
from scorpan.core.run import Run
from scorpan.models.storage.modelfile import FORMAT_VERSION, load_model
from scorpan.rasters.cells import sample_cells
from scorpan.rasters.stack import open_stack

REFERENCES = Path(__file__).parent / "references" / "models"
SAVED = sorted(REFERENCES.glob("format_*/*.scorpan"))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    scene = make_scene(tmp_path_factory.mktemp("modelfile"), (30, 30), samples=30)
    jobs.train(
        samples=scene.samples,
        target="carbon",
        covariates=scene.covariates,
        learners="sem,rf,ed_cnn,patch_cnn,kriged_trees,gp",
        trees=3,
        epochs=1,
        folds=2,
        model=scene.folder / "m.scorpan",
    )
    return scene


@pytest.fixture(scope="module")
def entries(scene):
    with zipfile.ZipFile(scene.folder / "m.scorpan") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(scene, entries, compression=zipfile.ZIP_STORED):
    path = scene.folder / "changed.scorpan"
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def with_manifest(entries, change):
    manifest = json.loads(entries["model.json"])
    change(manifest)
    return entries | {"model.json": json.dumps(manifest)}


def apply(scene, path):
    """Load a model and run every kernel that reads its arrays."""
    model = load_model(path)
    with open_stack(scene.covariates, bands=model.bands) as stack:
        needs = model.needs(all_members=True)
        cells = sample_cells(stack, scene.rows[:2], scene.columns[:2], needs, Run(threads=1))
    with np.errstate(all="ignore"):
        model.explain(cells)
        return model.predict(cells, all_members=True).value


def test_the_file_holds_only_json_and_arrays_and_may_be_zipped_again(scene, entries):
    assert {name.rpartition(".")[2] for name in entries} == {"json", "npy"}
    again = repack(scene, entries, zipfile.ZIP_DEFLATED)
    assert np.array_equal(apply(scene, again), apply(scene, scene.folder / "m.scorpan"))


def test_every_format_has_its_files():
    assert {path.parent.name for path in SAVED} == {
        f"format_{n + 1}" for n in range(FORMAT_VERSION)
    }


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_released_format_give_the_maps_they_gave(tmp_path, path):
    found = all_maps(path, path.with_name("layers.tif"), tmp_path)
    with np.load(path.with_suffix(".npz")) as expected:
        assert set(found) == set(expected)
        for band, values in found.items():
            if path.parent.name == "format_1" and band.startswith("interval"):
                # Rebuilt from the stored residuals, so they need only be of the same size.
                assert values.mean() == pytest.approx(expected[band].mean(), rel=0.4), band
            else:
                np.testing.assert_allclose(values, expected[band], 1e-3, 1e-4, err_msg=band)


@pytest.mark.parametrize("name", ["amount", "classes"])
def test_format_1_keeps_gaps_and_gets_its_sites_values_back(name):
    model = load_model(REFERENCES / "format_1" / f"{name}.scorpan")
    assert (model.gaps, model.response.title) == ("keep", "")
    assert set(model.site_check.values) == {"height", "wet"}
    with rasterio.open(REFERENCES / "format_1" / "layers.tif") as layers:
        read = np.array(list(layers.sample(model.site_check.xy)))
    np.testing.assert_allclose(np.transpose([*model.site_check.values.values()]), read[:, :2], 1e-4)


def test_a_newer_format_says_to_update(scene, entries):
    newer = with_manifest(entries, lambda manifest: manifest.update(format_version=99, ensemble=0))
    with pytest.raises(ScorpanError, match=r"newer format 99.*update the plugin"):
        load_model(repack(scene, newer))


def test_foreign_and_oversized_files_are_refused(scene, entries):
    pickled, claims_terabytes = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(claims_terabytes, header)
    for changed in (
        {"readme.txt": b"hello"},
        entries | {"model.json": b"[" * 100_000},
        entries | {"arrays/0.npy": pickled.getvalue()},
        entries | {"arrays/0.npy": claims_terabytes.getvalue()},
        entries | {"padding": bytes(100 * 2**20)},
    ):
        with pytest.raises(ScorpanError, match=r"'changed\.scorpan' is damaged or is no Scorpan"):
            load_model(repack(scene, changed, zipfile.ZIP_DEFLATED))
    with pytest.raises(ScorpanError, match="no Scorpan model"):
        load_model(scene.samples)


@given(st.floats(0, 0.999))
def test_a_truncated_file_is_refused(scene, share):
    content = (scene.folder / "m.scorpan").read_bytes()
    (scene.folder / "cut.scorpan").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ScorpanError, match="damaged"):
        load_model(scene.folder / "cut.scorpan")


def places(value):
    """Every (container, key) in a nest of dicts and lists, but only the first items of a list."""
    keys = value if isinstance(value, dict) else range(min(4, len(value)))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


ODD_VALUES = [None, -1, 0, 1, 2, 99, 2**40, 1e308, "", "x", [], [[]], {}, True, {"$number": "nan"}]


def mutated(entries, random):
    if random.random() < 0.5:

        def change(manifest):
            container, key = random.choice([*places(manifest | {"record": {}})])
            container[key] = random.choice(ODD_VALUES)

        return with_manifest(entries, change)
    name = random.choice([name for name in entries if name.endswith(".npy")])
    array = np.load(io.BytesIO(entries[name]))
    kind = random.randrange(4)
    if kind == 0 and array.size:
        odd = random.choice([-1, 0, 1, array.size, 2**31 - 1, 1e38, np.nan])
        with np.errstate(all="ignore"):
            array.flat[random.randrange(array.size)] = np.float64(odd).astype(array.dtype)
    elif kind == 1:
        array = np.atleast_1d(array)[: random.choice([0, 1, -1])]
    else:
        array = np.atleast_1d(array)[::-1] if kind == 2 else array.astype(random.choice("bifd"))
    file = io.BytesIO()
    np.save(file, array)
    return entries | {name: file.getvalue()}


@settings(max_examples=int(os.environ.get("SCORPAN_FUZZ", 100)))
@given(st.integers(0, 2**32))
def test_a_changed_file_is_refused_or_predicts(scene, entries, seed):
    with suppress(ScorpanError):
        assert apply(scene, repack(scene, mutated(entries, Random(seed)))).shape == (2, 1)
