"""A pytest plugin for `make test-oldest`: the tests use the libraries in the QGIS profile."""

import os
from pathlib import Path

from scorpan.dependencies.libraries import Libraries

libraries = Libraries(Path(os.environ["SCORPAN_BARE_PROFILES"], "profiles", "default"))
libraries.load()
os.environ["SCORPAN_LIBRARIES"] = str(libraries.root)
os.environ["PYTHONPATH"] += "".join(f"{os.pathsep}{folder}" for folder in libraries.folders())
