"""Derivatives of tensors by tensors of symbols."""

import functools
from typing import Any

import numpy as np
import sympy

from ..backends import exact
from ..backends.numeric import Array
from ..checks import as_integer, check_order, check_size
from ..forms.dense import Dense
from ..forms.promotion import as_form
from ..forms.symmetric import from_entries
from ..tensor import result


def grad(f: Any, x: Any, order: int = 1) -> Any:
    """The derivative ∇ᵐf. Its derivative modes come last.

    Parameters
    ----------
    f : scalar or tensor
        Typed decimals in it are read exactly.
    x : tensor of distinct symbols
        A SymPy column matrix counts as a vector. A lone symbol adds no modes.
    order : int
        How many times to differentiate.

    Returns
    -------
    Tensor of shape ``f.shape + order * x.shape``

    Examples
    --------
    >>> import sympy, tensalg as ta
    >>> x, y = sympy.symbols("x y")
    >>> ta.grad(x**2 * y, [x, y], order=2).tolist()
    [[2*y, 2*x], [2*x, 0]]
    """
    order = as_integer(order, "order", minimum=0)
    variables = read_variables(x)
    entries = as_form(as_form(f), exact=True).dense()
    check_order(max(order, entries.ndim + order * variables.ndim))
    shape = entries.shape + order * variables.shape
    check_size(shape, exact=True)
    symbols = list(variables.flat)
    exact.check_look_alikes(symbols, exact.unknowns(entries))

    @functools.cache
    def derivative(entry: sympy.Expr, index: tuple[int, ...]) -> sympy.Expr:
        return derivative(entry, index[:-1]).diff(symbols[index[-1]]) if index else entry

    blocks = [
        from_entries(len(symbols), order, functools.partial(derivative, e)) for e in entries.flat
    ]
    return result(Dense(np.stack(blocks).reshape(shape) if blocks else np.empty(shape, object)))


def read_variables(x: Any) -> Array:
    """An array of distinct symbols."""
    variables = as_form(x).dense()
    if isinstance(x, sympy.MatrixBase) and x.cols == 1:
        variables = variables[:, 0]
    for variable in variables.flat:
        if not isinstance(variable, sympy.Symbol | sympy.Indexed):
            raise TypeError(
                f"The variables must be symbols, but one is {variable}. Make them with "
                "tensalg.symbol or sympy.symbols, and put values in afterwards with subs."
            )
    if len(set(variables.flat)) < variables.size:
        raise ValueError(
            "The variables must be distinct symbols, but one is repeated. For a symmetric "
            "symbol, differentiate by a general one and symmetrize."
        )
    return variables
