"""Decomposition of tensors whose components are independent but not orthogonal."""

import warnings
from typing import Any

import numpy as np

from ..backends.numeric import Array, triangular_factor
from ..checks import Seed, as_generator
from ..errors import ShapeError, TensalgWarning
from ..forms.measure import is_cheap_to_build
from ..tensor import Tensor
from .inputs import precision, read_problem
from .power import orthogonal_components, unexplained_overlap
from .result import Decomposition, symmetric_result, warn_if_doubtful
from .slices import slice_whitening
from .subspace import leading_subspace
from .whitening import Whitening, positive_whitening, read_second_moment, too_few_positive


def decompose(T: Any, rank: int, M2: Any = None, *, rng: Seed = None) -> Decomposition:
    """Write a symmetric tensor as Σ wᵢ aᵢ^⊗m with linearly independent aᵢ.

    T is whitened, its small core goes through the power method, and the components are mapped
    back. Only the core is built, so T may be implicit and large.

    Parameters
    ----------
    T : real symmetric tensor of shape (d, …, d)
        Of order 3 or more.
    rank : int
        The number of components, at most d.
    M2 : shape (d, d), optional
        Any Σ cᵢ aᵢ^⊗2 with the same aᵢ and all cᵢ > 0, such as a model's second moment. Without
        it, a positive definite slice of T does the whitening, which amplifies noise more.
    rng : seed or numpy.random.Generator, optional

    Returns
    -------
    Decomposition
        Its factors have unit columns, so a component w a^⊗m has the weight w ‖a‖ᵐ.

    Warns
    -----
    TensalgWarning
        If whitening leaves the components far from orthogonal, if the iteration does not
        converge, or if T has fewer components than `rank`.

    Examples
    --------
    >>> import tensalg as ta
    >>> a, b = ta.Tensor([1, 0]), ta.Tensor([0.6, 0.8])
    >>> found = ta.decompose(2 * a**3 + b**3, rank=2, M2=2 * a**2 + b**2, rng=0)
    >>> found.weights.round(6), found.factors[0][:, 1].round(6)
    (array([2., 1.]), array([0.6, 0.8]))
    """
    tensor, rank = read_problem(T, rank)
    whitening = None
    if M2 is not None:
        matrix = read_second_moment(M2)
        if len(matrix) != len(tensor):
            raise ShapeError(f"T has modes of size {len(tensor)}, but M2 has shape {matrix.shape}.")
        whitening = positive_whitening(matrix, rank)
    found, overlap = _decompose(tensor, rank, whitening, as_generator(rng))
    # Too few positive eigenvalues are harmless only if T has no more components either.
    whitened = rank if whitening is None else whitening.forward.shape[1]
    if whitened < rank and found.residual > np.sqrt(precision(tensor)):
        raise too_few_positive(whitened, rank)
    if overlap:
        warnings.warn(
            f"Whitening left components that are not orthogonal (a cosine of {overlap:.2g}), so "
            f"the result is approximate; its residual is {found.residual:.2g}. The noise may be "
            "too strong, the rank wrong, or M2 made of other components than T.",
            TensalgWarning,
            stacklevel=2,
        )
    elif whitening is not None and found.residual > 0.9:
        warnings.warn(
            f"The components explain little of T: the residual is {found.residual:.2g}. Only those "
            "that lead in M2 were sought, so try a higher rank.",
            TensalgWarning,
            stacklevel=2,
        )
    else:
        warn_if_doubtful(tensor, found, rank)
    return found


def decompose_quietly(tensor: Tensor, rank: int, rng: np.random.Generator) -> Decomposition:
    """`decompose` without M2, checks or warnings, for callers that refine the result."""
    return _decompose(tensor, rank, None, rng)[0]


def _decompose(
    tensor: Tensor, rank: int, whitening: Whitening | None, rng: np.random.Generator
) -> tuple[Decomposition, float]:
    """The result, and the overlap that is left between its whitened components."""
    if is_cheap_to_build(tensor._form):
        tensor = tensor.dense()
    if whitening is None:
        basis, core = _compress(tensor, rank, rng)
        inside = slice_whitening(core)
        core, backward = _transformed(core, inside.forward), basis @ inside.backward
    elif not whitening.forward.size:
        raise too_few_positive(0, rank)
    else:
        core, backward = _transformed(tensor, whitening.forward), whitening.backward
    weights, vectors, converged = orthogonal_components(core, len(core), rng, precision(tensor))
    overlap = unexplained_overlap(core, symmetric_result(core, weights, vectors, converged, rng))
    return symmetric_result(tensor, weights, backward @ vectors, converged, rng), overlap


def _transformed(tensor: Tensor, matrix: Array) -> Tensor:
    return tensor(*[matrix] * tensor.order).dense()


def _compress(tensor: Tensor, rank: int, rng: np.random.Generator) -> tuple[Array, Tensor]:
    """An orthonormal basis of at most `rank` directions that T really has, and T in that basis."""
    if is_cheap_to_build(tensor._form):
        basis, core = np.eye(len(tensor)), tensor
    else:
        basis = leading_subspace(tensor, rank + 5, rng)
        core = _transformed(tensor, basis)
    triangle = triangular_factor(np.asarray(core.unfold(1), dtype=float).T)
    vectors, values, _ = np.linalg.svd(triangle.T)
    if not values[0]:
        raise ValueError("T is zero, so it has no components.")
    # Whitening a direction that holds only noise would ruin the others. Such directions show as a
    # level tail behind a steep drop.
    clear = values > 100 * precision(tensor) * values[0]
    drops = np.flatnonzero((values[1:] < 0.01 * values[:-1]) & (values[1:] < 10 * values[-1]))
    signal = drops[0] + 1 if drops.size and drops[0] + 2 < len(values) else len(values)
    leading = vectors[:, : min(rank, clear.sum(), signal)]
    return basis @ leading, _transformed(core, leading)
