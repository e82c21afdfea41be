"""Step 5: the output layer by ridge regression, with the signs and pruning that it decides."""

from dataclasses import replace

import numpy as np

from .network import Network, blocks


def fit_output_layer(
    network: Network, Z: np.ndarray, y: np.ndarray, alpha: float, *, linear: bool = False
) -> Network:
    """Minimise mean squared error + alpha ‖a2‖² over a2, b2 and, if asked, a linear term."""
    inverse, overlaps = _normal_equations(network, Z, y, alpha, linear)
    solution, k = inverse @ overlaps, network.width
    return replace(network, a2=solution[:k], b2=float(solution[k]), linear=solution[k + 1 :])


def resolve_signs(network: Network, Z: np.ndarray, y: np.ndarray, alpha: float) -> Network:
    """Negate the rectifier units that account for the linear term, and refit without that term.

    As σ(−t) = σ(t) − t, a unit with the wrong sign adds −a2ⱼ A1ⱼ to the linear term.
    """
    if not network.linear.size:
        return network
    shares = np.linalg.lstsq(network.A1 * network.a2, -network.linear, rcond=None)[0]
    signs = np.where(shares > 0.5, -1.0, 1.0)
    flipped = replace(network, A1=network.A1 * signs, b1=network.b1 * signs)
    return fit_output_layer(flipped, Z, y, alpha)


def drop_weakest_unit(network: Network, Z: np.ndarray, y: np.ndarray, alpha: float) -> Network:
    """Remove the unit whose loss the others can best make up for, and refit."""
    linear, k = bool(network.linear.size), network.width
    inverse, overlaps = _normal_equations(network, Z, y, alpha, linear)
    costs = (inverse @ overlaps)[:k] ** 2 / np.diag(inverse)[:k]
    kept = np.delete(np.arange(k), np.argmin(costs))
    return fit_output_layer(network.select(kept), Z, y, alpha, linear=linear)


def _normal_equations(
    network: Network, Z: np.ndarray, y: np.ndarray, alpha: float, linear: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of the penalised Gram matrix of [units, 1, z], and their overlaps with y."""
    k = network.width
    size = k + 1 + linear * Z.shape[1]
    gram, overlaps = np.zeros((size, size)), np.zeros(size)
    for rows in blocks(len(Z)):
        part = Z[rows]
        hidden = network.activation.value(network.arguments(part))
        features = np.vstack([hidden, np.ones(len(part)), *[part.T] * linear])
        gram += features @ features.T
        overlaps += features @ y[rows]
    # The floor keeps duplicate and dead units solvable when alpha is 0.
    penalty = np.full(size, 1e-12 * gram.diagonal().max() / len(Z))
    penalty[:k] += alpha
    return np.linalg.inv(gram / len(Z) + np.diag(penalty)), overlaps / len(Z)
