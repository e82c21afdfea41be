"""The symbols that stand for the entries of a named tensor."""

from typing import Any

import sympy


class Entry(sympy.Symbol):
    """A symbol named like ``A[0,1]``, which LaTeX shows with a subscript."""

    __slots__ = ()

    def _latex(self, printer: Any) -> str:
        name, _, index = self.name.removesuffix("]").rpartition("[")
        return f"{{{printer._print(sympy.Symbol(name))}}}_{{{index}}}"
