"""The field `reason`, which says why a point's fields are empty.

It is one cause for all fields, or causes with their fields, as in
`horizons overlap: clay_30_60; not measured: ph_0_30, ph_30_60`.
"""

from collections.abc import Mapping


def reasons_text(causes: Mapping[str, str]) -> str:
    """From each field's cause, which is "" for a field that has a value."""
    fields: dict[str, list[str]] = {}
    for field, cause in causes.items():
        if cause:
            fields.setdefault(cause, []).append(field)
    return "; ".join(f"{cause}: {', '.join(names)}" for cause, names in fields.items())


def cause_for(text: str, field: str) -> str:
    """One field's cause. If it is not named, having been renamed or cut, any of the causes."""
    parts = [part.partition(": ") for part in text.split("; ")]
    own = [cause for cause, _, names in parts if f", {field}, " in f", {names}, "]
    return " or ".join(own or [cause for cause, _, _ in parts])
