from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsProject

from ..core.feedback import Feedback
from ..core.runs import read_run
from .base import Algorithm, Choice, FileOutput, Folder, Group
from .base.resources import tr


class PrintMap(Algorithm):
    title = "Print a map"
    section = Group.MAPS
    keywords = "print, layout, PDF, page, legend, client, deliver"
    summary = (
        "Lays out a run's map for printing, and exports it as a PDF.\n\n"
        "Each target gets a page with its legend, samples, uncertainty, accuracy and credits. "
        "Layers are drawn as they are styled in the project, on the band that they show. The "
        "layout stays under Project > Layouts, where you can edit it and export it again."
    )
    parameters = (
        Folder("RUN", "Run", "The folder that a mapping tool wrote.", required=True),
        Choice(
            "PAGE",
            "Paper",
            "It is turned to suit the area's shape.",
            options={"a4": "A4", "a3": "A3", "letter": "US Letter"},
            default="a4",
        ),
        FileOutput(
            "OUTPUT", "Printed map", "The pages.", filter="PDF files (*.pdf)", required=True
        ),
    )

    def flags(self) -> Any:
        # Layouts and layers belong to the main thread.
        return super().flags() | Qgis.ProcessingAlgorithmFlag.NoThreading

    def job(self) -> Callable[..., dict[str, Any]]:
        return self._print

    def _print(self, *, run: str, page: str, output: str, feedback: Feedback) -> dict[str, Any]:
        from .base.printing.layout import export, make_layout

        project = self._request.context.project() or QgsProject()
        layout = make_layout(project, read_run(run), page)
        export(layout, output)
        feedback.info(tr("The layout is called '{}'.").format(layout.name()))
        return {"output": output}
