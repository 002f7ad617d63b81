"""Limits towards the ends of a support, which either give a definite answer or say they cannot."""

from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from theory.families import x

s = sp.Symbol("s", positive=True)
"""Runs to infinity as x runs to an end of its support."""


class Undetermined(Exception):
    """The expressions are outside what can be derived. The message says how."""


class Endpoint(NamedTuple):
    point: sp.Expr
    path: sp.Expr
    """x as a function of s."""

    def substitute_path(self, expression: sp.Expr) -> sp.Expr:
        """The expression in s, on the branch of any piecewise part that holds near the end."""
        moved = expression.subs(x, self.path)
        if not moved.has(sp.Piecewise, sp.Min, sp.Max, sp.Abs, sp.sign):
            return moved
        return moved.rewrite(sp.Piecewise).replace(
            lambda e: isinstance(e, Relational), _evaluate_asymptotically
        )


def _evaluate_asymptotically(relation: Relational) -> sp.Expr:
    if (gap := compute_limit(relation.lhs - relation.rhs)) == 0:
        gap = compute_limit(1 / (relation.lhs - relation.rhs))
    return relation.func(1 if is_positive(gap) else -1, 0)


def is_discrete(support: sp.Set) -> bool:
    return support in (sp.S.Naturals0, sp.S.Naturals, sp.S.Integers) or isinstance(
        support, sp.Range | sp.FiniteSet
    )


def get_bounds(support: sp.Set) -> tuple[sp.Expr, sp.Expr]:
    if isinstance(support, sp.Range) and support.free_symbols and support.step == 1:
        return support.start, support.stop - 1
    if support.is_empty or not (is_discrete(support) or isinstance(support, sp.Interval)):
        raise Undetermined(f"the support {support} is neither an interval nor a run of integers")
    return support.inf, support.sup


def find_endpoints(support: sp.Set) -> list[Endpoint]:
    """The places where mass could escape. A discrete support's finite ends are just atoms."""
    return [
        Endpoint(point, outward * s if point.is_infinite else point - outward / s)
        for point, outward in zip(get_bounds(support), (-1, 1), strict=True)
        if point.is_infinite or not is_discrete(support)
    ]


@cache
def compute_limit(expression: sp.Expr) -> sp.Expr:
    """The limit as s grows: a real number, or an infinity of known sign."""
    try:
        value = sp.limit(expression.replace(sp.factorial, lambda n: sp.gamma(n + 1)), s, sp.oo)
    except Exception as error:  # SymPy gives up with errors of many types
        raise Undetermined(f"SymPy cannot find the limit of {expression}") from error
    is_indefinite = value.has(sp.Limit, sp.AccumBounds, sp.oo, -sp.oo, sp.zoo, sp.nan, s)
    if value not in (sp.oo, -sp.oo) and (is_indefinite or not value.is_real):
        raise Undetermined(f"{expression} has no definite real limit as s → ∞")
    return value


def is_positive(value: sp.Expr) -> bool:
    if (answer := sp.sympify(value).is_extended_positive) is None:
        raise Undetermined(f"the sign of {value} is unknown")
    return answer


def compute_growth_exponent(growing: sp.Expr, against: sp.Expr) -> sp.Expr:
    """The infimum of the α > 0 with |growing| = O(against^α), where `against` tends to infinity."""
    if compute_limit(growing / sp.log(against)).is_finite:
        return sp.S.Zero
    return compute_limit(
        sp.log(growing if is_positive(compute_limit(growing)) else -growing) / sp.log(against)
    )
