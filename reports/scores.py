"""The report's account of how well a model predicts held-out samples."""

from collections import Counter
from collections.abc import Mapping

from ..core.arrays import Array
from ..core.text import with_unit
from ..mapping.verdict import title_of
from ..models.training import BASELINE, ENSEMBLE, Trained
from . import classes, regression
from .page import Block, DataTable, Picture

SCORE_TITLES = {
    "n": "samples",
    "r2": "R²",
    "rmse": "RMSE",
    "map_rmse": "RMSE on the map",
    "mae": "MAE",
    "bias": "bias",
    "ccc": "concordance",
    "coverage": "90 % interval covers",
    "accuracy": "accuracy",
    "kappa": "kappa",
    "f1": "F1",
    "auc": "AUC",
    "brier": "Brier score",
}
_AMOUNT_KEY = (
    "R² is the share of the variation explained. RMSE and MAE are typical errors, and bias is the "
    "mean of predicted minus measured. The baseline predicts the training samples' mean."
)
_CLASS_KEY = (
    "Kappa is 0 for chance and AUC 0.5; both are 1 for a perfect model. A lower Brier score means "
    "better probabilities. The baseline gives every sample the classes' overall shares."
)


def score_blocks(trained: Trained) -> list[Block]:
    folds, response = trained.folds, trained.model.response
    shown = _rows_to_show(trained)
    table = DataTable(
        ["model", *(SCORE_TITLES[key] for key in trained.scores[BASELINE])],
        [[title_of(row), *trained.scores[row].values()] for row in [*shown, BASELINE]],
        _CLASS_KEY if response.labels else _AMOUNT_KEY,
    )
    kept = "is the one that was scored" if folds.is_holdout else "was then fitted to all samples"
    observed = trained.target.values[folds.held_out]
    held_out = {row: trained.held_out[row][folds.held_out] for row in shown}
    figures = _class_figures if response.labels else _amount_figures
    return [
        f"Scores come from {folds.method}. {folds.why} Samples in one cell or group were always "
        f"held out together. The saved model {kept}.",
        table,
        *figures(trained, observed, held_out),
    ]


def _rows_to_show(trained: Trained) -> list[str]:
    """The ensemble of a single learner is shown only where it differs from that learner."""
    rows = [row for row in trained.scores if row != BASELINE]
    same = len(rows) == 2 and str(trained.scores[rows[0]]) == str(trained.scores[rows[1]])
    return rows[:1] if same else rows


def _amount_figures(
    trained: Trained, observed: Array, held_out: Mapping[str, Array]
) -> list[Block]:
    label = with_unit(trained.model.response.name, trained.model.response.unit)
    titled = {title_of(row): values[:, 0] for row, values in held_out.items()}
    blocks: list[Block] = [
        Picture(
            regression.measured_against_predicted(observed, titled, label),
            "Measured against predicted, for held-out samples. A perfect model is on the line.",
        ),
        Picture(
            regression.residuals_against_measured(observed, titled, label),
            "Residuals (measured minus predicted). They rise to the right when a model smooths "
            "the extremes.",
        ),
    ]
    residuals = {
        row: observed - values[:, 0] for row, values in held_out.items() if row != ENSEMBLE
    }
    if len(residuals) > 1:
        caption = (
            "Residuals of each pair of models. The less they agree, the more their mean gains."
        )
        blocks.append(Picture(regression.residual_pairs(residuals), caption))
    return blocks


def _class_figures(trained: Trained, observed: Array, held_out: Mapping[str, Array]) -> list[Block]:
    labels = trained.model.response.labels
    mapped = trained.held_out[trained.mapped][trained.folds.held_out]
    titled = {title_of(row): values for row, values in held_out.items()}
    if len(labels) == 2:
        curves = {title: (observed == 1, values[:, 1]) for title, values in titled.items()}
        subject = f"'{labels[1]}' by each model"
    else:
        common = [code for code, _ in Counter(observed.tolist()).most_common(16)]
        curves = {labels[code]: (observed == code, mapped[:, code]) for code in sorted(common)}
        subject = "each class against the rest"
    return [
        Picture(
            classes.confusion_matrix(observed, mapped, labels),
            "Confusion matrix of held-out samples, shaded by the share of each row.",
        ),
        Picture(classes.roc_curves(curves), f"ROC curves for {subject}, with their AUC."),
        Picture(
            classes.reliability(observed, titled),
            "Reliability. On the line, a probability of 0.8 comes true four times in five.",
        ),
    ]
