"""What the guided dialog says about its inputs before a run, kept up to date in the background."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qgis.core import QgsMapLayer, QgsProcessingContext, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.base.parameter import Request
from ..algorithms.base.resources import tr
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.options import listed
from ..models.recipes import RECIPES
from .background import Lookup
from .forecast import Workload, in_words
from .form import Form
from .widgets import Pause

if TYPE_CHECKING:
    from ..mapping.preview import StackPreview, TargetPreview
    from ..sources.plan import DownloadPlan

# About what a map from points alone gets.
_USUAL_CELLS = 100_000
_BANDS_PER_SOURCE = 12


class Previews(QObject):
    """`edited` says that an input or its layer has changed."""

    edited = pyqtSignal()

    def __init__(self, form: Form) -> None:
        super().__init__(form)
        self._form, project = form, QgsProject.instance()
        self._target, self._covariates, self._download = Lookup(self), Lookup(self), Lookup(self)
        self._stack: StackPreview | None = None
        self._plan: DownloadPlan | None = None
        pages = form.points.changed, form.profiles.changed, form.pages.currentChanged
        areas = *pages, form.area.layerChanged, form.download.changed
        inputs = *areas, form.covariates.changed
        self._pause = Pause(self, self.refresh, *inputs)
        self._listing = Pause(self, form.list_layers, project.layersAdded, project.layersRemoved)
        self._watch(list(project.mapLayers().values()))
        project.layersAdded.connect(self._watch)
        for signal in inputs:
            signal.connect(self.edited)
        for signal in (form.recipe.currentIndexChanged, form.explain.toggled):
            signal.connect(self._forecast)
        # An answer about the layers that were ticked before would land on the wrong rows.
        form.covariates.changed.connect(self._covariates.forget)
        for signal in areas:
            signal.connect(self._download.forget)
            signal.connect(form.download.withdraw)
        self._download.answered.connect(self._show_download)
        self._download.refused.connect(form.download.note.warn)
        self._target.answered.connect(self._show_target)
        self._target.refused.connect(form.points.note.warn)
        self._covariates.answered.connect(self._show_covariates)
        self._covariates.refused.connect(form.covariates_note.warn)
        self._covariates.refused.connect(form.covariates.forget)

    def stop(self) -> None:
        for lookup in (self._target, self._covariates, self._download):
            lookup.stop()

    def refresh(self) -> None:
        self._form.list_layers()
        self._pause.stop()
        if self._form.isVisible():
            self._stack = None
            self._preview_target()
            self._preview_covariates()
            self._preview_download()
            self._forecast()

    def _watch(self, layers: list[QgsMapLayer]) -> None:
        for layer in layers:
            layer.nameChanged.connect(self._listing.restart)
            for signal in (layer.crsChanged, layer.dataChanged):
                signal.connect(self._layer_edited)
            if isinstance(layer, QgsVectorLayer):
                layer.subsetStringChanged.connect(self._layer_edited)

    def _layer_edited(self) -> None:
        values = self._form.values()
        if self.sender().id() in (values["SAMPLES"], values["MASK"], *values["COVARIATES"]):
            self._pause.restart()
            self.edited.emit()

    def _ask(
        self, lookup: Lookup, question: Callable[..., Any], values: dict[str, Any], tool: Any = None
    ) -> None:
        """Call `question` in the background with these values of a tool, by default `mapsoil`."""
        tool, context = tool or self._form.points.tool, QgsProcessingContext()
        context.setProject(QgsProject.instance())
        request = Request(tool, values, context)
        try:
            inputs = tool.read_inputs(request)
        except ScorpanError as error:
            lookup.refused.emit(str(error))
            return
        arguments = {key: value for key, value in inputs.items() if key.upper() in values}

        def work(feedback: Feedback) -> Any:
            request.make_copies(feedback)
            return question(**arguments, feedback=feedback)

        lookup.ask(work)

    def _preview_target(self) -> None:
        page = self._form.points
        self._target.forget()
        page.histogram.display(None)
        if page.points() is None:
            page.note.say(tr("Add a point layer with your samples to the project."))
        elif not page.target.currentField():
            page.note.say(tr("Choose the field to map."))
        elif page is self._form.page:
            page.note.say(tr("Reading…"))
            values = {key: page.values()[key] for key in ("SAMPLES", "TARGET", "TASK")}
            self._ask(self._target, _read_target, values)

    def _show_target(self, preview: "TargetPreview") -> None:
        self._form.points.histogram.display(preview)
        text = (
            tr("{known:,} of {rows:,} samples have one of {classes} classes.")
            if preview.labels
            else tr("{known:,} of {rows:,} samples have a value.")
        )
        self._form.points.note.say(
            text.format(known=sum(preview.counts), rows=preview.rows, classes=len(preview.labels))
        )

    def _preview_covariates(self) -> None:
        form, points = self._form, self._form.page.points()
        self._covariates.forget()
        if form.covariates.ticked():
            form.covariates_note.say(tr("Reading…"))
            values = {key: form.values()[key] for key in ("COVARIATES", "COVARIATES_BANDS", "MASK")}
            values["SAMPLES"] = points if form.page is form.points else None
            self._ask(self._covariates, _read_covariates, values)
        else:
            form.covariates.forget()
            self._count_covariates()

    def _show_covariates(self, stack: "StackPreview") -> None:
        self._stack = stack
        self._form.covariates.display(stack.covariates)
        self._count_covariates()
        self._forecast()

    def _preview_download(self) -> None:
        download = self._form.download
        self._download.forget()
        download.withdraw()
        self._plan = None
        if not download.wanted.isChecked():
            return
        if values := self._form.download_values():
            download.note.say(tr("Reading…"))
            self._ask(self._download, _plan_download, values, download.tool)
        else:
            download.note.warn(tr("Choose a source, and the samples or the area to map."))

    def _show_download(self, plan: "DownloadPlan") -> None:
        self._plan = plan
        self._form.download.announce(plan.lines())
        self.edited.emit()
        self._forecast()

    def _count(self) -> int:
        fields = sum(map(len, self._form.covariates.sensors().values()))
        return fields + (len(self._stack.covariates) if self._stack else 0)

    def _count_covariates(self) -> None:
        self._form.covariates_note.say(
            tr("Covariates: {}").format(self._count())
            if self._count() or self._form.download.wanted.isChecked()
            else tr("None is needed: without any, the samples are kriged.")
        )

    def _forecast(self) -> None:
        form, points = self._form, self._form.page.points()
        if points is None or form.page.lacks() or (form.covariates.ticked() and not self._stack):
            form.forecast.clear()
            return
        values, targets, samples = form.values(), 1, max(points.featureCount(), 1)
        if form.page is form.profiles:
            targets = len(values["FIELDS"]) * max(len(listed(values["DEPTHS"])) - 1, 1)
            key = points.fields().indexOf(values["PROFILE_FIELD"])
            samples = len(points.uniqueValues(key)) or samples
        count, cells = self._count(), self._stack.cells if self._stack else _USUAL_CELLS
        if self._plan:
            count += _BANDS_PER_SOURCE * len(self._plan.sizes)
            cells = cells if self._stack else self._plan.grid.width * self._plan.grid.height
        explain = values["EXPLAIN"] and form.page is form.points
        work = Workload(list(RECIPES)[values["RECIPE"]], samples, count, cells, explain)
        words = in_words(targets * work.seconds())
        form.forecast.say(tr("{} + download").format(words) if self._plan else words)


# These import the libraries, and so are called only in the background.


def _read_target(**arguments: Any) -> "TargetPreview":
    from ..mapping.preview import preview_target

    return preview_target(**arguments)


def _read_covariates(**arguments: Any) -> "StackPreview":
    from ..mapping.preview import preview_covariates

    return preview_covariates(**arguments)


def _plan_download(area: Any, sources: list[str], feedback: Feedback) -> "DownloadPlan":
    from ..sources.plan import plan_download

    return plan_download(area, sources)
