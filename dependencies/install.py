"""Installing missing libraries into the profile, with all that QGIS ships left as it is."""

import importlib
import json
import re
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.folders import remove_abandoned
from .libraries import Libraries
from .python import Python, find_python
from .requirements import megabytes, requirements

_PIP = ("-m", "pip", "install", "--only-binary=:all:", "--no-input", "--progress-bar=off")
_GET_PIP = "install pip for QGIS's Python (python3-pip on Debian and Ubuntu)"

# What pip's output may hold, and what to do then. The first match wins.
_ADVICE = {
    "No module named pip": _GET_PIP,
    "no such option": "update pip for QGIS's Python to 22.2 or newer",
    "No space left": "free some space on the disk",
    "SOCKS": "choose an HTTP proxy under Settings > Options > Network",
    "Retrying|ProxyError|SSLError": "check the internet connection, and the proxy under "
    "Settings > Options > Network",
    "ResolutionImpossible": "update QGIS, since no release fits the libraries that it ships",
}
# On macOS, QGIS may load foreign binaries, but the Python beside it may not.
_CANNOT_BE_CHECKED = "not valid for use in process"


def install(
    libraries: Libraries, names: Collection[str], feedback: Feedback, proxies: Mapping[str, str]
) -> Path:
    """All or nothing: a folder appears only once every library in it has been imported.

    `proxies` is keyed as `urllib.request.getproxies` keys them.
    """
    wanted = [one for one in requirements() if one.name in names]
    feedback.info(f"Fetching {', '.join(names)}: about {megabytes(names):,} MB on disk.")
    python = replace(
        find_python([*libraries.shipped(), *map(str, libraries.folders())], feedback),
        variables={f"{scheme}_proxy": address for scheme, address in proxies.items()},
    )
    try:
        libraries.root.mkdir(parents=True, exist_ok=True)
        remove_abandoned(libraries.root.glob("*.partial"))
        with tempfile.TemporaryDirectory(".partial", dir=libraries.root) as aside:
            staged = Path(aside, "libraries")
            releases = _resolve(python, [one.line for one in wanted], Path(aside), feedback)
            feedback.progress(0.3)
            feedback.info(f"Installing {', '.join(releases)}.")
            _run(python, [*_PIP, "--no-deps", f"--target={staged}", *releases], feedback)
            feedback.progress(0.85)
            _check(python, [one.module for one in wanted], staged, feedback)
            folder = libraries.next_folder()
            shutil.move(staged, folder)
    except OSError as error:
        raise ScorpanError(
            f"Cannot install into '{libraries.root}' ({error.strerror or error})."
        ) from error
    importlib.invalidate_caches()
    feedback.progress(1.0)
    return folder


def _resolve(python: Python, wanted: Sequence[str], aside: Path, feedback: Feedback) -> list[str]:
    """The releases to add. Everything that is there is pinned, so none of it is among them."""
    pins, report = aside / "pins.txt", aside / "report.json"
    present = _versions(python.search_path)
    pins.write_text("".join(f"{name}=={version}\n" for name, version in present.items()), "utf-8")
    plan = ["--dry-run", f"--report={report}", f"--constraint={pins}"]
    _run(python, [*_PIP, *plan, *wanted], feedback)
    added = (one["metadata"] for one in json.loads(report.read_text("utf-8"))["install"])
    return [f"{one['name']}=={one['version']}" for one in added]


def _versions(search_path: Sequence[str]) -> dict[str, str]:
    try:
        # pip's own copy, because `packaging` may be among what is to be installed.
        from pip._vendor.packaging.utils import canonicalize_name
        from pip._vendor.packaging.version import InvalidVersion, Version
    except ImportError as error:
        raise ScorpanError(f"The libraries were not installed; {_GET_PIP}.") from error

    versions: dict[str, str] = {}
    for found in metadata.distributions(path=list(search_path)):
        about = found.metadata
        # pip stops at a version that it cannot parse, and Linux distributions have some.
        with suppress(InvalidVersion):
            if "Name" in about and "Version" in about:
                versions.setdefault(
                    canonicalize_name(about["Name"]), str(Version(about["Version"]))
                )
    return versions


def _check(python: Python, modules: Sequence[str], staged: Path, feedback: Feedback) -> None:
    feedback.info("Checking that the libraries load.")
    imports = f"import sys; sys.path.append(sys.argv[1]); import {', '.join(modules)}"
    succeeded, output = python.run(["-c", imports, str(staged)], feedback)
    if not succeeded and _CANNOT_BE_CHECKED not in output:
        feedback.info(output)
        raise _failure(output)


def _run(python: Python, arguments: Sequence[str], feedback: Feedback) -> None:
    succeeded, output = python.run(arguments, feedback, feedback.info)
    if not succeeded:
        raise _failure(output)


def _failure(output: str) -> ScorpanError:
    lines = output.strip().splitlines() or ["no message"]
    cause = next((line for line in lines if line.startswith("ERROR")), lines[-1])
    advice = (advice for sign, advice in _ADVICE.items() if re.search(sign, output))
    return ScorpanError(
        f"The libraries were not installed ({cause.strip().rstrip('.')}), and nothing was "
        f"changed; {next(advice, 'the log has the details')}."
    )
