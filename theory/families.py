"""Each family as three expressions. Nothing else about a family is stated anywhere in theory/."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from mgm_bayes.errors import InputError
from mgm_bayes.joint.normalizability.pairs import get_catalogue_name

x = sp.Symbol("x", real=True)


@dataclass(frozen=True)
class Family:
    """p(x) ∝ exp(θ·statistic + base_measure) on `support`.

    The measure is counting on a set of integers and Lebesgue's on an interval. The variable is
    the symbol named x, or the only symbol; declare any other with its sign, as positive=True.
    A vector statistic is a tuple.
    """

    support: sp.Set
    statistic: Any
    base_measure: Any
    name: str = "custom"

    def __post_init__(self) -> None:
        vector = isinstance(self.statistic, tuple | list | sp.Tuple)
        parts = [
            *(self.statistic if vector else [self.statistic]),
            self.base_measure,
        ]
        if not isinstance(self.support, sp.Set):
            raise InputError(
                f"The support is {self.support!r}; give a SymPy set, such as Interval(0, oo)."
            )
        for part in parts:
            if not isinstance(part, sp.Expr | int | float):
                raise InputError(f"{part!r} is not a SymPy expression; write one in theory.x.")
        # Limits are unreliable with floats in them.
        given = sp.Tuple(*parts)
        given = given.xreplace({f: sp.Rational(str(f)) for f in given.atoms(sp.Float)})
        symbols = given.free_symbols
        variable = [s for s in symbols if s.name == "x" or len(symbols) == 1]
        if not variable:
            raise InputError(f"The variable of {self.name} is unclear; write it as theory.x.")
        *statistic, base_measure = given.xreplace(dict.fromkeys(variable, x))
        object.__setattr__(self, "statistic", tuple(statistic))
        object.__setattr__(self, "base_measure", base_measure)


def _build_catalogue() -> dict[str, Family]:
    deviation, shape, size = sp.symbols("deviation shape size", positive=True)
    levels, trials, truncation = sp.symbols("levels trials truncation", integer=True, positive=True)
    level = sp.Symbol("j", integer=True, positive=True)
    positive, log_factorial = sp.Interval.open(0, sp.oo), sp.loggamma(x + 1)
    expressions = {
        "gaussian": (sp.S.Reals, x / deviation, -(x**2) / (2 * deviation**2)),
        "bernoulli": (sp.FiniteSet(0, 1), x, 0),
        "ising": (sp.FiniteSet(-1, 1), x, 0),
        # One such indicator for each level j but the first.
        "categorical": (sp.Range(levels), sp.KroneckerDelta(x, level), 0),
        "ordinal": (sp.Range(levels), x, sp.Function("base")(x)),
        "binomial": (sp.Range(trials + 1), x, sp.log(sp.binomial(trials, x))),
        "poisson": (sp.S.Naturals0, x, -log_factorial),
        "truncated_poisson": (sp.Range(truncation + 1), x, -log_factorial),
        "negative_binomial": (sp.S.Naturals0, x, sp.loggamma(x + size) - log_factorial),
        "exponential": (positive, x, 0),
        "gamma": (positive, x, (shape - 1) * sp.log(x)),
        "chi_squared": (positive, sp.log(x), -x / 2),
        "beta": (sp.Interval.open(0, 1), (sp.log(x), sp.log(1 - x)), 0),
    }
    return {name: Family(*three, name=name) for name, three in expressions.items()}


CATALOGUE = _build_catalogue()


def to_family(given: Any) -> Family:
    """A `Family`, its three expressions, or the name of one in the catalogue."""
    if isinstance(given, Family):
        return given
    if isinstance(given, tuple | list) and len(given) == 3:
        return Family(*given)
    if isinstance(given, str) and given in CATALOGUE:
        return CATALOGUE[given]
    return CATALOGUE[get_catalogue_name(given)]
