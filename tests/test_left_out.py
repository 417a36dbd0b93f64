import numpy as np
from support.files import CELL, CRS, NORTH, TRANSFORM, WEST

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
