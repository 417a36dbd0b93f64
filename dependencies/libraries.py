"""Which libraries are there, and the folder in the QGIS profile that holds the others."""

import importlib
import re
import sys
import threading
import warnings
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import ScorpanError

INSTALL_COMMAND = "qgis_process run scorpan:installlibraries"

_loading = threading.Lock()


def requirements() -> dict[str, str]:
    """pip's requirement for each library, by the name under which it is imported."""
    lines = Path(__file__).with_name("requirements.txt").read_text("utf-8").split()
    return {
        library_name(line).replace("scikit-learn", "sklearn").replace("-", "_"): line
        for line in lines
    }


def library_name(requirement: str) -> str:
    return re.split(r"[<>=!~]", requirement)[0]


@dataclass(frozen=True)
class Libraries:
    profile: Path

    @property
    def folder(self) -> Path:
        """Compiled libraries fit one Python and one NumPy, so a newer QGIS gets a new folder."""
        from importlib import metadata

        numpy = next((found.version for found in metadata.distributions(name="numpy")), "")
        shipped = ".".join(numpy.split(".")[:2]) if not self.holds("numpy") else ""
        return self.root / f"{sys.implementation.cache_tag}-numpy{shipped}"

    @property
    def root(self) -> Path:
        return self.profile / "scorpan-libraries"

    def holds(self, module: str) -> bool:
        """Whether importing the module would take it from the profile."""
        spec = find_spec(module)
        return bool(spec and spec.origin and Path(spec.origin).is_relative_to(self.root))

    def not_shipped(self) -> dict[str, str]:
        """The requirements that QGIS's own Python does not meet."""
        return {
            module: requirement
            for module, requirement in requirements().items()
            if not find_spec(module) or self.holds(module)
        }

    def missing(self) -> list[str]:
        wanted = self.not_shipped()
        installed = [str(self.folder)] if wanted and self.root.exists() else []
        return [
            library_name(requirement)
            for module, requirement in wanted.items()
            if not PathFinder.find_spec(module, installed)
        ]

    def load(self) -> None:
        """Make the libraries importable, or refuse. It takes a second the first time."""
        with _loading:
            if missing := self.missing():
                raise ScorpanError(
                    f"Scorpan needs the Python libraries {', '.join(missing)}; install them from "
                    f"Raster > Scorpan > Install Libraries, or with: {INSTALL_COMMAND}"
                )
            _quieten_deprecations()
            if self.not_shipped() and str(self.folder) not in sys.path:
                from .isolation import isolate

                # Last, so that whatever QGIS ships always wins.
                sys.path.append(str(self.folder))
                importlib.invalidate_caches()
                isolate(self.folder)


def _quieten_deprecations() -> None:
    """QGIS shows users the warnings that Python keeps for programmers."""
    modules = "|".join([__name__.partition(".")[0], "affine", *requirements()])
    for category in (DeprecationWarning, PendingDeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module=rf"({modules})\b")
