"""The installer, with real pip and a folder of tiny wheels in place of the package index."""

import ast
import os
import platform
import shutil
import subprocess
import sys
import threading
import zipfile
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.files import recording

from scorpan.core.errors import Cancelled, ScorpanError
from scorpan.core.feedback import Feedback
from scorpan.dependencies import hardening, usage
from scorpan.dependencies.install import install
from scorpan.dependencies.libraries import Libraries, MissingLibraries, naming_missing
from scorpan.dependencies.python import candidates, find_python
from scorpan.dependencies.requirements import Requirement, requirements, with_companions
from scorpan.dependencies.usage import modules_used

ROOT = Path(__file__).parents[1]
NUMPY = metadata.version("numpy")
TOOLS = {
    "jobs/look.py": "if TYPE_CHECKING:\n import auger\ndef look():\n from ..kit import eye",
    "jobs/bore.py": "def bore():\n from ..kit.shed import tool",
    "jobs/dig.py": "def dig():\n import spade",
    "kit/eye.py": "import numpy\ndef rarely():\n import spade",
    "kit/shed.py": "from auger import tool",
}


def releases(folder):
    return sorted(path.stem for path in folder.glob("*.dist-info"))


def write_wheel(folder, name, version, *requires, code=""):
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}/__init__.py", code or f"version = {version!r}")
        wheel.writestr(
            f"{info}/METADATA", about + "".join(f"Requires-Dist: {r}\n" for r in requires)
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    folder.mkdir()
    write_wheel(folder, "numpy", "99.0")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    monkeypatch.delenv("PIP_CONSTRAINT", raising=False)
    wanted = [Requirement(line) for line in ("numpy>=1", "auger>=1.10,<9", "spade>=1.9")]
    for module in ("install", "libraries"):
        monkeypatch.setattr(f"scorpan.dependencies.{module}.requirements", lambda: wanted)
    for name, code in TOOLS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(code)
    monkeypatch.setattr(usage, "_ROOT", tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for module in ("auger", "spade"):
        sys.modules.pop(module, None)


@pytest.fixture
def libraries(tmp_path):
    return Libraries(tmp_path / "my prôfile")


def test_a_tool_asks_only_for_what_it_uses(index, libraries):
    assert libraries.missing() == ["auger", "spade"]
    libraries.load("look")
    with pytest.raises(MissingLibraries, match=r"library auger; .*run scorpan:installlibraries"):
        libraries.load("bore")
    with pytest.raises(MissingLibraries, match="library spade;"), naming_missing():
        import spade.handle  # noqa: F401
    with pytest.raises(ModuleNotFoundError), naming_missing():
        import a_mistake_of_ours  # noqa: F401


def test_an_older_library_is_refused_by_name_where_it_is_used(index, libraries, tmp_path):
    for name, version in [("auger", "1.9"), ("spade", "1.10")]:
        write_wheel(tmp_path, name, version)
        shutil.unpack_archive(next(tmp_path.glob(f"{name}*.whl")), tmp_path / "shipped", "zip")
    sys.path.append(str(tmp_path / "shipped"))
    libraries.load("dig")
    with pytest.raises(ScorpanError, match=r"needs auger 1\.10 or newer, but QGIS has 1\.9;"):
        libraries.load("bore")


@pytest.mark.parametrize("tool", sorted(path.stem for path in ROOT.glob("jobs/[a-z]*.py")))
def test_each_job_imports_only_what_is_fetched_for_the_first_map_unless_it_is_special(tool):
    special = {"canopy", "exportonnx", "fetchcovariates", "managementzones"}
    later = {one.module for one in requirements() if one.is_for_later}
    assert "numpy" in modules_used(tool, always=False)
    assert tool in special or not modules_used(tool, always=True) & later


def test_the_imports_of_the_real_tools_are_followed():
    assert {"numba", "rasterio"} <= modules_used("terrain", always=True)
    assert not {"matplotlib", "onnx", "laspy"} & modules_used("terrain", always=False)
    assert "onnx" in modules_used("exportonnx", always=True)
    assert "matplotlib" in modules_used("mapsoil", always=False)
    assert with_companions(["laspy"]) - with_companions([]) == {"laspy", "lazrs"}


def test_libraries_go_into_the_profile_in_stages_and_numpy_is_left_alone(index, libraries):
    write_wheel(index, "auger", "3.0", "numpy>=99")
    write_wheel(index, "auger", "2.0", "numpy", "handle<2")
    write_wheel(index, "handle", "1.0")
    write_wheel(index, "handle", "2.0")
    write_wheel(index, "spade", "2.0", "handle")
    write_wheel(index, "spade", "3.0", "handle>=2")
    said = []
    first = install(libraries, ["auger"], Feedback(info=said.append), {})
    assert said[0] == "Fetching auger: about 10 MB on disk."
    assert releases(first) == ["auger-2.0", "handle-1.0"]
    assert libraries.missing() == ["spade"]
    libraries.load("bore")
    import auger

    with open(auger.__file__):  # On Windows, as a loaded library would, it locks its folder.
        second = install(libraries, ["spade"], recording()[0], {})
    assert releases(second) == ["spade-2.0"]
    libraries.load("dig")
    import spade

    assert (auger.version, spade.version, metadata.version("numpy")) == ("2.0", "2.0", NUMPY)
    assert sys.path[-2:] == [str(first), str(second)]
    assert libraries.missing() == []


@pytest.mark.parametrize(
    ("requires", "code", "said"),
    [(["numpy>=99"], "", "update QGIS"), ([], "raise ImportError('wrong ABI')", "wrong ABI")],
)
def test_a_failure_is_explained_and_leaves_nothing(index, libraries, requires, code, said):
    write_wheel(index, "auger", "2.0", *requires, code=code)
    with pytest.raises(ScorpanError, match=said):
        install(libraries, ["auger"], recording()[0], {})
    assert list(libraries.root.iterdir()) == []


def test_an_installation_is_kept_if_only_macos_forbids_its_check(index, libraries):
    refusal = "code signature in 'a.so' not valid for use in process: different Team IDs"
    write_wheel(index, "auger", "2.0", code=f"raise ImportError({refusal!r})")
    assert releases(install(libraries, ["auger"], recording()[0], {})) == ["auger-2.0"]


def test_pip_goes_through_the_proxy_and_its_password_is_never_logged(index, libraries, monkeypatch):
    write_wheel(index, "auger", "2.0")
    logins = []

    class Proxy(SimpleHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Proxy-Authorization"])
            self.path = urlsplit(self.path).path
            super().do_GET()

    with HTTPServer(("127.0.0.1", 0), partial(Proxy, directory=index)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        place = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("PIP_FIND_LINKS", f"http://{place}/")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        said, address = [], f"http://ann:hu%40sh@{place}"
        install(libraries, ["auger"], Feedback(info=said.append), {"http": address, "no": "x"})
        server.shutdown()
    assert set(logins) == {"Basic " + b64encode(b"ann:hu@sh").decode()}
    python = find_python(sys.path, Feedback())
    assert python.run(["-c", f"print({address!r})"], Feedback())[1].strip() == f"http://{place}"
    assert "hu%40sh" not in "".join(said)


def test_cancelling_ends_the_process(tmp_path):
    python, heard = replace(find_python(sys.path, Feedback()), idle=True), []
    endless = "import time; print('started'); time.sleep(600); print('ended')"
    with pytest.raises(Cancelled):
        python.run(["-c", endless], Feedback(is_cancelled=lambda: bool(heard)), heard.append)
    assert heard == ["started"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instructions are x86's")
def test_a_process_that_may_not_run_its_kernels_refuses_and_lives(index, libraries, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(hardening.refuse_if_kernels_cannot_run).result()
    # An illegal instruction kills the child, as macOS would.
    monkeypatch.setitem(hardening._RETURN_INSTRUCTION, "x86_64", b"\x0f\x0b")
    with pytest.raises(ScorpanError, match="macOS does not let"):
        libraries.load("look")


def test_an_older_python_is_refused_by_name():
    script = "import sys; sys.version_info = (3, 10, 12); import scorpan"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Python 3.11 or newer" in result.stderr
    ast.parse((ROOT / "__init__.py").read_bytes(), feature_version=(3, 9))


@pytest.mark.parametrize(
    ("executable", "prefix", "python"),
    [
        ("OSGeo4W/bin/qgis-bin.exe", "OSGeo4W/apps/Python312", "OSGeo4W/apps/Python312/python.exe"),
        ("conda/Library/bin/qgis.exe", "conda", "conda/python.exe"),
        (
            "QGIS.app/Contents/MacOS/QGIS",
            "QGIS.app/Contents/MacOS",
            "QGIS.app/Contents/MacOS/bin/python3",
        ),
        (
            "QGIS.app/Contents/MacOS/QGIS",
            "QGIS.app/Contents/Frameworks",
            "QGIS.app/Contents/MacOS/python",
        ),
        ("usr/bin/qgis", "usr", "usr/bin/python3.12"),
    ],
)
def test_python_is_found_where_qgis_is_the_executable(tmp_path, executable, prefix, python):
    for file in (tmp_path / executable, tmp_path / python):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    found = candidates(tmp_path / executable, tmp_path / prefix, "3.12", python.endswith(".exe"))
    assert next(found) == tmp_path / python


def test_the_environment_has_the_libraries_that_users_get():
    listed = (ROOT / "environment.yml").read_text().replace("-base>", ">").replace("-python>", ">")
    # scikit-learn brings joblib, which the first map needs without it.
    assert [one.name for one in requirements() if f"- {one.name}>" not in listed] == ["joblib"]
