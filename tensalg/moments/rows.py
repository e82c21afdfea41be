"""Passes over the rows of a matrix that is read in place, one block at a time."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from ..backends.numeric import Array

Merge = Callable[[Any, Any], Any]
MOST_ROWS = 2**14


def add_up(left: Any, right: Any) -> Any:
    """Add arrays, or lists of them."""
    if isinstance(left, list):
        return [a + b for a, b in zip(left, right, strict=True)]
    return left + right


class Rows(ABC):
    """A pass applies a function to each block, and to the block's part of some columns."""

    def __init__(self, data: Any, step: int) -> None:
        self._data, self._step = data, step
        self.count, self.size = map(int, data.shape)

    @abstractmethod
    def _prepared(self, block: Any) -> Any:
        """Some rows of the data as they are stored, turned into what functions receive."""

    def _stored(self, rows: slice | Array) -> Any:
        return getattr(self._data, "iloc", self._data)[rows]

    def _ranges(self, most: int = MOST_ROWS) -> list[slice]:
        step, count = min(self._step, most), self._data.shape[0]
        return [slice(at, min(at + step, count)) for at in range(0, count, step)]

    def _over(self, data: Any) -> Self:
        other = copy.copy(self)
        other._data = data
        return other

    def take(self, rows: slice | Array) -> Any:
        """Some rows, given as a slice or as ascending positions."""
        return self._prepared(self._stored(rows))

    def each(
        self, function: Callable[..., Any], *columns: Array, rows: int = MOST_ROWS
    ) -> Iterator[Any]:
        """One pass in this process: the function's result for each block in turn."""
        return (function(self.take(at), *(c[at] for c in columns)) for at in self._ranges(rows))

    def total(
        self,
        function: Callable[..., Any],
        *columns: Array,
        merge: Merge = add_up,
        rows: int = MOST_ROWS,
    ) -> Any:
        """One pass, which merges the results of all blocks."""
        return functools.reduce(merge, self.each(function, *columns, rows=rows))

    def collect(
        self, function: Callable[..., Array], *columns: Array, rows: int = MOST_ROWS
    ) -> Array:
        """One pass, for a function that gives a result for each row."""
        parts = self.total(
            lambda *block: [function(*block)], *columns, merge=list.__iadd__, rows=rows
        )
        return np.concatenate(parts)


def some_rows(n: int, most: int, rng: np.random.Generator) -> Array | slice:
    """Choose rows at random, as the first ones of a sorted table would be no fair sample."""
    return slice(None) if n <= most else np.sort(rng.choice(n, most, replace=False))
