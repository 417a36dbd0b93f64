"""The files of a `mapsoil` run."""

import re
from collections.abc import Callable, Mapping, Sequence

from ..core.errors import Cancelled, ScorpanError
from ..core.run import Run
from ..core.runs import RunWriter
from ..models.recipes import RECIPES
from ..models.storage.modelfile import save_model
from ..rasters.writer import RasterOutput
from ..tables.write import write_rejected, write_table
from .explaining import ShapMaps, ShapOptions, write_shap_maps
from .fitting import Outcome
from .map_set import DISAGREEMENT, MapSet, model_stack, share_scales, write_map_set
from .maps import MapOptions
from .names import display_name
from .score_tables import metrics_table, residuals_table
from .summary import summarise

# Per target, the name in the run's folder of each file, by its role.
Files = Mapping[str, Mapping[str, str]]

_FEWEST_EXPLAINED = 500
_EXPLANATION = ("shap", "dominant")
_MAPS = (
    *("prediction", "probability", "confidence", "interval", "sd", "exceedance", "applicability"),
    *("members", *DISAGREEMENT, *_EXPLANATION),
)
_FILES = {
    "model": "model.scorpan",
    "metrics": "metrics.csv",
    "rejected": "rejected.csv",
    "residuals": "residuals.gpkg",
    **{name: f"{name}.tif" for name in _MAPS},
}


def file_names(targets: Sequence[str]) -> Files:
    """Every file that may be written. Several targets get a subfolder each."""
    if len(targets) == 1:
        return {targets[0]: _FILES}
    return {
        target: {role: f"{folder}/{name}" for role, name in _FILES.items()}
        for target, folder in zip(targets, safe_names(targets), strict=True)
    }


def safe_names(fields: Sequence[str]) -> list[str]:
    """The fields' names as any system allows them for files."""
    forbidden = r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$'
    safe = [re.sub(forbidden, "_", str(name)) for name in fields]
    safe = [re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", name) for name in safe]
    if len({name.casefold() for name in safe}) < len(safe):
        raise ScorpanError(f"Two of {', '.join(fields)} would share a folder; rename one field.")
    return safe


def write_targets(
    folder: RunWriter, files: Files, outcomes: Mapping[str, Outcome], options: MapOptions, run: Run
) -> dict[str, MapSet]:
    """Write each target's model, tables and maps."""
    sets = {}
    for at, (name, outcome) in enumerate(outcomes.items()):
        paths = {role: folder[file] for role, file in files[name].items()}
        observations = outcome.data.observations
        save_model(outcome.trained.model, paths["model"])
        write_table(paths["metrics"], metrics_table([outcome]))
        write_table(paths["residuals"], residuals_table(outcome))
        if any(observations.reasons):
            write_rejected(paths["rejected"], observations.table, observations.reasons)
        part = run.part(at / len(outcomes), (at + 1) / len(outcomes))
        sets[name] = write_map_set(outcome, paths, options, part)
    if len(outcomes) > 1:
        write_table(folder["metrics.csv"], metrics_table(list(outcomes.values())))
    return share_scales(sets)


def write_explanations(
    folder: RunWriter,
    files: Files,
    sets: Mapping[str, MapSet],
    show: Callable[[str, ShapMaps, Mapping[str, RasterOutput]], None],
    run: Run,
) -> BaseException | None:
    """Explain each map and `show` the result. What stops this is returned, so the maps stay."""
    for at, (name, one) in enumerate(sets.items()):
        model, part = one.outcome.trained.model, run.part(at / len(sets), (at + 1) / len(sets))
        paths = {role: folder[files[name][role]] for role in _EXPLANATION}
        try:
            run.feedback.info(f"Explaining '{name}'.")
            options = ShapOptions(max_cells=_affordable_cells(one))
            show(name, *write_shap_maps(model, model_stack(one.outcome), paths, options, part))
        except (Exception, KeyboardInterrupt) as error:
            folder.discard(*(files[name][role] for role in _EXPLANATION))
            is_wanted = isinstance(error, Cancelled | KeyboardInterrupt)
            how = "was cancelled" if is_wanted else f"failed ({str(error) or type(error).__name__})"
            folder.results["unfinished"] = (
                f"The explanation of '{name}' {how}; the run is kept without it."
            )
            run.feedback.warn(folder.results["unfinished"])
            return error
    return None


def _affordable_cells(mapped: MapSet) -> int:
    """A published recipe explains for no longer than it trained and mapped.

    Operations are counted, not timed, so that the same input gives the same cells.
    """
    trained, most = mapped.outcome.trained, ShapOptions.max_cells
    if trained.plan.recipe.title == RECIPES["best"].title:
        return most
    training, predicting, explaining = trained.operations()
    affordable = (training + predicting * mapped.sums.cells) / explaining
    return int(min(most, max(_FEWEST_EXPLAINED, affordable)))


def record_results(folder: RunWriter, files: Files, sets: Mapping[str, MapSet]) -> Files:
    """Put into `run.json` what reopening and printing need, and return the files written."""
    written = {
        name: {role: file for role, file in own.items() if folder[file].exists()}
        for name, own in files.items()
    }
    summaries = {name: summarise(one.outcome) for name, one in sets.items()}
    said = [
        sentence
        for name, one in sets.items()
        for sentence in (str(summaries[name]), *one.findings, *one.cautions)
    ]
    said.append(folder.results.get("unfinished", ""))
    folder.results["summary"] = " ".join(said).strip()
    folder.results["targets"] = {
        name: {
            "title": display_name(one.outcome.trained.model.response),
            "unit": one.outcome.trained.model.response.unit,
            "accuracy": summaries[name].accuracy,
            "files": written[name],
            "model": {
                key: value
                for key, value in one.outcome.trained.model.record.items()
                if key in ("recipe", "samples", "validation", "settings", "scores")
            },
        }
        for name, one in sets.items()
    }
    return written
