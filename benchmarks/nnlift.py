"""NN-LIFT beside scikit-learn's MLPRegressor of the same width, on planted networks."""

import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from tensalg.datasets import PlantedNetwork, make_network
from tensalg.errors import TensalgWarning
from tensalg.metrics import risk_ratio, weight_error
from tensalg.models import NNLift

PROBLEMS = {
    "B1": {"activation": "sigmoid", "d": 10, "k": 3, "n": 10_000, "scale": (1, 2), "offset": 1},
    "B2": {"activation": "tanh", "d": 20, "k": 8, "n": 40_000, "scale": (1, 2), "offset": 0},
    "B3": {"activation": "relu", "d": 20, "k": 8, "n": 40_000, "scale": (1, 2), "offset": 0},
}
SEEDS = range(10)
FLOOR, TRUE_WEIGHTS = 1.05, 0.1
# Sampling alone then adds about 1% to the risk, and more rows would only cost the baseline time.
BASELINE_ROWS_PER_PARAMETER = 100

Fitted = tuple[Callable[[np.ndarray], np.ndarray], tuple[np.ndarray, ...]]


def fit_nnlift(problem: PlantedNetwork, seed: int) -> Fitted:
    """Return a predictor and the weights (A1, b1, a2)."""
    model = NNLift(len(problem.b1), problem.activation, random_state=seed)
    model.fit(problem.X, problem.y)
    return model.predict, (model.A1_, model.b1_, model.a2_)


def fit_mlp(problem: PlantedNetwork, seed: int) -> Fitted:
    """As `fit_nnlift`, by L-BFGS on standardised labels, with a tolerance that lets it finish."""
    d, k = problem.A1.shape
    rows = slice(BASELINE_ROWS_PER_PARAMETER * (k * (d + 2) + 1))
    mean, deviation = problem.y.mean(), problem.y.std()
    model = MLPRegressor(
        hidden_layer_sizes=(k,),
        activation={"sigmoid": "logistic"}.get(problem.activation, problem.activation),
        solver="lbfgs",
        alpha=1e-6,
        max_iter=1000,
        tol=1e-7,
        random_state=seed,
    )
    model.fit(problem.X[rows], (problem.y[rows] - mean) / deviation)
    weights = model.coefs_[0], model.intercepts_[0], deviation * model.coefs_[1][:, 0]
    return lambda X: mean + deviation * model.predict(X), weights


def measure(
    fit: Callable[..., Fitted], problems: dict[int, PlantedNetwork]
) -> tuple[int, int, int, float]:
    """Count runs at the noise floor, with the true weights and with a warning; time the median."""
    at_floor, recovered, warned, seconds = 0, 0, 0, []
    for seed, problem in problems.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TensalgWarning)
            warnings.simplefilter("always", ConvergenceWarning)
            start = time.perf_counter()
            # With the problem's own seed, a random start could draw the planted directions.
            predict, weights = fit(problem, seed + 1000)
            seconds.append(time.perf_counter() - start)
        at_floor += risk_ratio(problem, predict(problem.X_test)) <= FLOOR
        recovered += weight_error(problem, *weights) <= TRUE_WEIGHTS
        warned += bool(caught)
    return at_floor, recovered, warned, statistics.median(seconds)


def main() -> None:
    print("| Problem | Method | At the noise floor | True weights | Warned | Median seconds |")
    print("|---|---|---|---|---|---|")
    for name, spec in PROBLEMS.items():
        problems = {seed: make_network(**spec, rng=seed) for seed in SEEDS}
        label = "{} ({activation}, d={d}, k={k}, n={n:,})".format(name, **spec)
        for method, fit in (("NNLift", fit_nnlift), ("MLPRegressor, lbfgs", fit_mlp)):
            *counts, seconds = measure(fit, problems)
            cells = " | ".join(f"{count} of {len(SEEDS)}" for count in counts)
            print(f"| {label} | {method} | {cells} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
