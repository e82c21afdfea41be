import math

import numpy as np
import pytest

from tensalg.datasets import make_network
from tensalg.errors import ShapeError
from tensalg.metrics import column_error, risk_ratio, weight_error


@pytest.mark.parametrize("angle", [1e-10, 0.3])
def test_column_error_is_the_chord_whatever_the_order_sign_and_length(angle):
    found = np.array([[0, -1e200 * math.cos(angle)], [5, 0], [0, 1e200 * math.sin(angle)]])
    chord = 2 * math.sin(angle / 2)
    assert column_error(np.eye(3, 2), found) == pytest.approx(chord, rel=1e-9, abs=0)


def test_one_column_cannot_match_two():
    assert column_error(np.eye(2), [[1, 1], [0, 0]]) == pytest.approx(math.sqrt(2))


@pytest.mark.parametrize("found", [[[1], [0]], [[1, 0], [0, 0]], [[1, 0], [0, np.nan]]])
def test_a_missing_column_is_infinitely_wrong(found):
    assert column_error(np.eye(2), found) == math.inf


def test_spare_columns_are_ignored():
    assert column_error([[0], [1]], np.eye(2)) == 0


def test_weight_error_allows_only_the_symmetries_of_the_activation():
    tanh, relu = (make_network(name, 4, 3, 1, rng=0) for name in ("tanh", "relu"))
    assert weight_error(tanh, -tanh.A1[:, ::-1], -tanh.b1[::-1], -tanh.a2[::-1]) == 0
    assert weight_error(tanh, 1.25 * tanh.A1, 1.25 * tanh.b1, tanh.a2 / 1.25) == pytest.approx(0.25)
    assert weight_error(relu, 4 * relu.A1, 4 * relu.b1, relu.a2 / 4) == 0
    assert weight_error(relu, -relu.A1, -relu.b1, relu.a2) > 0.5
    assert weight_error(relu, relu.A1, relu.b1 * np.nan, relu.a2) == math.inf


def test_risk_ratio_adds_the_excess_error_to_the_noise():
    p = make_network("relu", 4, 3, 1, rng=0)
    assert risk_ratio(p, p.f_test - 3 * p.deviation) == pytest.approx(10)
    assert risk_ratio(p, p.f_test * np.nan) == math.inf


def test_nothing_broadcasts():
    p = make_network("tanh", 4, 3, 1, rng=0)
    with pytest.raises(ShapeError, match="must be a vector"):
        risk_ratio(p, p.f_test[:, None])
    with pytest.raises(ShapeError, match="1 predictions for 20000"):
        risk_ratio(p, [0.0])
    with pytest.raises(ShapeError, match=r"\(4, r\)"):
        weight_error(p, p.A1.T, p.b1, p.a2)
    with pytest.raises(ShapeError, match="transposing"):
        column_error(p.A1, p.A1.T)


def test_bad_truth_and_complex_entries_are_refused():
    with pytest.raises(ValueError, match="non-zero"):
        column_error(np.zeros((2, 1)), np.eye(2))
    with pytest.raises(TypeError, match="complex"):
        column_error(np.eye(2), 1j * np.eye(2))
