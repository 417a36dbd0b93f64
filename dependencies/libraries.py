"""Which libraries are there, and the folders in the QGIS profile that hold the others."""

import importlib
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import ScorpanError
from .requirements import Requirement, requirements

INSTALL_COMMAND = "qgis_process run scorpan:installlibraries"

_loading = threading.Lock()


class MissingLibraries(ScorpanError):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(
            f"This needs the Python {'libraries' if len(names) > 1 else 'library'} "
            f"{', '.join(names)}; choose Raster > Scorpan > Install Libraries, or run: "
            f"{INSTALL_COMMAND}"
        )
        self.names = list(names)


@contextmanager
def naming_missing() -> Iterator[None]:
    """For a library that only some inputs or options need, and so is missed only on import."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if names := [one.name for one in requirements() if one.module == module]:
            raise MissingLibraries(names) from error
        raise


@dataclass(frozen=True)
class Libraries:
    profile: Path

    @property
    def root(self) -> Path:
        return self.profile / "scorpan-libraries"

    def folders(self) -> list[Path]:
        """One for each installation, since Windows lets no loaded library be moved."""
        if not self.root.exists():
            return []
        first = self._first_folder()
        return sorted(filter(Path.is_dir, [first, *self.root.glob(f"{first.name}+*")]))

    def next_folder(self) -> Path:
        first = self._first_folder()
        names = (f"{first.name}+{number}" for number in range(1, len(self.folders()) + 2))
        return next(one for one in (first, *map(first.with_name, names)) if not one.exists())

    def shipped(self) -> list[str]:
        """Python's search path as QGIS has set it."""
        return [path for path in sys.path if path and not Path(path).is_relative_to(self.root)]

    def holds(self, module: str) -> bool:
        """Whether importing the module would take it from the profile."""
        spec = find_spec(module)
        return bool(spec and spec.origin and Path(spec.origin).is_relative_to(self.root))

    def missing(self, *, first_map: bool = False) -> list[str]:
        """The names of all that are missing, or only of those that the first map needs."""
        return [one.name for one in self._missing() if not (first_map and one.is_for_later)]

    def load(self, tool: str = "") -> None:
        """Make the libraries importable, and refuse if the tool's are missing or too old."""
        from .hardening import refuse_if_kernels_cannot_run
        from .isolation import isolate
        from .usage import modules_used

        with _loading:
            # Last, so that whatever QGIS ships always wins.
            added = [folder for folder in self.folders() if str(folder) not in sys.path]
            sys.path += map(str, added)
            for folder in added:
                importlib.invalidate_caches()
                isolate(folder)
            if missing := self._missing():
                used = {"packaging", *modules_used(tool, always=True)}
                if names := [one.name for one in missing if one.module in used]:
                    raise MissingLibraries(names)
            self._refuse_outdated(tool)
            refuse_if_kernels_cannot_run()

    def _first_folder(self) -> Path:
        """Compiled libraries fit one Python and one NumPy, so a newer QGIS gets new folders."""
        from importlib import metadata

        numpy = next((found.version for found in metadata.distributions(name="numpy")), "")
        shipped = ".".join(numpy.split(".")[:2]) if not self.holds("numpy") else ""
        return self.root / f"{sys.implementation.cache_tag}-numpy{shipped}"

    def _missing(self) -> list[Requirement]:
        absent = [one for one in requirements() if not find_spec(one.module)]
        installed = [str(folder) for folder in self.folders()] if absent else []
        return [one for one in absent if not PathFinder.find_spec(one.module, installed)]

    def _refuse_outdated(self, tool: str) -> None:
        from .usage import modules_used

        for one, version in _outdated(tuple(requirements()), tuple(sys.path)).items():
            if one.module in modules_used(tool, always=one.is_for_later):
                remedy = (
                    f"close QGIS, delete '{self.root}' and install the libraries again"
                    if self.holds(one.module)
                    else "update it, or QGIS, with the package manager that it came from"
                )
                raise ScorpanError(
                    f"Scorpan needs {one.name} {one.oldest} or newer, but QGIS has {version}; "
                    f"{remedy}."
                )


@cache
def _outdated(wanted: tuple[Requirement, ...], path: tuple[str, ...]) -> dict[Requirement, str]:
    from importlib import metadata

    from packaging.version import InvalidVersion, Version

    outdated = {}
    for one in wanted:
        found = next(iter(metadata.distributions(name=one.name, path=list(path))), None)
        with suppress(InvalidVersion):  # A Linux distribution's own numbering tells us nothing.
            if found and Version(found.version) < Version(one.oldest):
                outdated[one] = found.version
    return outdated
