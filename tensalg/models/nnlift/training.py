"""The steps in order, the check on their result, and the way out of a poor minimum."""

import math
from dataclasses import dataclass

import numpy as np

from ...activations import Activation
from .biases import bin_indices, fit_units
from .directions import estimate_directions
from .network import Network, random_units, some_rows
from .output_layer import drop_weakest_unit, fit_output_layer, resolve_signs
from .polish import Polished, polish

_ROWS_PER_PARAMETER = 5
_PROBE_ROWS = 20_000


@dataclass(frozen=True)
class Training:
    """A trained network, its root mean squared error, and the warnings that its user is owed."""

    network: Network
    residual: float
    converged: bool
    doubts: list[str]


def train(
    Z: np.ndarray,
    y: np.ndarray,
    k: int,
    activation: Activation,
    refine: bool,
    alpha: float,
    rng: np.random.Generator,
) -> Training:
    """Fit k units to standardised inputs Z (n×d) and labels y (zero, or of variance 1)."""
    n, d = Z.shape
    if d == 0 or not y.any():
        flat = Network(activation, np.zeros((d, k)), np.zeros(k), np.zeros(k))
        doubts = ["No column of X varies, so the model predicts the mean of y."] if y.any() else []
        return Training(flat, float(y.std()), True, doubts)

    doubts = _doubts_about_sizes(n, d, k)
    start = fit_units(Z, y, estimate_directions(Z, y, min(k, d), rng), activation, rng)
    start = start.with_units_of(random_units(activation, d, k - start.width, rng))
    fit = _settle(start, Z, y, alpha, rng, keep_directions=not refine)

    if refine and _leaves_pattern(fit.network, Z, y, rng):
        retry = _widen_and_prune(fit.network, Z, y, alpha, rng)
        if retry.loss < 0.99 * fit.loss:
            fit = retry
            doubts.append(
                "The start from the moments ended in a poor minimum, so NNLift fell back to a "
                "random start for extra units and pruned the wider network, which fitted better. "
                "More samples make the moments more reliable."
            )
        if fit is not retry or _leaves_pattern(fit.network, Z, y, rng):
            doubts.append(
                "The fit leaves a pattern in its errors, so its weights may not be those behind "
                "the data. Try a larger n_hidden, another activation or a smaller alpha, and "
                "check that X is roughly Gaussian."
            )
    if not fit.converged:
        doubts.append(
            "The least-squares polish did not converge, so the weights are poorly determined. "
            "Try a smaller n_hidden or a larger alpha."
        )
    residual = math.sqrt(np.mean((y - fit.network(Z)) ** 2))
    parameters = len(fit.network.parameters())
    # Fitted to pure noise, each parameter explains one or two parts in n.
    if n >= _ROWS_PER_PARAMETER * parameters and 1 - residual**2 < (2 * parameters + 10) / n:
        doubts.append(
            "The network explains no more of y than chance would, so its weights mean nothing. "
            "Check that the rows of X and y are in the same order, or use more samples."
        )
    return Training(fit.network, residual, fit.converged, doubts)


def _doubts_about_sizes(n: int, d: int, k: int) -> list[str]:
    doubts = []
    if k > d:
        doubts.append(
            f"n_hidden={k} is above the input dimension {d} (not counting constant or redundant "
            f"columns). The moments give {d} directions; the rest come from a random start. Use "
            f"n_hidden <= {d} to recover weights."
        )
    parameters = k * (d + 2) + 1
    if n < _ROWS_PER_PARAMETER * parameters:
        doubts.append(
            f"{n} samples are too few for a network of {parameters} parameters, which is likely "
            f"to overfit. Use {20 * parameters} or more, or a smaller n_hidden."
        )
    return doubts


def _settle(
    start: Network,
    Z: np.ndarray,
    y: np.ndarray,
    alpha: float,
    rng: np.random.Generator,
    *,
    keep_directions: bool = False,
) -> Polished:
    """Steps 5 and 6, from a hidden layer whose units may have the wrong signs."""
    network = fit_output_layer(start, Z, y, alpha, linear=start.activation.rectifier)
    if network.linear.size:
        rough = polish(network, Z, y, alpha, rng, keep_directions=keep_directions, tolerance=1e-2)
        network = resolve_signs(rough.network, Z, y, alpha)
    return polish(network, Z, y, alpha, rng, keep_directions=keep_directions)


def _leaves_pattern(
    network: Network, Z: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> bool:
    """Whether the errors depend on the input, which at the noise floor they do not.

    The noise level is unknown, so the size of the errors cannot tell. A missed unit shows in
    the errors' own moments, and a misshapen one along its direction.
    """
    rows = some_rows(len(Z), _PROBE_ROWS, rng)
    Z, errors = Z[rows], y[rows] - network(Z[rows])
    errors -= errors.mean()
    suspects = np.hstack([estimate_directions(Z, errors, 1, rng), network.A1])
    explained = max(
        np.sum(np.bincount(bins, errors) ** 2 / np.maximum(np.bincount(bins), 1))
        for bins in bin_indices((Z @ (suspects / np.linalg.norm(suspects, axis=0))).T)
    )
    n, d = Z.shape
    # Pure noise gives about one part in n for each bin, and a few for each dimension searched.
    by_chance = (128 + 6 * d) / n
    return bool(explained > (by_chance + 0.002) * (errors @ errors) + 1e-6 * n)


def _widen_and_prune(
    network: Network, Z: np.ndarray, y: np.ndarray, alpha: float, rng: np.random.Generator
) -> Polished:
    """Add half as many units again at random, train, and remove the weakest one at a time."""
    k, activation = network.width, network.activation
    wide = network.with_units_of(random_units(activation, Z.shape[1], max(k // 2, 2), rng))
    wide = fit_output_layer(wide, Z, y, alpha, linear=activation.rectifier)
    iterations = 30  # spare units never settle, but by then the others have
    while wide.width > k:
        wide = polish(wide, Z, y, alpha, rng, iterations=iterations).network
        wide = drop_weakest_unit(wide, Z, y, alpha)
        iterations = 3
    return _settle(wide, Z, y, alpha, rng)
