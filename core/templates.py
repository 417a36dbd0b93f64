"""The templates in `resources/`, filled so that users' text stays text."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from .text import fit_for_xml

RESOURCES = Path(__file__).parent.parent / "resources"


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_template(name: str, **values: Any) -> str:
    return fit_for_xml(_environment().get_template(name).render(**values))


def write_template(name: str, path: Path, **values: Any) -> None:
    path.write_text(render_template(name, **values), encoding="utf-8")
