import io

import numpy as np
import pandas as pd
import pytest
import shapely
from support.files import CRS
from support.sheets import csv_file

from scorpan.core.crs import same_crs
from scorpan.core.errors import ScorpanError
from scorpan.tables.read import read_table

TEXT = (
    'id,lon,lat,soc,use,n\na,9.5,50,"3,5",Crop,1\nb,9.6,50.5,<0.5,crop ,\nc,,,-9999,,3\n'
    "d,9.7,51,2,Grass,4\n"
)


@pytest.mark.parametrize(
    "changed",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.set_index("id"),
        lambda frame: frame.set_axis([7, 7, 3, 1]),
        lambda frame: frame.astype({"use": "category"}),
    ],
)
def test_a_dataframe_reads_like_its_file(tmp_path, changed):
    frame = changed(pd.read_csv(io.StringIO(TEXT)))
    before = frame.copy()
    table, file = read_table(frame), read_table(csv_file(tmp_path, TEXT))
    assert list(table.frame) == list(file.frame)
    assert table.geometry.tolist() == file.geometry.tolist()
    assert table.crs == file.crs
    np.testing.assert_array_equal(table.numbers("soc"), [3.5, 0.25, np.nan, 2])
    np.testing.assert_array_equal(table.numbers("n"), [1, np.nan, 3, 4])
    assert table.classes("use")[0].tolist() == [0, 0, -1, 1]
    pd.testing.assert_frame_equal(frame, before)


def test_a_geodataframe_brings_its_shapes_and_crs():
    geopandas = pytest.importorskip("geopandas")
    shapes = [shapely.Point(1, 2, 3), None, shapely.Point()]
    frame = geopandas.GeoDataFrame({"x": [7, 8, 9], 0: ["a", None, "b"]}, geometry=shapes, crs=CRS)
    table = read_table(frame.rename_geometry("shape"))
    assert table.geometry.tolist() == [shapely.Point(1, 2), None, None]
    assert same_crs(table.crs or "EPSG:4326", CRS)
    assert table.classes("0")[1] == ("a", "b")
    assert frame.geometry[0].has_z


def test_categories_of_numbers_are_classes():
    assert not read_table(pd.DataFrame({"code": pd.Categorical(range(30))})).holds_numbers("code")


@pytest.mark.parametrize(
    "given", [None, 3, [1], {"x": [1]}, np.zeros((2, 2)), pd.Series([1]), b"a"]
)
def test_any_other_object_is_refused(given):
    with pytest.raises(ScorpanError, match="is no table; give a file's path, a pandas DataFrame"):
        read_table(given)
