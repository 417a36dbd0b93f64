"""The base of every algorithm. A subclass only declares itself; its file's name is its id."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import partial
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtGui import QIcon

from ... import jobs
from ...core.errors import Cancelled, ScorpanError
from ...core.feedback import Feedback
from .loading import skip_loading, style_on_loading
from .origin import Origin
from .outputs import Output, RasterDestination, TableOutput
from .parameter import Parameter, Request
from .resources import icon_path, libraries, tr
from .threads import in_python_thread


class Group(Enum):
    ONE_STEP = "One step"
    SAMPLES = "Samples"
    COVARIATES = "Covariates"
    MODELS = "Models"
    MAPS = "Maps"
    WORKFLOWS = "Workflows"
    SETUP = "Setup"


class Algorithm(QgsProcessingAlgorithm):
    """`summary` is plain text; an empty line starts a paragraph. `keywords` are the tags."""

    title: ClassVar[str]
    section: ClassVar[Group]
    summary: ClassVar[str]
    keywords: ClassVar[str]
    parameters: ClassVar[Sequence[Parameter]]

    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def displayName(self) -> str:
        return tr(self.title)

    def group(self) -> str:
        return tr(self.section.value)

    def groupId(self) -> str:
        return self.section.name.lower()

    def shortHelpString(self) -> str:
        return tr(self.summary)

    def shortDescription(self) -> str:
        return tr(self.summary).partition("\n")[0]

    def tags(self) -> list[str]:
        return ["soil", *tr(self.keywords).split(", ")]

    def svgIconPath(self) -> str:
        return icon_path(self.name())

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def createInstance(self) -> "Algorithm":
        return type(self)()

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in self.parameters:
            self.addParameter(parameter.definition())

    def read_inputs(self, request: Request) -> dict[str, Any]:
        """The job's arguments, except its outputs. Call it in the main thread."""
        return _arguments([p for p in self.parameters if not isinstance(p, Output)], request)

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> bool:
        self._request = Request(self, values, context)
        self._refusal: ScorpanError | None = None
        try:
            self._inputs = self.read_inputs(self._request)
        except ScorpanError as error:
            self._refusal = error  # Raised from here, its text would not reach a script.
        return True

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> dict[str, Any]:
        request, job_feedback = Request(self, values, context), as_feedback(feedback)
        outputs = [parameter for parameter in self.parameters if isinstance(parameter, Output)]
        with _refusals():
            if self._refusal:
                raise self._refusal
            job, paths = in_python_thread(self.job), _arguments(outputs, request)
            _refuse_to_overwrite(self._request.files, paths.values())
            for output in outputs:
                output.refuse_to_replace(self._request.tables, request)
            self._request.make_copies(job_feedback)
            written = in_python_thread(partial(job, **self._inputs, **paths, feedback=job_feedback))
            skip_loading(context, [path for key, path in paths.items() if key not in written])
            self._delivered = [
                (output, output.deliver(paths[output.keyword], request, job_feedback))
                for output in outputs
                if output.keyword in written
            ]
            return self.more_results(written) | {out.name: path for out, path in self._delivered}

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: Any) -> dict[str, Any]:
        for output, path in self._delivered:
            if isinstance(output, RasterDestination):
                style_on_loading(context, path, self.origin())
            elif isinstance(output, TableOutput) and output.style:
                style_on_loading(context, path, None, symbols=output.style)
        return {}

    def job(self) -> Callable[..., dict[str, Any]]:
        libraries().load()
        return getattr(jobs, self.name())

    def origin(self, model: object = None) -> Origin | None:
        """For a tool that applies a model: that model, unless another is named, and its layers."""
        model = model or self._inputs.get("model")
        return Origin(os.path.abspath(str(model)), self._inputs["covariates"]) if model else None

    def more_results(self, written: dict[str, Any]) -> dict[str, Any]:
        """Results for the outputs that are no parameters."""
        return {}


def _arguments(parameters: Sequence[Parameter], request: Request) -> dict[str, Any]:
    values = {parameter.keyword: parameter.read(request) for parameter in parameters}
    return {keyword: value for keyword, value in values.items() if value is not None}


def _refuse_to_overwrite(inputs: Sequence[str], outputs: Iterable[str]) -> None:
    """The job checks this too, but may know an input only by its temporary copy."""
    if inputs:
        from ...core.staging import Staging

        Staging([path for path in outputs if not os.path.isdir(path)], inputs)


@contextmanager
def _refusals() -> Iterator[None]:
    """QGIS shows its own exception as one sentence, and any other with a traceback."""
    try:
        yield
    except ScorpanError as error:
        raise QgsProcessingException(str(error)) from None
    except Cancelled:
        raise QgsProcessingException(tr("Cancelled.")) from None


def as_feedback(feedback: QgsProcessingFeedback | None) -> Feedback:
    if feedback is None:
        return Feedback()
    lock = threading.RLock()

    def locked(report: Callable[[Any], None]) -> Callable[[Any], None]:
        """QGIS's feedback is not made for several threads."""

        def call(value: Any) -> None:
            with lock:
                report(value)

        return call

    return Feedback(
        info=locked(feedback.pushInfo),
        warn=locked(feedback.pushWarning),
        on_progress=locked(lambda fraction: feedback.setProgress(100 * fraction)),
        is_cancelled=feedback.isCanceled,
    )
