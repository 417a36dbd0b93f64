import json
from xml.etree import ElementTree

import numpy as np
import pytest
from support.files import write_raster

from scorpan.core.band import Band
from scorpan.core.palettes import CENTRES, RAMPS, ramp_colours, ramp_for
from scorpan.rasters.styles import Style, colour_scale, style_for, write_style

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}


def lightness(colours, vision="normal"):
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    return 116 * np.cbrt(linear @ np.transpose(VISIONS[vision]) @ [0.2126, 0.7152, 0.0722]) - 16


@pytest.mark.parametrize("ramp", sorted(set(RAMPS) - {"grey"}))
def test_ramps_darken_evenly_and_for_the_colour_blind_too(ramp):
    colours = RAMPS[ramp]
    for arm in (colours[3::-1], colours[3:]) if ramp in CENTRES else (colours,):
        assert np.ptp(np.diff(lightness(arm))) < 1
        assert all(np.diff(lightness(arm, vision)).max() < -7 for vision in VISIONS)


@pytest.mark.parametrize(
    ("ramp", "names"),
    [
        ("carbon", ["om", "SOC_0_30", "Organic matter", "stock_t_ha", "Corg", "oc030"]),
        ("ph", ["pH", "ph_0_5", "pH (CaCl2)", "PHH2O", "phKCl"]),
        ("clay", ["clay", "Clay %", "CLAY_5_15"]),
        ("diverging", ["change_t_ha", "plan_curvature", "soc_change"]),
        ("general", ["phosphorus", "zinc", "slope", "carbonate", "stone", "土壌"]),
    ],
)
def test_a_property_gets_its_ramp(ramp, names):
    assert {ramp_for(name) for name in names} == {ramp}


def test_neutral_ph_keeps_its_colour_and_acid_soils_get_the_whole_acid_arm():
    acid, *_, neutral = ramp_colours("ph", 4.2, 5.6)
    assert (acid, neutral) == (RAMPS["ph"][0], RAMPS["ph"][3])
    assert ramp_colours("ph", 4, 8, 5)[3] == neutral


def test_a_legend_marks_the_ends_that_values_pass():
    assert colour_scale(np.linspace(2, 12, 500), style_for("om")).ends == ("≤ 2.1", "≥ 11.9")
    assert colour_scale(np.linspace(0, 1, 50), Style(limits=(0, 1))).ends == ("0", "1")
    assert colour_scale(np.linspace(0, 2, 50), Style(limits=(0, 1))).ends == ("0", "≥ 1")


def test_every_band_has_its_style(tmp_path):
    image = np.linspace(0, 10, 400, dtype=np.float32).reshape(20, 20)
    path = write_raster(tmp_path / "a.tif", np.stack([image, image + 10, image / 10, image + 50]))
    bands = [Band(name) for name in ("lower", "upper", "width", "<clay>")]
    style = style_for("om", scale_bands=(1, 2), bands={3: Style("uncertainty"), 4: Style()})
    write_style(path, bands, style)
    stored = ElementTree.parse(tmp_path / "a.qml").find(".//Option[@name='scorpan/bands']")
    items = [
        ElementTree.fromstring(entry["renderer"]).findall(".//item")
        for entry in json.loads(stored.get("value"))
    ]
    assert [round(float(one[-1].get("value"))) for one in items] == [20, 20, 1, 60]
    assert [one[-1].get("color") for one in items] == [
        RAMPS[ramp][-1] for ramp in ("carbon", "carbon", "uncertainty", "clay")
    ]
