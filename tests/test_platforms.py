"""The sample data gives the same map everywhere, from a folder with an awkward name.

`make test-windows` and `make test-oldest` set SCORPAN_REFERENCE to the output of `make demo`.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from support.files import read_bands
from support.outputs import contents

import scorpan
from scorpan import jobs
from scorpan.core.errors import ScorpanError

REFERENCE = os.environ.get("SCORPAN_REFERENCE")
pytestmark = pytest.mark.skipif(not REFERENCE, reason="part of make test-windows and test-oldest")


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meuse") / "Почвы и 土壌 ő"
    shutil.copytree(Path(scorpan.__file__).parent / "resources/meuse", folder)
    arguments = {"samples": folder / "samples.gpkg", "target": "om", "unit": "%"}
    arguments |= {"covariates": sorted(folder.glob("covariates/*.tif")), "output": folder / "карта"}
    jobs.mapsoil(**arguments)
    return arguments


def test_the_same_files_are_written(arguments):
    names = {name for name in contents(Path(REFERENCE)) if not name.endswith(".aux.xml")}
    assert names <= set(contents(arguments["output"]))


@pytest.mark.parametrize("name", ["prediction.tif", "interval.tif", "shap.tif"])
def test_the_maps_equal_those_of_the_development_environment(arguments, name):
    found, expected = read_bands(arguments["output"] / name), read_bands(Path(REFERENCE, name))
    assert list(found) == list(expected)
    for band, values in expected.items():
        assert np.array_equal(np.isnan(found[band]), np.isnan(values))
        difference = np.abs(found[band] - values)  # In per cent of organic matter.
        if os.environ.get("NUMBA_CPU_NAME") == "generic":
            # Other rounding moves a few of the trees' cuts. The map's own error is about 2.
            assert np.nanmean(difference) < 0.1, band
        else:
            assert np.nanmax(difference) < 0.001, band


@pytest.mark.skipif(os.name != "nt", reason="only Windows locks a file that is open")
def test_a_rerun_onto_an_open_map_is_refused_and_works_once_it_is_closed(arguments):
    folder, other = arguments["output"], {"target": "zinc", "explain": False}
    old = contents(folder)
    with (
        rasterio.open(folder / "prediction.tif"),
        pytest.raises(ScorpanError, match=r"prediction\.tif' cannot be replaced"),
    ):
        jobs.mapsoil(**arguments | other)
    assert contents(folder) == old
    jobs.mapsoil(**arguments | other)
    assert contents(folder)["prediction.tif"] != old["prediction.tif"]
    assert not (folder / "shap.tif").exists()
