"""The two derivations for an edge: Theorem 3, and the exact comparison of tails."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from theory.families import Family
from theory.limits import (
    Undetermined,
    compute_growth_exponent,
    compute_limit,
    find_endpoints,
    get_bounds,
    is_positive,
    s,
)
from theory.tails import Tail, find_tails, is_linear, t

w = sp.Symbol("w", positive=True)


class Theorem3(NamedTuple):
    """If both conditions fail, the edge must be zero. If either holds, nothing follows."""

    exponents: tuple[sp.Expr, sp.Expr]
    condition_a: bool
    condition_b: bool


def is_unbounded(family: Family) -> bool:
    return any(point.is_infinite for point in get_bounds(family.support))


def has_linear_statistic(family: Family) -> bool:
    return len(family.statistic) == 1 and is_linear(family.statistic[0])


def apply_theorem_3(a: Family, b: Family) -> Theorem3 | None:
    """None unless both supports are unbounded and both statistics are multiples of x."""
    if not all(is_unbounded(family) and has_linear_statistic(family) for family in (a, b)):
        return None
    alpha, beta = compute_tail_exponent(a), compute_tail_exponent(b)
    one_sided = all(
        any(point.is_finite for point in get_bounds(family.support)) for family in (a, b)
    )
    # Condition (b) ranges over all upper bounds, so it is decided at their infima. Without the
    # first two tests, infima of 0 and 0 would pass; with no bound at all, it holds vacuously.
    light = sp.oo in (alpha, beta) or (
        is_positive(alpha - 1)
        and is_positive(beta - 1)
        and not is_positive(1 - (alpha - 1) * (beta - 1))
    )
    return Theorem3((alpha, beta), one_sided, light)


def compute_tail_exponent(family: Family) -> sp.Expr:
    """The infimum of the α with |C(x)| = O(|x|^α)."""
    far = [end for end in find_endpoints(family.support) if end.point.is_infinite]
    return sp.Max(
        *(compute_growth_exponent(end.substitute_path(family.base_measure), s) for end in far)
    )


class Bound(NamedTuple):
    """The largest size of a weight of one sign, and the pair of tails that sets it."""

    size: sp.Expr
    tails: tuple[Tail, Tail] | None = None


def compute_weight_bound(a: Family, j: int, b: Family, k: int, sign: int) -> Bound:
    """For the weight between statistic j of `a` and statistic k of `b`.

    It rewards two tails by |w| t u if their signs multiply to its own, and otherwise only
    penalises them.
    """
    tightest = Bound(sp.oo)
    for first_tail in find_tails(a):
        for second_tail in find_tails(b):
            if (
                first_tail.statistic,
                second_tail.statistic,
                first_tail.sign * second_tail.sign,
            ) == (j, k, sign):
                size = compute_critical_weight(first_tail, second_tail)
                if size.is_finite and is_positive(tightest.size - size):
                    tightest = Bound(size, (first_tail, second_tail))
    return tightest


@cache
def compute_critical_weight(a: Tail, b: Tail) -> sp.Expr:
    """The w below which exp(w t u - φ(t) - ψ(u)) has finite mass, and above which infinite."""
    if a.exponential or b.exponential:
        return sp.S.Zero  # a large enough partner turns that tail's slope positive
    ratio = compute_ridge_ratio(a, b)
    if ratio == 0:
        return sp.oo
    if ratio == sp.oo:
        return sp.S.Zero
    roots = sp.solve(ratio - 1, w)
    if len(roots) != 1:
        raise Undetermined(f"it is unclear where {ratio} reaches 1")
    return roots[0]


def sort_by_tail_weight(a: Tail, b: Tail) -> tuple[Tail, Tail]:
    swap = compute_limit((a.leading / b.leading).subs(t, s)) == 0
    return (b, a) if swap else (a, b)


def compute_ridge_ratio(a: Tail, b: Tail) -> sp.Expr:
    """The limit of gain over cost along the ridge, where t is at its best for u = φ'(t) / w."""
    light, heavy = sort_by_tail_weight(a, b)
    cost = light.leading.subs(t, s)
    slope = sp.diff(cost, s)
    return compute_limit((s * slope - cost) / heavy.leading.subs(t, slope / w))


def compute_critical_intercept(bound: Bound) -> sp.Expr | None:
    """With the weight on its bound, the heavier tail's intercept must be below this.

    None unless that intercept alone decides, since the ridge has t negligible beside u.
    """
    if bound.tails is None or bound.size == 0:
        return None
    light, heavy = sort_by_tail_weight(*bound.tails)
    slope = sp.simplify(sp.diff(light.cost, s) / sp.diff(light.size, s))
    u = slope / bound.size
    if heavy.size != s or heavy.sign < 0 or compute_limit(light.size / u) != 0:
        return None
    margin = compute_limit((heavy.cost.subs(s, u) - (light.size * slope - light.cost)) / u)
    return margin if margin.is_finite else None
