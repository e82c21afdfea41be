"""Deciding that an exact expression is zero."""

import sympy


def is_zero(expression: sympy.Expr) -> bool:
    """Whether exact steps reduce the expression to zero."""
    if expression.is_Rational:
        return bool(expression == 0)
    numerator = sympy.expand(sympy.together(expression).as_numer_denom()[0])
    if numerator == 0 or (numerator.is_polynomial() and not numerator.atoms(sympy.Function)):
        return bool(numerator == 0)
    return bool(sympy.simplify(numerator) == 0)
