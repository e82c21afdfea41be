"""Expressions as text and LaTeX."""

from .terms import Expression


def as_text(expression: Expression) -> str:
    return expression.key


def as_latex(expression: Expression) -> str:
    return expression.key
