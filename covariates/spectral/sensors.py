"""What each sensor calls its bands, and how it stores reflectance."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from .names import ROLES


@dataclass(frozen=True)
class Sensor:
    """`roles` are the codes of the bands in `ROLES`. `orders` are those of unnamed stacks.

    Reflectance is the stored number times `scale`, plus `offset`.
    """

    title: str
    signs: str
    roles: tuple[str, ...]
    optical: tuple[str, ...]
    orders: Mapping[int, tuple[str, ...]]
    scale: float
    offset: float
    quality: str

    def key_of(self, code: str) -> str:
        return ROLES[self.roles.index(code)] if code in self.roles else f"b{code}"

    def is_optical(self, key: str) -> bool:
        return key in map(self.key_of, self.optical)


def _codes(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _orders(*texts: str) -> dict[int, tuple[str, ...]]:
    return {len(order): order for order in map(_codes, texts)}


_SENTINEL_BANDS = "1 2 3 4 5 6 7 8 8a 9 10 11 12"
_SENTINEL_2 = Sensor(
    title="Sentinel-2",
    signs=r"s2[a-d](?=_)|msil(1c|2a)|t\d\d[a-z]{3}_\d{8}t\d{6}|b8a|b12",
    roles=_codes("2 3 4 8 11 12"),
    optical=_codes(_SENTINEL_BANDS),
    orders=_orders(
        _SENTINEL_BANDS,
        "1 2 3 4 5 6 7 8 8a 9 11 12",
        "2 3 4 5 6 7 8 8a 11 12",
        "2 3 4 8 11 12",
        "2 3 4 8",
    ),
    scale=1e-4,
    offset=-0.1,
    quality="scl",
)
_LANDSAT_4_7 = Sensor(
    title="Landsat 4–7",
    signs=r"l[te]0[457]_l2s[pr]|st_b6",
    roles=_codes("1 2 3 4 5 7"),
    optical=_codes("1 2 3 4 5 7"),
    orders=_orders("1 2 3 4 5 7", "1 2 3 4 5 6 7", "1 2 3 4 5 61 62 7"),
    scale=2.75e-5,
    offset=-0.2,
    quality="qa_pixel",
)
PRESETS = {
    "landsat_4_7": _LANDSAT_4_7,
    "landsat_8_9": replace(
        _LANDSAT_4_7,
        title="Landsat 8–9",
        signs=r"l[co]0[89]_l2s[pr]|sr_b6|st_b10",
        roles=_codes("2 3 4 5 6 7"),
        optical=_codes("1 2 3 4 5 6 7"),
        orders=_orders("2 3 4 5 6 7", "1 2 3 4 5 6 7", "1 2 3 4 5 6 7 10"),
    ),
    "sentinel_2": _SENTINEL_2,
    "sentinel_2_no_offset": replace(_SENTINEL_2, offset=0.0),
    # As the Copernicus Browser exports it.
    "sentinel_2_16_bit": replace(_SENTINEL_2, scale=1 / 65535, offset=0.0),
}

# Also the common names of the STAC catalogues.
_ROLE_NAMES = {role: role for role in ROLES} | {"swir16": "swir1", "swir22": "swir2"}


def holds_word(pattern: str, name: str) -> re.Match[str] | None:
    return re.search(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", name.lower())


def recognise(names: Iterable[str]) -> Sensor | None:
    """The sensor that a layer's or its bands' names give away."""
    text = " ".join(names)
    if holds_word("b13", text) and not holds_word("s2[a-d](?=_)|msil(1c|2a)", text):
        return None  # ASTER, MODIS and hyperspectral sensors have a band 12 too.
    return next((sensor for sensor in PRESETS.values() if holds_word(sensor.signs, text)), None)


def key_in(name: str, sensor: Sensor | None, namesakes: Iterable[str] = ()) -> str:
    """The role such as `nir`, or else the code such as `b8a`, that a band's name holds."""
    plain = re.sub(r"[\s_-]", "", name.lower())
    if plain in _ROLE_NAMES:
        return _ROLE_NAMES[plain]
    # Catalogues call Landsat's only near infrared band nir08, but also Sentinel-2's second one.
    if plain == "nir08" and "nir" not in (other.lower() for other in namesakes):
        return "nir"
    code = holds_word(r"b0?(8a|\d\d?)", name)
    return sensor.key_of(code[1]) if sensor and code else ""
