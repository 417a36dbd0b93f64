import numpy as np
import pytest
from support.networks import CASES, EDGES, PYTORCH, case_learner, case_trainer, make_case

from scorpan.core.feedback import LOGGED
from scorpan.models.learners.networks.descent import assess
from scorpan.models.learners.networks.passes import backward, forward
from scorpan.models.learners.networks.trainer import TrainingSettings
from scorpan.models.learners.registry import learner_class

ORDER = np.arange(EDGES[-1])


@pytest.fixture(scope="module")
def pytorch():
    return dict(np.load(PYTORCH))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("dnn", [0, 1665]),
        ("cnn", [0, 2721]),
        ("ed_dnn", [1784, 833]),
        ("ed_cnn", [1368, 3729]),
        ("cnn_2d", [0, 18561]),
    ],
)
def test_parameter_counts_are_the_papers(name, counts):
    learner = learner_class(name)
    parameters, split = learner.layout(34, 1).parameters, len(getattr(learner, "encoder", ()))
    assert [sum(parameters[:split]), sum(parameters[split:])] == counts


def test_weights_start_glorot_uniform_and_biases_at_zero():
    network = make_case("patch21").network
    matrix, biases = network.unpack(network.initial_weights(np.random.default_rng(0)))[1]
    assert np.abs(matrix).max() == pytest.approx(np.sqrt(6 / (9 * 8 + 9 * 8)), rel=0.02)
    assert not biases.any()


@pytest.mark.parametrize("name", CASES)
def test_gradients_equal_pytorchs(name, pytorch):
    trainer = case_trainer(make_case(name), TrainingSettings(1))
    trainer.step(ORDER, EDGES[:2])
    np.testing.assert_allclose(trainer.gradient, pytorch[f"{name}.gradient"], 1e-4, 2e-6)


@pytest.mark.parametrize(
    ("name", "optimiser"),
    [*((name, "adam") for name in CASES), ("patch5", "rmsprop"), ("patch5", "sgd")],
)
def test_three_steps_equal_pytorchs(name, optimiser, pytorch):
    case = make_case(name)
    trainer = case_trainer(case, TrainingSettings(1, optimiser=optimiser))
    trainer.step(ORDER, EDGES)
    expected = pytorch[f"{name}.{optimiser}"]
    moved = np.abs(expected - case.weights).max()
    np.testing.assert_allclose(trainer.weights, expected, 0, 2e-3 * moved)


@pytest.mark.parametrize("name", CASES)
def test_gradients_with_dropout_and_noise_equal_finite_differences(name):
    _, network, weights, examples = make_case(name)
    space, gradient = network.workspace(8), np.empty_like(weights)

    def loss(weights):
        return assess(network.tables, weights, space, examples, ORDER[:8], 12345, 0.2) / 8

    loss(weights)
    backward(network.tables, weights, space, 8, gradient)
    # In every layer, the weight and the bias that matter most, which float32 can resolve.
    for part in (part for layer in network.unpack(np.arange(len(weights))) for part in layer):
        place = part.flat[np.abs(gradient[part]).argmax()]
        step = np.float32(3e-4) * (np.arange(len(weights)) == place)
        slope = (loss(weights + step) - loss(weights - step)) / 6e-4
        assert gradient[place] == pytest.approx(slope, rel=0.02, abs=2e-4)


def test_dropout_drops_its_share_independently_and_keeps_the_mean():
    case = make_case("dnn")
    space, step = case.network.workspace(500), case.network.tables.steps[0]
    space.values[: 500 * 5] = np.tile(case.examples.inputs[0], 500)

    def first_outputs(key):
        forward(case.network.tables, case.weights, space, 500, key)
        return space.values[500 * step["output"] :][: 500 * 32].reshape(500, 32).copy()

    plain = first_outputs(0)[0]
    boosts = first_outputs(77)[:, plain > 0] / plain[plain > 0]
    assert (boosts == 0).mean() == pytest.approx(0.25, abs=0.015)
    np.testing.assert_allclose(boosts[boosts > 0], 4 / 3, 1e-5)
    assert np.abs(np.triu(np.corrcoef(boosts.T), 1)).max() < 0.17


@pytest.mark.parametrize("name", CASES)
def test_onnxruntime_equals_the_forward_pass_and_pytorch(name, pytorch):
    case = make_case(name)
    learner, cells = case_learner(case)
    space = case.network.workspace(len(cells))
    space.values[: case.examples.inputs.size] = case.examples.inputs.ravel()
    sums = forward(case.network.tables, case.weights, space, len(cells), 0)
    predictions, expected = learner.predict(cells), pytorch[f"{name}.prediction"]
    np.testing.assert_allclose(
        predictions, learner.head.predict(learner.head.scores(sums)), 0, 5e-6
    )
    np.testing.assert_allclose(predictions[:, -expected.shape[1] :], expected, 0, 5e-6)


def test_long_training_leaves_no_denormal_numbers():
    trainer = case_trainer(make_case("ed_dnn"), TrainingSettings(1500))
    trainer.train(1500, LOGGED)
    assert (trainer.gradient == 0).any()
    sizes = np.abs(trainer._state[[0, 2, 3]])
    assert sizes[sizes > 0].min() >= np.finfo(np.float32).tiny
    assert trainer.losses[-1] < trainer.losses[0] / 50
