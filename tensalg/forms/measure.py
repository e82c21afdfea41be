"""Norms, equality and symmetry of any form."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends import domain_of, exact_domain, full, numeric
from ..backends.contraction import WORKING_ENTRIES
from ..backends.numeric import Array
from ..checks import entry_limit
from . import symmetric
from .base import SMALL, Form, Term, map_shared
from .cp import CP
from .dense import Dense
from .multiply import einsum, reads_samples
from .product import Product
from .sum import Sum, add, parts_of, total


def is_cheap_to_build(form: Form) -> bool:
    """Whether the dense array is small, or no larger than one that the form already holds."""
    most = min(SMALL if form.exact else WORKING_ENTRIES, entry_limit(form.exact))
    return form.size <= most or any(isinstance(part, Dense) for part in parts_of(form))


def norm(form: Form) -> Any:
    """The Frobenius norm."""
    if isinstance(form, CP) and not form.exact:
        # Orthonormal bases keep the norm. Expanding its square would lose half the digits.
        form = CP(form.weights, map_shared(numeric.triangular_factor, form.factors))
    if is_cheap_to_build(form) or (reads_samples(form) and form.size <= entry_limit(False)):
        return domain_of(form.dtype).norm(form.build())
    labels = tuple(range(len(form.shape)))
    conjugate = exact_domain().conjugate if form.exact else np.conj
    square = total(
        einsum([form, _conjugated(term, conjugate)], [labels, labels], ()).dense()
        for term in form.terms()
    )[()]
    return exact_domain().square_root(square) if form.exact else np.sqrt(np.maximum(square.real, 0))


def _conjugated(term: Term, conjugate: Callable[[Array], Array]) -> Form:
    return Product(term).convert(lambda array: np.asarray(conjugate(array)))


def equal(left: Form, right: Form) -> bool:
    if left.shape != right.shape:
        return False
    if left.exact and left.size > entry_limit(True):
        return exact_domain().is_zero(norm(add([left, right.scale(full((), -1, right.dtype))])))
    return domain_of(left.dtype).equal(left.dense(), right.dense())


def is_symmetric(form: Form) -> bool:
    if form.symmetric:
        return True
    if len(set(form.shape)) > 1:
        return False
    # A swap and a rotation generate every permutation.
    order = len(form.shape)
    generators = {(1, 0, *range(2, order)), (*range(1, order), 0)}
    if form.exact:
        return all(equal(form, form.permute(axes)) for axes in generators)
    if form.size <= SMALL:
        values, *others = (form.dense().transpose(axes) for axes in [range(order), *generators])
    else:
        # Random rank-one probes see any asymmetry, with probability one, in a single pass.
        probes = np.random.default_rng(0).standard_normal((order, form.shape[0], 4))
        stacked = np.concatenate([probes[list(axes)] for axes in [range(order), *generators]], 2)
        values, *others = form.columnwise(list(stacked)).reshape(-1, 4)
    margin = numeric.tolerance(form.dtype) * numeric.norm(values)
    return all(numeric.norm(values - other) <= margin for other in others)


def symmetrize(form: Form) -> Form:
    if form.symmetric:
        return form
    if isinstance(form, Sum) and not is_cheap_to_build(form):
        return add(map(symmetrize, form.parts))
    order = len(form.shape)
    if is_cheap_to_build(form) or order > 6:
        return Dense(symmetric.symmetrize(form.dense()))
    share = domain_of(form.dtype).ratio(1, math.factorial(order))
    scaled = form.scale(np.asarray(share, dtype=form.dtype))
    return add(scaled.permute(axes) for axes in itertools.permutations(range(order)))
