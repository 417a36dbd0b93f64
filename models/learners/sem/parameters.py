"""From terms to a full table of parameters, with the defaults of lavaan's `sem()`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from .syntax import COVARIANCE, LOADING, REGRESSION, Term, refusal

_MOST_PARAMETERS = 1000


class ModelParameter(NamedTuple):
    """A path from variable `column` to variable `row`, or their covariance.

    `free` numbers the unknown that it equals; without one it is fixed at `value`.
    """

    operator: str
    row: int
    column: int
    free: int | None
    value: float = 0.0


@dataclass(frozen=True)
class ParameterTable:
    """The first `observed` variables are measured. `exogenous` ones keep their sample moments."""

    variables: tuple[str, ...]
    observed: int
    exogenous: tuple[int, ...]
    parameters: tuple[ModelParameter, ...]

    @property
    def unknowns(self) -> int:
        return len({parameter.free for parameter in self.parameters} - {None})

    @property
    def moments(self) -> int:
        """How many variances and covariances are left for the model to explain."""
        return math.comb(self.observed + 1, 2) - math.comb(len(self.exogenous) + 1, 2)

    @property
    def degrees_of_freedom(self) -> int:
        return self.moments - self.unknowns


def latent_names(terms: Sequence[Term]) -> list[str]:
    return _unique(term.left for term in terms if term.operator == LOADING)


def observed_names(terms: Sequence[Term]) -> list[str]:
    latent = set(latent_names(terms))
    names = _unique(name for term in terms for name in (term.left, term.right))
    return [name for name in names if name not in latent]


def exogenous_names(terms: Sequence[Term]) -> list[str]:
    """The measured variables that only ever stand to the right of a ~."""
    modelled = {term.left for term in terms}
    modelled |= {term.right for term in terms if term.operator != REGRESSION}
    return [name for name in observed_names(terms) if name not in modelled]


def build_table(terms: Sequence[Term]) -> ParameterTable:
    terms = _with_markers(_merged(terms))
    observed, exogenous = observed_names(terms), exogenous_names(terms)
    variables = (*observed, *latent_names(terms))
    given = {_identity(term) for term in terms}
    terms += [term for term in _defaults(terms, variables) if _identity(term) not in given]

    if len(terms) > _MOST_PARAMETERS:
        raise refusal(
            f"has {len(terms):,} parameters with its variances and covariances, and the limit is "
            f"{_MOST_PARAMETERS:,}; simplify it"
        )

    place = {name: index for index, name in enumerate(variables)}
    # As in lavaan, fixing one term fixes all that share its label.
    fixed_labels = {term.label: term.value for term in terms if term.label and _is_fixed(term)}
    unknowns: dict[object, int] = {}
    parameters = []
    for term in terms:
        ends = (term.right, term.left) if term.operator == LOADING else (term.left, term.right)
        value = term.value if _is_fixed(term) else fixed_labels.get(term.label)
        free = unknowns.setdefault(term.label or term, len(unknowns)) if value is None else None
        parameters.append(
            ModelParameter(term.operator, place[ends[0]], place[ends[1]], free, value or 0.0)
        )
    table = ParameterTable(
        variables, len(observed), tuple(map(place.__getitem__, exogenous)), (*parameters,)
    )
    if table.degrees_of_freedom < 0:
        raise refusal(
            f"has {table.unknowns} free parameters, but its variables give only {table.moments} "
            "variances and covariances; remove paths or add indicators"
        )
    return table


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _is_fixed(term: Term) -> bool:
    return term.value is not None and not math.isnan(term.value)


def _identity(term: Term) -> object:
    if term.operator == COVARIANCE:
        return frozenset((term.left, term.right))
    return (term.right, term.left) if term.operator == LOADING else (term.left, term.right)


def _merged(terms: Sequence[Term]) -> list[Term]:
    """One term per parameter, since `NA*a + first*a` is how lavaan gives two modifiers."""
    merged: dict[object, Term] = {}
    for term in terms:
        if term.left == term.right and term.operator != COVARIANCE:
            raise refusal(f"has a path from '{term.left}' to itself; remove it")
        earlier = merged.get(_identity(term), term)
        if earlier.operator != term.operator:
            raise refusal(
                f"links '{term.left}' and '{term.right}' by both ~ and =~; keep one of them"
            )
        merged[_identity(term)] = earlier._replace(
            value=earlier.value if term.value is None else term.value,
            label=term.label or earlier.label,
        )
    return list(merged.values())


def _with_markers(terms: list[Term]) -> list[Term]:
    """A latent variable takes the scale of its first indicator."""
    first = {term.left: term for term in reversed(terms) if term.operator == LOADING}
    return [
        term._replace(value=1.0) if first.get(term.left) is term and term.value is None else term
        for term in terms
    ]


def _defaults(terms: Sequence[Term], variables: Sequence[str]) -> list[Term]:
    loadings = [term for term in terms if term.operator == LOADING]
    regressions = [term for term in terms if term.operator == REGRESSION]
    measured, indicators = [t.left for t in loadings], [t.right for t in loadings]
    sole = {t.right for t in loadings if measured.count(t.left) == indicators.count(t.right) == 1}
    exogenous = set(exogenous_names(terms))
    variances = [
        Term(name, COVARIANCE, name, 0.0 if name in sole else None)
        for name in variables
        if name not in exogenous
    ]
    outcomes, causes = _unique(t.left for t in regressions), {t.right for t in regressions}
    first_causes = [name for name in _unique(measured) if name not in (*outcomes, *indicators)]
    last_outcomes = [name for name in outcomes if name not in causes and name not in indicators]
    pairs = [*combinations(first_causes, 2), *combinations(last_outcomes, 2)]
    return variances + [Term(one, COVARIANCE, two) for one, two in pairs]
