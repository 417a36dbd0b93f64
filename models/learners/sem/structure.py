"""Ties a model's names to the samples' columns, and writes the default model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Array
from ....core.band import Band
from ....core.cells import Cells
from ..features import Column, Features
from .parameters import build_table, exogenous_names, latent_names, observed_names
from .syntax import COVARIANCE, REGRESSION, Term, parse, refusal

DEFAULT_COVARIATES = 7
_SHAPE_VEGETATION = ("relief", "climate", "parent_material")
_MOST_COLUMNS = 100
# Stands for the field being modelled, so that one text serves several targets.
_ANY_TARGET = "target"


@dataclass(frozen=True)
class Structure:
    """Terms over single columns. `owners` names the covariate of a category, sine or cosine."""

    terms: list[Term]
    target: str
    columns: dict[str, Column]
    owners: dict[str, str]


def read_structure(text: str, bands: Sequence[Band], target_name: str) -> tuple[list[Term], str]:
    """The user's terms and their name for the target, checked as far as the names allow."""
    terms = parse(text)
    by_name = {band.name: band for band in bands}
    observed, exogenous = observed_names(terms), exogenous_names(terms)
    target = next((n for n in (_ANY_TARGET, target_name) if n in observed and n not in by_name), "")
    if not target:
        usable = _ANY_TARGET if target_name in by_name else target_name
        raise refusal(f"does not hold the target; add a line such as '{usable} ~ {bands[0].name}'")
    for name in latent_names(terms):
        if name in by_name or name == target_name:
            raise refusal(f"gives a latent variable the name '{name}', which is taken; rename it")
    for name in observed:
        if name != target and name not in by_name:
            known = ", ".join(f"'{name}'" for name in by_name)
            raise refusal(f"names '{name[:80]}', but the covariates are {known}; correct the name")
        if name != target and name not in exogenous and _has_several_columns(by_name[name]):
            raise refusal(f"models '{name}', which holds classes or angles; use it only right of ~")
    for term in terms:
        if (
            term.right in by_name
            and _has_several_columns(by_name[term.right])
            and term != term._replace(value=None, label="")
        ):
            raise refusal(f"constrains '{term.right}', which holds classes or angles; remove the *")
    if len(observed) < 2:
        raise refusal(f"names no covariate; add a line such as '{target} ~ {bands[0].name}'")
    build_table(terms)
    return terms, target


def given_structure(text: str, cells: Cells, target_name: str) -> Structure:
    terms, target = read_structure(text, cells.bands, target_name)
    place = {band.name: index for index, band in enumerate(cells.bands)}
    exogenous = [place[name] for name in exogenous_names(terms) if name != target]
    modelled = [place[name] for name in observed_names(terms) if name != target]
    basis = _Basis(cells)
    columns = {index: basis.add(index) for index in exogenous}
    columns |= {index: [Column(index, 1, "value")] for index in modelled if index not in columns}
    count = 1 + sum(map(len, columns.values()))
    if count > (most := min(_MOST_COLUMNS, len(cells) - 1)):
        raise refusal(
            f"has {count} measured variables and categories, but {len(cells):,} training samples "
            f"allow {most}; name fewer"
        )
    return _over_columns(terms, target, columns, cells.bands)


def default_structure(cells: Cells, ranking: Sequence[int], target_name: str) -> Structure:
    """The best covariates point to the target, and those that shape vegetation also to that.

    A covariate is passed over if it adds nothing to the better ones, or if there are too few
    samples for its categories.
    """
    basis, columns = _Basis(cells), {}
    for index in ranking:
        if added := basis.add(index, most=min(_MOST_COLUMNS, len(cells) - 2)):
            columns[index] = added
        if len(columns) == DEFAULT_COVARIATES:
            break
    chosen = [cells.bands[index] for index in columns]
    target = target_name
    while any(band.name == target for band in chosen):
        target += " (target)"
    terms = [Term(target, REGRESSION, band.name) for band in chosen] + [
        Term(plants.name, REGRESSION, cause.name)
        for plants in chosen
        if plants.factor == "vegetation" and not _has_several_columns(plants)
        for cause in chosen
        if cause.factor in _SHAPE_VEGETATION
    ]
    return _over_columns(terms, target, columns, cells.bands)


def _has_several_columns(band: Band) -> bool:
    return band.categorical or band.direction == "angle"


class _Basis:
    """Collects columns of which none is constant or a linear function of the others."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._directions = np.full((1, len(cells)), len(cells) ** -0.5)

    def add(self, covariate: int, most: int | None = None) -> list[Column]:
        """The covariate's new columns; none if that would make more than `most` in all."""
        own = self._cells.select([covariate])
        directions, added = self._directions, []
        # From the last, so that the first category is the reference, as in R.
        for column in reversed(Features.fit(own).columns):
            values = column.encode(own.values[:, 0]).astype(np.float64)
            values -= values.mean()
            rest = values - directions @ values @ directions
            if np.linalg.norm(rest) > 1e-4 * np.linalg.norm(values):
                directions = np.vstack([directions, rest / np.linalg.norm(rest)])
                added.append(column._replace(covariate=covariate))
            if most is not None and len(directions) - 1 > most:
                return []
        self._directions = directions
        return added[::-1]


def _over_columns(
    terms: Sequence[Term], target: str, columns: dict[int, list[Column]], bands: Sequence[Band]
) -> Structure:
    taken = {target, *observed_names(terms), *latent_names(terms)}
    named: dict[str, Column] = {}
    parts: dict[str, list[str]] = {}
    for index, own in columns.items():
        band = bands[index]
        parts[band.name] = []
        for column in own:
            name = band.name
            if column.kind != "value":
                label = band.labels.get(int(column.code), f"{column.code:g}")
                name += f": {label if band.categorical else column.kind}"
                while name in taken or name in named:
                    name += "′"
            named[name] = column
            parts[band.name].append(name)
    expanded = [
        term._replace(right=part) for term in terms for part in parts.get(term.right, [term.right])
    ]
    # A variable stays in the model even if all of its causes are constant among these samples.
    lost = {term.left for term in terms} | {target}
    lost -= {name for term in expanded for name in (term.left, term.right)}
    expanded += [Term(name, COVARIANCE, name) for name in sorted(lost)]
    owners = {part: name for name, own in parts.items() for part in own if part != name}
    return Structure(expanded, target, named, owners)


def observations(structure: Structure, names: Sequence[str], cells: Cells, target: Array) -> Array:
    """float64 (sample, variable) for the named measured variables."""

    def values(name: str) -> Array:
        if name == structure.target:
            return target
        column = structure.columns[name]
        return column.encode(cells.values[:, column.covariate])

    return np.column_stack([values(name) for name in names]).astype(np.float64)
