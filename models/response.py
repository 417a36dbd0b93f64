"""What is predicted: its name, unit or classes, its possible range, and the scale of the fit."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.limits import LIMITS
from ..core.state import State, require

# exp() of more would not fit a float32 map.
_LARGEST_LOG = 80.0


@dataclass(frozen=True)
class Response:
    """Under `log`, learners see log(value + shift). `title` is the name for people, if given."""

    name: str
    unit: str = ""
    labels: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    log: bool = False
    shift: float = 0.0
    title: str = ""

    @property
    def outputs(self) -> int:
        return len(self.labels) or 1

    def fitted_to(self, values: Array) -> "Response":
        """Settle what the user left open, from training samples."""
        if self.labels:
            return self
        minimum = 0.0 if self.minimum is None and values.min() >= 0 else self.minimum
        has_zeros = self.log and values.min() <= 0
        shift = (
            np.min(values, where=values > 0, initial=max(values.max(), 1)) / 2 if has_zeros else 0
        )
        return replace(self, minimum=minimum, shift=float(shift))

    def forward(self, values: Array) -> Array:
        """From the target's unit to the learners' scale."""
        return np.log(np.maximum(values + self.shift, 1e-30)) if self.log else values

    def back(self, raw: Array) -> Array:
        """From the learners' scale to the target's unit and range."""
        values = np.exp(np.minimum(raw, _LARGEST_LOG)) - self.shift if self.log else raw
        return self.bounded(values)

    def bounded(self, values: Array) -> Array:
        if self.minimum is None and self.maximum is None:
            return values
        return np.clip(values, self.minimum, self.maximum)

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def restore(cls, state: State) -> "Response":
        low, high = (
            None if state[key] is None else float(state[key]) for key in ("minimum", "maximum")
        )
        labels, shift = tuple(map(str, state["labels"])), float(state["shift"])
        require(len(labels) != 1 and len(labels) <= LIMITS["classes"], "the list of classes")
        require(np.isfinite([low or 0, high or 0, shift]).all(), "the target's range")
        name, unit, title = (str(state[key]) for key in ("name", "unit", "title"))
        return cls(name, unit, labels, low, high, bool(state["log"]), shift, title)
