"""The result of a decomposition."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from ..backends import numeric
from ..backends.numeric import Array
from ..building import cp
from ..errors import TensalgWarning
from ..forms.measure import is_cheap_to_build
from ..forms.multiply import reads_samples
from ..tensor import I, Tensor, columnwise

PROBES = 256


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A tensor written as Σᵣ weights[r] · factors[0][:, r] ⊗ factors[1][:, r] ⊗ ….

    Attributes
    ----------
    weights : array of shape (rank,)
        By falling magnitude. At odd order they are positive.
    factors : list of arrays of shape (size of the mode, rank)
        One for each mode, with columns of unit length.
    residual : float
        ‖T − tensor‖ / ‖T‖. For a sample moment of more than two million entries it is
        estimated from random contractions, typically to within 10% of its value.
    converged : bool
        Whether every iteration reached its fixed point. A fit can converge and still be poor.

    Examples
    --------
    >>> import tensalg as ta
    >>> found = ta.power_method(2 * ta.Tensor([0, 1]) ** 3, rank=1, rng=0)
    >>> found.weights, found.converged
    (array([2.]), True)
    """

    weights: Array
    factors: list[Array]
    residual: float
    converged: bool

    @property
    def tensor(self) -> Tensor:
        """The sum of the components, kept factored."""
        return cp(self.weights, *self.factors)


def symmetric_result(
    tensor: Tensor, weights: Array, vectors: Array, converged: bool, rng: np.random.Generator
) -> Decomposition:
    """Put Σ weights[r] vectors[:, r]^⊗m in the standard form, and measure it against a tensor."""
    lengths = np.linalg.norm(vectors, axis=0)
    weights = weights * lengths**tensor.order
    if tensor.order % 2:
        signs, weights = np.sign(weights), abs(weights)
    else:
        signs = np.sign(vectors[abs(vectors).argmax(axis=0), range(len(weights))])
    ranked, dtype = np.argsort(-abs(weights), kind="stable"), tensor._form.dtype
    weights, factor = (
        weights[ranked].astype(dtype),
        (vectors * signs / lengths)[:, ranked].astype(dtype),
    )
    factors = [factor.copy() for _ in range(tensor.order)]
    residual = relative_residual(tensor, cp(weights, *factors), rng)
    return Decomposition(weights, factors, residual, converged)


def relative_residual(tensor: Tensor, model: Tensor, rng: np.random.Generator) -> float:
    if is_cheap_to_build(tensor._form):
        tensor = tensor.dense()
    if not reads_samples(tensor._form):
        return float((tensor - model).norm() / tensor.norm())
    # For independent standard normal g and h, E‖T(I, g, h)‖² = ‖T‖².
    probes = rng.standard_normal((tensor.order - 1, tensor.shape[0], PROBES))
    seen, fitted = columnwise(tensor, I, *probes), columnwise(model, I, *probes)
    error = numeric.norm(seen - fitted)
    # A few large components dominate ‖T‖, and would make its plain estimate noisy.
    size, unit = model.norm(), model / model.norm()
    overlap = sum(
        term.arrays[0] @ columnwise(tensor, *term.arrays[1:]) for term in unit._form.terms()
    )
    ratio = error / np.sqrt(PROBES) / size
    return float(ratio / np.sqrt(max(ratio**2 + 2 * overlap / size - 1, (overlap / size) ** 2)))


def entry_noise(tensor: Tensor, found: Decomposition) -> float:
    """The typical entry of the residual, relative to the largest weight."""
    unexplained = found.residual / np.sqrt(max(1 - found.residual**2, 0.01))
    fitted = np.linalg.norm(found.weights / found.weights[0])
    return float(unexplained * fitted / len(tensor) ** (tensor.order / 2))


def supported_rank(tensor: Tensor, found: Decomposition) -> int:
    """How many components are neither small nor within what noise alone would give."""
    spurious = 2 * np.sqrt(math.factorial(tensor.order) * len(tensor)) * entry_noise(tensor, found)
    return int((abs(found.weights / found.weights[0]) > min(2 * spurious, 0.05)).sum())


def warn_if_doubtful(tensor: Tensor, found: Decomposition, rank: int) -> None:
    """Warn the caller of a public decomposition about a short or unfinished result."""
    count = supported_rank(tensor, found)
    if count < rank:
        fate = "were left out" if len(found.weights) < rank else "are noise"
        message = (
            f"The tensor has rank {count} to within its noise or rounding, so the other "
            f"components {fate}. Pass rank={count}."
        )
        warnings.warn(message, TensalgWarning, stacklevel=3)
    elif not found.converged:
        message = (
            f"The power method did not converge; the residual is {found.residual:.2g}. The rank "
            "may be too high, the noise too strong, or the components not orthogonal: for those, "
            "use decompose."
        )
        warnings.warn(message, TensalgWarning, stacklevel=3)
