"""How many seeds of each planted problem are solved."""

import tensalg as ta

from ._common import FIT_SEED_OFFSET, ORTHOGONAL, print_header, print_row, verdict
from .nnlift import FLOOR, PROBLEMS, TRUE_WEIGHTS

SEEDS = range(10)
SOLVED_COLUMNS = 0.2


def tensor_error(k: int, noise: float, seed: int) -> float:
    tensor, _, truth = ta.datasets.make_orthogonal_tensor(k, noise, rng=seed)
    found = ta.power_method(tensor, k, rng=seed + FIT_SEED_OFFSET)
    return ta.metrics.column_error(truth, found.factors[0])


def network_errors(name: str, seed: int) -> tuple[float, float]:
    """The weight error, and the test error over the noise variance."""
    problem = ta.datasets.make_network(**PROBLEMS[name], rng=seed)
    model = ta.NNLift(len(problem.b1), problem.activation, random_state=seed + FIT_SEED_OFFSET)
    model.fit(problem.X, problem.y)
    return (
        ta.metrics.weight_error(problem, model.A1_, model.b1_, model.a2_),
        ta.metrics.risk_ratio(problem, model.predict(problem.X_test)),
    )


def report(name: str, method: str, worst: str, solved: int, target: int) -> None:
    count = f"{solved} of {len(SEEDS)}"
    print_row(name, f"`{method}`", worst, count, f"≥ {target}", verdict(solved >= target))


def main() -> None:
    print_header("Problem", "Method", "Worst over the seeds", "Solved", "Target", "Verdict")
    for name, (k, noise) in ORTHOGONAL.items():
        errors = [tensor_error(k, noise, seed) for seed in SEEDS]
        solved = sum(error < SOLVED_COLUMNS for error in errors)
        report(name, "power_method", f"column error {max(errors):.4f}", solved, target=10)
    for name in PROBLEMS:
        runs = [network_errors(name, seed) for seed in SEEDS]
        solved = sum(error <= TRUE_WEIGHTS and risk <= FLOOR for error, risk in runs)
        error, risk = map(max, zip(*runs, strict=True))
        report(name, "NNLift", f"weight error {error:.3f}, risk ratio {risk:.3f}", solved, target=9)
