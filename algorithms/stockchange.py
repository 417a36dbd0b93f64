from dataclasses import replace

from .base import Algorithm, ByValue, Field, Group, TableOutput, Text
from .base.horizons import CARBON, COMPACT_HORIZONS, DENSITY_ESTIMATE, DENSITY_FIELD, STOCK_EXTENT
from .shared import REJECTED, REPORT


class StockChange(Algorithm):
    title = "Carbon stock change"
    section = Group.SAMPLES
    keywords = "organic carbon, SOC, monitoring, equivalent soil mass, ESM, sequestration, power"
    summary = (
        "Compares the carbon stocks of two surveys on equivalent soil mass and at fixed depth, "
        "and says how small a change they can detect.\n\n"
        "Sites that have the same key in both surveys are paired. Densities must be measured."
    )
    parameters = (
        *COMPACT_HORIZONS,
        Field(
            "SURVEY_FIELD",
            "Survey",
            "The field that tells the surveys apart, such as the year.",
            of="INPUT",
            required=True,
        ),
        Text(
            "BEFORE", "Earlier survey", "Its value in that field. Empty: the first.", advanced=True
        ),
        Text("AFTER", "Later survey", "Its value in that field. Empty: the last.", advanced=True),
        *CARBON,
        DENSITY_FIELD,
        replace(DENSITY_ESTIMATE, help="An estimate is refused, since it cannot show compaction."),
        *STOCK_EXTENT,
        TableOutput(
            "OUTPUT",
            "Changes",
            "A point per site, with change_t_ha at equivalent mass.",
            shape="Point",
            style=ByValue("change_t_ha"),
            required=True,
        ),
        TableOutput(
            "METRICS",
            "Mean change",
            "For each basis: the mean in t/ha, its interval, and the smallest detectable change.",
        ),
        REPORT,
        REJECTED,
    )
