"""Roughly how long a run will take."""

from dataclasses import dataclass

from ..algorithms.base.resources import tr


@dataclass(frozen=True)
class Workload:
    recipe: str
    samples: int
    covariates: int
    cells: int
    explain: bool

    def seconds(self) -> float:
        return 1.0


def in_words(seconds: float) -> str:
    """No finer than the forecast is."""
    if seconds < 45:
        return tr("under a minute")
    if seconds < 240:
        return tr("a few minutes")
    if seconds < 3000:
        return tr("about {} minutes").format(
            min((5, 10, 20, 40), key=lambda n: abs(seconds / 60 - n))
        )
    return (
        tr("an hour or two")
        if seconds < 9000
        else tr("about {} hours").format(round(seconds / 3600))
    )
