"""How far a fit can be trusted: measures of it, and the warnings that follow from them."""

import math

import numpy as np

from ...densities import Gaussian
from ...moments.samples import Samples
from ...moments.sums import mean_score
from ...tensor import wrap
from .biases import bin_indices
from .data import Data
from .directions import find_subspace
from .network import Network

_ROWS_PER_PARAMETER = 5
# Measured on planted networks; see the manual.
_UNITS_PER_INPUT = 2
LEAST_SIGNAL = 1.0


def leaves_pattern(network: Network, data: Data) -> bool:
    """Whether the errors depend on the input, which at the noise floor they do not.

    The noise level is unknown, so the size of the errors cannot tell. A missed unit shows in
    the errors' own moments, and a misshapen one along its direction.
    """
    errors = data.labels - network(data.Z)
    errors -= errors.mean(axis=0)
    (n, d), errors = data.Z.shape, errors @ np.linalg.eigh(errors.T @ errors)[1][:, -1]
    moments = [
        wrap(mean_score(Samples(data.Z), errors, Gaussian.standard(d), m)) for m in (1, 2, 3)
    ]
    strongest = find_subspace([[moments[0].dense(), moments[1].dense(), moments[2]]], 1, 2)[0]
    suspects = np.hstack([strongest, network.A1])
    explained = max(
        np.sum(np.bincount(bins, errors) ** 2 / np.maximum(np.bincount(bins), 1))
        for bins in bin_indices((suspects / np.linalg.norm(suspects, axis=0)).T @ data.Z.T)
    )
    # Pure noise gives about one part in n for each bin, and a few for each dimension searched.
    by_chance = (128 + 6 * d) / n
    return bool(explained > (by_chance + 0.002) * (errors @ errors) + 1e-6 * n)


def signal_to_noise(network: Network, n: int, variance: float) -> np.ndarray:
    """Each unit's part of M₃ and M₄ over their sampling error, as under a Gaussian.

    The inverse is roughly the angle by which that error turns the unit's direction.
    """
    t = np.linspace(-7, 7, 561)
    hermite = np.array([t**3 - 3 * t, t**4 - 6 * t**2 + 3]) * np.exp(-t * t / 2)
    curves = network.activation.value(
        np.outer(np.linalg.norm(network.A1, axis=0), t) + network.b1[:, None]
    )
    coefficients = curves @ hermite.T / np.exp(-t * t / 2).sum()
    signals = np.sqrt(coefficients**2 @ [1 / 2, 1 / 6]) * np.linalg.norm(network.a2, axis=1)
    return signals / math.sqrt(max(variance, 1e-24) * len(network.A1) / n)


def doubts_about_sizes(n: int, d: int, k: int, from_moments: int) -> list[str]:
    doubts = []
    if from_moments < k:
        doubts.append(
            f"In {d} dimensions (not counting constant or redundant columns), the moments give "
            f"{from_moments} directions, so the rest of n_hidden={k} come from a random start. "
            "Use fewer units if the weights matter."
        )
    elif k > _UNITS_PER_INPUT * d:
        doubts.append(
            f"With n_hidden={k} in {d} dimensions, the moments seldom separate the units, so the "
            f"weights may not be those behind the data. Use at most {_UNITS_PER_INPUT * d} units "
            "if the weights matter."
        )
    parameters = k * (d + 2) + 1
    if n < _ROWS_PER_PARAMETER * parameters:
        doubts.append(
            f"{n} samples are too few for a network of {parameters} parameters, which is likely "
            f"to overfit. Use {20 * parameters} or more, or a smaller n_hidden."
        )
    return doubts


def doubts_about_strength(network: Network, n: int, error: float, signals: np.ndarray) -> list[str]:
    parameters = len(network.parameters())
    # Fitted to pure noise, each parameter explains one or two parts in n.
    if n >= _ROWS_PER_PARAMETER * parameters and 1 - error**2 < (2 * parameters + 10) / n:
        return [
            "The network explains no more of y than chance would, so its weights mean nothing. "
            "Check that the rows of X and y are in the same order, or use more samples."
        ]
    if len(signals) > 1 and (faint := np.flatnonzero(signals < LEAST_SIGNAL)).size:
        return [
            f"The units at positions {faint.tolist()} are invisible to the moments: their part of "
            "M₃ and M₄ is below the sampling noise. They may be spare, weak or nearly linear. "
            "Try a smaller n_hidden, or more samples."
        ]
    return []
