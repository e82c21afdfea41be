"""What the latent models share: from a whitened third moment to components."""

from typing import NamedTuple

import numpy as np

from ..building import cp
from ..decomposition.power import orthogonal_components
from ..tensor import Tensor


class Core(NamedTuple):
    """Σ λᵢ vᵢ^⊗3 with positive λ, and the share of the tensor's norm that this leaves."""

    values: np.ndarray
    vectors: np.ndarray
    residual: float


def split_core(core: Tensor, rng: np.random.Generator) -> Core:
    """The power method, without its warnings: each model says what a poor core means for it."""
    core = core.dense()
    if not core.norm():
        return Core(np.zeros(0), np.zeros((len(core), 0)), 1.0)
    values, vectors, *_ = orthogonal_components(core, len(core), rng, np.finfo(float).eps)
    residual = (core - cp(values, vectors, vectors, vectors)).norm() / core.norm()
    return Core(abs(values), vectors * np.sign(values), float(residual))


def padded(weights: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Make k components of fewer by repeating the heaviest: their sources, and their weights."""
    sources = list(range(len(weights)))
    while len(sources) < k:
        sources.append(int((weights / np.bincount(sources)).argmax()))
    shares = (weights / np.bincount(sources))[sources]
    return np.array(sources), shares / shares.sum()


def as_distributions(rows: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Noisy multiples of probability rows, with negative entries dropped and sums of 1."""
    rows = (rows * np.where(rows.sum(axis=1, keepdims=True) < 0, -1, 1)).clip(0)
    rows = np.where(rows.any(axis=1, keepdims=True), rows, fallback)
    return rows / rows.sum(axis=1, keepdims=True)


def jittered(rows: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
    """Probability rows, changed at random from the given one on: EM cannot part equal rows."""
    rows = np.vstack([rows[:first], rows[first:] * rng.gamma(4, size=rows[first:].shape)])
    return rows / rows.sum(axis=1, keepdims=True)


def softmax(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Posteriors from log joint probabilities (k×n), in place, and the log of each column's sum."""
    top = logs.max(axis=0)
    logs -= top
    # The floor keeps results from being subnormal, which is very slow.
    np.exp(np.maximum(logs, -300, out=logs), out=logs)
    sums = logs.sum(axis=0)
    logs /= sums
    return logs, top + np.log(sums)


def spectrum_doubts(supported: int, k: int, refine: bool) -> list[str]:
    if supported >= k:
        return []
    rest = "rest come from EM, and may be a local optimum" if refine else "rest are unreliable"
    return [
        f"The spectrum of the moments supports {supported} of n_components={k}; the {rest}. See "
        "spectrum_, and use fewer components or more data."
    ]
