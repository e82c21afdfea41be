"""`decompose` beside alternating least squares from TensorLy and pyttb."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyttb
import tensorly.datasets
from tensorly.decomposition import parafac

import tensalg as ta

from ._common import FIT_SEED_OFFSET, duration, peak_memory, print_header, print_row, timed, verdict

SEEDS = range(10)
# The last number is the column error below which a run counts as solved.
SYMMETRIC = {
    "C1": ({"order": 3, "d": 30, "k": 20}, 0.05),
    "C2": ({"order": 3, "d": 30, "k": 30, "signed": True}, 0.05),
    "C3": ({"order": 3, "d": 30, "k": 20, "cosine": 0.8, "noise": 0.001}, 0.05),
    "C4": ({"order": 3, "d": 30, "k": 20, "cosine": 0.8}, 0.1),
    "C5": ({"order": 4, "d": 15, "k": 10, "cosine": 0.5, "signed": True}, 0.05),
    "C6": ({"order": 4, "d": 15, "k": 60, "signed": True}, 0.05),
}
# The shape, the rank, the cosine between components and the relative noise.
GENERAL = {
    "N1": ((30, 40, 50), 10, 0.0, 0.01),
    "N2": ((30, 40, 50), 10, 0.9, 0.001),
    "N3": ((10, 12, 14, 16), 8, 0.7, 0.01),
    "N4": ((10, 12, 14), 20, 0.0, 0.001),
}

Model = tuple[np.ndarray, Sequence[np.ndarray]]
Method = Callable[[np.ndarray, int, int], Model]


def by_tensalg(array: np.ndarray, rank: int, seed: int) -> Model:
    found = ta.decompose(array, rank, rng=seed)
    return found.weights, found.factors


def by_parafac(array: np.ndarray, rank: int, seed: int, **options: object) -> Model:
    return tuple(parafac(array, rank, random_state=seed, **options))


def by_pyttb(array: np.ndarray, rank: int, seed: int) -> Model:
    # This is its default start, drawn without the global random state.
    rng = np.random.default_rng(seed)
    start = pyttb.ktensor([rng.uniform(size=(size, rank)) for size in array.shape])
    found = pyttb.cp_als(pyttb.tensor(array), rank, init=start, printitn=0)[0]
    return found.weights, found.factor_matrices


METHODS: dict[str, Method] = {
    "`decompose`": by_tensalg,
    "`parafac`": by_parafac,
    "`parafac`, line search": partial(by_parafac, n_iter_max=1000, linesearch=True),
    "`cp_als`": by_pyttb,
}


def symmetric_problem(options: dict, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    tensor, _, factor = ta.datasets.make_symmetric_tensor(**options, rng=seed)
    return np.array(tensor), [factor] * tensor.order


def general_problem(
    shape: tuple[int, ...], rank: int, cosine: float, noise: float, seed: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    rng = np.random.default_rng(seed)
    factors = [
        np.sqrt(1 - cosine) * rng.standard_normal((size, rank))
        + np.sqrt(cosine) * rng.standard_normal((size, 1))
        for size in shape
    ]
    factors = [factor / np.linalg.norm(factor, axis=0) for factor in factors]
    signal = np.array(ta.cp(rng.uniform(1, 2, rank), *factors))
    error = rng.standard_normal(shape)
    return signal + noise * np.linalg.norm(signal) / np.linalg.norm(error) * error, factors


def race(problem: Callable[[int], tuple], threshold: float) -> list[tuple[int, float]]:
    """For each method, the seeds solved and the median seconds."""
    runs: list[list[tuple[bool, float]]] = [[] for _ in METHODS]
    for seed in SEEDS:
        array, truth = problem(seed)
        for own, method in zip(runs, METHODS.values(), strict=True):
            (_, factors), seconds = timed(method, array, truth[0].shape[1], seed + FIT_SEED_OFFSET)
            own.append((max(map(ta.metrics.column_error, truth, factors)) < threshold, seconds))
    return [(sum(s for s, _ in own), statistics.median(t for _, t in own)) for own in runs]


def cells(results: list[tuple[int, float]]) -> list[str]:
    return [f"{solved}, {duration(seconds)}" for solved, seconds in results]


def most_successful(results: list[tuple[int, float]]) -> tuple[int, float]:
    return min(results, key=lambda result: (-result[0], result[1]))


def planted() -> None:
    print_header("Solved of 10, median time", *METHODS, "Speed-up", "At least 9 solved")
    ratios = []
    for name, (options, threshold) in SYMMETRIC.items():
        results = race(partial(symmetric_problem, options), threshold)
        ratios.append(most_successful(results[1:3])[1] / results[0][1])
        print_row(name, *cells(results), f"{ratios[-1]:.1f}×", verdict(results[0][0] >= 9))
    mean = statistics.geometric_mean(ratios)
    print(
        f"\nThe geometric mean of the speed-ups is {mean:.1f}×; target 3×, {verdict(mean >= 3)}.\n"
    )
    print_header("Solved of 10, median time", *METHODS, "Speed-up", "As often, and no slower")
    for name, options in GENERAL.items():
        own, *peers = results = race(partial(general_problem, *options), 0.1)
        solved, seconds = most_successful(peers)
        met = own[0] >= solved and own[1] <= seconds
        print_row(name, *cells(results), f"{seconds / own[1]:.1f}×", verdict(met))


def real() -> None:
    print_header("Median residual and time", *METHODS, "Speed-up", "As good, and no slower")
    covid = np.asarray(tensorly.datasets.load_covid19_serology().tensor, dtype=float)
    pines = np.asarray(tensorly.datasets.load_indian_pines().tensor, dtype=float)
    cases = [("COVID-19 serology", covid, rank) for rank in range(2, 7)]
    for name, array, rank in [*cases, ("Indian Pines", pines, 10)]:
        results = []
        for method in METHODS.values():
            runs = []
            # parafac's SVD start ignores the seed here, so one run of a slow fit is enough.
            is_repeated = array.size < 10**6 or method in (by_tensalg, by_pyttb)
            for seed in SEEDS if is_repeated else SEEDS[:1]:
                (weights, factors), seconds = timed(method, array, rank, seed + FIT_SEED_OFFSET)
                gap = np.linalg.norm(array - ta.cp(weights, *factors).array)
                runs.append((gap / np.linalg.norm(array), seconds))
            residual, seconds = map(statistics.median, zip(*runs, strict=True))
            results.append((round(residual, 5), seconds))
        own, best = results[0], min(results[1:])
        print_row(
            f"{name}, rank {rank}",
            *(f"{residual:.5f}, {duration(seconds)}" for residual, seconds in results),
            f"{best[1] / own[1]:.1f}×",
            verdict(own[0] <= best[0] and own[1] <= best[1]),
        )


def implicit() -> None:
    d, n, k = 2000, 50_000, 20
    rng = np.random.default_rng(0)
    means = rng.standard_normal((k, d)) / np.sqrt(d)
    X = rng.standard_normal((n, d))
    X *= 0.01
    for component, mean in enumerate(means):
        X[component::k] += mean
    (found, peak), seconds = timed(peak_memory, lambda: ta.decompose(ta.moment(X, 3), k, rng=1))
    ratio = 1 + peak / X.nbytes
    print_header("Work", "Column error", "Time", "Peak memory over the samples'", "Under 2")
    print_row(
        f"Third moment, d={d:,}, n={n:,}, k={k}",
        f"{ta.metrics.column_error(means.T, found.factors[0]):.3f}",
        duration(seconds),
        f"{ratio:.2f}",
        verdict(ratio < 2),
    )


def main() -> None:
    planted()
    print()
    real()
    print()
    implicit()
