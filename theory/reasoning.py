"""From the derivations for an edge to a verdict that shows them."""

from dataclasses import replace
from itertools import product
from typing import Any

import sympy as sp

from mgm_bayes.joint.normalizability.verdicts import Interaction, Line, PairVerdict
from theory import edges
from theory.edges import Bound
from theory.families import CATALOGUE, Family, to_family
from theory.limits import Undetermined, find_endpoints, is_discrete
from theory.tails import Tail, compute_statistic_range, find_tails, is_log_shares
from theory.wording import format_line, format_math, format_support, join_lines

Bounds = dict[tuple[int, int], tuple[Bound, Bound]]
"""By a statistic of each family: the bounds on a negative and on a positive weight."""

MEANING = {
    "free": "every weight gives a joint distribution",
    "restricted": "only some weights give a joint distribution",
    "forbidden": "no edge between them gives a joint distribution",
    "undetermined": "the limits do not settle it",
}


def check_normalizable(a: Any, b: Any) -> PairVerdict:
    """Derive afresh whether an edge is free, restricted or forbidden, or say "undetermined".

    Each family is a name, a `theory.Family`, or a tuple (support, statistic, base measure).
    """
    a, b = to_family(a), to_family(b)
    try:
        return _add_theorem_3(_derive_verdict(a, b), a, b)
    except Undetermined as cause:
        return _make_verdict(
            a, b, "undetermined", [format_line("No verdict, because {}.", str(cause))]
        )


def _derive_verdict(a: Family, b: Family) -> PairVerdict:
    steps = [line for family in dict.fromkeys((a, b)) for line in _describe_family(family)]
    bounds: Bounds = {
        (j, k): (
            edges.compute_weight_bound(a, j, b, k, -1),
            edges.compute_weight_bound(a, j, b, k, 1),
        )
        for j, k in product(range(len(a.statistic)), range(len(b.statistic)))
    }
    binding = [bound for both in bounds.values() for bound in both if bound.size.is_finite]
    steps += dict.fromkeys(
        _explain_bound(a, b, bound, sign, _make_weight_symbol(a, b, *index))
        for index, both in bounds.items()
        for sign, bound in zip((-1, 1), both, strict=True)
        if bound.size.is_finite
    )
    rules = [
        _format_weight_rule(_make_weight_symbol(a, b, *index), *both)
        for index, both in bounds.items()
    ]
    forbidden = all(bound.size == 0 for both in bounds.values() for bound in both)
    slopes = (
        []
        if forbidden
        else [*_format_slope_rules(a, b, False), *_format_slope_rules(b, a, True) * (a != b)]
    )
    if slopes:
        steps.append(format_line(SLOPES))
    if any("H(" in rule.text for rule in slopes):
        steps.append(format_line("Here {}.", format_math(ENTROPY, ENTROPY.replace("log", r"\log"))))
    if not binding and not slopes:
        steps.append(
            format_line("The tails' costs outgrow all that an edge can add, whatever its weight.")
        )
    interaction: Interaction = "restricted" if binding or slopes else "free"
    verdict = _make_verdict(a, b, "forbidden" if forbidden else interaction, steps)
    margins = [m for bound in binding if (m := edges.compute_critical_intercept(bound)) is not None]
    if margins:
        text = "On the bound itself, the intercept of the heavier tail must be below {}."
        verdict = replace(verdict, reasoning=(*steps, format_line(text, margins[0])))
    rules = [rule for rule in (*rules, *slopes) if rule]
    return replace(
        verdict,
        rule=join_lines("; ", rules) if rules else None,
        remedy=_suggest_remedy(a, b) if any(bound.size == 0 for bound in binding) else None,
        bounds=_to_numeric_bounds(a, b, bounds),
        critical_intercept=float(margins[0]) if margins and margins[0].is_number else None,
    )


ENTROPY = "H(a, b) = (a + b) log(a + b) - a log a - b log b"
SLOPES = (
    "An exponential tail must keep falling for every value of the neighbour, which ties the "
    "weight to that node's intercept. At equality, the powers in front of the tails decide."
)


def _make_verdict(a: Family, b: Family, interaction: Interaction, steps: list[Line]) -> PairVerdict:
    headline = format_line(
        "{} with {} is {}: {}.", a.name, b.name, interaction, MEANING[interaction]
    )
    return PairVerdict((a.name, b.name), interaction, headline, tuple(steps))


def _describe_family(family: Family) -> list[Line]:
    try:
        found = find_tails(family)
    except Undetermined as cause:
        raise Undetermined(f"for {family.name}, {cause}") from cause
    statistic = family.statistic[0] if len(family.statistic) == 1 else sp.Tuple(*family.statistic)
    opening = format_line(
        "{} has {} = {} and {} = {} on {}.",
        *(
            family.name,
            format_math("B(x)", "B(x)"),
            statistic,
            format_math("C(x)", "C(x)"),
            family.base_measure,
        ),
        format_support(family.support),
    )
    if not found:
        return [format_line("{} Its statistic is bounded, so it has no tail.", opening)]
    size = format_math("t = |B|", r"t = \lvert B \rvert")
    shapes = join_lines(", and ", map(_describe_tail, found))
    return [format_line("{} With {}, its base measure {}.", opening, size, shapes)]


def _describe_tail(tail: Tail) -> Line:
    if tail.exponential:
        return format_line(
            "has an exponential tail of rate {} as x → {}", tail.rate, tail.end.point
        )
    return format_line("has log mass about {} as x → {}", -tail.leading, tail.end.point)


def _explain_bound(a: Family, b: Family, bound: Bound, sign: int, weight: sp.Symbol) -> Line:
    assert bound.tails is not None
    first_tail, second_tail = bound.tails
    where = format_line(
        "If {}, the edge rewards {} → {} together with {} → {}",
        *(
            weight > 0 if sign > 0 else weight < 0,
            a.name,
            first_tail.end.point,
            b.name,
            second_tail.end.point,
        ),
    )
    if first_tail.exponential or second_tail.exponential:
        return format_line(
            "{}, and that overturns an exponential tail: the mass is infinite.", where
        )
    ratio = edges.compute_ridge_ratio(first_tail, second_tail).subs(edges.w, sign * weight)
    outcome = ": the mass is infinite" if bound.size == 0 else ", which must be below 1"
    return format_line(
        "{}. Along the ridge, reward over cost tends to {}{}.", where, ratio, outcome
    )


def _make_weight_symbol(a: Family, b: Family, j: int, k: int) -> sp.Symbol:
    index = f"{j + 1}" * (len(a.statistic) > 1) + f"{k + 1}" * (len(b.statistic) > 1)
    return sp.Symbol(f"w{index}", real=True)


def _format_weight_rule(weight: sp.Symbol, negative: Bound, positive: Bound) -> Line | None:
    low, high = negative.size, positive.size
    if low == high:
        rule = sp.Eq(weight, 0) if low == 0 else sp.Abs(weight) < high
        return format_line("{}", rule) if low.is_finite else None
    sides = [weight >= 0 if low == 0 else weight > -low] if low.is_finite else []
    sides += [weight <= 0 if high == 0 else weight < high] if high.is_finite else []
    return join_lines(" and ", sides)


def _format_slope_rules(family: Family, other: Family, second: bool) -> list[Line]:
    """For each exponential tail of `kind`: its natural parameter at the neighbour's worst value."""
    rules = []
    for tail in (tail for tail in find_tails(family) if tail.exponential):
        j, partners = tail.statistic, range(len(other.statistic))
        theta = sp.Symbol(f"theta{j + 1}" if len(family.statistic) > 1 else "theta", real=True)
        weights = [
            _make_weight_symbol(other, family, k, j)
            if second
            else _make_weight_symbol(family, other, j, k)
            for k in partners
        ]
        worst = theta + _compute_extreme_contribution(other, weights, tail.sign)
        rules.append(format_line("{}", worst < tail.rate if tail.sign > 0 else worst > -tail.rate))
    if not rules:
        return []
    whose = "each node" if family == other else family.name
    return [format_line("{} for {}", join_lines(" and ", dict.fromkeys(rules)), whose)]


def _compute_extreme_contribution(other: Family, weights: list[sp.Symbol], sign: int) -> sp.Expr:
    """The supremum (if sign is 1) or infimum of w·B over `other`, for w of an allowed sign."""
    if is_log_shares(other):
        return -sign * sp.Function("H")(*(sign * weight for weight in weights))
    if (extremes := compute_statistic_range(other)) and any(value.is_finite for value in extremes):
        contributions = [weights[0] * value for value in extremes if value.is_finite]
        return sp.Max(*contributions) if sign > 0 else sp.Min(*contributions)
    contribution = sp.Symbol("w") * sp.Function("B")(sp.Symbol("z"))
    return sp.Function("sup" if sign > 0 else "inf")(contribution)


def _to_numeric_bounds(a: Family, b: Family, bounds: Bounds) -> tuple:
    """Empty if a bound depends on an option."""
    if not all(bound.size.is_number for both in bounds.values() for bound in both):
        return ()
    return tuple(
        tuple(
            tuple(
                float(sign * bound.size) if bound.size.is_finite else None
                for sign, bound in zip((-1, 1), bounds[j, k], strict=True)
            )
            for k in range(len(b.statistic))
        )
        for j in range(len(a.statistic))
    )


def _suggest_remedy(a: Family, b: Family) -> str:
    """A finite family bars no sign. Best is one with the same statistic and base measure."""
    for family, candidate in product((a, b), CATALOGUE.values()):
        same = (family.statistic, family.base_measure) == (
            candidate.statistic,
            candidate.base_measure,
        )
        if (
            same
            and is_discrete(family.support)
            and family.base_measure != 0
            and not find_endpoints(candidate.support)
        ):
            original = family.name if family in CATALOGUE.values() else "the count family"
            return (
                f"Use {candidate.name} in place of {original}: it has the same shape on a finite "
                "support, which allows edges of either sign."
            )
    return (
        "Give one of the two a finite support (truncated_poisson for counts, ordinal for binned "
        "values), or transform both to gaussian."
    )


def _add_theorem_3(verdict: PairVerdict, a: Family, b: Family) -> PairVerdict:
    """Put what the paper's theorem says after the families' descriptions."""
    if (found := edges.apply_theorem_3(a, b)) is None:
        line = format_line("Theorem 3 does not apply, as {}.", _explain_inapplicability(a, b))
        verdict = replace(verdict, theorem_applies=False)
    else:
        (alpha, beta), one_sided, light = found
        line = format_line(
            "Theorem 3 applies, with tail exponents {} = {} ({}) and {} = {} ({}). Condition (a), "
            "that both supports are one-sided, {}. Condition (b), that both exponents exceed 1 "
            "and {}, {}. {}",
            *(format_math("α", r"\alpha"), alpha, a.name, format_math("β", r"\beta"), beta, b.name),
            "holds" if one_sided else "fails",
            format_math("(α - 1)(β - 1) ≥ 1", r"(\alpha - 1)(\beta - 1) \geq 1"),
            "holds" if light else "fails",
            "The theorem is only a necessary condition, so this settles nothing."
            if one_sided or light
            else "So the edge must be zero.",
        )
        numbers = (float(alpha), float(beta)) if alpha.is_number and beta.is_number else None
        verdict = replace(
            verdict,
            theorem_applies=True,
            condition_a=one_sided,
            condition_b=light,
            exponents=numbers,
        )
    index = len({a, b})
    return replace(
        verdict, reasoning=(*verdict.reasoning[:index], line, *verdict.reasoning[index:])
    )


def _explain_inapplicability(a: Family, b: Family) -> str:
    for family in (a, b):
        if not edges.is_unbounded(family):
            return f"the support of {family.name} is bounded"
    return f"the statistic of {(b if edges.has_linear_statistic(a) else a).name} is not x"
