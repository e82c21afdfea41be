"""How many seeds of each orthogonal tensor the power method solves."""

import tensalg as ta

from ._common import FIT_SEED_OFFSET, ORTHOGONAL, print_header, print_row, verdict

SEEDS = range(10)
SOLVED_COLUMNS = 0.2


def tensor_error(k: int, noise: float, seed: int) -> float:
    tensor, _, truth = ta.datasets.make_orthogonal_tensor(k, noise, rng=seed)
    found = ta.power_method(tensor, k, rng=seed + FIT_SEED_OFFSET)
    return ta.metrics.column_error(truth, found.factors[0])


def main() -> None:
    print_header("Problem", "Worst column error", "Solved", "Target", "Verdict")
    for name, (k, noise) in ORTHOGONAL.items():
        errors = [tensor_error(k, noise, seed) for seed in SEEDS]
        solved = sum(error < SOLVED_COLUMNS for error in errors)
        print_row(
            name, f"{max(errors):.4f}", f"{solved} of {len(SEEDS)}", 10, verdict(solved == 10)
        )
