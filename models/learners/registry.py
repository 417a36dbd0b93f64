"""The table of learners. Their order gives the numbers of the LEARNERS option: append only."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .base import Learner

# The rows of the scores that are no member.
ENSEMBLE, BASELINE = "ensemble", "baseline"


class Entry(NamedTuple):
    title: str
    module: str
    class_name: str


# Modules are named, not imported, because the Toolbox lists the learners while QGIS starts.
LEARNERS = {
    "sem": Entry("Structural equation model", ".sem.learner", "StructuralEquationModel"),
    "rf": Entry("Random forest", ".forest.learners", "RandomForest"),
    "dnn": Entry("Dense network", ".networks.learners", "Dnn"),
    "cnn": Entry("1-D CNN", ".networks.learners", "Cnn"),
    "ed_dnn": Entry("Encoder-decoder dense network", ".networks.learners", "EdDnn"),
    "ed_cnn": Entry("Encoder-decoder CNN", ".networks.learners", "EdCnn"),
    "rf_scaled": Entry("Multiscale random forest", ".forest.learners", "MultiscaleForest"),
    "patch_cnn": Entry("Patch CNN", ".networks.patch_cnn", "PatchCnn"),
    "cnn_2d": Entry("2-D CNN", ".networks.learners", "Cnn2d"),
    "extra_trees": Entry("Extra trees", ".forest.learners", "ExtraTrees"),
    "gp": Entry("Gaussian process", ".gp.learner", "GaussianProcess"),
    "kriged_trees": Entry("Kriged extra trees", ".gp.trees", "KrigedTrees"),
}


def title_of(row: str) -> str:
    """The name for people of a member, the ensemble or the baseline."""
    return LEARNERS[row].title if row in LEARNERS else row.capitalize()


def learner_class(name: str) -> "type[Learner]":
    entry = LEARNERS[name]
    return getattr(import_module(entry.module, __package__), entry.class_name)
