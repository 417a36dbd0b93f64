"""A band's name, unit, factor and classes, as a file holds them."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree  # nosec B405: only GDAL's own output is parsed

import numpy as np
import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile

from ..core.band import DIRECTIONS, Band
from .layer import Declaration

# Set on every band that Scorpan writes, so that nothing has to be guessed about it.
_KIND = "SCORPAN_KIND"
OWN_MARK = "as Scorpan wrote it"

_LARGEST_STEP_IN_A_RAMP = 32

# GDAL's numbers for the type and the usage of a column in an attribute table.
_TEXT_TYPE = "2"
_GENERIC_USAGE, _NAME_USAGE, _LOWEST_USAGE, _VALUE_USAGE = "0", "2", "3", "5"
_VALUE_NAME = re.compile(r"(pixel|cell|raster)?[ _]?val(ue|or|eur)?|wert|(grid|class)?[ _]?code")


def read_bands(
    dataset: Any, indexes: list[int], styled: dict[int, dict[int, str]]
) -> list[Declaration]:
    """`styled` has the labels of the bands with a paletted style in QGIS."""
    tables = _attribute_labels(dataset)
    return [_read_band(dataset, i, tables.get(i, {}), styled.get(i)) for i in indexes]


def _read_band(
    dataset: Any, index: int, table: dict[int, str], styled: dict[int, str] | None
) -> Declaration:
    tags = dataset.tags(index)
    marked = json.loads(tags.get("SCORPAN_LABELS", "{}"))
    band = Band(
        name=(dataset.descriptions[index - 1] or "").strip(),
        unit=dataset.units[index - 1] or "",
        factor=tags.get("SCORPAN_FACTOR", "").lower(),
        direction=tags["SCORPAN_DIRECTION"] if tags.get("SCORPAN_DIRECTION") in DIRECTIONS else "",
        categorical=True,
        labels={int(code): label for code, label in marked.items()} | table | (styled or {}),
        credit=tags.get("SCORPAN_CREDIT", ""),
    )
    if tags.get(_KIND) == "classes":
        return Declaration(band, OWN_MARK)
    # Colours may as well be a ramp, and so may a legend of numbers such as "0.5 - 1.0".
    is_hint = not any(_names_a_class(label) for label in band.labels.values())
    if table:
        return Declaration(band, "by its attribute table", is_hint)
    if dataset.colorinterp[index - 1] == ColorInterp.palette:
        is_ramp = _is_ramp(dataset.colormap(index))
        return Declaration(band, "by its colour table", is_hint and is_ramp)
    if styled is not None:
        return Declaration(band, "by its paletted style", is_hint)
    return Declaration(replace(band, categorical=False), OWN_MARK if _KIND in tags else "")


def _is_ramp(colours: dict[int, tuple[int, ...]]) -> bool:
    """Whether the next value mostly has a similar colour. Unused entries are black."""
    table = np.array([colour[:3] for colour in colours.values()])
    steps = np.abs(np.diff(table, axis=0)).max(axis=1)[table[1:].any(axis=1)]
    return not len(steps) or bool(np.median(steps) < _LARGEST_STEP_IN_A_RAMP)


def _names_a_class(label: str) -> bool:
    return not re.fullmatch(r"[-+<>=≤≥–\d\s.,%]*|no ?data|background|unclassified", label.lower())


def _attribute_labels(dataset: Any) -> dict[int, dict[int, str]]:
    """Class names per band. rasterio has no call for them, but a VRT of any format lists them."""
    has_sidecar = any(file.lower().endswith((".aux.xml", ".vat.dbf")) for file in dataset.files)
    if not (has_sidecar or any("int" in dtype for dtype in dataset.dtypes)):
        return {}
    with MemoryFile(ext=".vrt") as memory:
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        root = ElementTree.fromstring(memory.read().decode(errors="replace"))  # nosec B314
    return {int(band.attrib["band"]): _labels(band) for band in root.findall("VRTRasterBand")}


def _labels(band: ElementTree.Element) -> dict[int, str]:
    names = {code: name.text for code, name in enumerate(band.iter("Category")) if name.text}
    table = band.find("GDALRasterAttributeTable")
    return names if table is None else names | _table_labels(table)


def _table_labels(table: ElementTree.Element) -> dict[int, str]:
    """A table without text says nothing: ArcGIS writes one for any integer raster."""
    rows = [[(cell.text or "").strip() for cell in row] for row in table.iter("Row")]
    columns = [
        _Column(
            field.findtext("Name", ""),
            field.findtext("Type", ""),
            field.findtext("Usage", ""),
            cells,
        )
        for field, cells in zip(table.iter("FieldDefn"), zip(*rows, strict=False), strict=False)
    ]
    texts = [
        column
        for column in columns
        if column.type == _TEXT_TYPE and any(column.cells) and not _is_colour(column)
    ]
    if not texts:
        return {}
    labels = min(texts, key=lambda column: column.usage != _NAME_USAGE).cells
    codes = _codes(table, columns)
    return {int(code): label for code, label in zip(codes, labels, strict=False) if label}


class _Column(NamedTuple):
    name: str
    type: str
    usage: str
    cells: tuple[str, ...]


def _is_colour(column: _Column) -> bool:
    return all(re.fullmatch(r"(#[\da-fA-F]{6,8})?", cell) for cell in column.cells)


def _codes(table: ElementTree.Element, columns: list[_Column]) -> Iterable[float]:
    """Each row's code: by a column's usage, else by its name, else by the row's number."""
    numeric = [column for column in columns if column.type != _TEXT_TYPE]
    found = [column for column in numeric if column.usage in (_VALUE_USAGE, _LOWEST_USAGE)]
    found += [column for column in numeric if _VALUE_NAME.fullmatch(column.name.lower())]
    if not found and "Row0Min" not in table.attrib:
        # R's terra and GDAL's readers of tables put the codes first, under any name.
        first = columns[0]
        is_key = first in numeric and len(set(first.cells)) == len(first.cells)
        found = [first] if is_key and first.usage == _GENERIC_USAGE and not _is_count(first) else []
    if found:
        return [float(cell or 0) for cell in found[0].cells]
    return count(float(table.get("Row0Min", 0)), float(table.get("BinSize", 1)))


def _is_count(column: _Column) -> bool:
    return bool(re.search(r"count|histo|area|red|opacity", column.name.lower()))


def write_bands(dataset: Any, bands: list[Band]) -> None:
    dataset.descriptions = [band.name for band in bands]
    dataset.units = [band.unit for band in bands]
    for index, band in enumerate(bands, 1):
        tags = {
            _KIND: "classes" if band.categorical else "continuous",
            "SCORPAN_FACTOR": band.factor,
            "SCORPAN_DIRECTION": band.direction,
            "SCORPAN_CREDIT": band.credit,
            "SCORPAN_LABELS": json.dumps(band.labels) if band.labels else "",
        }
        dataset.update_tags(index, **{name: value for name, value in tags.items() if value})


def write_class_names(raster: Path, bands: list[Band]) -> None:
    """Write the sidecar from which GDAL reads class names; rasterio cannot set them."""
    root = ElementTree.Element("PAMDataset")
    for index, band in enumerate(bands, 1):
        if band.labels and min(band.labels) >= 0 and max(band.labels) < 2**16:
            entry = ElementTree.SubElement(root, "PAMRasterBand", band=str(index))
            names = ElementTree.SubElement(entry, "CategoryNames")
            for code in range(max(band.labels) + 1):
                ElementTree.SubElement(names, "Category").text = band.labels.get(code, "")
    if len(root):
        ElementTree.ElementTree(root).write(f"{raster}.aux.xml", "utf-8", xml_declaration=False)
