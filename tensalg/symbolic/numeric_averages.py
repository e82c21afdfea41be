"""Numerical values of the expectations that remain in an index expression."""

import functools
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..backends import exact
from ..backends.numeric import Array
from ..errors import LimitError
from ..indexed.arithmetic import abstract, dot, product_of, take
from ..indexed.calculus import Derivative
from ..indexed.canonical import components
from ..indexed.evaluation import ExactValues
from ..indexed.functions import Base, Exp, Function
from ..indexed.substitution import Substitution
from ..indexed.terms import Atom, Expression, Factor, Fixed
from .program import Program
from .quadrature import gaussian_integral

# Quadrature in more dimensions than this is neither quick nor accurate.
MOST_DIMENSIONS = 3


class Reduced(NamedTuple):
    """An integrand as a formula in a few Gaussian scalars, with all that it needs as tensors."""

    formula: sympy.Expr
    variables: list[sympy.Symbol]
    parameters: dict[sympy.Symbol, Expression]
    means: list[Expression]
    cov: list[list[Expression]]


def average(head: Any, arguments: tuple[Expression, ...], shared: int, values: Any) -> Array:
    """The expectation at each point of the batch and each value of the shared modes."""
    # Only a Gaussian comes with two arguments for its law.
    reduced = _reduced(head.x, head.size, arguments) if len(arguments) == 3 else None
    if reduced and len(reduced.variables) <= MOST_DIMENSIONS:
        return _by_linear_forms(reduced, values)
    if (size := values.size(head.size)) > MOST_DIMENSIONS:
        raise LimitError(
            f"An expectation over {head.variable.name} has no closed form, and needs an integral "
            f"in {size} dimensions. Quadrature covers up to {MOST_DIMENSIONS}, or a Gaussian of "
            f"any size that enters through up to {MOST_DIMENSIONS} linear forms, with no sum "
            "over them inside a function. Average over samples instead."
        )
    integers = tuple(values.integers.items())
    program, symbols, shape = _at_fixed_sizes(head, arguments, shared, integers)
    columns = np.broadcast_arrays(np.zeros(1), *map(values.column, symbols))
    return program(columns[1:], len(columns[0])).T.reshape(len(columns[0]), *shape)


@functools.lru_cache(maxsize=256)
def _at_fixed_sizes(
    head: Any, arguments: tuple[Expression, ...], shared: int, integers: tuple[Any, ...]
) -> tuple[Program, list[sympy.Symbol], tuple[int, ...]]:
    entries = head.evaluate(arguments, shared, ExactValues(dict(integers)))
    symbols = sorted(exact.unknowns(entries), key=sympy.default_sort_key)
    return Program(symbols, list(entries.flat)), symbols, entries.shape


def _by_linear_forms(reduced: Reduced, values: Any) -> Array:
    formula, variables, parameters, means, cov = reduced
    scalars = list(formula.free_symbols - {*variables, *parameters})
    tensors = [*means, *(entry for row in cov for entry in row), *parameters.values()]
    arrays = list(map(values.array, tensors))
    arrays += [values.column(s).reshape(-1, *[1] * len(means[0].shape)) for s in scalars]
    table = np.stack(np.broadcast_arrays(*arrays), axis=-1)
    count, symbols = len(variables), [*parameters, *scalars]

    def integral(row: Array) -> complex:
        if not np.isfinite(row).all():
            return np.nan
        numbers = [sympy.Rational(z.real) + sympy.I * sympy.Rational(z.imag) for z in row]
        rows = [numbers[at * count : (at + 1) * count] for at in range(count + 1)]
        point = dict(zip(symbols, numbers[count * (count + 1) :], strict=True))
        mean, *spread = (sympy.Tuple(*row) for row in rows)
        return gaussian_integral(
            formula.xreplace(point), sympy.Tuple(*variables), mean, sympy.Tuple(*spread)
        )

    found = [integral(row) for row in table.reshape(-1, len(arrays))]
    return np.array(found).reshape(table.shape[:-1])


class _NotLinearError(Exception):
    """The variable enters other than through a fixed number of linear forms."""


@functools.lru_cache(maxsize=1024)
def _reduced(x: Atom, size: Any, arguments: tuple[Expression, ...]) -> Reduced | None:
    indices = [Fixed.fresh(own) for own in arguments[0].shape]
    integrand, mean, cov = (take(argument, indices) for argument in arguments)
    forms: dict[Expression, sympy.Symbol] = {}
    constants: dict[Expression, sympy.Symbol] = {}

    def is_affine(factors: tuple[Factor, ...]) -> bool:
        varying = [(f.atom, f.power) for f in factors if x in f.atom.inner_atoms]
        return varying in ([], [(x, 1)])

    def convert(scalar: Expression) -> sympy.Expr:
        if scalar.scalar is not None:
            return scalar.scalar
        if x not in scalar.atoms:
            return constants.setdefault(scalar, sympy.Dummy("c"))
        if all(is_affine(term.factors) for term in scalar.terms):
            return forms.setdefault(scalar, sympy.Dummy("t", real=True))
        total = sympy.S.Zero
        for term, product in scalar.terms.items():
            for members, summed in components(term.factors, set(term.summed)):
                if is_affine(tuple(members)):
                    product *= convert(product_of(members, term.sizes))
                elif summed:
                    raise _NotLinearError
                else:
                    product *= sympy.Mul(*(of_atom(f) ** f.power for f in members))
            total += product
        return total

    def of_atom(factor: Factor) -> sympy.Expr:
        head = factor.atom.head
        if factor.atom == x:
            return convert(product_of([factor._replace(power=sympy.S.One)], ()))
        if not isinstance(head, Function | Exp | Base):
            raise _NotLinearError
        inner = [convert(take(argument, factor.labels)) for argument in factor.atom.arguments]
        if isinstance(head, Function):
            return head.formula.xreplace(dict(zip(head.slots, inner, strict=True)))
        return sympy.exp(inner[0]) if isinstance(head, Exp) else inner[0]

    try:
        formula = convert(integrand)
    except _NotLinearError:
        return None
    slopes = list(map(Derivative(x, (size,)), forms))
    return Reduced(
        formula,
        list(forms.values()),
        {symbol: abstract(value, indices) for value, symbol in constants.items()},
        [abstract(Substitution({}, {x: mean})(form), indices) for form in forms],
        [[abstract(dot(a, dot(cov, b)), indices) for b in slopes] for a in slopes],
    )
