"""From sensor points to zones on the command line."""

from support.farm import survey
from support.files import CRS, read_bands
from support.processing import qgis_process

from scorpan.tables.read import read_table


def test_points_become_zones_through_qgis_process(tmp_path):
    points, raster, zones = (tmp_path / name for name in ("points.csv", "map.tif", "zones.shp"))
    survey().assign(deep=lambda rows: 2 * rows["z"]).to_csv(points, index=False)
    options = {"FIELDS": "z;deep", "CRS": CRS, "CELL_SIZE": 5, "THREADS": 1}
    done = qgis_process("interpolate", INPUT=points, OUTPUT=raster, **options)
    assert done.returncode == 0, done.stderr
    assert list(read_bands(raster)) == ["z", "deep"]
    done = qgis_process("managementzones", MAPS=raster, COUNT=3, MIN_AREA=0.2, OUTPUT=zones)
    assert done.returncode == 0, done.stderr
    assert read_table(zones).frame["zone"].tolist() == [1, 2, 3]
