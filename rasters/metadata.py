"""A band's name, unit, factor and classes, as a file holds them."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree  # nosec B405: only GDAL's own output is parsed

import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile

from ..core.band import DIRECTIONS, Band

# Set on every band that Scorpan writes, so that nothing has to be guessed about it.
_KIND = "SCORPAN_KIND"
_TEXT_COLUMN, _VALUE_COLUMN = "2", "5"


def read_bands(
    dataset: Any, indexes: list[int], styled: dict[int, dict[int, str]]
) -> list[tuple[Band, str]]:
    """Each band, and what declares it classes or continuous; empty if nothing does."""
    tables = _attribute_labels(dataset)
    return [_read_band(dataset, i, tables.get(i, {}), styled.get(i)) for i in indexes]


def _read_band(
    dataset: Any, index: int, table: dict[int, str], styled: dict[int, str] | None
) -> tuple[Band, str]:
    tags = dataset.tags(index)
    signs_of_classes = {
        "its mark": tags.get(_KIND) == "classes",
        "its attribute table": bool(table),
        "its colour table": dataset.colorinterp[index - 1] == ColorInterp.palette,
        "its paletted style": styled is not None,
    }
    reason = next((sign for sign, found in signs_of_classes.items() if found), "")
    marked = {
        int(code): label for code, label in json.loads(tags.get("SCORPAN_LABELS", "{}")).items()
    }
    band = Band(
        name=(dataset.descriptions[index - 1] or "").strip(),
        unit=dataset.units[index - 1] or "",
        factor=tags.get("SCORPAN_FACTOR", "").lower(),
        direction=tags["SCORPAN_DIRECTION"] if tags.get("SCORPAN_DIRECTION") in DIRECTIONS else "",
        categorical=bool(reason),
        labels=marked | table | (styled or {}),
        credit=tags.get("SCORPAN_CREDIT", ""),
    )
    return band, reason or ("its mark" if _KIND in tags else "")


def _attribute_labels(dataset: Any) -> dict[int, dict[int, str]]:
    """Class names per band. rasterio has no call for them, but a VRT of any format lists them."""
    if not any(dtype.startswith(("int", "uint")) for dtype in dataset.dtypes):
        return {}
    with MemoryFile(ext=".vrt") as memory:
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        root = ElementTree.fromstring(memory.read().decode(errors="replace"))  # nosec B314
    return {int(band.attrib["band"]): _labels(band) for band in root.findall("VRTRasterBand")}


def _labels(band: ElementTree.Element) -> dict[int, str]:
    names = {code: name.text for code, name in enumerate(band.iter("Category")) if name.text}
    fields = band.findall("GDALRasterAttributeTable/FieldDefn")
    texts = [at for at, field in enumerate(fields) if field.findtext("Type") == _TEXT_COLUMN]
    codes = [at for at, field in enumerate(fields) if field.findtext("Usage") == _VALUE_COLUMN]
    # A table of only values and counts says nothing: ArcGIS writes one for any integer raster.
    for number, row in enumerate(band.iter("Row") if texts else ()):
        code = int(float(row[codes[0]].text or 0)) if codes else number
        if label := row[texts[0]].text:
            names[code] = label
    return names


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
