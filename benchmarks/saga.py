"""SAGA's counterpart of each terrain attribute, with its default settings apart from the radius."""

import subprocess
from dataclasses import dataclass

import numpy as np
import rasterio


@dataclass(frozen=True)
class Tool:
    """`inputs` and `outputs` map SAGA's parameters to the names of grids."""

    command: str
    inputs: dict
    outputs: dict


# Sink Removal is what SAGA's Basic Terrain Analysis uses.
FILLS = {
    "Sink Removal": Tool("ta_preprocessor 2", {"DEM": "dem"}, {"DEM_PREPROC": "filled"}),
    "Wang & Liu, 0.1°": Tool("ta_preprocessor 5", {"ELEV": "dem"}, {"FILLED": "filled"}),
    "Wang & Liu, 0.001°": Tool(
        "ta_preprocessor 5 -MINSLOPE=0.001", {"ELEV": "dem"}, {"FILLED": "filled"}
    ),
}
# The second derivatives along and across the slope.
DIRECTIONAL = Tool(
    "ta_morphometry 0", {"ELEVATION": "dem"}, {"C_LONG": "along", "C_CROS": "across"}
)


def tools(radius, fill="Sink Removal"):
    """Every tool comes after those that make its inputs."""
    shape = {
        "SLOPE": "slope",
        "ASPECT": "aspect",
        "C_GENE": "curvature",
        "C_PLAN": "plan_curvature",
        "C_PROF": "profile_curvature",
    }
    heights = {
        "HO": "slope_height",
        "HU": "valley_depth",
        "NH": "normalized_height",
        "SH": "standardized_height",
        "MS": "mid_slope_position",
    }
    openness = {"POS": "positive_openness", "NEG": "negative_openness"}
    runoff = {"SLOPE": "filled_slope", "AREA": "specific_area"}
    dem, elevation, filled = {"DEM": "dem"}, {"ELEVATION": "dem"}, {"ELEVATION": "filled"}
    return [
        Tool("ta_morphometry 0 -UNIT_SLOPE=1 -UNIT_ASPECT=1", elevation, shape),
        Tool("ta_lighting 0", elevation, {"SHADE": "hillshade"}),
        Tool("ta_morphometry 1", elevation, {"RESULT": "convergence"}),
        Tool("ta_morphometry 16", dem, {"TRI": "tri"}),
        Tool(f"ta_morphometry 18 -RADIUS_MIN=0 -RADIUS_MAX={radius}", dem, {"TPI": "tpi"}),
        Tool("ta_preprocessor 5 -MINSLOPE=0", {"ELEV": "dem"}, {"FILLED": "level_filled"}),
        Tool("grid_calculus 3", {"A": "level_filled", "B": "dem"}, {"C": "depression_depth"}),
        FILLS[fill],
        Tool("ta_morphometry 0", filled, {"SLOPE": "filled_slope"}),
        Tool("ta_hydrology 0", filled, {"FLOW": "catchment_area"}),
        Tool(
            "ta_hydrology 19", {"DEM": "filled", "TCA": "catchment_area"}, {"SCA": "specific_area"}
        ),
        Tool("ta_hydrology 20", runoff, {"TWI": "twi"}),
        Tool("ta_hydrology 22", runoff, {"LS": "ls_factor"}),
        Tool("ta_hydrology 21", runoff, {"SPI": "stream_power"}),
        Tool("ta_hydrology 15", dem, {"TWI": "saga_wetness"}),
        Tool("ta_channels 5 -SUBBASINS=0", {"DEM": "filled"}, {"ORDER": "channels"}),
        Tool("ta_channels 3", filled | {"CHANNELS": "channels"}, {"DISTANCE": "channel_height"}),
        Tool("ta_morphometry 14", dem, heights),
        Tool("ta_morphometry 8", dem, {"MRVBF": "mrvbf", "MRRTF": "mrrtf"}),
        Tool(f"ta_lighting 5 -RADIUS={radius}", dem, openness),
        Tool(f"ta_lighting 3 -RADIUS={radius}", dem, {"SVF": "sky_view"}),
    ]


def run(tool, dem, folder, threads=1):
    """Grids are kept in SAGA's own uncompressed format, which it writes fastest."""
    grids = [
        f"-{parameter}={dem if name == 'dem' else folder / f'{name}.sgrd'}"
        for parameter, name in (tool.inputs | tool.outputs).items()
    ]
    command = ["saga_cmd", "--flags=s", f"--cores={threads}", *tool.command.split(), *grids]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)


def read(folder, name):
    with rasterio.open(folder / f"{name}.sdat") as raster:
        return raster.read(1, masked=True).astype(np.float64).filled(np.nan)


def chain(tools, names):
    """The tools that it takes to make these grids."""
    needed, names = [], set(names)
    for tool in reversed(tools):
        if names & set(tool.outputs.values()):
            needed.insert(0, tool)
            names |= set(tool.inputs.values())
    return needed


def attributes(dem, folder, names, fill="Sink Removal"):
    """SAGA's values under our names. Grids that the folder already holds are not made again."""
    with rasterio.open(dem) as raster:
        steps = [DIRECTIONAL, *tools(10 * raster.res[0], fill)]
    curved = "plan_curvature" in names
    folder.mkdir(parents=True, exist_ok=True)
    steps = chain(steps, [*names, "along"] if curved else names)
    for tool in steps:
        if not all((folder / f"{name}.sdat").exists() for name in tool.outputs.values()):
            run(tool, dem, folder)
    made = {name for tool in steps for name in tool.outputs.values()}
    found = {name: read(folder, name) for name in names if name in made}
    if curved:
        # SAGA 8's own two take half of the pure second derivatives; see terrain_agreement.py.
        tangent = np.tan(np.radians(found["slope"]))
        tangent[tangent == 0] = np.nan
        found |= {
            "northness": np.cos(np.radians(found["aspect"])),
            "eastness": np.sin(np.radians(found["aspect"])),
            "curvature": np.where(tangent > 0, found["curvature"], np.nan),
            "plan_curvature": read(folder, "across") / tangent,
            "profile_curvature": read(folder, "along") / (1 + tangent**2) ** 1.5,
        }
    return found
