import base64
import html
import re

import numpy as np
import pandas as pd
from support.files import CELL, CRS, NORTH, TRANSFORM, WEST, write_raster
from support.sheets import frame_of

from scorpan import jobs
from scorpan.core.crs import parse_crs
from scorpan.core.grid import Grid
from scorpan.reports.left_out import left_out_blocks
from scorpan.reports.page import Caution

GRID = Grid(parse_crs(CRS).to_wkt(), TRANSFORM, 100, 60)


def blocks(reasons, columns):
    x = WEST + CELL * np.array(columns, float)
    return left_out_blocks(np.array(reasons, object), x, np.full(len(x), NORTH - 30 * CELL), GRID)


def test_reasons_are_counted_and_mapped():
    reasons = ["", "", "", "ends at 22 cm", "ends at 22 cm", "outside", "outside", "no geometry"]
    text, table, caution, picture = blocks(reasons, [1, 2, 3, 4, 5, 120, 9000, np.nan])
    assert text == "5 of 8 rows had to be left out."
    assert table.rows == [("ends at 22 cm", 2, 25), ("outside", 2, 25), ("no geometry", 1, 12.5)]
    assert caution.text.startswith("40% of the samples in the area")
    assert "Not shown: 2 rows" in picture.caption
    for entry in (b"used (3)", b"ends at 22 cm (2)", b"outside (1)"):
        assert entry in picture.svg


def test_nothing_or_little_left_out_needs_no_caution():
    assert blocks(["", ""], [1, 2]) == ["All 2 rows were used."]
    found = blocks([""] * 20 + ["empty target"], range(21))
    assert not any(isinstance(block, Caution) for block in found)


def test_rare_reasons_are_lumped():
    _, table, _, picture = blocks(["", *(f"reason {n}" for n in range(30))], range(31))
    assert (len(table.rows), table.rows[0][:2]) == (12, ("other reasons", 19))
    assert b"other reasons (25)" in picture.svg


def test_a_profiles_reason_reaches_the_report_of_its_model(tmp_path):
    pit = np.arange(24)
    horizons = pd.DataFrame({"pit": pit, "x": WEST + CELL * (pit + 0.5), "y": NORTH - CELL / 2})
    horizons = horizons.assign(top=0, bottom=np.where(pit < 4, 15, 30), soc=1 + pit / 9, bd=1.3)
    fields = {"profile_field": "pit", "top_field": "top", "bottom_field": "bottom"}
    carbon = {"carbon_field": "soc", "carbon_unit": "%", "density_field": "bd"}
    stocks, report = tmp_path / "stocks.gpkg", tmp_path / "report.html"
    jobs.carbonstock(input=horizons, **fields, **carbon, short_profiles="drop", output=stocks)
    (reason,) = set(frame_of(stocks)["reason"].dropna()) - {""}
    jobs.train(
        samples=stocks,
        target="stock_t_ha",
        covariates=[write_raster(tmp_path / "dem.tif", np.arange(96.0).reshape(4, 24) + 0.5)],
        learners="rf",
        trees=10,
        model=tmp_path / "stock.scorpan",
        report=report,
        threads=1,
    )
    page = report.read_text("utf-8")
    assert "4 of 24 rows had to be left out" in page
    assert reason in html.unescape(page)
    pictures = map(base64.b64decode, re.findall(r"svg\+xml;base64,([^\"]+)", page))
    assert any(b"used (20)" in picture for picture in pictures)
