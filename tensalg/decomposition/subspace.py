"""The span of a symmetric tensor's components, found by contractions alone."""

import numpy as np

from ..backends.numeric import Array
from ..tensor import I, Tensor, columnwise

REFINEMENTS = 2


def leading_subspace(tensor: Tensor, count: int, rng: np.random.Generator) -> Array:
    """Orthonormal columns close to the leading left singular vectors of the unfolding."""
    size = len(tensor)
    if count >= size:
        return np.eye(size)
    # Random fibers span the components. Drawing the next ones from that span shuts out noise.
    basis = np.linalg.svd(_fibers(tensor, None, count, rng), full_matrices=False)[0][:, :count]
    for _ in range(REFINEMENTS):
        basis = np.linalg.svd(_fibers(tensor, basis, count, rng), full_matrices=False)[0][:, :count]
    return basis


def _fibers(tensor: Tensor, basis: Array | None, count: int, rng: np.random.Generator) -> Array:
    size = len(tensor) if basis is None else count
    draws = rng.standard_normal((tensor.order - 1, size, 4 * count + 16))
    return columnwise(tensor, I, *(draws if basis is None else basis @ draws))
