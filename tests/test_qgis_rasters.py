"""Formats that only QGIS's own GDAL reads."""

import numpy as np
import pytest
import rasterio
from osgeo import gdal
from qgis.core import QgsProcessing, QgsRasterLayer
from support.files import read_bands, write_raster
from support.processing import run, start_qgis

from scorpan import jobs
from scorpan.core.errors import ScorpanError


@pytest.mark.parametrize("as_layer", [True, False])
def test_a_format_that_rasterio_lacks_is_read_through_qgis(tmp_path, monkeypatch, as_layer):
    start_qgis()
    stored = np.arange(48, dtype=np.int16).reshape(6, 8)
    path = str(tmp_path / "rain.hdf")
    original = str(write_raster(tmp_path / "a.tif", stored, nodata=7))
    gdal.Translate(path, original, format="HDF4Image")
    rasterio_open = rasterio.open

    def without_hdf4(file, *arguments, **options):
        if str(file).endswith(".hdf"):
            raise rasterio.RasterioIOError("not recognized as a supported file format")
        return rasterio_open(file, *arguments, **options)

    monkeypatch.setattr(rasterio, "open", without_hdf4)
    with pytest.raises(ScorpanError, match="cannot be read"):
        jobs.stack(covariates=path, output=tmp_path / "out.tif")
    layer = QgsRasterLayer(path, "rain") if as_layer else path
    written = run("stack", COVARIATES=[layer], OUTPUT=QgsProcessing.TEMPORARY_OUTPUT)["OUTPUT"]
    np.testing.assert_equal(read_bands(written), {"rain": np.where(stored == 7, np.nan, stored)})
