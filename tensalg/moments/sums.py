"""Means over samples as forms: one small form for each block of rows."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..backends.numeric import Array
from ..forms.base import Form
from ..forms.cp import CP
from ..forms.streamed import Streamed
from .samples import Samples

if TYPE_CHECKING:
    from ..densities import Density


def mean_power(samples: Samples, order: int) -> Form:
    """The mean of x^⊗order, for an order from 1."""
    blocks = partial(_power_blocks, samples, order)
    return Streamed(blocks, (samples.size,) * order, samples.dtype, symmetric=True)


def _power_blocks(samples: Samples, order: int) -> Iterator[Form]:
    for _, block in samples.blocks():
        yield CP(np.full(len(block), 1 / samples.count), [block.T] * order)


def mean_score(samples: Samples, y: Array, density: "Density", order: int) -> Form:
    """The mean of y ⊗ Sₘ(x)."""
    blocks = partial(
        _score_blocks, samples, y.astype(np.result_type(y, float)) / len(y), density, order
    )
    shape = y.shape[1:] + (samples.size,) * order
    return Streamed(blocks, shape, np.result_type(samples.dtype, y), symmetric=y.ndim == 1)


def _score_blocks(
    samples: Samples, weights: Array, density: "Density", order: int
) -> Iterator[Form]:
    from ..densities.partitions import weighted_sum

    for rows, block in samples.blocks():
        yield weighted_sum(density._score_parts(block, order), weights[rows])
