"""Exact tensors as batched numeric functions."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from ..backends import exact
from ..backends.numeric import Array, tolerance
from ..checks import check_size
from ..errors import ShapeError, TensalgWarning
from ..forms.promotion import as_form
from .program import Program

# This many points keep the intermediate arrays in the cache.
BLOCK_POINTS = 8192


def lambdify(args: Any, T: Any) -> Callable[..., Array]:
    """A numeric function that evaluates T at a batch of values of its symbols.

    Shared subexpressions and repeated entries are computed once. Where an intermediate value
    leaves the float range, as in a ratio of exponentials, the work is redone in log space.

    Parameters
    ----------
    args : a symbol, a tensor of symbols, or a list of those
        The function takes one argument for each. Axes in front of a symbol's own shape are batch
        axes, which broadcast between arguments. A vector of symbols, or a list of lone symbols,
        takes either one array with the symbols along its last axis or one value for each symbol.
    T : scalar or tensor

    Returns
    -------
    function
        It returns a float64 or complex128 array of shape ``batch + T.shape``, and warns with
        `TensalgWarning` where finite values give a result that is not finite.

    Examples
    --------
    >>> import sympy, tensalg as ta
    >>> a, b = sympy.symbols("a b")
    >>> ta.lambdify([a, b], [[a * b, 1], [1, a]])([1, 2, 3], 10).shape
    (3, 2, 2)
    >>> p = ta.Gaussian.standard(2)
    >>> ta.lambdify(p.x, p.score(2))([2, 1]).tolist()
    [[3.0, 2.0], [2.0, 0.0]]
    """
    groups = [_read_symbols(arg) for arg in (args if isinstance(args, list | tuple) else [args])]
    symbols = [symbol for group in groups for symbol in dict.fromkeys(group.flat)]
    if len(set(symbols)) < len(symbols):
        raise ValueError("A symbol occurs in two of the arguments. List each symbol once.")
    entries = as_form(T, exact=True).dense()
    _check_covered(symbols, entries)
    distinct = {entry: at for at, entry in enumerate(dict.fromkeys(entries.flat))}
    spread = np.array([distinct[entry] for entry in entries.flat], dtype=int)
    program = Program(symbols, list(distinct))

    def function(*values: Any) -> Array:
        batch, columns = _columns(_matched(groups, values))
        check_size(batch + entries.shape, exact=False)
        count, blocks = math.prod(batch), []
        for at in range(0, max(count, 1), BLOCK_POINTS):
            block = [np.ascontiguousarray(column[at : at + BLOCK_POINTS]) for column in columns]
            blocks.append(program(block, min(BLOCK_POINTS, count - at)).T)
        table = np.concatenate(blocks)
        failed = ~np.isfinite(table).all(axis=1)
        if failed.any() and np.isfinite([column[failed] for column in columns]).all(axis=0).any():
            warnings.warn(
                f"The result is not finite at {failed.sum()} of {count} points. Check for division "
                "by zero, overflow, and roots or logarithms of negative numbers.",
                TensalgWarning,
                stacklevel=2,
            )
        return table.take(spread, axis=1).reshape(batch + entries.shape)[()]

    return function


def _read_symbols(arg: Any) -> Array:
    group = as_form(arg).dense()
    for symbol in group.flat:
        if not isinstance(symbol, sympy.Symbol | sympy.Indexed):
            raise TypeError(
                f"The arguments must be symbols or tensors of symbols, but one holds {symbol}. "
                "The call is lambdify(symbols, tensor)."
            )
    return group[:, 0] if isinstance(arg, sympy.MatrixBase) and arg.cols == 1 else group


def missing_values(symbols: list[Any], entries: Array) -> set[Any]:
    """The symbols and undefined functions in the entries, other than those listed."""
    # SymPy counts the name of an indexed symbol as one more free symbol.
    bases = {symbol.base.label for symbol in symbols if isinstance(symbol, sympy.Indexed)}
    return exact.unknowns(entries) - set(symbols) - bases


def listing(unknowns: set[Any]) -> str:
    names = sorted(map(str, unknowns))
    return ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")


def _check_covered(symbols: list[Any], entries: Array) -> None:
    missing = missing_values(symbols, entries)
    exact.check_look_alikes(symbols, missing)
    if functions := {item for item in missing if isinstance(item, sympy.FunctionClass)}:
        raise ValueError(
            f"These functions are undefined: {listing(functions)}. Give each a formula first, as "
            "in T.subs({sigma: sympy.tanh})."
        )
    if missing:
        raise ValueError(
            f"These symbols have no value: {listing(missing)}. Add them to the arguments, or put "
            "values in with subs first."
        )


def _matched(groups: list[Array], values: tuple[Any, ...]) -> list[tuple[Array, Array]]:
    """Each tensor of symbols with its values."""
    if len(values) == 1 and len(groups) > 1 and not any(group.ndim for group in groups):
        groups = [np.stack(groups)]
    elif len(groups) == 1 and groups[0].shape == (len(values),) and len(values) > 1:
        groups = [np.array(symbol, dtype=object) for symbol in groups[0]]
    if len(values) != len(groups):
        raise TypeError(f"The function takes {len(groups)} arguments, but got {len(values)}.")
    pairs = []
    for number, (group, value) in enumerate(zip(groups, values, strict=True), start=1):
        array = as_form(value, exact=False).dense()
        if group.shape == (1,) and array.ndim < 2 and array.shape != (1,):
            array = array[..., None]
        if array.ndim < group.ndim or array.shape[array.ndim - group.ndim :] != group.shape:
            raise ShapeError(
                f"Argument {number} stands for symbols of shape {group.shape}, so its shape must "
                f"end that way, but it is {array.shape}. Batch axes go first."
            )
        pairs.append((group, array))
    return pairs


def _columns(pairs: list[tuple[Array, Array]]) -> tuple[tuple[int, ...], list[Array]]:
    """The batch shape, and each distinct symbol's values over the flattened batch."""
    batches = [array.shape[: array.ndim - group.ndim] for group, array in pairs]
    try:
        batch = np.broadcast_shapes(*batches)
    except ValueError:
        raise ShapeError(
            f"The arguments have the batch shapes {batches}, which do not match. Give each the "
            "same number of points, or a single one."
        ) from None
    columns: dict[Any, Array] = {}
    for group, array in pairs:
        double = array.astype(np.result_type(array, float), copy=False)
        for index, symbol in np.ndenumerate(group):
            column = np.broadcast_to(double[(..., *index)], batch).reshape(-1)
            first = columns.setdefault(symbol, column)
            if first is column:
                continue
            if (abs(first - column) > tolerance(array.dtype) * abs(double).max(initial=0)).any():
                raise ValueError(
                    f"The symbol {symbol} stands in several places, which were given different "
                    "values. A symmetric symbol needs symmetric values."
                )
    return batch, list(columns.values())
