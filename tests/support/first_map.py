"""A newcomer's first steps, run inside desktop QGIS."""

import os
import time
from pathlib import Path

import qgis.utils
from qgis.core import QgsApplication, QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QAction, QDialog, QDockWidget, QToolBar
from qgis.utils import iface
from support import farm_job, revisit, toolbox
from support.clicks import Browser, click, click_map, drawn, idle, in_sight, layer, menu
from support.desktop import after
from support.processing import tree

ON_THE_MAP, OFF_THE_MAP = QgsPointXY(179_420, 330_940), QgsPointXY(181_000, 330_200)


def traces():
    """Everything of the plugin's that the window, the canvas and Processing hold."""
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    window = iface.mainWindow()
    children = window.findChildren((QAction, QToolBar, QDialog, QDockWidget))
    return {
        "objects": sorted(o.objectName() for o in children if "scorpan" in o.objectName().lower()),
        "menus": [
            action.text() for action in iface.rasterMenu().actions() if "Scorpan" in action.text()
        ],
        "markers": sum(
            "Vertex" in type(item).__name__ for item in iface.mapCanvas().scene().items()
        ),
        "provider": bool(QgsApplication.processingRegistry().providerById("scorpan")),
    }


def scenario(driver):
    window, browser = iface.mainWindow(), Browser()
    window.setGeometry(0, 0, 1280, 740)
    if theme := os.environ.get("SCORPAN_THEME"):
        QgsApplication.setUITheme(theme)
    iface.messageBar().clearWidgets()
    for name in ("Browser", "ProcessingToolbox"):
        window.findChild(QDockWidget, name).hide()
    for toolbar in window.findChildren(QToolBar):
        if toolbar.parent() is window:
            toolbar.setVisible(
                toolbar.objectName() in ("mFileToolBar", "mMapNavToolBar", "ScorpanToolBar")
            )
    yield after(0.5)
    driver.noted["at_start"] = traces()
    yield from make_a_map(driver, browser)
    yield from inspect_cells(driver)
    yield from revisit.scenario(driver, browser)
    yield from toolbox.open_every_dialog(driver)
    yield from toolbox.run_from_a_dialog(driver)
    yield from toolbox.run_a_batch(driver)
    yield from toolbox.open_a_workflow(driver)
    yield from farm_job.scenario(driver)
    yield from change_the_form(driver)
    yield from reload(driver)
    QDesktopServices.unsetUrlHandler("file")


def make_a_map(driver, browser):
    noted = driver.noted
    driver.stage = "open"
    menu().map_action.trigger()
    guide = menu().guide
    form, panel = guide.form, guide.panel
    yield idle()
    driver.photograph("guide-empty", guide)
    click(panel.run)
    noted["without_input"] = panel.message.text()
    panel.message.say("")

    driver.stage = "sample data"
    yield after(0.05)
    click(form.sample_data)
    yield after(0.05)
    driver.stage = "previews"
    yield idle(form.points.note, form.covariates_note)
    noted["histogram"] = form.points.histogram.preview.counts
    noted["target_note"] = form.points.note.text()
    noted["rows"] = {
        row.text(0): [row.checkState(1) == Qt.CheckState.Checked, row.text(2)]
        for row in form.covariates.rows()
    }
    noted["forecast"] = form.forecast.text()
    form.folder.setFilePath(str(driver.folder / "maps"))

    driver.stage = "cancel"
    click(panel.run)
    noted["locked_during_run"] = not form.isEnabled()
    yield lambda: panel.progress.value() > 0
    driver.photograph("guide-running", guide)
    click(panel.cancel)
    yield lambda: not panel.runner.is_running
    noted["cancelled"] = [panel.message.text(), [p.name for p in driver.folder.glob("maps/*")]]

    driver.stage = "run"
    click(panel.run)
    yield lambda: "after" in panel.progress.text() or not panel.runner.is_running
    noted["clock"] = panel.progress.text()
    yield lambda: panel.progress.value() == 100 or not panel.runner.is_running
    driver.stage = "load"
    yield lambda: not panel.runner.is_running
    yield idle(form.covariates_note)
    noted["summary"] = panel.message.text()
    noted["summary_in_sight"] = in_sight(panel.message)
    noted["opened"] = [Path(page).read_text("utf-8")[:2000] for page in browser.opened]
    noted["offered_after_run"] = len(form.covariates.rasters())
    group = QgsProject.instance().layerTreeRoot().children()[0]
    noted["group"] = group.name()
    noted["layers"] = tree(group)
    noted["renderers"] = sorted({node.layer().renderer().type() for node in group.children()})
    noted["size"] = [guide.width(), guide.height(), guide.minimumSizeHint().height()]
    form.folder.setFilePath("")
    driver.photograph("guide", guide)
    guide.reject()


def inspect_cells(driver):
    noted = driver.noted
    driver.stage = "inspect"
    menu().inspect_action.trigger()
    inspector = menu().inspector
    yield drawn()
    click_map(OFF_THE_MAP)
    yield idle(inspector.detail)
    noted["off_the_map"] = inspector.detail.text()
    click_map(ON_THE_MAP)
    yield idle(inspector.detail)
    prediction = layer("Organic matter")
    noted["cell"] = {
        "on_the_map": prediction.dataProvider().sample(ON_THE_MAP, 1)[0],
        "caution": inspector.caution.isVisible(),
        "headline": inspector.headline.text(),
        "detail": inspector.detail.text(),
        "steps": inspector.waterfall.steps,
    }
    iface.messageBar().clearWidgets()
    iface.setActiveLayer(prediction)
    yield drawn()
    driver.photograph("map", iface.mainWindow())


def change_the_form(driver):
    driver.stage = "change"
    menu().map_action.trigger()
    form, panel = menu().guide.form, menu().guide.panel
    click(form.sample_data)
    form.folder.setFilePath("")
    form.points.target.setField("lime")
    form.covariates.rows()[0].setCheckState(0, Qt.CheckState.Unchecked)
    yield idle(form.points.note, form.covariates_note)
    form.covariates.rows()[1].setCheckState(1, Qt.CheckState.Unchecked)
    form.explain.setChecked(False)
    driver.noted["classes"] = form.points.histogram.preview.labels
    driver.photograph("guide-classes", menu().guide)

    form.points.task.setCurrentIndex(1)
    click(panel.run)
    yield lambda: not panel.runner.is_running
    driver.noted["refusal"] = panel.message.text()
    form.points.task.setCurrentIndex(2)
    driver.noted["after_correction"] = panel.message.text()
    driver.noted["values"] = form.values()
    click(panel.run)


def reload(driver):
    """In the middle of a run."""
    driver.stage = "reload"
    qgis.utils.unloadPlugin("scorpan")
    yield idle()
    driver.noted["unloaded"] = traces()
    started = time.thread_time()
    qgis.utils.loadPlugin("scorpan")
    qgis.utils.startPlugin("scorpan")
    driver.noted["seconds_to_load"] = time.thread_time() - started
    driver.noted["reloaded"] = traces()
    menu().map_action.trigger()
    form = menu().guide.form
    at_once = form.values()
    yield idle(form.points.note, form.covariates_note)
    driver.noted["remembered"] = [at_once, form.values()]
    driver.noted["area"] = form.area.currentText()
    click(menu().guide.panel.run)
    yield lambda: not menu().guide.panel.runner.is_running
    driver.noted["after_reload"] = menu().guide.panel.message.is_warning
    menu().guide.reject()
