"""The units that bands state, in their many spellings."""

import re
import unicodedata

FOOT = 0.3048
METRES_PER_UNIT = {
    "km": 1000.0,
    "m": 1.0,
    "dm": 0.1,
    "cm": 0.01,
    "mm": 0.001,
    "ft": FOOT,
    "ftus": 1200 / 3937,
}

# Patterns for a unit in lower case without blanks or underscores.
_SPELLINGS = {
    "": r"1|-+|none|unknown|unspecified|unitless|dimensionless|n/?a",
    "m": r"met(er|re)s?|(m|met(er|re)s?)\.?(a\.?m?\.?s\.?l\.?|abovesealevel)",
    "km": r"kilomet(er|re)s?",
    "dm": r"decimet(er|re)s?",
    "cm": r"centimet(er|re)s?",
    "mm": r"millimet(er|re)s?",
    "ft": r"(international)?(ft|foot|feet)",
    "ftus": r"us-?(survey)?(ft|foot|feet)|footus",
    "in": r"inch(es)?",
    "degrees": r"°|deg(ree)?",
    "radians": r"rad(ian)?",
    "%": r"per(cent|centage)|pct",
    "°c": r"(°|deg(rees?)?)?c(elsius)?",
    "°f": r"(°|deg(rees?)?)?f(ahrenheit)?",
    "k": r"(°|deg(rees?)?)?k(elvins?)?",
    "yr": r"a|y|years?|annum",
    "d": r"days?",
}


def standard_unit(stated: str) -> str:
    """One spelling for each unit; empty for one that says nothing."""
    text = unicodedata.normalize("NFKC", stated).casefold().replace("−", "-")
    # "g kg-1" and "g per kg" are "g/kg".
    text = re.sub(r"[ .·]([a-z]+)(\^|\*\*)?-(\d)", r"/\1\3", text).replace(" per ", "/")
    terms = re.sub(r"(?<=[a-z])1\b|[\s_^]", "", text).split("/") if text != "n/a" else [text]
    return "/".join(
        next((unit for unit, known in _SPELLINGS.items() if re.fullmatch(known, term)), term)
        for term in terms
    )


def units_differ(one: str, two: str) -> bool:
    """Whether both are stated, and are not the same. The two feet differ by only 2 ppm."""
    units = {standard_unit(unit).replace("ftus", "ft") for unit in (one, two)}
    return len(units) == 2 and "" not in units
