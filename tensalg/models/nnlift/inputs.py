"""Affine changes of variable that make Gaussian data standard."""

from dataclasses import dataclass

import numpy as np

from ...densities import Gaussian
from ...errors import ShapeError
from .network import blocks

# A variance this far below the largest is rounding error, even in columns that were float32.
_RANK_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Standardizer:
    """The map x ↦ Wᵀ(x − mean). W has a column for each direction in which the data varies."""

    mean: np.ndarray
    W: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z = np.empty((len(X), self.W.shape[1]))
        for rows in blocks(len(X)):
            Z[rows] = (X[rows] - self.mean) @ self.W
        return Z


def estimate_standardizer(X: np.ndarray) -> Standardizer:
    """Standardise by the sample's own mean and covariance, dropping redundant directions."""
    mean = X.mean(axis=0)
    spread = np.ptp(X, axis=0)
    # Dividing by the range keeps squares from overflowing. A column that varies only in its last
    # bits is constant, and dividing by infinity removes it.
    spread[spread <= 8 * np.finfo(float).eps * np.abs(mean)] = np.inf
    parts = ((X[rows] - mean) / spread for rows in blocks(len(X)))
    covariance = np.asarray(sum(part.T @ part for part in parts)) / len(X)
    return Standardizer(mean, _whitening(covariance) / spread[:, None])


def standardizer_of(density: Gaussian, d: int) -> Standardizer:
    if density.mean.shape != (d,):
        raise ShapeError(
            f"density has dimension {density.mean.shape[0]}, but X has {d} columns. Pass a "
            f"Gaussian of dimension {d}, or density=None to estimate it from X."
        )
    try:
        mean, covariance = (np.asarray(T.numeric(), float) for T in (density.mean, density.cov))
    except (TypeError, ValueError) as error:
        raise ValueError(
            "density needs numbers for its mean and covariance. Substitute values for its symbols."
        ) from error
    return Standardizer(mean, _whitening(covariance))


def looks_standard(Z: np.ndarray) -> bool:
    """Whether the sample's means and covariances are those of a standard Gaussian, roughly."""
    n, d = Z.shape
    gaps = np.vstack([Z.T @ Z / n - np.eye(d), Z.mean(axis=0)])
    # Each gap has a standard error of at most √(2/n).
    return bool((np.abs(gaps) < 0.1 + 6 * np.sqrt(2 / n)).all())


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """Find W with WᵀCW = I through the correlations, so that the columns' units do not matter."""
    deviations = np.sqrt(np.diag(covariance))
    deviations[deviations == 0] = np.inf
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    kept = values > _RANK_TOLERANCE * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / deviations[:, None]
