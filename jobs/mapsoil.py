"""The `mapsoil` tool: train, validate, map and explain in one step."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.options import listed
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..mapping.choices import Choices, Option
from ..mapping.fitting import train_targets
from ..mapping.score_tables import metrics_table
from ..mapping.verdict import cautions, verdict
from ..models.storage.modelfile import save_model
from ..rasters.mask import MaskLike
from ..rasters.source import RasterLike, Rasters, as_sources
from ..rasters.stack import Names, open_stack
from ..reports.page import Section, write_report
from ..tables.source import VectorLike
from ..tables.write import write_rejected, write_table
from .mapsoil_maps import MAPS, mapped_sections, share_scales, write_all_maps

_FILES = {
    "model": "model.scorpan",
    "metrics": "metrics.csv",
    "rejected": "rejected.csv",
    **{name: f"{name}.tif" for name in MAPS},
}


def mapsoil(
    *,
    samples: VectorLike,
    target: str,
    covariates: Rasters,
    output: PathLike,
    categorical: Names = None,
    continuous: Names = None,
    mask: MaskLike = None,
    task: Option = "auto",
    unit: str | None = None,
    recipe: Option = "best",
    explain: bool = True,
    more_targets: Names = None,
    composition: bool = False,
    grid: RasterLike | None = None,
    group_field: str | None = None,
    transform: Option = "recipe",
    trials: int | None = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Any]:
    """Write a model, its maps and one report into the folder `output`.

    Returns the paths of `output`, `report` and the first target's files (`model`, `metrics`,
    `prediction`, …); `targets`, with every target's files; and `summary`, the scores in words.
    """
    names = list(dict.fromkeys([target, *listed(more_targets)]))
    choices = Choices(
        recipe, unit=unit, group_field=group_field, transform=transform, trials=trials
    )
    sources, folder = as_sources(covariates), Path(output)
    files = {
        name: {key: own / file for key, file in _FILES.items()}
        for name, own in zip(names, _folders(folder, names), strict=True)
    }
    report, metrics = folder / "report.html", folder / _FILES["metrics"]
    at_root = {key: folder / file for key, file in _FILES.items() if key != "metrics"}
    everything = {
        report,
        metrics,
        *at_root.values(),
        *(path for own in files.values() for path in own.values()),
    }
    earlier = [own for own in (at_root, *files.values()) if own["model"].exists()]
    run = Run(seed, threads, feedback)
    with (
        Staging(everything, inputs=[samples, *sources, grid, mask]) as staging,
        open_stack(
            sources,
            categorical=categorical,
            continuous=continuous,
            grid=grid,
            mask=mask,
            feedback=feedback,
        ) as stack,
    ):
        outcomes = train_targets(
            samples, names, task, stack, choices, run.part(0, 0.4), composition
        )
        staged = [{key: staging[path] for key, path in files[name].items()} for name in names]
        mapped = []
        for at, (outcome, paths) in enumerate(zip(outcomes, staged, strict=True)):
            observations = outcome.data.observations
            save_model(outcome.trained.model, paths["model"])
            write_table(paths["metrics"], metrics_table([outcome]))
            if any(observations.reasons):
                write_rejected(paths["rejected"], observations.table, observations.reasons)
            part = run.part(0.4, 0.9).part(at / len(names), (at + 1) / len(names))
            mapped.append(write_all_maps(outcome, paths, explain, part))
        mapped = share_scales(mapped)

        sections = [
            mapped_sections(outcome, maps, feedback)
            for outcome, maps in zip(outcomes, mapped, strict=True)
        ]
        if len(names) > 1:
            write_table(staging[metrics], metrics_table(outcomes))
        write_report(staging[report], f"Soil map of {', '.join(names)}", _joined(names, sections))
        written = {
            name: {key: path for key, path in own.items() if staging[path].exists()}
            for name, own in files.items()
        }
        feedback.progress(1.0)
    _remove_outdated(earlier, written)
    summary = " ".join(
        line for one in outcomes for line in [*cautions(one.trained), verdict(one.trained)]
    )
    return written[target] | {
        "output": folder,
        "report": report,
        "metrics": metrics,
        "targets": written,
        "summary": summary,
    }


def _folders(folder: Path, names: Sequence[str]) -> list[Path]:
    if len(names) == 1:
        return [folder]
    safe = [re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name) for name in names]
    if len({name.casefold() for name in safe}) < len(safe):
        raise ScorpanError(f"Two of {', '.join(names)} would share a folder; rename one field.")
    return [folder / name for name in safe]


def _joined(names: Sequence[str], reports: Sequence[Sequence[Section]]) -> list[Section]:
    """One summary of all targets, then each target's other sections under its name."""
    if len(names) == 1:
        return list(reports[0])
    summary = Section("Summary", [block for report in reports for block in report[0].blocks])
    rest = (
        replace(section, title=f"{name}: {section.title}")
        for name, report in zip(names, reports, strict=True)
        for section in report[1:]
    )
    return [summary, *rest]


def _remove_outdated(
    earlier: Sequence[Mapping[str, Path]], written: Mapping[str, Mapping[str, Path]]
) -> None:
    """Maps of the model that was just replaced would pass for maps of the new one."""
    current = {path for own in written.values() for path in own.values()}
    for path in {path for own in earlier for path in own.values()} - current:
        for file in (path, path.with_suffix(".qml"), Path(f"{path}.aux.xml")):
            file.unlink(missing_ok=True)
