"""The Toolbox's right-click entry that opens a workflow in the Model Designer."""

from processing.gui.ContextAction import ContextAction
from processing.gui.ProviderActions import ProviderContextMenuActions
from qgis.core import QgsProcessingModelAlgorithm

from ..algorithms.base.resources import tr
from ..algorithms.workflows import Workflow


class EditWorkflow(ContextAction):
    def __init__(self) -> None:
        super().__init__()
        self.name = tr("Edit a Copy in the Model Designer…")
        ProviderContextMenuActions.registerProviderContextMenuActions([self])

    def remove(self) -> None:
        ProviderContextMenuActions.deregisterProviderContextMenuActions([self])

    def isEnabled(self) -> bool:
        return isinstance(self.itemData, Workflow)

    def execute(self) -> None:
        from processing.modeler.ModelerDialog import ModelerDialog

        model = QgsProcessingModelAlgorithm()
        model.fromFile(str(self.itemData.file))
        dialog = ModelerDialog.create(model)
        dialog.show()
        dialog.activate()
