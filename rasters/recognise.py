"""Whether an undeclared band holds classes, judged from its name and its values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from .units import standard_unit

# Up to `_FEW_CODES` indicators cost a model little, even if the band is continuous after all.
_FEW_CODES, _MOST_CODES, _MOST_LIKELY_CODES = 12, 100, 255

# The first pattern that a word of the name matches says whether it names classes: `slope_class`
# and `soil` do, `land_use_percent` and `soil_depth` do not.
_TELLING_WORDS = (
    (False, r"pct|perc(ent(age)?)?|frac(tion)?|share|prob(ability)?|dist(ance)?|density|count"),
    (
        True,
        r".*class(es|ification)?|.*klassen?|clases?|categor.*|types?|units?|zones?|codes?|ids?|"
        r".*land(use|cover|form)s?|lulc|lu|lc|nlcd|corine|clc|cdl|worldcover|geolog.*|litho.*|"
        r"geomorphons?|biomes?|strata|mukey|smu|series|groups?|regimes?|textures?|positions?",
    ),
    (
        False,
        r"(clay|sand|silt)(total|content|pct)?|(cly|snd|slt)ppt|argil[ae]|arcilla|sable|limon?|"
        r"ton|schluff|.*gehalt|lutum|ph|soc|s?om|humus|carbon|nitrogen|cec|awc|ksat|moisture|"
        r"depth|thickness|content|yield|dem|dtm|elev(ation)?|altitude|height|slope|twi|ndvi|evi|"
        r"temp(erature)?|prec(ip(itation)?)?|rain(fall)?",
    ),
    (True, r"soils?|rocks?|crops?"),
)


class _Pattern(NamedTuple):
    """How a band's values lie side by side.

    `patchiness` is the share of neighbours with the same value, as the median over the values.
    `disorder` is the number of values skipped at a border, over the number expected by chance.
    """

    patchiness: float
    disorder: float


def judge_kind(pieces: Sequence[Array], band: Band, has_hint: bool) -> tuple[bool, str]:
    """Whether these are classes, and why. A hint is a colour ramp or a legend of numbers."""
    by_name = _names_classes(band)
    if not are_whole(pieces):
        return False, "by its values"
    if by_name is False:
        return False, "by its name or unit"
    values = np.concatenate([piece.ravel() for piece in pieces])
    codes, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_likely = by_name or has_hint
    if len(codes) > (_MOST_LIKELY_CODES if is_likely else _MOST_CODES):
        return False, "by its values"
    if len(codes) <= 2 or (is_likely and len(codes) <= _FEW_CODES):
        return True, "by its name and values" if by_name else "by its values"

    patchiness, disorder = _pattern(pieces, codes)
    coarse = _before_enlarging(pieces)
    # Wide patches of a rounded surface are gentle slopes, which hardly ever skip a value.
    is_gentle = patchiness > 0.7 and len(codes) <= _FEW_CODES and not coarse
    if disorder <= (0.15 if is_gentle else 0.45):
        return False, "by its values"
    if by_name:
        return patchiness >= 0.1, "by its name and values"
    if patchiness < (0.5 if _tails_off(counts) else 0.25):
        return False, "by its values"
    are_patches_blocks = bool(coarse) and _pattern(coarse, codes).patchiness < 0.1
    return has_hint or _could_be_a_legend(codes, not are_patches_blocks), "by its values"


def _names_classes(band: Band) -> bool | None:
    """`None` if neither the name nor the unit says."""
    words = words_in(f"{band.name} {band.unit}")
    for rank, (names_classes, pattern) in enumerate(_TELLING_WORDS):
        if any(re.fullmatch(pattern, word) for word in words):
            return names_classes
        if rank == 1 and (standard_unit(band.unit) or "%" in band.name):
            return False
    return None


def words_in(name: str) -> set[str]:
    """In lower case, with "land use" and its like as one word."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()
    return set(re.findall(r"[a-z]+", re.sub(r"land[\W_]+(?=use|cover|form)", "land", text)))


def _pattern(pieces: Sequence[Array], codes: Array) -> _Pattern:
    """From the co-occurrence matrix of the values' ranks."""
    touching = np.zeros((len(codes) + 1,) * 2)
    for piece in pieces:
        ranks = np.searchsorted(codes, piece)
        for one, two in ((ranks[1:], ranks[:-1]), (ranks[:, 1:], ranks[:, :-1])):
            pairs = np.bincount((one * len(touching) + two).ravel(), minlength=touching.size)
            touching += pairs.reshape(touching.shape)
    touching = (touching + touching.T)[:-1, :-1]
    patchiness = float(np.median(np.diag(touching) / np.maximum(touching.sum(axis=1), 1)))
    np.fill_diagonal(touching, 0)
    by_chance = np.outer(touching.sum(axis=1), touching.sum(axis=1))
    np.fill_diagonal(by_chance, 0)
    skipped = np.abs(np.subtract.outer(*[np.arange(len(codes))] * 2)) - 1
    if not (by_chance * skipped).any():
        return _Pattern(patchiness, 0.0 if touching.any() else 1.0)
    found, expected = (np.average(skipped, weights=pairs) for pairs in (touching, by_chance))
    return _Pattern(patchiness, float(found / expected))


def _before_enlarging(pieces: Sequence[Array]) -> list[Array]:
    """The pieces without repeated rows and columns, if they are a coarse layer on finer cells."""
    reduced = []
    for piece in pieces:
        rows, columns = (
            np.append(True, (np.abs(np.diff(piece, axis=axis)) > 0).any(axis=1 - axis))
            for axis in (0, 1)
        )
        if max(rows.mean(), columns.mean()) > 0.6:
            return []
        reduced.append(piece[rows][:, columns])
    return reduced


def _tails_off(counts: Array) -> bool:
    """Whether the lowest values are each rarer than the one before, as with days of snow."""
    return len(counts) > 5 and bool((np.diff(counts[:5]) < 0).all())


def _could_be_a_legend(codes: Array, may_be_sparse: bool) -> bool:
    """Many codes count up from 1 or 101, or lie far apart. A property per polygon does neither."""
    codes = codes[codes != 0]
    if len(codes) <= _FEW_CODES:
        return True
    is_sparse = len(codes) < (codes[-1] - codes[0] + 1) / 4
    return may_be_sparse if is_sparse else bool(codes[0] % 100 <= 2)


def are_whole(pieces: Sequence[Array]) -> bool:
    return not any((np.abs(piece - np.round(piece)) > 0).any() for piece in pieces)


def value_range(pieces: Sequence[Array]) -> tuple[float, float] | None:
    low = min((np.fmin.reduce(p, axis=None, initial=np.inf) for p in pieces), default=np.inf)
    high = max((np.fmax.reduce(p, axis=None, initial=-np.inf) for p in pieces), default=-np.inf)
    return (float(low), float(high)) if low <= high else None
