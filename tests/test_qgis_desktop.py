"""The guided dialog and the map tool, in one run of desktop QGIS under Xvfb.

SCORPAN_THEME="Night Mapping" runs it in the dark theme.
SCORPAN_SCREENSHOTS names a folder in which to keep the screenshots; `guide.png` and `map.png` are
those in docs/images/. The run's `noted.json` has the window's longest pauses.
"""

import os
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from support.desktop import TESTS, new_profile, run_desktop
from support.farm_layers import write_farm
from support.mirror import serve

from scorpan.core.palettes import RAMPS
from scorpan.core.text import number
from scorpan.sources.services import SERVICES


def ends(ramp):
    return [RAMPS[ramp][0], RAMPS[ramp][-1]]


@pytest.fixture(scope="module")
def noted(tmp_path_factory):
    if not shutil.which("xvfb-run"):
        pytest.skip("needs xvfb-run")
    folder = tmp_path_factory.mktemp("desktop")
    new_profile(folder, TESTS.parent)
    write_farm(folder)
    with serve(folder / "mirror") as mirror:
        mirror.faults["worldcover"] = [403] * 99
        direct = {key: one for key, one in os.environ.items() if not key.lower().endswith("_proxy")}
        noted = run_desktop("first_map", folder, direct | {"SCORPAN_MIRROR": mirror.prefix})
    noted["open"] = noted.get("open", {}) | {"asked": [path for path, _ in mirror.requests]}
    assert not noted["errors"], "\n".join(noted["errors"])
    return noted


def test_qgis_ends_cleanly(noted):
    assert noted["exit_code"] == 0


def test_the_dialog_says_what_is_missing(noted):
    assert noted["without_input"].startswith("Choose the samples")


def test_the_sample_data_fills_the_dialog(noted):
    assert sum(noted["histogram"]) == 153
    assert noted["target_note"] == "153 of 155 samples have a value."
    classes = [name for name, (is_classes, _) in noted["rows"].items() if is_classes]
    assert classes == ["flood_frequency", "soil_unit"]
    assert [lost for _, lost in noted["rows"].values()] == ["0"] * 9
    assert noted["classes"] == ["absent", "present"]


def test_a_run_can_be_cancelled(noted):
    assert noted["locked_during_run"]
    assert noted["cancelled"] == ["Cancelled.", []], "no folder is left"


def test_the_status_moves_with_the_clock(noted):
    assert re.fullmatch(r"\d+% after 0:\d\d", noted["clock"])


def test_a_run_gives_its_score_in_words_and_opens_the_report(noted):
    assert "Organic matter" in noted["summary"]
    assert noted["summary_in_sight"] > 0.75
    (report,) = noted["opened"]
    assert "Organic matter" in report


def test_the_maps_load_as_one_styled_group(noted):
    assert noted["group"] == "Soil map of Organic matter"
    shown = [
        "Samples: Organic matter*",
        "Area of applicability: Organic matter*",
        "Organic matter*",
    ]
    assert noted["layers"][:3] == shown
    assert [name for name in noted["layers"] if name.endswith("*")] == shown
    assert len(noted["layers"]) >= 7
    assert noted["renderers"] == ["RuleRenderer", "paletted", "singlebandpseudocolor"]


def test_the_dialog_fits_a_laptop_and_forecasts_the_time(noted):
    width, height, _ = noted["size"]
    assert width <= 1366
    assert height <= 768 - 80, "with a title bar and a task bar"
    assert noted["forecast"] == "under a minute"


def test_a_map_is_not_offered_as_a_covariate(noted):
    assert noted["offered_after_run"] == 9


def test_a_refusal_is_shown_as_one_sentence(noted):
    assert "'lime'" in noted["refusal"]
    assert "\n" not in noted["refusal"]


def test_an_error_goes_when_its_input_is_corrected(noted):
    assert noted["after_correction"] == ""
    assert noted["crs"] == [[True, True, ""], [False, False, "0"]]


def test_a_veiled_cell_says_first_that_the_score_does_not_hold(noted):
    is_visible, is_first, text = noted["veiled"]
    assert (is_visible, is_first, noted["cell"]["caution"]) == (True, True, False)
    assert "score does not hold" in text


def test_a_band_picked_under_symbology_gets_its_own_style(noted):
    width, applied, closed = noted["symbology"]
    assert (width["colours"], width["legend"]) == (ends("uncertainty"), "Width (%)")
    assert applied == closed
    assert (closed["colours"], closed["legend"]) == (ends("carbon"), "Upper limit (%)")
    assert closed["range"][1] > width["range"][1]


def test_stepping_shows_each_band_of_shap_on_one_scale(noted):
    first, other, again = noted["stepped"]["looks"]
    assert first == again
    assert other["band"] != first["band"]
    assert (other["range"], other["colours"]) == (first["range"], ends("diverging"))
    assert noted["stepped"]["shown"] in first["legend"]
    assert "SHAP values: Organic matter*" in noted["stepped"]["tree"]
    assert "Organic matter*" not in noted["stepped"]["tree"]


def test_the_print_button_gives_a_pdf_and_a_layout(noted):
    path, layouts = noted["printed"]
    assert Path(path).read_bytes().startswith(b"%PDF")
    assert layouts == ["Soil map of Organic matter"]


def test_drawn_layers_let_go_of_their_files_for_a_rerun(noted):
    before, meanwhile, are_back = noted["released"]
    assert {"prediction.tif", "residuals.gpkg"} <= set(before)
    assert (meanwhile, are_back) == ([], True)


def test_help_opens_the_manual_at_the_right_place(noted):
    first, linked, tool = noted["manual"]
    assert (first, tool) == ("A first map", "predict")
    assert linked.startswith("Install")


def test_a_new_project_shows_nothing_of_the_last(noted):
    assert noted["new_project"] == {"summary": "", "report": False, "cell": False}


def test_a_moved_map_that_is_added_by_hand_can_be_inspected(noted):
    cell, legend, credits = noted["by_hand"]
    assert (cell, legend) == (noted["cell"]["headline"], "Prediction (%)")
    assert credits[-1].startswith("Made with Scorpan")


def test_a_moved_run_reopens_with_its_layers_report_and_settings(noted):
    reopened = noted["reopened"]
    assert reopened["tree"][: len(noted["layers"])] == noted["layers"]
    assert (reopened["summary"], reopened["report"]) == (noted["summary"], True)
    assert reopened["settings"] == ["om", "Organic matter", "%", 9]
    assert reopened["cell"] == noted["cell"]["headline"]


def test_a_workflow_opens_as_a_copy_in_the_designer(noted):
    assert noted["workflow"] == [9, ""]


def test_the_map_tool_explains_the_value_on_the_map(noted):
    cell = noted["cell"]
    assert cell["headline"] == f"Organic matter: {number(cell['on_the_map'])} %"
    assert cell["detail"].startswith("90% prediction interval: ")
    assert cell["steps"][-1][2] == pytest.approx(cell["on_the_map"], abs=1e-3)
    for (_, _, end, _), (_, start, _, _) in pairwise(cell["steps"]):
        assert start == pytest.approx(end, abs=0.01)
    assert noted["off_the_map"].endswith("pick one on the map.")


def test_each_tools_dialog_fits_a_screen_of_900_pixels(noted):
    heights = noted["dialog_heights"]
    assert len(heights) >= 25
    # QGIS cannot fold outputs away, and these two and the workflows have many.
    tools = {
        name: pair
        for name, pair in heights.items()
        if "_" not in name and name not in ("predict", "stockchange")
    }
    assert {name: needs for name, (needs, has) in tools.items() if needs > has} == {}


def test_a_tool_runs_from_its_dialog_and_in_a_batch(noted):
    assert noted["from_dialog"] == ["slope", "singlebandpseudocolor"]
    assert noted["batch"] == ["zinc", "om"]


def test_unloading_leaves_nothing_and_reloading_doubles_nothing(noted):
    assert noted["at_start"]["provider"]
    assert noted["at_start"]["menus"] == ["&Scorpan"]
    assert noted["unloaded"] == noted["at_start"] | {"objects": [], "menus": [], "provider": False}
    assert noted["reloaded"] == noted["at_start"]
    assert not noted["after_reload"], "a run failed"


def test_the_dialog_remembers_its_settings(noted):
    assert noted["values"]["CONTINUOUS"] == "flood_frequency"
    assert noted["remembered"] == [noted["values"]] * 2
    assert noted["area"] == "All that the data cover"


def test_a_farm_is_mapped_from_its_samples_alone(noted):
    kriged = noted["kriged"]
    assert "kriged" in kriged["note"]
    assert "pH*" in kriged["tree"]
    assert kriged["cell"].startswith("pH: ")


def test_a_sensors_field_is_gridded_and_used_but_never_the_samples_own(noted):
    assert noted["sensor"]["offered"] == {"survey": ["eca", "speed"]}
    assert noted["sensor"]["offered_for_itself"] == []
    assert noted["sensor"]["covariates"] == ["survey grid"]
    assert "eca" in noted["sensor"]["reasons"]
    assert noted["sensor"]["files"] == ["pH", "pH_2", "survey_grid.qml", "survey_grid.tif"]


def test_the_dialog_leads_on_to_styled_zones(noted):
    assert noted["zones"] == ["categorizedSymbol", True, "Zones*"]


def test_single_bands_can_be_ticked(noted):
    assert noted["single_bands"] == "Covariates: 1"


def test_profiles_are_mapped_stepped_through_inspected_and_printed(noted):
    profiles = noted["profiles"]
    assert profiles["height"] <= 768 - 80
    assert profiles["bands"] == [2, 2, 2]
    rows = profiles["chart"]["soc (g/kg)"]
    assert [row[:2] for row in rows] == [[0, 15], [15, 30], [30, 60]]
    assert rows[1][2] == profiles["on_the_map"]
    assert all(lower < value < upper for _, _, value, lower, upper in rows)
    assert profiles["printed"] == ["clay, 15–30 cm", "soc, 15–30 cm"]


def test_the_hosts_and_the_size_of_a_download_are_named_first(noted):
    download = noted["open"]
    assert download["too_early"] == [False, True]
    for host in (host for service in SERVICES.values() for host in service.hosts):
        assert host in download["announced"]
    assert " MB from " in download["announced"]
    assert "earth-search" not in download["narrowed"]
    assert not download["cached_before"]
    assert all("copernicus-dem" in path or "worldcover" in path for path in download["asked"])
    assert download["in_sight"] > 0.75, "the rest scrolls"
    assert download["height"] <= 768 - 80


def test_open_covariates_are_ticked_and_credited_and_a_failed_source_is_named(noted):
    download = noted["open"]
    assert download["ticked"] == [False, ["dem", "terrain"]]
    assert all("Copernicus" in credits[0] for credits in download["credits"])
    assert download["summary"].startswith("ESA WorldCover (`land_cover`) failed")
