"""Step 4: each unit's scale and bias, by least squares along its direction."""

import numpy as np

from ...activations import Activation
from .network import Network, some_rows

_BINS = 64
_REACH = 4.0
_CENTRES = (np.arange(_BINS) + 0.5) * (2 * _REACH / _BINS) - _REACH
_SCALES = np.geomspace(0.5, 8, 13)
_SHIFTS = np.linspace(-2.5, 2.5, 51)
_SWEEPS = 3
# More rows than this resolve nothing that the grid can express.
_MOST_ROWS = 20_000


def fit_units(
    Z: np.ndarray, y: np.ndarray, U: np.ndarray, activation: Activation, rng: np.random.Generator
) -> Network:
    """Turn directions U (d×k) into units σ(s(u·z + c)), searching a grid of s and c.

    Each unit in turn is fitted to what the others leave of y. The output weights are left at zero.
    """
    rows = some_rows(len(Z), _MOST_ROWS, rng)
    projections, y = U.T @ Z[rows].T, y[rows]
    bins = bin_indices(projections)
    grid = np.meshgrid([1.0] if activation.homogeneous else _SCALES, _SHIFTS)
    scales, shifts = (values.ravel() for values in grid)
    curves = activation.value(scales[:, None] * (_CENTRES + shifts[:, None]))
    # A linear term absorbs a rectifier's sign, which the output layer settles later.
    trend_degree = 1 if activation.rectifier else 0

    parts = _additive_cubic(projections, y)
    residual = y - parts.sum(axis=0)
    chosen = np.zeros(len(parts), dtype=int)
    for _ in range(_SWEEPS):
        for j, t in enumerate(projections):
            residual += parts[j]
            best, weight, trend = _best_curve(curves, bins[j], residual, trend_degree)
            parts[j] = weight * activation.value(scales[best] * (t + shifts[best]))
            parts[j] += np.polyval(trend, t)
            residual -= parts[j]
            chosen[j] = best
    return Network(activation, U * scales[chosen], (scales * shifts)[chosen], np.zeros(len(parts)))


def bin_indices(projections: np.ndarray) -> np.ndarray:
    return np.clip((projections + _REACH) * (_BINS / (2 * _REACH)), 0, _BINS - 1).astype(np.intp)


def _additive_cubic(projections: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit y by a sum of one cubic per unit, and return each cubic's values (k×n)."""
    squares = projections * projections
    features = np.concatenate([projections, squares, squares * projections])
    features -= features.mean(axis=1, keepdims=True)
    coefficients = np.linalg.lstsq(features @ features.T, features @ y, rcond=1e-8)[0]
    return (coefficients[:, None] * features).reshape(3, *projections.shape).sum(axis=0)


def _best_curve(
    curves: np.ndarray, bins: np.ndarray, target: np.ndarray, trend_degree: int
) -> tuple[int, float, np.ndarray]:
    """Fit weight · curve + trend to the target's bin means; return the best row and its fit."""
    root_counts = np.sqrt(np.bincount(bins, minlength=_BINS))
    means = np.bincount(bins, target, _BINS) / np.maximum(root_counts, 1)
    curves = curves * root_counts
    trends = np.vander(_CENTRES, trend_degree + 1) * root_counts[:, None]
    trend_of = np.linalg.pinv(trends)
    bends = curves - curves @ trend_of.T @ trends.T
    overlaps = bends @ means
    weights = overlaps / ((bends * bends).sum(axis=1) + 1e-9 * len(bins))
    best = int(np.argmax(weights * overlaps))
    return best, weights[best], trend_of @ (means - weights[best] * curves[best])
