"""Fitting the models of a `mapprofiles` run, and writing its maps and tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from ..core.run import Run
from ..core.runs import RunWriter
from ..core.text import number
from ..models.storage.modelfile import save_model
from ..rasters.preview import read_preview
from ..rasters.stack import Stack, open_stack
from ..rasters.styles import scale_limits, style_for, write_style
from ..rasters.writer import RasterOutput
from ..tables.table import Table
from ..tables.write import write_table
from .choices import Choices
from .depth_stacks import make_depth_stacks
from .fitting import Outcome, fit_targets
from .maps import MapOptions
from .profile_order import TEXTURE, Order
from .summary import log_summary, summarise
from .survey import Survey
from .texture import sand_and_clay, write_texture_classes


@dataclass(frozen=True)
class MappedProperty:
    """`outcomes` has one per interval, or `None`. `means` is (role, interval), over the map."""

    name: str
    unit: str
    outcomes: Sequence[Outcome | None]
    prediction: RasterOutput
    means: Array

    @property
    def fitted(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome]

    @property
    def accuracy(self) -> str:
        if not self.fitted:
            return f"{self.name} has too few samples at every depth."
        scores = [one.trained.scores[one.trained.mapped] for one in self.fitted]

        def span(key: str) -> str:
            ends = (pick(row[key] for row in scores) for pick in (min, max))
            return " to ".join(
                dict.fromkeys(f"{e:.2f}" if key == "r2" else number(e) for e in ends)
            )

        error = f"{span('map_rmse')} {self.unit}".strip()
        return f"Expect {self.name} to be off by about {error} (RMSE; held-out R² {span('r2')})."


def fit_order(
    order: Order, horizons: Table, survey: Survey, choices: Choices, run: Run
) -> dict[str, list[Outcome | None]]:
    """Each property's model of each interval. A row of the survey is a whole profile."""
    targets = {field: order.targets(horizons, field) for field in order.fields}
    units = {
        target: order.units.get(field) or horizons.unit(field)
        for field, own in targets.items()
        for target in own
    }
    wholes = list(zip(*(targets[part] for part in order.whole), strict=True))
    outcomes = fit_targets(survey, choices, run, wholes=wholes, units=units, skip_sparse=True)
    for outcome in outcomes.values():
        log_summary(outcome, run.feedback)
    return {field: [outcomes.get(target) for target in own] for field, own in targets.items()}


def write_properties(
    folder: RunWriter,
    order: Order,
    outcomes: Mapping[str, Sequence[Outcome | None]],
    stack: Stack,
    run: Run,
) -> list[MappedProperty]:
    """Write each property's models, and its three stacks on one colour scale."""
    models = {
        name: [one.trained.model if one else None for one in own] for name, own in outcomes.items()
    }
    outputs, units = {}, {}
    for name, own in models.items():
        for model, file in zip(own, order.model_files(name), strict=True):
            run.feedback.check()
            if model:
                save_model(model, folder[file])
        units[name] = next((model.response.unit for model in own if model), "")
        bands = [Band(interval, units[name]) for interval in order.intervals]
        style = style_for(name, units[name], title=name, limits=(0, 1))
        outputs[name] = {
            role: RasterOutput(
                folder[file],
                bands,
                style,
                tags={} if role == "prediction" else {"LEVEL": f"{MapOptions.level:g}"},
            )
            for role, file in order.map_files(name).items()
        }
    means = make_depth_stacks(models, order.whole, stack, outputs, run)
    return [
        MappedProperty(name, units[name], outcomes[name], _on_one_scale(own), means[name])
        for name, own in outputs.items()
    ]


def write_texture(
    folder: RunWriter, order: Order, properties: Sequence[MappedProperty], run: Run
) -> RasterOutput | None:
    if not order.triangle:
        return None
    named = {one.name: one for one in properties}
    sand, clay = (named[name] for name in sand_and_clay(order.whole or order.fields))
    if not np.isfinite(typical := np.fmax.reduce(sand.means[0] + clay.means[0])):
        return None
    with (
        open_stack(sand.prediction.path, as_covariates=False) as sands,
        open_stack(clay.prediction.path, as_covariates=False) as clays,
    ):
        unit, path = "g/kg" if typical > 110 else "%", folder[f"{TEXTURE}.tif"]
        return write_texture_classes(sands, clays, order.triangle, unit, path, run)


def write_tables(folder: RunWriter, order: Order, properties: Sequence[MappedProperty]) -> None:
    """The scores, and the profiles with their fold and held-out predictions."""
    points = next(o for one in properties for o in one.fitted).data.observations.table
    rows, columns = [], {name: np.zeros(len(points), np.int32) for name in ("fold", "suspect")}
    for one in properties:
        for interval, outcome in zip(order.intervals, one.outcomes, strict=True):
            if outcome:
                trained, used = outcome.trained, outcome.data.used
                names = {
                    "target": trained.model.response.name,
                    "field": one.name,
                    "depth": interval,
                }
                rows += [names | {"learner": row, **own} for row, own in trained.scores.items()]
                columns["fold"][used] = trained.folds.fold + 1
                columns["suspect"][used] |= trained.is_suspect
                predicted = np.full(len(points), np.nan)
                predicted[used] = trained.held_out[trained.mapped][:, 0]
                columns[f"{names['target']}_predicted"] = predicted
    write_table(folder["metrics.csv"], Table.from_rows(rows))
    write_table(folder["profiles.gpkg"], points.with_columns(columns))


def record_results(
    folder: RunWriter,
    order: Order,
    properties: Sequence[MappedProperty],
    texture: RasterOutput | None,
) -> None:
    """Put into `run.json` what reopening and printing need."""
    folder.results["summary"] = " ".join(
        [*(one.accuracy for one in properties), *empty_intervals(order, properties)]
    )
    folder.results["targets"] = {
        one.name: {
            "title": one.name,
            "unit": one.unit,
            "accuracy": dict(zip(order.intervals, _accuracies(order, one), strict=True)),
            "files": order.map_files(one.name) | {"residuals": "profiles.gpkg"},
        }
        for one in properties
    }
    if texture:
        files = {"prediction": texture.path.name}
        about = {"title": texture.style.title, "unit": "", "accuracy": "", "files": files}
        folder.results["targets"][TEXTURE] = about


def empty_intervals(order: Order, properties: Sequence[MappedProperty]) -> list[str]:
    """A sentence for each property that has any."""
    return [
        f"{one.name} is left empty at {', '.join(labels)}, for too few samples."
        for one in properties
        if (labels := [d for d, o in zip(order.depth_labels, one.outcomes, strict=True) if not o])
    ]


def _accuracies(order: Order, one: MappedProperty) -> Iterator[str]:
    for label, outcome in zip(order.depth_labels, one.outcomes, strict=True):
        if outcome:
            target = outcome.trained.model.response.name
            yield summarise(outcome).accuracy.replace(target, f"{one.name} at {label}")
        else:
            yield f"{one.name} has too few samples at {label}."


def _on_one_scale(outputs: Mapping[str, RasterOutput]) -> RasterOutput:
    """The prediction's scale, over all depths, also serves the limits, so that they compare."""
    prediction = outputs["prediction"]
    images, _ = read_preview(prediction.path, side=200)
    style = replace(prediction.style, limits=None)
    first = int(np.isfinite(images).any(axis=(1, 2)).argmax()) + 1
    style = replace(style, limits=scale_limits(images, style), band=first)
    for output in outputs.values():
        write_style(output.path, output.bands, style)
    return replace(prediction, style=style)
