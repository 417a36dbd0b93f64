"""Writes model files of today's format, and their maps. Never run it on a released format.

scripts/with-qgis python tests/references/models/make.py
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from scorpan import jobs
from scorpan.models.learners.networks.patch_cnn import PatchCnn
from scorpan.models.learners.registry import LEARNERS
from scorpan.models.storage.modelfile import FORMAT_VERSION

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1]))

from support.saved_models import all_maps  # noqa: E402
from support.scene import make_scene  # noqa: E402

MODELS = {
    "continuous": {"target": "carbon", "learners": list(LEARNERS), "transform": "log", "unit": "%"},
    "default": {"target": "carbon"},
    "classes": {"target": "kind", "learners": "rf,dnn,patch_cnn,kriged_trees,gp"},
}


def main(scratch):
    folder = HERE / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    scene = make_scene(scratch, (12, 14), samples=24)
    jobs.stack(covariates=scene.covariates, categorical="rock", output=scratch / "layers.tif")
    layers = folder / "layers.tif"
    layers.write_bytes((scratch / "layers.tif").read_bytes())
    PatchCnn.defaults = {**PatchCnn.defaults, "max_filters": 32, "dense_units": 8}  # Small files.
    for name, options in MODELS.items():
        model = scratch / "model.scorpan"
        jobs.train(
            samples=scene.samples, covariates=layers, model=model, trees=3, epochs=5, **options
        )
        with (
            zipfile.ZipFile(model) as stored,
            zipfile.ZipFile(folder / f"{name}.scorpan", "w", zipfile.ZIP_DEFLATED) as packed,
        ):
            for entry in stored.namelist():
                packed.writestr(entry, stored.read(entry))
        np.savez_compressed(folder / f"{name}.npz", **all_maps(model, layers, scratch))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
