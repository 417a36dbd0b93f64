"""The report of a `mapsoil` run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..core.band import Band
from ..core.crs import parse_crs
from ..core.errors import Cancelled
from ..core.feedback import Feedback
from ..core.grid import HECTARE
from ..core.text import number
from ..mapping.explaining import ShapMaps
from ..mapping.map_set import MapSet
from ..mapping.names import display_name
from ..models.learners.registry import title_of
from ..rasters.preview import read_preview
from ..rasters.writer import RasterOutput
from . import classes
from .ensemble import ensemble_blocks
from .explanation import explanation_sections
from .figures import maps, report_failure
from .main_map import main_map
from .methods import methods_section
from .page import Block, Caution, DataTable, Picture, Section, write_report
from .training import background_sections, summary_blocks, validation_sections
from .uncertainty import uncertainty_map_blocks

_MOST_CLASS_MAPS = 12


class SoilReport:
    """All but the explanations is drawn at once. A part that fails never costs the maps."""

    def __init__(
        self, sets: Mapping[str, MapSet], credits: Sequence[str], feedback: Feedback
    ) -> None:
        self._sets, self._credits, self._feedback = sets, credits, feedback
        self._leads, self._results, self._backgrounds = {}, {}, {}
        self._explanations: dict[str, list[Section]] = {}
        for name, one in sets.items():
            self._leads[name] = self._attempt(partial(_lead, one, len(sets) == 1))
            self._results[name] = [
                *self._attempt(partial(_map_sections, one, feedback)),
                *self._attempt(partial(validation_sections, one.outcome, feedback)),
            ]
            self._backgrounds[name] = self._attempt(
                partial(background_sections, one.outcome, feedback)
            )

    def add_explanation(
        self, name: str, explained: ShapMaps, outputs: Mapping[str, RasterOutput]
    ) -> None:
        drawn = partial(explanation_sections, explained, outputs, self._feedback)
        self._explanations[name] = self._attempt(drawn)

    def write(self, path: Path) -> None:
        titles = {
            n: display_name(one.outcome.trained.model.response) for n, one in self._sets.items()
        }
        sections = [section for lead in self._leads.values() for section in lead]
        for name, title in titles.items():
            own = [
                *self._results[name],
                *self._explanations.get(name, ()),
                *self._backgrounds[name],
            ]
            prefix = f"{title}: " if len(titles) > 1 else ""
            sections += [replace(section, title=prefix + section.title) for section in own]
        outcomes = [one.outcome for one in self._sets.values()]
        explained = bool(self._explanations)
        sections.append(methods_section(outcomes, applicability=True, explained=explained))
        has_titles = all(outcome.trained.model.response.title for outcome in outcomes)
        title = (
            "; ".join(titles.values())
            if has_titles
            else f"Soil map of {', '.join(titles.values())}"
        )
        write_report(path, title, sections, self._credits)

    def _attempt(self, draw: Callable[[], list[Section]]) -> list[Section]:
        self._feedback.check()
        try:
            return draw()
        except Cancelled:
            raise
        except Exception as error:
            problem = report_failure(error)
            self._feedback.warn(problem)
            return [Section("A part is missing", [Caution(problem)])]


def _lead(mapped: MapSet, alone: bool) -> list[Section]:
    outcome, output = mapped.outcome, mapped.outputs["prediction"]
    response, data = outcome.trained.model.response, outcome.data
    images, grid = read_preview(output.path)
    samples = np.column_stack([data.observations.x, data.observations.y])[data.used]
    is_suspect, title = outcome.trained.is_suspect, display_name(response)
    band = replace(output.bands[0], name=title)
    caption = (
        f"The {'most likely class' if response.labels else 'predicted value'} in cells "
        f"of {number(grid.cell_size[0])} m. Dots are samples"
        f"{', and red rings suspect values' if is_suspect.any() else ''}."
    )
    caption = caption if alone else f"{title}. {caption}"
    caption += f" Coordinates: {parse_crs(grid.crs).name}." if grid.crs else ""
    picture = Picture(main_map(images, grid, band, output.style, samples, is_suspect), caption)
    return [Section(title, summary_blocks(outcome, mapped.findings, mapped.cautions), picture)]


def _map_sections(mapped: MapSet, feedback: Feedback) -> list[Section]:
    response, outputs = mapped.outcome.trained.model.response, mapped.outputs
    shown = outputs["prediction"]
    shown = replace(shown, bands=[replace(shown.bands[0], name=display_name(response))])
    sections = [Section("The classes", _class_blocks(mapped) if response.labels else [])]
    feedback.check()
    trust = uncertainty_map_blocks({**outputs, "prediction": shown})
    sections.append(Section("How far to trust it", [*trust, *_exceedance_blocks(mapped)]))
    if mapped.disagreement:
        feedback.check()
        compared = ensemble_blocks(outputs["members"].path, mapped.disagreement, shown.style.ramp)
        sections.append(Section("Where the models disagree", compared))
    return sections


def _exceedance_blocks(mapped: MapSet) -> list[Block]:
    if (output := mapped.outputs.get("exceedance")) is None:
        return []
    picture = maps(*read_preview(output.path), [""], Band("probability"), output.style)
    return [Picture(picture, f"The probability that {output.style.title}.")]


def _class_blocks(mapped: MapSet) -> list[Block]:
    outputs, model = mapped.outputs, mapped.outcome.trained.model
    labels, probability, areas = (
        model.response.labels,
        outputs["probability"],
        mapped.sums.class_areas,
    )
    commonest = np.argsort(-np.bincount(mapped.outcome.data.target.values), kind="stable")
    shown = [1] if len(labels) == 2 else sorted(commonest[:_MOST_CLASS_MAPS].tolist())
    images, grid = read_preview(probability.path, [code + 1 for code in shown], side=400)
    titles = [labels[code] for code in shown]
    blocks: list[Block] = [
        DataTable(
            ["class", "area (ha)", "share (%)"],
            list(zip(labels, areas / HECTARE, 100 * areas / mapped.sums.area, strict=True)),
            "The area where each class is the most likely. Rare classes cover more ground than "
            "this, since they are seldom the most likely.",
        ),
        Picture(
            maps(images, grid, titles, Band("probability"), probability.style),
            "The probability of each class shown.",
        ),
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
