"""The maps that `mapsoil` writes for one target, and their place in the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.band import Band
from ..core.feedback import Feedback
from ..core.run import Run
from ..mapping.fitting import Outcome
from ..mapping.verdict import title_of
from ..rasters.preview import read_preview
from ..rasters.stack import open_stack
from ..rasters.styles import scale_limits, write_style
from ..rasters.writer import RasterOutput
from ..reports import classes
from ..reports.ensemble import ensemble_blocks
from ..reports.figures import maps
from ..reports.page import Block, Picture, Section
from ..reports.training import training_sections
from ..reports.uncertainty import uncertainty_map_blocks
from .ensemble import write_ensemble
from .explain import ShapMaps, write_shap_maps
from .predict import write_maps

_DISAGREEMENT = ("spread", "deciles", "decile_spread")
MAPS = (
    *("prediction", "probability", "interval", "applicability", "members"),
    *(*_DISAGREEMENT, "shap", "dominant"),
)
_MOST_CLASS_MAPS = 12
_LEAST_SHARE_OF_SCALE = 0.04


@dataclass(frozen=True)
class Mapped:
    """`outputs` are those of `predict`, and `paths` those of every map that was written."""

    outputs: Mapping[str, RasterOutput]
    paths: Mapping[str, Path]
    shap: ShapMaps | None


def write_all_maps(outcome: Outcome, paths: Mapping[str, Path], explain: bool, run: Run) -> Mapped:
    model, stack = outcome.trained.model, outcome.data.stack
    stack = stack.select([stack.bands.index(band) for band in model.bands])
    labels, ensemble = model.response.labels, model.ensemble
    names = ["applicability", "probability" if labels else "interval"]
    names += ["members"] if len(ensemble.members) > 1 else []
    wanted = {"output": paths["prediction"]} | {name: paths[name] for name in names}
    run.feedback.info(f"Mapping '{model.response.name}'.")
    mapping = run.part(0, 0.4 if explain else 1)
    outputs = write_maps(model, stack, wanted, mapping.part(0, 0.9))
    # Two members have no spread worth a map, and with many classes a band is no whole member.
    if len(ensemble.mapped) > 2 and len(labels) <= 2:
        with open_stack(paths["members"], as_covariates=False) as members:
            write_ensemble(
                members, {name: paths[name] for name in _DISAGREEMENT}, mapping.part(0.9, 1)
            )
    shap = None
    if explain:
        run.feedback.info(f"Explaining '{model.response.name}'.")
        shap = write_shap_maps(model, stack, paths, run.part(0.4, 1))
    return Mapped(outputs, {name: path for name, path in paths.items() if path.exists()}, shap)


def share_scales(targets: Sequence[Mapped]) -> list[Mapped]:
    """Give amounts one colour scale, except those that it would flatten, such as pH beside clay."""
    own = {
        output.path: scale_limits(read_preview(output.path, side=200)[0], output.style)
        for output in (target.outputs["output"] for target in targets)
        if not output.bands[0].categorical
    }
    low, high = np.min(list(own.values()) or 0), np.max(list(own.values()) or 0)
    restyled = []
    for target in targets:
        output = target.outputs["output"]
        if output.path in own and np.ptp(own[output.path]) > _LEAST_SHARE_OF_SCALE * (high - low):
            output = replace(output, style=replace(output.style, limits=(float(low), float(high))))
            write_style(output.path, output.bands, output.style)
        restyled.append(replace(target, outputs={**target.outputs, "output": output}))
    return restyled


def mapped_sections(outcome: Outcome, mapped: Mapped, feedback: Feedback) -> list[Section]:
    """The whole report on one target."""
    response, output = outcome.trained.model.response, mapped.outputs["output"]
    output = replace(output, bands=[replace(output.bands[0], name=response.name)])
    what = "The most likely class" if response.labels else f"Predicted {response.name}"
    picture = maps(*read_preview(output.path), [""], output.bands[0], output.style)
    blocks: list[Block] = [Picture(picture, f"{what} in each cell.")]
    if response.labels:
        blocks += _probability_blocks(outcome, mapped.outputs)
    feedback.check()
    trust = uncertainty_map_blocks({**mapped.outputs, "output": output})
    feedback.check()
    later = mapped.shap.sections(feedback) if mapped.shap else []
    if "spread" in mapped.paths:
        compared = ensemble_blocks(*(mapped.paths[name] for name in ("members", *_DISAGREEMENT)))
        later.insert(0, Section("Where the models disagree", compared))
    first = [Section("The map", blocks), Section("How far to trust it", trust)]
    return training_sections(outcome, feedback, first, later)


def _probability_blocks(outcome: Outcome, outputs: Mapping[str, RasterOutput]) -> list[Block]:
    model, probability = outcome.trained.model, outputs["probability"]
    labels = model.response.labels
    commonest = np.argsort(-np.bincount(outcome.data.target.values), kind="stable")
    shown = [1] if len(labels) == 2 else sorted(commonest[:_MOST_CLASS_MAPS].tolist())
    images, grid = read_preview(probability.path, [code + 1 for code in shown], side=400)
    titles = [labels[code] for code in shown]
    blocks: list[Block] = [
        Picture(
            maps(images, grid, titles, Band("probability"), probability.style),
            "The probability of each class shown.",
        )
    ]
    if "members" in outputs:
        names = [title_of(name) for name in model.ensemble.members]
        members = read_preview(outputs["members"].path, side=400 if len(labels) < 20 else 100)[0]
        members = members.reshape(len(names), -1, *members.shape[1:]).max(axis=1)
        label = f"probability of '{labels[1]}'" if len(labels) == 2 else "highest probability"
        blocks += [
            Picture(
                maps(members, grid, names, Band(label), probability.style), f"Each model's {label}."
            ),
            Picture(
                classes.probability_histograms(dict(zip(names, members, strict=True)), label),
                "How each model's probabilities are spread over the map.",
            ),
        ]
    return blocks
