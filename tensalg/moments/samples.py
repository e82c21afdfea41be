"""The rows of a data set, read in place, one block at a time."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..backends.numeric import Array, check_finite, working_dtype
from ..backends.reading import as_array
from ..errors import ShapeError
from ..forms.promotion import as_form
from ..tensor import Tensor

BLOCK_ENTRIES = 2**18


class Samples:
    """A matrix with one sample in each row. Blocks come out in double precision."""

    def __init__(self, X: Any) -> None:
        if hasattr(X, "tocsr"):
            X = X.tocsr()
        elif not (hasattr(X, "iloc") or (isinstance(X, np.ndarray) and not X.dtype.hasobject)):
            X = as_form(X, exact=False).dense()
        check_sample_shape(X.shape)
        self._data = X
        self._change: tuple[Array, Array] | None = None
        self.count, self.size = X.shape
        self.dtype: np.dtype = np.dtype(np.float32)
        for rows in self._ranges():
            block = self._read(rows)
            check_finite(block, "X")
            self.dtype = np.result_type(self.dtype, block.dtype)

    def _ranges(self) -> Iterator[slice]:
        # Wide data still gets enough rows to keep the matrix products efficient.
        width = self._data.shape[1]
        step = min(max(BLOCK_ENTRIES // width, min(1024, 8 * BLOCK_ENTRIES // width), 1), 2**14)
        return (slice(at, at + step) for at in range(0, self.count, step))

    def _read(self, rows: slice) -> Array:
        block = as_array(getattr(self._data, "iloc", self._data)[rows])
        if block.dtype.kind not in "fc":
            return Tensor(block, exact=False).array
        return block.astype(working_dtype(block.dtype), copy=False)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in self._ranges():
            block = self._read(rows).astype(np.result_type(self.dtype, float), copy=False)
            if self._change is not None:
                block = (block - self._change[0]) @ self._change[1]
            yield rows, block

    def transformed(self, shift: Array, matrix: Array) -> "Samples":
        """The samples (x − shift) @ matrix of the stored x, computed as they are read."""
        changed = copy.copy(self)
        changed._change, changed.size = (shift, matrix), matrix.shape[1]
        changed.dtype = np.dtype(float)
        return changed


def check_sample_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ShapeError(
            f"X must be a matrix with one sample in each row, not of shape {shape}. Reshape a "
            "single variable to (n, 1)."
        )
    if not all(shape):
        raise ShapeError(f"X has shape {shape}, but a moment needs at least one row and column.")
