"""Options that the Python API takes by name and Processing by number."""

from collections.abc import Iterable, Sequence

from .errors import ScorpanError

# An option's name or its number.
Option = str | int


def option(parameter: str, given: str | int, names: Sequence[str]) -> str:
    """The name of the option that was given by its name or its number."""
    name = str(given).strip().lower()
    if name in names:
        return name
    if name.isdecimal() and int(name) < len(names):
        return names[int(name)]
    raise ScorpanError(f"{parameter} cannot be {given!r}; choose from {', '.join(names)}.")


def listed(given: str | Iterable[object] | None) -> list[str]:
    """The items of a comma-separated text, or of a list."""
    items = given.split(",") if isinstance(given, str) else given or ()
    return [text for item in items if (text := str(item).strip())]
