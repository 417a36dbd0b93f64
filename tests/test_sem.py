import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.files import recording

from scorpan.core.band import Band
from scorpan.core.cells import Cells
from scorpan.core.errors import ScorpanError
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.sem.learner import StructuralEquationModel
from scorpan.models.learners.sem.syntax import Term, parse
from scorpan.reports.page import Caution, DataTable, Picture
from scorpan.reports.sem import sem_blocks

REFERENCES = Path(__file__).parent / "references" / "sem"
SAMPLES = pd.read_csv(REFERENCES / "samples.csv")
LAVAAN = pd.read_csv(REFERENCES / "lavaan.csv")
TRAINING, HELD_OUT = SAMPLES[:130], SAMPLES[130:]
FACTORS = {"elevation": "relief", "slope": "relief", "rain": "climate"}
FACTORS |= dict.fromkeys(["ndvi", "height", "gaps"], "vegetation")


def cells_of(frame, **bands):
    frame = frame.drop(columns="carbon")
    named = tuple(bands.get(name, Band(name, factor=FACTORS.get(name, ""))) for name in frame)
    return replace(Cells.from_table(frame.to_numpy()), bands=named)


def fit(structure="", frame=TRAINING, run=None, **bands):
    chosen = {"structure": structure, "target_name": "carbon"}
    target = Target.ungrouped(frame.carbon)
    return StructuralEquationModel.fit(cells_of(frame, **bands), target, chosen, run or Run(0, 1))


def least_squares(design, values, new):
    slopes = np.linalg.lstsq(np.c_[np.ones(len(design)), design], values, rcond=None)[0]
    return np.c_[np.ones(len(new)), new] @ slopes


def assert_agrees_with_lavaan(model, name, held_out):
    found = model.diagnostics()
    expected = {
        kind: dict(zip(rows.name, rows.value, strict=True))
        for kind, rows in LAVAAN[LAVAAN.model == name].groupby("kind")
    }

    def key(left, operator, right):
        return (operator, *(sorted([left, right]) if operator == "~~" else [left, right]))

    for kind in ("estimate", "error", "standardised"):
        ours = {
            key(r["left"], r["operator"], r["right"]): r[kind] or 0 for r in found["coefficients"]
        }
        theirs = {key(*name.split()): value for name, value in expected[kind].items()}
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-7)
    indices = found["fit"] | {"degrees_of_freedom": found["degrees_of_freedom"]}
    assert indices == pytest.approx(expected["fit"], abs=1e-3)
    predicted = model.predict(cells_of(held_out))[:, 0]
    np.testing.assert_allclose(predicted, list(expected["prediction"].values()), atol=1e-3)
    assert not found["problems"]


@pytest.mark.parametrize("name", LAVAAN.model.unique())
def test_coefficients_fit_and_predictions_agree_with_lavaan(name):
    model = fit((REFERENCES / "models" / f"{name}.txt").read_text())
    assert_agrees_with_lavaan(model, name, HELD_OUT)


def test_the_default_points_relief_and_climate_at_vegetation():
    seven = SAMPLES.drop(columns=["depth", "mndwi"])
    assert_agrees_with_lavaan(fit(frame=seven[:130]), "default", seven[130:])


def test_the_default_is_linear_regression_on_the_seven_best_covariates():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 12)), columns=list("abcdefghijkl"))
    frame["carbon"] = frame[list("bcdfhjk")].sum(axis=1) + random.normal(size=400)
    model, best = fit(frame=frame), frame[list("bcdfhjk")]
    expected = least_squares(best, frame.carbon, best)
    np.testing.assert_allclose(model.predict(cells_of(frame))[:, 0], expected, atol=1e-5)
    assert model.diagnostics()["fit"] == {}
    assert "no fit index" in sem_blocks(model.diagnostics())[-2]


def test_copies_constants_and_an_exact_target_do_not_break_the_default():
    frame = TRAINING[["rain", "slope"]].assign(copy=2 * TRAINING.rain, flat=1.0)
    frame["carbon"] = 3 * frame.rain - frame.slope
    model = fit(frame=frame)
    np.testing.assert_allclose(model.predict(cells_of(frame))[:, 0], frame.carbon, atol=1e-3)
    assert len(model.diagnostics()["arrows"]) == 2
    constant = fit(frame=frame.assign(carbon=4.0))
    np.testing.assert_allclose(constant.predict(cells_of(frame)), 4)
    nothing = fit(frame=frame[["flat", "carbon"]])
    np.testing.assert_allclose(
        nothing.predict(cells_of(frame[["flat", "carbon"]])), frame.carbon.mean()
    )


def test_the_default_takes_no_more_columns_than_the_samples_allow():
    assert len(fit(frame=TRAINING[:7]).features) == 5


@pytest.mark.parametrize("structure", ["", "carbon ~ rain + soil + aspect"])
def test_classes_and_angles_enter_as_indicators_sine_and_cosine(structure):
    random = np.random.default_rng(0)
    frame = TRAINING[["rain", "carbon"]].assign(
        soil=random.choice([2, 5, 9], 130), aspect=random.uniform(0, 360, 130)
    )
    bands = {"soil": Band("soil", categorical=True), "aspect": Band("aspect", direction="angle")}
    model, cells = fit(structure, frame, **bands), cells_of(frame, **bands)
    angle = np.radians(frame.aspect)
    design = np.c_[frame.rain, frame.soil == 5, frame.soil == 9, np.sin(angle), np.cos(angle)]
    expected = least_squares(design, frame.carbon, design)
    np.testing.assert_allclose(model.predict(cells)[:, 0], expected, atol=1e-4)
    arrows = {arrow["from"]: arrow["joint"] for arrow in model.diagnostics()["arrows"]}
    assert arrows == {"rain": False, "soil": True, "aspect": True}

    unseen = cells_of(frame.assign(soil=77), **bands)
    without_soil = expected - model.explain(cells, np.zeros(130, int)).covariates[:, 1]
    np.testing.assert_allclose(model.predict(unseen)[:, 0], without_soil, atol=1e-4)


def test_shap_is_the_mean_change_from_replacing_a_covariate():
    model = fit((REFERENCES / "models" / "latent.txt").read_text())
    found = model.explain(cells_of(HELD_OUT), np.zeros(20, int))
    total = found.covariates.sum(axis=1) + found.baseline
    np.testing.assert_allclose(total, model.predict(cells_of(HELD_OUT))[:, 0])
    for place, name in enumerate(HELD_OUT.columns[:-1]):
        moved = model.predict(cells_of(TRAINING.assign(**{name: HELD_OUT[name].iloc[0]})))
        change = (moved - model.predict(cells_of(TRAINING))).mean()
        assert found.covariates[0, place] == pytest.approx(change, abs=1e-6)


def test_state_restores_and_damage_is_refused():
    model, cells = fit(), cells_of(HELD_OUT)
    restored = StructuralEquationModel.restore(model.state(), cells.bands, 1)
    assert np.array_equal(restored.predict(cells), model.predict(cells))
    assert np.array_equal(restored.predict(cells.take(slice(3, 8))), model.predict(cells)[3:8])
    for damage in ({"weights": model.weights[1:]}, {"centres": model.centres * np.nan}):
        with pytest.raises(ScorpanError, match="not valid"):
            StructuralEquationModel.restore(model.state() | damage, cells.bands, 1)


def test_names_may_hold_spaces_other_scripts_and_signs():
    names = {"rain": "pluie d'été (mm)", "slope": "坡度", "twi": "a+b ~ <script>", "gaps": "b-2"}
    text = "target ~ pluie d'été (mm) + 坡度 + `a+b ~ <script>` + b-2 + 1  # comment"
    model = fit(text, TRAINING.rename(columns=names))
    expected = least_squares(TRAINING[list(names)], TRAINING.carbon, HELD_OUT[list(names)])
    np.testing.assert_allclose(model.predict(cells_of(HELD_OUT))[:, 0], expected, atol=1e-4)
    (picture,) = (block for block in sem_blocks(model.diagnostics()) if isinstance(block, Picture))
    assert "&lt;script&gt;" in picture.svg.decode()
    assert "坡度" in picture.svg.decode()


def test_modifiers_and_continued_lines():
    assert parse('y + z ~ -1.5e+1*a\r\n + b1*"b"; y ~~ start(2)*z') == [
        Term("y", "~", "a", -15),
        Term("z", "~", "a", -15),
        Term("y", "~", "b", None, "b1"),
        Term("z", "~", "b", None, "b1"),
        Term("y", "~~", "z"),
    ]


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("carbon ~ rian", "names 'rian', but the covariates are 'elevation'"),
        ("ndvi ~ rain", "does not hold the target; add a line such as 'carbon ~ elevation'"),
        ("carbon rain", "cannot be read at 'carbon rain'"),
        ("carbon ~ rain +", "cannot be read"),
        ("carbon ~ a*rain\nb := 2*a", "holds ':=', which is not supported"),
        ("carbon ~ carbon + rain", "path from 'carbon' to itself"),
        ("carbon ~ rain + f; f =~ carbon", "links 'f' and 'carbon' by both ~ and =~"),
        ("rain =~ ndvi + gaps + carbon", "the name 'rain', which is taken"),
        ("f =~ ndvi + carbon", "4 free parameters, but its variables give only 3"),
        ("carbon ~ rain; carbon ~~ -1*carbon", "fixes values that no data can have"),
        ("carbon ~ rain; twi ~ rain", "models 'twi', which holds classes"),
        ("".join(f"f{n} =~ carbon + rain;" for n in range(50)), "and the limit is 1,000"),
        ("# nothing", "has no statement"),
        ("carbon ~ rain + 0*1", "restricts an intercept"),
        ("carbon ~ " + "rain + " * 600 + "slope", "more than 500 terms"),
    ],
)
def test_refusals_say_what_is_wrong(structure, message):
    with pytest.raises(ScorpanError, match=message):
        fit(structure, twi=Band("twi", categorical=True))


def test_a_model_that_is_not_identified_still_predicts_and_says_so():
    feedback, messages = recording()
    model = fit("f =~ NA*ndvi + height + gaps + carbon", run=Run(0, 1, feedback))
    marked = fit("f =~ ndvi + height + gaps + carbon")
    cells = cells_of(HELD_OUT)
    np.testing.assert_allclose(model.predict(cells), marked.predict(cells), atol=1e-3)
    assert "it is not identified" in messages[0]
    blocks = sem_blocks(model.diagnostics())
    assert isinstance(blocks[0], Caution)
    assert isinstance(blocks[-1], DataTable)
    assert not any(re.search(r"\d", str(row[2])) for row in blocks[-1].rows)


NAMES = st.sampled_from(["carbon", "carbon", "rain", "ndvi", "height", "gaps", "twi", "f", "g"])
MODIFIERS = st.sampled_from([""] * 8 + ["0*", "1*", "-2*", "NA*", "a*", "b*", "999999999e9*"])
RIGHT = st.lists(st.builds(str.__add__, MODIFIERS, NAMES), min_size=1, max_size=4).map("+".join)
STATEMENT = st.tuples(NAMES, st.sampled_from(["~", "~", "~~"]), RIGHT).map(" ".join)
MEASURED = st.tuples(RIGHT, RIGHT).map(lambda sides: "f =~ {}\ng =~ {}".format(*sides))
MODELS = st.tuples(MEASURED, st.lists(STATEMENT, max_size=3).map("\n".join)).map("\n".join)
NOISE = st.lists(NAMES | st.sampled_from(list('~=+*;\n#`"1. ')) | st.text(max_size=3)).map("".join)


@settings(max_examples=100)
@given(MODELS | NOISE | st.lists(STATEMENT, min_size=1, max_size=4).map("\n".join))
@example("`" * 19_999)
@example("carbon ~ " + "1" * 19_000 + "*rain")
@example("f =~ g + carbon + rain + ndvi\ng =~ f + height + gaps")
@example("f =~ rain + ndvi\ng =~ carbon + 999999999e9*f")
@example("carbon ~ 1*rain\nrain ~ 1*carbon")
def test_any_text_is_fitted_or_refused(text):
    try:
        model = fit(text or "#")
    except ScorpanError as error:
        assert str(error).startswith("SEM_MODEL ")  # noqa: PT017
        return
    assert np.isfinite(model.predict(cells_of(HELD_OUT))).all()
    json.dumps(model.diagnostics(), allow_nan=False)


def test_the_report_of_a_model_without_arrows():
    model = fit(frame=TRAINING[["carbon"]].assign(flat=1.0))
    assert "carbon" in sem_blocks(model.diagnostics())[1].svg.decode()
