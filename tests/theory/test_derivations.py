"""The SymPy derivations: the shipped copies are current, and new families get right answers."""

import pytest
import sympy as sp

import mgm_bayes as mgm
import theory
from theory import export, x

HALF_LINE = sp.Interval.open(0, sp.oo)
QUADRATIC = (sp.S.Naturals0, x, -2 * x**2)
SUBLINEAR = (sp.S.Naturals0, sp.Min(x, 7), -sp.log(sp.factorial(x)))
HALF_NORMAL = (HALF_LINE, x, -(x**2) / 2)
LAPLACE = (sp.S.Reals, x, -sp.Abs(x))
INVERSE_GAUSSIAN = (HALF_LINE, x, -1 / (2 * x) - 1.5 * sp.log(x))
NEGATED_EXPONENTIAL = (sp.Interval.open(-sp.oo, 0), x, 0)
QUARTIC = (sp.S.Reals, x, -(x**4))


def test_the_data_file_and_the_manual_match_a_fresh_derivation():
    for path, text in export.render_files().items():
        assert path.read_text(encoding="utf-8") == text, "run python -m theory"
    for verdict in export.derive_verdicts():
        assert mgm.check_normalizable(*verdict.families) == verdict


@pytest.mark.parametrize(
    ("a", "b", "interaction", "constraint"),
    [
        (QUADRATIC, "gaussian", "restricted", "|w| < 2"),
        (QUADRATIC, QUADRATIC, "restricted", "w < 4"),
        (QUADRATIC, "poisson", "restricted", "w ≤ 0"),
        (QUADRATIC, "chi_squared", "restricted", "w ≥ 0; θ > -1 for chi_squared"),
        (QUADRATIC, "ising", "free", None),
        (SUBLINEAR, "gaussian", "free", None),
        (HALF_NORMAL, HALF_NORMAL, "restricted", "w < 1"),
        (LAPLACE, "poisson", "forbidden", "w = 0"),
        (INVERSE_GAUSSIAN, "poisson", "restricted", "w ≤ 0; θ < 0 for custom"),
        (NEGATED_EXPONENTIAL, "poisson", "restricted", "w ≥ 0; θ > 0 for custom"),
        (QUARTIC, "gaussian", "free", None),
        (QUARTIC, "poisson", "forbidden", "w = 0"),
        ((sp.Interval(0, 1), x, 0), "gaussian", "free", None),
        ((sp.S.Reals, 1 / x, -(x**2)), "gaussian", "undetermined", None),
        ((sp.S.Reals, x, x**2), "ising", "undetermined", None),
        ((HALF_LINE, x, -x * sp.sin(x)), "poisson", "undetermined", None),
    ],
)
def test_a_family_given_as_three_expressions(a, b, interaction, constraint):
    verdict = theory.check_normalizable(a, b)
    assert (verdict.interaction, verdict.constraint) == (interaction, constraint), verdict


def test_the_verdict_follows_the_expressions_and_not_the_name():
    disguised = theory.Family(*QUARTIC, name="poisson")
    assert theory.check_normalizable(disguised, "gaussian").interaction == "free"
