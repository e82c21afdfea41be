"""Proofs for every size: by the index normal form, with counterexamples at small sizes."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy

from ..backends.polynomials import Budget
from ..backends.symbols import Provided, nodes
from ..checks import is_symbolic
from ..errors import DivisionError, LimitError
from ..forms.indexed import Indexed, Note
from ..indexed.arithmetic import product_of, subtract
from ..indexed.deciding import Decision
from ..indexed.evaluation import ExactValues
from ..indexed.fields import multiplied_out
from ..indexed.functions import Slot
from ..indexed.printing import as_text
from ..indexed.symbols import check_distinct_names
from ..indexed.terms import Expression
from ..tensor import wrap
from .counterexamples import Search
from .entrywise import EntrywiseProof, conditions_of, integrability
from .values import allows
from .verdict import Verdict, brief

LARGEST_SIZE = 12
MOST_ASSIGNMENTS = 40
# One product of exact entries costs about as much as this many steps on polynomials.
ENTRY_STEPS = 8

Integers = dict[sympy.Symbol, int]


class GeneralProof:
    def __init__(
        self, left: Indexed, right: Indexed, given: Sequence[tuple[Indexed, Indexed]]
    ) -> None:
        self.sides = left.expression, right.expression
        self.whole = left.derived(left.expression, right, *itertools.chain(*given))
        self.given = [
            (a.expression, b.expression, f"hypothesis {number}")
            for number, (a, b) in enumerate(given, start=1)
        ] + self.whole.facts()
        self.expressions = [*self.sides, *(side for pair in self.given for side in pair[:2])]
        check_distinct_names(*self.expressions)
        self.decision = Decision(subtract(*self.sides), self.given, _follows)
        self.steps = [note.text for note in self.whole.notes if note.kind == "step"]
        self.steps += [
            f"The {name} side is {_shown(side)}."
            for name, side in zip(("left", "right"), self.sides, strict=True)
        ]
        self.budget, self.witnesses = Budget(), 0
        self.assignments = itertools.islice(self._assignments(), MOST_ASSIGNMENTS)

    def verdict(self) -> Verdict:
        is_proved, stopped, found = False, False, None
        try:
            is_proved = self.decision.by_rewriting()
            # A false statement usually fails at once, and the search for a proof is slower.
            found = None if is_proved else self._refute(itertools.islice(self.assignments, 6))
            is_proved = is_proved or (not found and self.decision.by_search())
        except (LimitError, RecursionError):
            stopped = True
        except DivisionError:
            return self._undecided("The statement is undefined: it divides by zero.")
        if is_proved:
            return self._proved()
        if found := found or self._refute(self.assignments):
            met = ["These values satisfy the hypotheses."] if self.given else []
            return Verdict("refuted", [*self.steps, found[1], *met], self._assumptions(), found[0])
        limit = "The work limit, tensalg.limits.exact_steps, was reached. " if stopped else ""
        return self._undecided(
            f"{limit}No counterexample was found; points tried: {self.witnesses}."
        )

    def _proved(self) -> Verdict:
        rewriter, assumptions = self.decision.rewriter, self._assumptions()
        steps, used_hypotheses = (
            [*self.steps, *self._rewriting_steps(), *self.decision.means],
            any(rewriter.uses),
        )
        if any(not rewriter.reduce(divisor).terms for divisor, _ in self._divisors()):
            return self._undecided("The statement is undefined: it divides by zero.")
        if used_hypotheses:
            # Even a proof wants one point that meets the hypotheses, or it may be about nothing.
            self._refute(self._until_witness(), compare=False)
            if not self.witnesses and rewriter.is_contradictory():
                return self._undecided(
                    "The hypotheses contradict each other, so nothing is concluded."
                )
            if not self.witnesses:
                assumptions.append("the hypotheses can hold together; no example of that was found")
        sizes = ", ".join(sorted(map(str, self._symbols(sizes=True))))
        ending = (
            "The difference is 0"
            if len(steps) > len(self.steps)
            else "Their normal forms are equal"
        )
        return Verdict(
            "proved", [*steps, f"{ending}{', for all ' if sizes else ''}{sizes}."], assumptions
        )

    def _until_witness(self) -> Iterator[Integers]:
        return itertools.takewhile(lambda _: not self.witnesses, self.assignments)

    def _rewriting_steps(self) -> list[str]:
        rewriter = self.decision.rewriter
        texts = {source: f"{source}, {_shown(a)} = {_shown(b)}" for a, b, source in self.given}
        steps = []
        for rule, premise in rewriter.swaps:
            texts[rule.source] = f"{_shown(rule.left)} = {_shown(rule.replacement)}"
            if rule.source in rewriter.uses or any(
                p == rule.source and r.source in rewriter.uses for r, p in rewriter.swaps
            ):
                steps.append(
                    f"The factors in {texts.get(premise, premise)}, are square, so they can be "
                    f"swapped: {texts[rule.source]}."
                )
        used = [
            texts.get(source, "the definition of an inverse or a flattening")
            for source in rewriter.uses
        ]
        return steps + [f"Rewrite by {text}." for text in used]

    def _undecided(self, reason: str) -> Verdict:
        residual = self.decision.residual
        steps = [
            *self.steps,
            *self._rewriting_steps(),
            f"What is left of the difference is {_shown(residual)}.",
            reason,
        ]
        return Verdict(
            "undecided", steps, self._assumptions(), residual=wrap(self.whole.derived(residual))
        )

    def _divisors(self) -> Iterator[tuple[Expression, str]]:
        notes = [note for note in self.whole.notes if note.kind == "nonzero"]
        yield from ((note.subject, note.text) for note in notes if note.subject)
        for expression in map(multiplied_out, self.expressions):
            for term in expression.terms:
                for factor in term.factors:
                    if factor.power.is_negative and "positive" not in factor.atom.assumptions:
                        running = [l for l in dict.fromkeys(factor.labels) if isinstance(l, int)]
                        power = sympy.S.One
                        yield (
                            product_of([factor._replace(power=power)], term.sizes, running),
                            "{} ≠ 0",
                        )

    def _assumptions(self) -> list[str]:
        found = [
            ("every entry of " if subject.shape else "") + text.format(_shown(subject))
            for subject, text in self._divisors()
        ]
        found += [
            _worded(note) for note in self.whole.notes if note.kind not in ("step", "nonzero")
        ]
        scalars = list(nodes(set().union(*(e.scalars() for e in self.expressions))))
        found += conditions_of(
            [part for part in scalars if not part.has(Slot) or isinstance(part, Provided)]
        )
        if any(note.kind == "step" for note in self.whole.notes):
            found += integrability(scalars)
        return list(dict.fromkeys(found))

    def _symbols(self, sizes: bool) -> list[sympy.Symbol]:
        """The symbols in sizes, or else the further ones in named indices."""
        in_sizes = {
            s
            for e in self.expressions
            for size in e.sizes()
            if is_symbolic(size)
            for s in size.free_symbols
        }
        in_indices = {
            s for e in self.expressions for index in e.fixed for s in index.value.free_symbols
        }
        return sorted(in_sizes if sizes else in_indices - in_sizes, key=str)

    def _assignments(self) -> Iterator[Integers]:
        """Small sizes and indices first, at which the residual is not plainly zero."""
        sizes, indices = self._symbols(sizes=True), self._symbols(sizes=False)
        fixed = [index for e in self.expressions for index in e.fixed if index.is_named]
        for largest in range(2, LARGEST_SIZE + 1):
            # The first round has sizes 1 and 2. Later ones try a few that reach the new size.
            choices = range(1 if largest < 4 else largest - 1, largest + 1)
            grid = [
                v
                for v in itertools.product(choices[::-1], repeat=len(sizes))
                if largest in v or largest == 2
            ]
            grid += [
                (largest,) * n + (2,) * (len(sizes) - n)
                for n in range(1, len(sizes))
                if largest > 3
            ]
            grid += [
                (2,) * n + (largest,) * (len(sizes) - n)
                for n in range(1, len(sizes))
                if largest > 3
            ]
            for values in grid[:16]:
                places = itertools.product(range(largest), repeat=len(indices))
                options = (
                    dict(zip([*sizes, *indices], values + place, strict=True)) for place in places
                )
                valid = (o for o in options if self._is_valid(o, fixed))
                yield from itertools.islice(valid, 2 ** len(indices))

    def _is_valid(self, integers: Integers, fixed: list[Any]) -> bool:
        values = {symbol: sympy.Integer(value) for symbol, value in integers.items()}
        coefficients = self.decision.residual.terms.values()
        return (
            all(allows(*pair) for pair in values.items())
            and all(
                0 <= index.value.xreplace(values) < sympy.S(index.size).xreplace(values)
                for index in fixed
            )
            and (not coefficients or any(c.xreplace(values) != 0 for c in coefficients))
        )

    def _refute(
        self, assignments: Iterator[Integers], compare: bool = True
    ) -> tuple[dict, str] | None:
        with contextlib.suppress(LimitError, RecursionError):
            for integers in assignments:
                values = ExactValues(integers)
                self.budget.spend(
                    ENTRY_STEPS
                    * sum(_cost(e, values) for e in self.expressions[0 if compare else 2 :])
                )
                try:
                    arrays = list(map(values, self.expressions[0 if compare else 2 :]))
                except (IndexError, ValueError):
                    self.budget.spend(0)
                    continue
                left, right, *sides = arrays if compare else [np.empty(0), np.empty(0), *arrays]
                given = list(zip(sides[::2], sides[1::2], strict=True))
                parts = list(nodes(entry for array in arrays for entry in array.flat))
                search = Search(given, parts, self.budget, attempts=8)
                found = search.run(left, right, witnesses=3 if compare else 1)
                self.witnesses += search.witnesses
                if found:
                    where = ", ".join(f"{symbol} = {value}" for symbol, value in integers.items())
                    return integers | found[0], (f"Take {where}. " if where else "") + found[1]
        return None


def _cost(expression: Expression, values: ExactValues) -> int:
    """Roughly how many products of entries evaluating takes."""
    return sum(
        math.prod(map(values.size, part.shape))
        * max(map(values.size, term.sizes), default=1)
        * (1 + len(term.factors))
        + sum(
            math.prod(values.size(term.sizes[l]) for l in set(f.labels) if isinstance(l, int))
            for f in term.factors
        )
        for part in expression.parts()
        for term in part.terms
    )


def _follows(value: sympy.Expr, zeros: list[sympy.Expr]) -> bool:
    zero = np.array(sympy.S.Zero)
    return bool(
        EntrywiseProof(np.array(value), zero, [(np.array(z), zero) for z in zeros]).verdict()
    )


def _shown(expression: Expression) -> str:
    return brief(as_text(expression), 240)


def _worded(note: Note) -> str:
    return note.text.format(_shown(note.subject)) if note.subject else note.text
