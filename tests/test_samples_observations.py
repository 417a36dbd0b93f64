from functools import partial

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from rasterio.transform import Affine
from support.files import CELL, CRS, NORTH, TRANSFORM, WEST, recording, write_samples

from scorpan.core.crs import parse_crs, reproject
from scorpan.core.errors import ScorpanError
from scorpan.core.grid import Grid
from scorpan.core.limits import LIMITS
from scorpan.samples.observations import read_observations
from scorpan.tables.table import Table
from scorpan.tables.write import write_table

GRID = Grid(parse_crs(CRS).to_wkt(), TRANSFORM, 400, 400)
LOCAL = Grid(None, TRANSFORM, 400, 400)
X, Y = WEST + CELL * np.array([1.5, 2.5, 3.5]), NORTH - CELL * np.array([1.5, 2.5, 3.5])
LON, LAT = reproject(X, Y, CRS, "EPSG:4326")


def observe(folder, values, task="auto", cells=None, **fields):
    cells = np.arange(len(values)) if cells is None else cells
    return read_observations(
        write_samples(folder / "lab.csv", cells, cells, v=values, **fields), "v", task, GRID
    )


def layer(folder, x, y, crs):
    write_table(folder / "lab.gpkg", Table.from_points(x, y, crs, {"v": [0.5, 1.5, 2.5]}))
    return folder / "lab.gpkg"


def sheet(folder, **fields):
    pd.DataFrame({**fields, "v": [0.5, 1.5, 2.5]}).to_csv(folder / "lab.csv", index=False)
    return folder / "lab.csv"


@pytest.mark.parametrize(
    ("make", "grid"),
    [
        (lambda folder: layer(folder, LON, LAT, "EPSG:4326"), GRID),
        (lambda folder: layer(folder, X, Y, None), GRID),
        (lambda folder: layer(folder, X, Y, None), LOCAL),
        (lambda folder: layer(folder, X, Y, CRS), LOCAL),
        (lambda folder: sheet(folder, Lat=LAT, Lon=LON), GRID),
        (lambda folder: sheet(folder, x=LON, y=LAT), GRID),
    ],
)
def test_points_land_in_the_grids_crs(tmp_path, make, grid):
    found = read_observations(make(tmp_path), "v", "auto", grid)
    np.testing.assert_allclose([found.x, found.y], [X, Y], rtol=0, atol=1e-3)
    assert found.reasons.tolist() == ["", "", ""]


@pytest.mark.parametrize(
    ("make", "grid", "message"),
    [
        (lambda folder: layer(folder, LON, LAT, None), GRID, "'lab' has no CRS"),
        (lambda folder: layer(folder, LON, LAT, "EPSG:4326"), LOCAL, "rasters have no CRS"),
        (lambda folder: layer(folder, X + 1e5, Y, CRS), GRID, "All points of 'lab'"),
        (lambda folder: layer(folder, LAT, LON, "EPSG:4326"), GRID, "swapped"),
        (lambda folder: sheet(folder, lon=LAT, lat=LON), GRID, "swapped"),
        (lambda folder: sheet(folder, x=Y, y=X), GRID, "swapped"),
        (lambda folder: sheet(folder, a=X, b=Y), GRID, r"no coordinates among its fields \(a, b"),
    ],
)
def test_points_that_miss_the_grid_are_explained(tmp_path, make, grid, message):
    with pytest.raises(ScorpanError, match=message):
        read_observations(make(tmp_path), "v", "auto", grid)


def test_unusable_rows_get_a_reason(tmp_path):
    found = observe(tmp_path, ["3,5", "n.d.", "1", "2", "<0,1"], cells=[0, 1, 900, np.nan, 4])
    assert found.reasons.tolist() == ["", "empty target", "outside the rasters", "no geometry", ""]
    assert found.values[[0, 4]].tolist() == [3.5, 0.05]
    assert found.labels == ()


def test_multipoints_with_heights_give_a_row_per_point(tmp_path):
    shapes = [shapely.multipoints(np.column_stack([X, Y, X])[:2]), None, shapely.MultiPoint()]
    path = str(tmp_path / "lab.gpkg")
    fields = [np.array([0.5, 1.5, 2.5])]
    pyogrio.raw.write(path, shapely.to_wkb(shapes), fields, ["v"], geometry_type="Unknown", crs=CRS)
    found = read_observations(path, "v", "auto", GRID)
    assert found.values.tolist() == [0.5, 0.5, 1.5, 2.5]
    np.testing.assert_array_equal(found.x, [*X[:2], np.nan, np.nan])


def test_measured_points_work_and_polygons_do_not(tmp_path):
    path = tmp_path / "lab.csv"
    path.write_text(f"WKT,v\nPOINT ZM ({X[0]} {Y[0]} 1 2),0.5\n")
    assert read_observations(path, "v", "auto", GRID).x.tolist() == [X[0]]
    path.write_text(f'WKT,v\n"{shapely.box(0, 0, 1, 1).wkt}",0.5\n')
    with pytest.raises(ScorpanError, match="Polygon in row 2"):
        read_observations(path, "v", "auto", GRID)


@pytest.mark.parametrize(
    ("cells", "task", "values", "labels"),
    [
        (["Gley", " gley ", "Gley", "Na", "NA"], "auto", [0, 0, 0, 1, np.nan], ("Gley", "Na")),
        ([1, 0, None, 1], "auto", [1, 0, np.nan, 1], ("0", "1")),
        ([True, False], "auto", [1, 0], ("False", "True")),
        ([10, 9, 2, -9999], "classes", [2, 1, 0, np.nan], ("2", "9", "10")),
        ([10, 9, 2], "regression", [10, 9, 2], ()),
        ([-1.5, 0.5, -0.2, 1.5, 2.5], "auto", [-1.5, 0.5, -0.2, 1.5, 2.5], ()),
        ([-0.5, -0.5, 0, 0.5, 1], "auto", [-0.5, -0.5, 0, 0.5, 1], ()),
        (["BDL", "< LOD", "BDL", "2.5", "4"], "auto", [1.25, 1.25, 1.25, 2.5, 4], ()),
        (["Sl", "SL", "sL"] * 3, "auto", [1, 0, 2] * 3, ("SL", "Sl", "sL")),
        (list(range(21)), "auto", list(range(21)), ()),
        (["1", "2", "2b"], 2, [0, 1, 2], ("1", "2", "2b")),
    ],
)
def test_the_task_follows_the_field(tmp_path, cells, task, values, labels):
    found = observe(tmp_path, cells, task)
    np.testing.assert_array_equal(found.values, values)
    assert found.labels == labels


@pytest.mark.parametrize(
    ("cells", "task", "message"),
    [
        ([10, 9, 2], "auto", "3 different whole numbers.*set TASK"),
        ([1, 2, 2, 1], "auto", "2 different whole numbers.*set TASK"),
        ([-5, 6.5, -5, 7.25, 31], "auto", "holds -5 in 2 rows.*'below 5'.*TASK"),
        ([-99, 6.5, 6.6, 7.25, 7.1], "auto", "holds -99 in 1 row"),
        (["1.5", "2.5", "trace"], "auto", "'trace' in row 4 is no number"),
        (["1.5 g C/kg", "2.5 g C/kg"], "auto", "looks like measurements"),
        (["Gley", "Podzol"], "regression", "'Gley' in row 2"),
        ([f"c{n}" for n in range(256)], "auto", "256 classes, and the limit is 255"),
    ],
)
def test_a_doubtful_target_is_refused(tmp_path, cells, task, message):
    with pytest.raises(ScorpanError, match=message):
        observe(tmp_path, cells, task)


def test_too_many_samples_are_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "samples", 2)
    with pytest.raises(ScorpanError, match="3 samples, and the limit is 2"):
        observe(tmp_path, [0.5, 1.5, 2.5])


@pytest.mark.parametrize(
    "depths",
    [
        {"top_cm": [0, 10, 0]},
        {"Depth (cm)": ["0-10", "10-30", "0-10"]},
        {"hzdepb": [5, 9, 5]},
        {"Soil depth (cm)": ["0-30", "30-60", "0-30"]},
        {"Stufe": ["0 – 15 cm", "15 – 30 cm", "0 – 15 cm"]},
        {"Layer": ["Topsoil", "Subsoil", "Topsoil"]},
        {"name": ["Ap", "Bt", "Ap"]},
        {"von": [0, 10, 0], "bis": [10, 30, 10]},
    ],
)
def test_horizons_are_sent_to_harmonizedepths(tmp_path, depths):
    with pytest.raises(ScorpanError, match=r"several depths.*row 3.*harmonizedepths"):
        observe(tmp_path, [0.5, 1.5, 2.5], cells=[1, 1, 2], **depths)
    # Replicates at one depth, and sites that each have their own, are no horizons.
    for cells in ([1, 2, 1], [1, 2, 3]):
        assert len(observe(tmp_path, [0.5, 1.5, 2.5], cells=cells, **depths).x) == 3


def test_a_depth_can_be_the_target(tmp_path):
    path = write_samples(tmp_path / "peat.csv", [1, 1], [1, 1], depth=[40.5, 55])
    assert read_observations(path, "depth", "auto", GRID).values.tolist() == [40.5, 55]


@pytest.mark.parametrize(
    ("field", "values", "refused"),
    [
        ("Tiefe", [30, 60] * 4, True),
        ("Layer", [1, 2] * 4, True),
        ("Profundidad (m)", [0.2, 0.4] * 4, True),
        ("z", [15, 45] * 4, True),
        ("code", ["Oberboden", "Unterboden"] * 4, True),
        ("replicate", [1, 2] * 4, False),
        ("replicate", ["A", "B"] * 4, False),
        ("campaign", [2010, 2020] * 4, False),
        ("season", ["2019-2020", "2020-2021"] * 4, False),
        ("Soil depth (cm)", [35, 40, 80, 75, 120, 110, 60, 55], False),
        ("slope", ["0-2", "2-5"] * 4, False),
    ],
)
def test_layers_are_told_from_replicates_by_their_values(tmp_path, field, values, refused):
    read = partial(observe, tmp_path, np.arange(8) + 0.5, cells=np.arange(8) // 2)
    if refused:
        with pytest.raises(ScorpanError, match="several depths at one site"):
            read(**{field: values})
    else:
        assert read(**{field: values}).reasons.tolist() == [""] * 8


def logged(path, task="auto", grid=GRID):
    feedback, log = recording()
    return read_observations(path, "v", task, grid, feedback), "\n".join(log)


def test_doubts_that_the_user_may_overrule_are_named(tmp_path):
    cells, depths = np.arange(5), ["0-30", "30-60", "0-30", "0-30", "0-30"]
    path = write_samples(tmp_path / "a.csv", cells, cells, v=[-5, -5, 6, 7.5, 9], Tiefe=depths)
    found, log = logged(path, "regression")
    assert found.values[0] == -5
    assert "holds -5 in 2 rows" in log
    assert "mixes samples of several depths ('Tiefe': 0-30, 30-60)" in log


def test_many_whole_numbers_that_are_named_as_classes_get_the_question(tmp_path):
    cells = np.arange(30)
    path = write_samples(tmp_path / "a.csv", cells, cells, soil_unit=cells + 100)
    with pytest.raises(ScorpanError, match="30 different whole numbers"):
        read_observations(path, "soil_unit", "auto", GRID)


def test_an_empty_target_keeps_the_reason_that_came_with_it(tmp_path):
    rows = [
        (None, 0, "ends above 30 cm", "ends above 30 cm"),
        (None, 1, "", "empty target"),
        (None, 900, "no density", "outside the rasters"),
        (2.5, 3, "not measured: ph", ""),
        (None, 4, "not measured: ph; horizons overlap: clay, v", "horizons overlap"),
        (1.5, np.nan, "no site has its key", "no site has its key"),
    ]
    values, cells, stated, expected = map(list, zip(*rows, strict=True))
    assert observe(tmp_path, values, cells=cells, reason=stated).reasons.tolist() == expected


def test_eastings_in_the_rasters_crs_are_used_where_degrees_bear_them_out(tmp_path):
    found, log = logged(sheet(tmp_path, x=X, y=Y, lon=LON.round(3), lat=LAT.round(3)))
    assert (found.x.tolist(), found.y.tolist()) == (X.tolist(), Y.tolist())
    assert "elsewhere" not in log
    found, log = logged(sheet(tmp_path, x=X + np.array([0, 900, 0]), y=Y, lon=LON, lat=LAT))
    np.testing.assert_allclose(found.x, X, rtol=0, atol=1e-3)
    assert "in 1 row 'x' and 'y' lie elsewhere, by 900 m" in log
    found, _ = logged(sheet(tmp_path, x=X, y=Y, lon=LON, lat=LAT), grid=LOCAL)
    assert found.x.tolist() == X.tolist()


def test_degrees_are_not_taken_for_metres_beside_a_projections_origin(tmp_path):
    crs = parse_crs("+proj=laea +lat_0=50 +lon_0=9 +datum=WGS84").to_wkt()
    grid = Grid(crs, Affine(250, 0, -50_000, 0, -250, 50_000), 400, 400)
    lon, lat = np.array([8.9, 9.1, 9.2]), np.array([50.1, 49.9, 50.2])
    found, _ = logged(sheet(tmp_path, x=lon, y=lat), grid=grid)
    np.testing.assert_allclose([found.x, found.y], reproject(lon, lat, "EPSG:4326", crs))


def test_layers_with_a_gps_reading_each_are_refused(tmp_path):
    cells = np.repeat(np.arange(0, 24, 2), 2) + np.tile([0, 0.1], 12)
    values = np.arange(24) / 7
    path = write_samples(tmp_path / "a.csv", cells, cells, v=values, depth=["0-30", "30-60"] * 12)
    with pytest.raises(ScorpanError, match="mixes samples of several depths"):
        logged(path)
    classes = ["0-30"] * 12 + ["30-60"] * 12  # The depth of the soil.
    path = write_samples(tmp_path / "a.csv", cells, cells, v=values, depth=classes)
    assert logged(path)[0].reasons.tolist() == [""] * 24


def test_the_words_of_other_laboratories(tmp_path):
    words = ["1.5", "n.b.", "k.A.", "s/d", "sin dato", "#¡DIV/0!", "<LOD (0.2)", "u.B.", "2.5"]
    cells = np.arange(len(words))
    found, _ = logged(write_samples(tmp_path / "a.csv", cells, cells, v=words), "regression")
    np.testing.assert_array_equal(found.values, [1.5, *[np.nan] * 5, 0.1, 0.1, 2.5])
