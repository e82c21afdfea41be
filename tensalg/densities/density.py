"""A density given by a formula, and what all densities share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from ..backends import exact
from ..backends.numeric import Array, check_finite
from ..checks import as_integer, check_order, check_size
from ..errors import ShapeError
from ..forms.base import Form
from ..forms.dense import Dense
from ..forms.promotion import as_form
from ..forms.symmetric import from_entries
from ..symbolic.derivatives import read_variables
from ..tensor import Tensor, result
from . import partitions
from .partitions import Block, ScorePart


class Density:
    """A smooth density on Rᵈ, given by a formula that need not be normalised.

    Parameters
    ----------
    pdf : SymPy expression
        Symbols other than `x` are parameters. Typed decimals are read exactly.
    x : symbols, shape (d,)
        One symbol stands for d = 1.

    Examples
    --------
    >>> import sympy, tensalg as ta
    >>> t = sympy.Symbol("t", real=True)
    >>> ta.Density(sympy.exp(-(t**4) / 4), [t]).score(2)
    Tensor([[t**6 - 3*t**2]])
    """

    def __init__(self, pdf: Any, x: Any) -> None:
        variables = read_variables(x)
        if variables.ndim > 1:
            raise ShapeError(f"x must be a vector of symbols, not of shape {variables.shape}.")
        self._symbols = list(variables.flat)
        self._size = len(self._symbols)
        formula = as_form(as_form(pdf), exact=True).dense()
        if formula.size != 1:
            raise ShapeError(f"A density is a scalar, but the pdf has shape {formula.shape}.")
        self._pdf = formula.item()
        exact.check_look_alikes(self._symbols, self._pdf.free_symbols)
        if not self._pdf.has(*self._symbols):
            raise ValueError(
                f"The pdf {self._pdf} depends on none of its variables {self._symbols}. Pass the "
                "symbols that it is written in."
            )
        self._known: dict[Block, sympy.Expr] = {
            (): sympy.expand_log(sympy.log(self._pdf), force=True)
        }

    def __repr__(self) -> str:
        return f"Density({self._pdf}, {self._symbols})"

    @property
    def x(self) -> Tensor:
        """The variables, as an exact tensor of shape (d,)."""
        return Tensor(self._symbols)

    def score(self, order: int, at: Any = None) -> Any:
        """The score function Sₘ = (−1)ᵐ ∇ᵐp / p.

        Parameters
        ----------
        order : int
            The order m, from 0.
        at : shape (d,) or (n, d), optional
            One point, or n of them, at which to evaluate in floating point.

        Returns
        -------
        Tensor of shape (d, …, d), or (n, d, …, d) for n points
            Without `at`, it is exact and written in the symbols `x`.

        Examples
        --------
        >>> import tensalg as ta
        >>> p = ta.Gaussian.standard(2)
        >>> p.score(2)
        Tensor([[x[0]**2 - 1, x[0]*x[1]],
                [x[0]*x[1], x[1]**2 - 1]])
        >>> p.score(2, at=[2, 1]).tolist()
        [[3.0, 2.0], [2.0, 0.0]]
        """
        order = as_integer(order, "order", minimum=0)
        check_order(order)
        shape = (self._size,) * order
        if at is None:
            check_size(shape, exact=True)
            return result(Dense(partitions.exact_score(self._size, order, self._log_derivative)))
        points = as_form(at, exact=False).dense()
        single = points.ndim < 2 and points.size == self._size
        if not (single or points.shape[1:] == (self._size,) or points.ndim == self._size == 1):
            raise ShapeError(
                f"The density has {self._size} variables, so `at` must have shape ({self._size},) "
                f"or (n, {self._size}), not {points.shape}."
            )
        check_points(points, "at")
        rows = points.reshape(-1, self._size)
        check_size((len(rows), *shape), exact=False)
        scores = partitions.pointwise(self._score_parts(rows.astype(float), order))
        return result(Dense((scores[0] if single else scores).astype(points.dtype)))

    def _log_derivative(self, index: Block) -> sympy.Expr:
        """An entry of Dₖ = (−1)ᵏ ∇ᵏ log p."""
        if index not in self._known:
            self._known[index] = -self._log_derivative(index[:-1]).diff(self._symbols[index[-1]])
        return self._known[index]

    def _score_parts(self, points: Array, order: int) -> list[ScorePart]:
        """Sₘ at the rows of a float64 array."""
        derivatives: dict[int, Form] = {}
        for k in range(1, order + 1):
            entries = from_entries(self._size, k, self._log_derivative)
            if any(entry.has(*self._symbols) for entry in entries.flat) or k == 1:
                values = _compiled(tuple(self._symbols), tuple(entries.flat))(*points.T)
                columns = [np.broadcast_to(value, len(points)) for value in values]
                derivatives[k] = Dense(np.stack(columns, 1).reshape(-1, *entries.shape) * 1.0)
                check_finite(derivatives[k].dense(), "The score at these points")
            elif any(entries.flat):
                derivatives[k] = Dense(exact.to_numbers(entries))
        return partitions.score_parts(order, derivatives, np.ones(len(points)))


def check_points(points: Array, name: str) -> None:
    check_finite(points, name)
    if points.dtype.kind == "c":
        raise TypeError(f"A density is defined on real points, but {name} is complex.")


@functools.lru_cache(maxsize=64)
def _compiled(symbols: tuple[Any, ...], entries: tuple[Any, ...]) -> Callable[..., Any]:
    parameters = exact.unknowns(np.array(entries, dtype=object)) - set(symbols)
    exact.to_numbers(np.array([p for p in parameters if p.is_Symbol], dtype=object))
    return sympy.lambdify(symbols, list(entries), cse=True, dummify=True)
