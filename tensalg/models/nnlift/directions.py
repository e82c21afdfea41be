"""Steps 1 to 3: the hidden units' directions, from the moments Mₘ = E[y Sₘ] = Σⱼ cₘⱼ uⱼ^⊗m."""

import numpy as np

from ...decomposition.whitened import decompose_by_slice
from ...densities import Gaussian
from ...moments import cross_moment
from ...moments.regression import fit_polynomial
from ...tensor import I, Tensor
from .joint_fit import fit_jointly

# Up to this dimension, building M₃ once is cheaper than going back to the samples.
_DENSE_DIMENSION = 30
# M₄ costs n k⁴, which past this width is more than all other steps together.
_FOURTH_ORDER_WIDTH = 32
_EXTRA_STARTS = 3


def estimate_directions(
    Z: np.ndarray, y: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Estimate k ≤ d directions, up to order and sign, as the unit columns of a d×k matrix."""
    V = np.eye(k) if k == Z.shape[1] else find_subspace(*residual_moments(Z, y, 3), k=k)
    if k == 1:
        return V
    moments = residual_moments(Z @ V, y, 4 if k <= _FOURTH_ORDER_WIDTH else 3)
    return V @ _decompose([M.dense() for M in moments[1:]], rng)


def residual_moments(Z: np.ndarray, y: np.ndarray, order: int) -> list[Tensor]:
    """Step 1: estimate M₁ to M_order, the last of them as an implicit tensor.

    Removing a polynomial of lower degree from y keeps a moment's expectation, and takes away
    most of its variance. The polynomial's coefficients are the lower moments.
    """
    fit = fit_polynomial(Z, y, order - 1)
    highest = cross_moment(Z, fit.residual, Gaussian.standard(Z.shape[1]), order)
    return [*fit.coefficients[1:], highest]


def find_subspace(M1: Tensor, M2: Tensor, M3: Tensor, *, k: int) -> np.ndarray:
    """Step 2: find an orthonormal basis V (d×k) of the directions' span."""

    def leading(second: Tensor, third: Tensor) -> np.ndarray:
        F = third.unfold(1)
        energy = M1 * M1 + second @ second.T + F @ F.T / 2
        return np.linalg.eigh(np.asarray(energy)).eigenvectors[:, : -k - 1 : -1]

    if M1.shape[0] <= _DENSE_DIMENSION:
        M3 = M3.dense()
        V, rounds = leading(M2, M3), 5
    else:
        V, rounds = leading(M2, M3(I, I, M1 / (M1.norm() or 1.0)).dense()), 3
    # Contracting with the current basis drops the noise in the other modes.
    for _ in range(rounds):
        V = leading(M2(I, V), M3(I, V, V).dense())
    return V


def _decompose(moments: list[Tensor], rng: np.random.Generator) -> np.ndarray:
    """Step 3: split M₂, M₃ and M₄ of the subspace into k shared rank-one terms."""
    M3 = moments[1]
    k = M3.shape[0]
    starts = rng.standard_normal((1 + _EXTRA_STARTS, k, k))
    starts /= np.linalg.norm(starts, axis=1, keepdims=True)
    if M3.norm():  # zero when a quadratic interpolates a tiny sample
        found = decompose_by_slice(M3, rng).factors[0]
        starts[0, :, : found.shape[1]] = found
    return fit_jointly(moments, list(starts))
