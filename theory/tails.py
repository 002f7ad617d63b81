"""How a family's mass falls where its statistic is unbounded.

Near such an end put t = |B(x)|. The base measure becomes exp(-φ(t)) dt, and φ is the *cost*.
A cost that grows like t makes an exponential tail, proper only for some natural parameters;
one that grows faster is proper for all.
"""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from theory.families import Family, x
from theory.limits import (
    Endpoint,
    Undetermined,
    compute_growth_exponent,
    compute_limit,
    find_endpoints,
    get_bounds,
    is_discrete,
    is_positive,
    s,
)

t = sp.Symbol("t", positive=True)


@dataclass(frozen=True)
class Tail:
    end: Endpoint
    statistic: int
    """Which of the statistics is unbounded here."""
    sign: int
    size: sp.Expr
    """t, in terms of s."""
    cost: sp.Expr
    """φ, in terms of s."""
    rate: sp.Expr
    """The limit of φ / t."""

    @property
    def exponential(self) -> bool:
        return bool(self.rate.is_finite)

    @property
    def order(self) -> sp.Expr:
        """For an exponential tail, the k in t^(k - 1) exp(-rate t)."""
        return compute_limit((self.rate * self.size - self.cost) / sp.log(self.size)) + 1

    @property
    def growth(self) -> sp.Expr:
        return compute_growth_exponent(self.cost, self.size)

    @property
    def leading(self) -> sp.Expr:
        """For a faster tail, an expression in t that φ is asymptotic to."""
        if self.growth.is_finite:
            shape = t**self.growth
            logs = compute_limit(
                sp.log(self.cost / self.size**self.growth) / sp.log(sp.log(self.size))
            )
            shape *= sp.log(t) ** logs if logs.is_finite else 1
        else:
            speed = compute_limit(sp.log(self.cost) / self.size)
            shape = sp.exp(speed * t) if speed.is_finite else sp.S.One
        factor = compute_limit(self.cost / shape.subs(t, self.size))
        if factor.is_finite and factor != 0:
            return factor * shape
        if self.size == s:
            return self.cost.subs(s, t)
        raise Undetermined(f"the tail as x → {self.end.point} has no simple leading term")


@cache
def find_tails(family: Family) -> tuple[Tail, ...]:
    """The family's tails, having checked that some natural parameter makes it proper."""
    _require_regular(family)
    found = [tail for end in find_endpoints(family.support) if (tail := _find_tail(family, end))]
    for a in found:
        for b in found:
            opposed = a.statistic == b.statistic and a.sign > b.sign
            if opposed and not is_positive(a.rate + b.rate):
                raise Undetermined("it is proper on no interval of natural parameters")
    return tuple(found)


def _find_tail(family: Family, end: Endpoint) -> Tail | None:
    statistics = [end.substitute_path(part) for part in family.statistic]
    unbounded = [j for j, part in enumerate(statistics) if compute_limit(part).is_infinite]
    # With this term, exp(log_mass) ds is the base measure.
    log_mass = end.substitute_path(family.base_measure) + sp.log(_compute_jacobian(end.path))
    if not unbounded:
        if not is_positive(-compute_limit(log_mass / sp.log(s)) - 1):
            raise Undetermined(f"its mass as x → {end.point} is infinite, or too nearly so to tell")
        return None
    if len(unbounded) > 1:
        raise Undetermined(f"several of its statistics are unbounded as x → {end.point}")
    sign = 1 if is_positive(compute_limit(statistics[unbounded[0]])) else -1
    size = sp.expand_log(sign * statistics[unbounded[0]])
    if is_discrete(family.support) and compute_limit(size.subs(s, s + 1) / size) != 1:
        raise Undetermined("its statistic's values are too far apart to treat as a continuum")
    cost = sp.expand_log(sp.log(sp.diff(size, s)) - log_mass)
    if (rate := compute_limit(cost / size)) == -sp.oo:
        raise Undetermined(f"no natural parameter makes its mass finite as x → {end.point}")
    return Tail(end, unbounded[0], sign, size, cost, rate)


def _compute_jacobian(path: sp.Expr) -> sp.Expr:
    return sp.Abs(sp.diff(path, s))


def _require_regular(family: Family) -> None:
    """Refuse expressions that blow up inside the support, where no limit looks."""
    low, high = get_bounds(family.support)
    if (
        family.support.free_symbols
        and is_discrete(family.support)
        and not find_endpoints(family.support)
    ):
        return  # finitely many values, but not a list of them
    inside = family.support if is_discrete(family.support) else sp.Interval.open(low, high)
    for part in (*family.statistic, family.base_measure):
        if is_discrete(inside):
            points = inside if inside.is_finite_set else [n for n in range(-9, 10) if n in inside]
            if any(_is_improper(part.subs(x, point)) for point in points):
                raise Undetermined(f"{part} is not a real number on all of the support")
        if not inside.is_finite_set and _find_poles(part, inside) != sp.S.EmptySet:
            raise Undetermined(f"{part} may be unbounded inside the support")


def _is_improper(value: sp.Expr) -> bool:
    return value.has(sp.oo, -sp.oo, sp.zoo, sp.nan) or value.is_real is False


def _find_poles(expression: sp.Expr, inside: sp.Set) -> sp.Set:
    """A set that holds every point where the expression may be infinite or complex."""
    regular = (sp.exp, sp.Abs, sp.sign, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan)
    conditions = []
    for part in expression.atoms(sp.Function, sp.Pow):
        if not part.has(x) or isinstance(part, (*regular, sp.Piecewise)):
            continue
        argument = part.args[0]
        if isinstance(part, sp.Pow) and (argument.is_positive or part.exp.is_integer):
            conditions += [sp.Eq(argument, 0)] if part.exp.is_positive is not True else []
        elif isinstance(part, sp.Pow):
            conditions.append(argument < 0 if part.exp.is_positive else argument <= 0)
        elif isinstance(part, sp.log | sp.loggamma | sp.gamma | sp.factorial):
            if not isinstance(argument, sp.gamma | sp.factorial):  # judged by their own argument
                conditions.append(argument + isinstance(part, sp.factorial) * 1 <= 0)
        else:
            return inside
    return sp.Union(*(_solve_condition(condition, inside) for condition in conditions))


def _solve_condition(condition: sp.Basic, inside: sp.Set) -> sp.Set:
    low = inside.inf
    if low.is_finite:  # assumptions settle what has symbolic options in it, which solveset cannot
        above = sp.Dummy(nonnegative=True) if is_discrete(inside) else sp.Dummy(positive=True)
        if condition.subs(x, low + above) == sp.false:
            return sp.S.EmptySet
    try:
        return sp.solveset(condition, x, sp.S.Reals) & inside
    except NotImplementedError, TypeError, ValueError:
        return inside


def is_log_shares(family: Family) -> bool:
    """Whether the statistics are the logs of two shares that run from 0 to 1 and sum to 1."""
    both_vanish = {(tail.statistic, tail.sign) for tail in find_tails(family)} == {(0, -1), (1, -1)}
    return both_vanish and sp.simplify(sum(map(sp.exp, family.statistic))) == 1


def compute_statistic_range(family: Family) -> tuple[sp.Expr, ...] | None:
    """The values of a scalar, linear or logarithmic, statistic at the two ends of the support."""
    statistic, *others = family.statistic
    if others or not (is_linear(statistic) or isinstance(statistic, sp.log)):
        return None
    if isinstance(statistic, sp.log) and not is_linear(statistic.args[0]):
        return None
    return tuple(sp.limit(statistic, x, point) for point in get_bounds(family.support))


def is_linear(statistic: sp.Expr) -> bool:
    return statistic.has(x) and not sp.cancel(statistic / x).has(x)
