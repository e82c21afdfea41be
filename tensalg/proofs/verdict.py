"""The outcome of an attempt at a proof."""

import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """What `verify` found. It is true only if the statement was proved.

    Attributes
    ----------
    status : {"proved", "refuted", "undecided"}
    steps : list of str
        What was done, in order.
    assumptions : list of str
        What the outcome rests on, besides the hypotheses and the symbols' own assumptions.
    counterexample : dict or None
        If refuted, exact values for the symbols and undefined functions, ready for ``subs``.
    residual : Tensor, scalar or None
        If undecided, what is left of the left side minus the right.

    Examples
    --------
    >>> import tensalg as ta
    >>> A = ta.symbol("A", 2, 2)
    >>> verdict = ta.verify(A, A.T)
    >>> verdict.status, bool(verdict)
    ('refuted', False)
    >>> (A - A.T).subs(verdict.counterexample) == 0
    False
    """

    status: Literal["proved", "refuted", "undecided"]
    steps: list[str]
    assumptions: list[str] = field(default_factory=list)
    counterexample: dict[Any, Any] | None = None
    residual: Any = None

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        lines = [self.status.capitalize()]
        lines += [f"  {number}. {step}" for number, step in enumerate(self.steps, start=1)]
        if self.assumptions:
            lines += ["Assuming", *(f"  - {assumption}" for assumption in self.assumptions)]
        return "\n".join(lines)


def brief(value: Any, width: int = 200) -> str:
    """A value as one line of limited length."""
    return textwrap.shorten(str(value), width, placeholder=" …")
