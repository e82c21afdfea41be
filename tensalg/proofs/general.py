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
from ..errors import LimitError
from ..forms.indexed import Indexed, Note
from ..indexed.arithmetic import product_of, subtract
from ..indexed.deciding import Decision
from ..indexed.evaluation import ExactValues
from ..indexed.fields import multiplied_out
from ..indexed.functions import Slot
from ..indexed.matrices import Inverse, LogDeterminant
from ..indexed.printing import as_text
from ..indexed.substitution import Substitution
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
        equate = Substitution(self._equated_integers(), {})
        known = [(equate(a), equate(b), source) for a, b, source in self.given]
        self.decision = Decision(equate(subtract(*self.sides)), known, _follows)
        self.steps = [note.text for note in self.whole.notes if note.kind == "step"]
        texts = list(map(_shown, self.sides))
        if self.sides[0] == self.sides[1]:
            self.steps.append(f"Both sides have the normal form {texts[0]}.")
        else:
            self.steps += [f"The left side is {texts[0]}.", f"The right side is {texts[1]}."]
        self.steps += [f"Put {symbol} = {value}." for symbol, value in equate.values.items()]
        self.budget, self.witnesses = Budget(), 0
        self.assignments = itertools.islice(self._assignments(), MOST_ASSIGNMENTS)

    def _equated_integers(self) -> dict[sympy.Symbol, sympy.Expr]:
        """The first hypothesis that gives a size or an index a value, such as d = k."""
        integers = {*self._symbols(sizes=True), *self._symbols(sizes=False)}
        scalars = [(left.scalar, right.scalar) for left, right, _ in self.given]
        for symbol, value in (pair for sides in scalars for pair in (sides, sides[::-1])):
            if symbol is None or value is None or symbol not in integers:
                continue
            is_allowed = value.is_integer and (value.is_positive or not symbol.is_positive)
            if is_allowed and value.free_symbols <= integers - {symbol}:
                return {symbol: value}
        return {}

    def verdict(self) -> Verdict:
        is_proved, stopped, found = False, False, None
        try:
            is_proved = self.decision.by_rewriting()
            # A false statement usually fails at once, and the search for a proof is slower.
            found = None if is_proved else self._refute(itertools.islice(self.assignments, 6))
            is_proved = is_proved or (not found and self.decision.by_search())
        except (LimitError, RecursionError):
            stopped = True
        except (ValueError, IndexError) as error:
            return self._undecided(f"The statement is undefined. {error}")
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
        if used_hypotheses or (self.given and any(self._divisors())):
            # Even a proof wants one point that meets the hypotheses, or it may be about nothing.
            self._refute(self._until_witness(), compare=False)
            if not self.witnesses and rewriter.is_contradictory():
                return self._undecided(
                    "The hypotheses contradict each other, so nothing is concluded."
                )
            if not self.witnesses:
                assumptions.append("the hypotheses can hold together; no example of that was found")
        sizes = ", ".join(sorted(map(str, self._symbols(sizes=True))))
        return Verdict(
            "proved",
            [*steps, f"So the sides are equal{', for all ' if sizes else ''}{sizes}."],
            assumptions,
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
                    f"As {texts.get(premise, premise)}, has the form B C = I with B and C square, "
                    f"C B = I too. That is {texts[rule.source]}."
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
        if any(note.kind == "step" for note in self.whole.notes) and any(
            a.head.bound for e in self.expressions for a in e.atoms
        ):
            found += integrability(scalars)
        return list(dict.fromkeys(found))

    def _symbols(self, sizes: bool) -> list[sympy.Symbol]:
        """The symbols in sizes, or else the further ones in named indices."""
        everything = [*self.expressions, *(divisor for divisor, _ in self._divisors())]
        in_sizes = {
            s for e in everything for n in e.sizes() if is_symbolic(n) for s in n.free_symbols
        }
        in_indices = {s for e in everything for index in e.fixed for s in index.value.free_symbols}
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
                divisors = [divisor for divisor, _ in self._divisors()]
                needed = self.expressions[0 if compare else 2 :]
                self.budget.spend(ENTRY_STEPS * sum(_cost(e, values) for e in [*needed, *divisors]))
                try:
                    arrays = list(map(values, needed))
                    defined = [1 / entry for divisor in divisors for entry in values(divisor).flat]
                except (IndexError, ValueError):
                    self.budget.spend(0)
                    continue
                left, right, *sides = arrays if compare else [np.empty(0), np.empty(0), *arrays]
                given = list(zip(sides[::2], sides[1::2], strict=True))
                parts = list(
                    nodes([*defined, *(entry for array in arrays for entry in array.flat)])
                )
                search = Search(given, parts, self.budget, attempts=8)
                search.defined += defined
                found = search.run(left, right, witnesses=3 if compare else 1)
                self.witnesses += search.witnesses
                if found:
                    where = ", ".join(f"{symbol} = {value}" for symbol, value in integers.items())
                    return integers | found[0], (f"Take {where}. " if where else "") + found[1]
        return None


def _cost(expression: Expression, values: ExactValues) -> int:
    """Roughly how many products of entries evaluating takes."""
    matrices = (
        a.arguments[0] for a in expression.atoms if isinstance(a.head, Inverse | LogDeterminant)
    )
    # A matrix of symbols has a determinant of n! terms.
    return sum(40 * math.factorial(values.size(m.shape[-1]) + 2) for m in matrices) + sum(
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
    return note.text.replace("{}", _shown(note.subject)) if note.subject else note.text
