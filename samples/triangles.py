"""Texture triangles, as data. Light enough for the dialogs to import."""

from collections.abc import Mapping
from typing import NamedTuple


class Triangle(NamedTuple):
    """`classes` gives each class's conditions, in % of the fine earth, from the class coded 1 on.

    Where the conditions of several classes hold, the last one wins; one without any takes the
    rest. Clay is finer than 2 µm.
    """

    title: str
    silt_limit_um: int
    classes: Mapping[str, str]

    @property
    def label(self) -> str:
        return f"{self.title} (silt up to {self.silt_limit_um} µm)"


# The German classes are boxes: clay from and below, silt from and below.
_KA5 = """
    Ss 0 5 0 10, Su2 0 5 10 25, Su3 0 8 25 40, Su4 0 8 40 50, Sl2 5 8 10 25, Sl3 8 12 10 40,
    Sl4 12 17 10 40, Slu 8 17 40 50, St2 5 17 0 10, St3 17 25 0 15, Uu 0 8 80 101, Us 0 8 50 80,
    Uls 8 17 50 65, Ut2 8 12 65 101, Ut3 12 17 65 101, Ut4 17 25 65 101, Ls2 17 25 40 50,
    Ls3 17 25 30 40, Ls4 17 25 15 30, Lu 17 30 50 65, Lt2 25 35 30 50, Lt3 35 45 30 50,
    Lts 25 45 15 30, Ts4 25 35 0 15, Ts3 35 45 0 15, Ts2 45 65 0 15, Tl 45 65 15 30,
    Tu4 25 36 65 101, Tu3 30 45 50 65, Tu2 45 65 30 101, Tt 65 101 0 101
"""
_BOX = "clay >= {}, clay < {}, silt >= {}, silt < {}"

TRIANGLES = {
    "usda": Triangle(
        "USDA",
        50,
        {
            "sand": "",
            "loamy sand": "silt + 1.5 clay >= 15",
            "sandy loam": "silt + 2 clay >= 30",
            "loam": "clay >= 7, silt >= 28, sand <= 52",
            "silt loam": "silt >= 50",
            "silt": "silt >= 80, clay < 12",
            "sandy clay loam": "clay >= 20, silt < 28, sand > 45",
            "clay loam": "clay >= 27, sand <= 45",
            "silty clay loam": "clay >= 27, sand <= 20",
            "sandy clay": "clay >= 35, sand > 45",
            "silty clay": "clay >= 40, silt >= 40",
            "clay": "clay >= 40, silt < 40, sand <= 45",
        },
    ),
    "hypres": Triangle(
        "HYPRES, European Soil Map",
        50,
        {
            "coarse": "clay < 18, sand > 65",
            "medium": "",
            "medium fine": "sand < 15",
            "fine": "clay >= 35",
            "very fine": "clay >= 60",
        },
    ),
    "ka5": Triangle(
        "German KA5",
        63,
        {name: _BOX.format(*box) for name, *box in map(str.split, _KA5.split(","))},
    ),
}
