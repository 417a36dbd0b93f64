"""`fetchcovariates` in QGIS."""

# ruff: noqa: F811 (fixtures are imported)
from qgis.core import QgsNetworkAccessManager, QgsProject, QgsVectorLayer
from qgis.PyQt.QtNetwork import QNetworkProxy
from support.fetching import mirror  # noqa: F401
from support.processing import MEUSE, algorithm, load_results, run, start_qgis

from scorpan.core.runs import read_run
from scorpan.sources.services import DEM, SERVICES


def test_the_dialog_names_every_host():
    text = algorithm("fetchcovariates").shortHelpString()
    assert all(host in text for service in SERVICES.values() for host in service.hosts)


def test_points_give_loaded_layers_with_credits(mirror, tmp_path):
    start_qgis()
    mirror.add_scene("2023-06-01", (5.745, 50.975), 32631)
    points = QgsVectorLayer(str(MEUSE / "samples.gpkg"))
    assert algorithm("fetchcovariates").parameterDefinition("AREA").checkValueIsAcceptable(points)
    options = {"SOURCES": [0, 3], "CELL_SIZE": 100, "START": 2023, "MONTHS": [6, 7], "THREADS": 1}
    try:
        load_results("fetchcovariates", AREA=points, OUTPUT=tmp_path / "out", **options)
        layers = {one.name(): one for one in QgsProject.instance().mapLayers().values()}
        assert {"dem", "terrain", "sentinel_2"} <= layers.keys()
        assert DEM.credit in layers["terrain"].metadata().rights()
        assert read_run(tmp_path / "out").parameters["months"] == [6, 7]
    finally:
        QgsProject.instance().clear()


def test_the_proxy_of_qgis_is_used(mirror, tmp_path):
    start_qgis()
    manager, port = QgsNetworkAccessManager.instance(), mirror.prefix.split(":")[2].split("/")[0]
    proxy = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "127.0.0.1", int(port), "a", "s3cret")
    manager.setFallbackProxyAndExcludes(proxy, [], [])
    try:
        run("fetchcovariates", AREA=MEUSE / "samples.gpkg", SOURCES=[1], OUTPUT=tmp_path / "out")
    finally:
        manager.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
    assert {"Proxy-Authorization" in headers for _, headers in mirror.requests} == {True}
    assert "s3cret" not in (tmp_path / "out" / "run.json").read_text("utf-8")
