"""Units as a header or a row of units states them."""

import re

_LENGTHS = {
    "cm": r"cm|cms|[cz]ent[ií]m[eè]t(?:er|re|ro)s?",
    "mm": r"mm|mill?[ií]m[eè]t(?:er|re|ro)s?",
    "dm": r"dm",
    "m": r"m|m[eè]t(?:er|re|ro)s?",
    "in": r"in|inch|inches|pulg|pulgadas?|polegadas?|zoll|pouces?|\"",
    "ft": r"ft|feet|foot",
}
_PERCENT = r"%|pct|perc|percent|per cent|prozent"
_AMOUNT = r"[mµμukd]?g|dag|Mg|t|[cm]?mol(?:c|\(\+\)|\+)?|meq|[dmµμu]S"
_PER = r"(?:100 ?)?(?:k?g|[cd]?m|cc|ha|m?l)"
_POWER = r"\^?[-⁻−]?[123¹²³]"
_DIGITS = str.maketrans("¹²³", "123")

# One of these ends a name: `top_cm`, `Clay %`, `soc_g_kg`, `OC g kg-1`, `bd.g.cm3`.
_RATIO = re.compile(rf"(?P<amount>{_AMOUNT})[ /_.·]*(?P<per>{_PER})(?P<power>{_POWER})?", re.I)
_ANY = (
    rf"(?:{_AMOUNT})[ /_.·]*{_PER}(?:{_POWER})?|{_PERCENT}|‰|pp[mb]|{'|'.join(_LENGTHS.values())}"
)
_IN_BRACKETS = re.compile(r"(.*?)[\s_]*[(\[](?:in |en |em )?(.+)[)\]]")
_AS_SUFFIX = re.compile(
    rf"(.*?[^\W_].*?)(?:[\s_.,/]+|(?=[%‰])|(?-i:(?<=[a-z])(?=Cm)))({_ANY})\.?", re.I
)


def stated_unit(text: str) -> str:
    """A unit in one spelling (`cm`, `in`, `%`, `g/kg`, `g/cm3`, `t/ha`), or "" if it is none."""
    text = text.strip().strip("[]").strip()
    text = text[1:-1].strip() if text.startswith("(") and text.endswith(")") else text
    text = text.removesuffix(".")
    for unit, spellings in {
        **_LENGTHS,
        "%": _PERCENT,
        "‰": "‰",
        "ppm": "ppm",
        "ppb": "ppb",
    }.items():
        if re.fullmatch(spellings, text, re.IGNORECASE):
            return unit
    if not (ratio := _RATIO.fullmatch(text)):
        return ""
    amount = ratio["amount"] if ratio["amount"] == "Mg" else ratio["amount"].lower()
    amount = re.sub("s$", "S", re.sub("^[μu]", "µ", amount))
    power = (ratio["power"] or "1")[-1].translate(_DIGITS).replace("1", "")
    return f"{amount}/{ratio['per'].lower().replace(' ', '').replace('cc', 'cm3')}{power}"


def split_unit(name: str) -> tuple[str, str]:
    """A field's name without its unit, and the unit as `stated_unit` spells it."""
    for pattern in (_IN_BRACKETS, _AS_SUFFIX):
        if (found := pattern.fullmatch(name.strip())) and (unit := stated_unit(found[2])):
            return found[1], unit
    return name, ""
