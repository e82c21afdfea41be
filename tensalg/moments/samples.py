"""The rows of a data set, read in place, one block at a time."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..backends.numeric import Array, check_finite, working_dtype
from ..backends.reading import as_array
from ..errors import ShapeError
from ..forms.promotion import as_form
from ..tensor import Tensor

BLOCK_ENTRIES = 2**18
# Transformed samples of up to this many entries are computed once, and not on each pass.
KEPT_ENTRIES = 2**20


def add_up(left: Any, right: Any) -> Any:
    """Add arrays, or lists of them."""
    return list(map(np.add, left, right)) if isinstance(left, list) else left + right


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

    def _ranges(self, most: int = 2**14) -> Iterator[slice]:
        # Wide data still gets enough rows to keep the matrix products efficient.
        width = max(self._data.shape[1], 1)
        step = min(max(BLOCK_ENTRIES // width, min(1024, 8 * BLOCK_ENTRIES // width), 1), most)
        return (slice(at, at + step) for at in range(0, self.count, step))

    def _read(self, rows: slice | Array) -> Array:
        block = as_array(getattr(self._data, "iloc", self._data)[rows])
        if block.dtype.kind not in "fc":
            return Tensor(block, exact=False).array
        return block.astype(working_dtype(block.dtype), copy=False)

    def take(self, rows: slice | Array) -> Array:
        """Some rows, given as a slice or as ascending positions."""
        block = self._read(rows).astype(np.result_type(self.dtype, float), copy=False)
        return block if self._change is None else (block - self._change[0]) @ self._change[1]

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        return ((rows, self.take(rows)) for rows in self._ranges())

    def _results(self, function: Callable[..., Any], columns: tuple[Array, ...], most: int) -> Any:
        return (function(self.take(at), *(c[at] for c in columns)) for at in self._ranges(most))

    def total(
        self,
        function: Callable[..., Any],
        *columns: Array,
        merge: Callable[[Any, Any], Any] = add_up,
        rows: int = 2**14,
    ) -> Any:
        """One pass: merge `function(block, *the block's part of each column)` over all blocks."""
        return functools.reduce(merge, self._results(function, columns, rows))

    def collect(self, function: Callable[..., Array], *columns: Array, rows: int = 2**14) -> Array:
        """One pass, for a function that gives a result for each row."""
        return np.concatenate(list(self._results(function, columns, rows)))

    def transformed(self, shift: Array, matrix: Array) -> "Samples":
        """The samples (x − shift) @ matrix, computed as they are read unless they are few."""
        changed = copy.copy(self)
        if self._change is not None:
            assert not shift.any(), "a second shift cannot be merged with the first"
            shift, matrix = self._change[0], self._change[1] @ matrix
        changed._change, changed.size = (shift, matrix), matrix.shape[1]
        changed.dtype = np.dtype(float)
        if self.count * changed.size <= KEPT_ENTRIES:
            changed._data, changed._change = changed.collect(np.asarray), None
        return changed


def some_rows(n: int, most: int, rng: np.random.Generator) -> Array | slice:
    """Choose rows at random, as the first ones of a sorted table would be no fair sample."""
    return slice(None) if n <= most else np.sort(rng.choice(n, most, replace=False))


def check_sample_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ShapeError(
            f"X must be a matrix with one sample in each row, not of shape {shape}. Reshape a "
            "single variable to (n, 1)."
        )
    if not all(shape):
        raise ShapeError(f"X has shape {shape}, but a moment needs at least one row and column.")
