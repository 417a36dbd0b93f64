"""Outputs are replaced together or not at all, and nothing else is touched."""

import errno
import os
import stat
import sys
import zipfile
from itertools import count
from pathlib import Path

import numpy as np
import openpyxl
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
from support.files import read_bands, write_raster
from support.outputs import contents

from scorpan import jobs
from scorpan.core.errors import ScorpanError
from scorpan.core.runs import write_run
from scorpan.core.staging import Staging
from scorpan.tables.table import Table
from scorpan.tables.write import check_formats, write_table

TABLE = Table.from_rows([{"clay": 12.5}, {"clay": 30.0}])


@pytest.fixture
def dem(tmp_path):
    return write_raster(tmp_path / "dem.tif", np.arange(1200, dtype="f4").reshape(30, 40))


def add_layer(path, name, rows=3):
    points = shapely.to_wkb(shapely.points(np.arange(rows), 50.0))
    options = {"layer": name, "geometry_type": "Point", "crs": "EPSG:4326"}
    pyogrio.raw.write(str(path), points, [np.arange(rows)], ["number"], **options)


def rerun(folder, names, text):
    with write_run(folder, "mapsoil", names, inputs={}, parameters={}) as run:
        for name in names:
            run[name].write_text(text)
            run[name].with_suffix(".qml").write_text(text)


@pytest.mark.parametrize("failure", [OSError(errno.EIO, "I/O error"), KeyboardInterrupt()])
@pytest.mark.parametrize("operation", ["replace", "mkdir"])
def test_a_failure_at_any_step_leaves_the_old_run_whole(tmp_path, monkeypatch, operation, failure):
    real, refused = getattr(os, operation), 0
    for step in count():
        folder, calls = tmp_path / str(step), count()
        rerun(folder, ["map.tif", "clay/map.tif", "lower.tif"], "old")
        (folder / "map.tif.aux.xml").write_text("statistics")
        old = contents(folder)

        def failing(*arguments, calls=calls, step=step):
            if next(calls) == step:
                raise failure
            return real(*arguments)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(os, operation, failing)
                rerun(folder, ["map.tif", "sand/map.tif"], "new")
        except (ScorpanError, KeyboardInterrupt):
            refused += 1
            assert contents(folder) == old, step
        else:
            new = ["map.tif", "map.qml", "sand/map.tif", "sand/map.qml"]
            assert set(contents(folder)) == {"run.json", "sand", *new}
            assert {contents(folder)[name] for name in new} == {b"new"}
        if next(calls) <= step:
            break
    assert refused >= (29 if operation == "replace" else 5)


def test_old_files_that_cannot_be_put_back_are_kept_and_named(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("old")
    real = os.replace

    def nothing_arrives(source, target):
        if source != target and Path(target).parent == tmp_path:
            raise OSError(errno.EIO, "I/O error")
        real(source, target)

    monkeypatch.setattr(os, "replace", nothing_arrives)
    with pytest.raises(ScorpanError, match=r"look at .*\.old"), Staging([tmp_path / "a.csv"]) as s:
        s[tmp_path / "a.csv"].write_text("new")
    assert [path.read_text() for path in tmp_path.rglob("a.csv")] == ["old"]


def test_a_locked_output_is_refused_before_the_work(tmp_path, monkeypatch, dem):
    output = jobs.stack(covariates=[dem], output=tmp_path / "out.tif")["output"]
    old = contents(tmp_path)
    if sys.platform != "win32":  # Only Windows locks a file that is open.

        def locked(source, target):
            raise PermissionError(errno.EACCES, "in use", str(source))

        monkeypatch.setattr(os, "replace", locked)
    with rasterio.open(output), pytest.raises(ScorpanError, match=r"out\.tif' cannot be replaced"):
        Staging([tmp_path / "new/report.html"], rasters=[output]).__enter__()
    assert contents(tmp_path) == old
    monkeypatch.undo()
    jobs.stack(covariates=[dem], output=output)


@pytest.mark.parametrize("name", ["project.gpkg", "map.asc", "map.nc", "map"])
def test_a_raster_is_never_written_under_another_formats_name(tmp_path, dem, name):
    (tmp_path / name).write_text("mine")
    old = contents(tmp_path)
    with pytest.raises(ScorpanError, match="as GeoTIFF"):
        Staging(rasters=[tmp_path / name])
    with pytest.raises(ScorpanError, match="as GeoTIFF"):
        jobs.stack(covariates=[dem], output=tmp_path / name)
    assert contents(tmp_path) == old


@pytest.mark.parametrize("layers", [["fields", "Project"], []])
def test_a_geopackage_keeps_its_other_layers_and_its_raster(tmp_path, dem, layers):
    path = tmp_path / "project.gpkg"
    rasterio.shutil.copy(dem, path, driver="GPKG", RASTER_TABLE="dem")
    for name in layers:
        add_layer(path, name)
    for _ in range(2):
        with Staging([path]) as staging:
            write_table(staging[path], TABLE)
    found = {n: pyogrio.read_info(path, n)["features"] for n in pyogrio.list_layers(path)[:, 0]}
    assert found == dict.fromkeys(layers[:1], 3) | {"project": 2}
    with rasterio.open(path) as raster:
        assert raster.read(1)[29, 39] == 1199
    assert set(contents(tmp_path)) == {"dem.tif", "project.gpkg"}


def test_a_geopackage_with_unsaved_pages_is_not_replaced(tmp_path):
    add_layer(tmp_path / "project.gpkg", "fields")
    (tmp_path / "project.gpkg-wal").write_bytes(b"edits")
    with pytest.raises(ScorpanError, match="is being edited"):
        Staging([tmp_path / "project.gpkg"]).__enter__()


def test_other_files_with_several_layers_or_sheets_are_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    book.create_sheet("lab").append(["b"])
    book.save(tmp_path / "survey.xlsx")
    with pytest.raises(ScorpanError, match="holds Sheet, lab"):
        check_formats(tmp_path / "survey.xlsx")
    for _ in range(2):
        write_table(tmp_path / "own.xlsx", TABLE)


def test_a_tile_of_a_nested_vrt_is_an_input(tmp_path, dem):
    rasterio.shutil.copy(dem, tmp_path / "inner.vrt", driver="VRT")
    outer = (tmp_path / "inner.vrt").read_text().replace("dem.tif", "inner.vrt")
    (tmp_path / "outer.vrt").write_text(outer)
    for name in ("inner.vrt", "outer.vrt"):
        with pytest.raises(ScorpanError, match=f"part of the input '.*{name}'"):
            jobs.stack(covariates=[tmp_path / name], output=dem)


def test_no_file_that_an_input_reads_is_replaced(tmp_path, dem):
    add_layer(tmp_path / "pits.shp", "pits")
    (tmp_path / "a&b.csv").write_text("x,y\n1,2\n")
    (tmp_path / "table.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource relativeToVRT="1">a&amp;b.csv'
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(dem, "dem.tif")
    os.link(dem, tmp_path / "twin.tif")
    for output, source in [
        ("pits.dbf", tmp_path / "pits.shp"),
        ("pits.shp", tmp_path / "pits.dbf"),
        ("pits.shp", f"{tmp_path / 'pits.shp'}|layername=pits"),
        ("a&b.csv", tmp_path / "table.vrt"),
        ("all.zip", f"/vsizip/{tmp_path / 'all.zip'}/dem.tif"),
        ("dem.tif", f"GTIFF_DIR:1:{dem}"),
        ("twin.tif", dem),
    ]:
        with pytest.raises(ScorpanError, match=r"also an input|part of the input"):
            Staging([tmp_path / output], [source])


@pytest.mark.parametrize(
    ("existing", "output"), [(["pits.dbf"], "pits.shp"), (["pits.shp", "pits.dbf"], "pits.dbf")]
)
def test_an_output_never_takes_a_file_of_another_dataset(tmp_path, existing, output):
    for name in existing:
        (tmp_path / name).write_text("mine")
    with pytest.raises(ScorpanError, match="choose another name"):
        Staging([tmp_path / output])


def test_our_style_is_renewed_and_the_users_is_kept(tmp_path, dem):
    output, style = tmp_path / "out.tif", tmp_path / "out.qml"
    classes = write_raster(tmp_path / "unit.tif", np.eye(30, 40, dtype="u1") + 1)
    for source, renderer in [(dem, "pseudocolor"), (classes, "paletted"), (dem, "pseudocolor")]:
        categorical = ["unit"] if source == classes else None
        jobs.stack(covariates=[source], output=output, categorical=categorical)
        assert renderer in style.read_text("utf-8")
    own = "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>\n<qgis version=\"3.44.1\"/>"
    style.write_text(own)
    jobs.stack(covariates=[classes], output=output)
    assert style.read_text() == own
    assert list(read_bands(output)) == ["unit"]


@pytest.mark.parametrize(
    ("number", "said"),
    [
        (errno.ENOSPC, "free some space"),
        (errno.EACCES, "permissions"),
        (errno.ENAMETOOLONG, "shorter path"),
        (errno.EMFILE, ""),
    ],
)
def test_each_failure_has_its_own_cause(tmp_path, number, said):
    output = tmp_path / "new" / "a.csv"
    with pytest.raises(ScorpanError) as refusal, Staging([output]) as staging:
        raise OSError(number, os.strerror(number), str(staging[output]))
    assert str(refusal.value).startswith(f"Cannot write '{output}' ({os.strerror(number)})")
    assert said in str(refusal.value)
    assert ("free some space" in str(refusal.value)) == (number == errno.ENOSPC)
    assert contents(tmp_path) == {}


def test_a_file_in_the_place_of_a_folder_is_named(tmp_path):
    (tmp_path / "maps").touch()
    with pytest.raises(ScorpanError, match="maps' is a file"):
        Staging([tmp_path / "maps/new/a.csv"]).__enter__()


def test_files_are_staged_in_a_folder_with_ordinary_permissions(tmp_path, monkeypatch):
    """On Windows, mode 0o700 becomes an ACL that the outputs would take with them."""
    modes, real = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), real(path, mode)))
    with Staging([tmp_path / "new/a.csv"]):
        pass
    assert set(modes) == {stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO}
