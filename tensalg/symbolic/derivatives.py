"""Derivatives of tensors by tensors of symbols."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from ..backends import exact
from ..backends.numeric import Array
from ..backends.symbols import Entry
from ..checks import as_integer, check_order, check_size
from ..forms.dense import Dense
from ..forms.indexed import Indexed
from ..forms.promotion import as_form
from ..forms.symmetric import from_entries
from ..indexed.arithmetic import add, outer
from ..indexed.calculus import Derivative
from ..indexed.lifting import lift
from ..indexed.symbols import as_named, check_distinct_names
from ..indexed.terms import Expression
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
    if as_form(f).indexed or as_form(x).indexed:
        return result(_indexed_grad(Indexed.lift(as_form(f)), x, order))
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


def _indexed_grad(f: Indexed, x: Any, order: int) -> Indexed:
    expression, by = f.expression, Indexed.lift(as_form(x)).expression
    check_order(max(order, len(f.shape) + order * len(by.shape)))
    atom = as_named(by)
    if as_form(x).indexed and (atom is None or (atom.head.is_symmetric and len(by.shape) > 1)):
        raise TypeError(
            "At symbolic sizes the variable must be a whole symbol that is not symmetric. "
            "Differentiate by a general one, and then index or symmetrize."
        )
    if atom:
        check_distinct_names(expression, by)
        step: Callable[[Expression], Expression] = Derivative(atom, by.shape)
    else:
        variables = read_variables(x)
        exact.check_look_alikes(list(variables.flat), expression.free_symbols())
        if any(isinstance(v, Entry) or v in f.open_sizes() for v in variables.flat):
            raise TypeError(
                "At symbolic sizes, the variables are whole symbols, or scalars that are not sizes."
            )
        units = np.eye(variables.size, dtype=int).reshape(-1, *variables.shape)
        parts = [
            (Derivative(v), lift(exact.from_values(np.asarray(unit))))
            for v, unit in zip(variables.flat, units, strict=True)
        ]

        def step(current: Expression) -> Expression:
            return add(*(outer(derivative(current), unit) for derivative, unit in parts))

    for _ in range(order):
        expression = step(expression)
    return f.derived(expression)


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
