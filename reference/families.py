"""The thirteen families by name."""

from collections.abc import Callable
from typing import Any

from reference import continuous, discrete
from reference.base import Family

FAMILIES: dict[str, Callable[..., Family]] = {
    "bernoulli": discrete.Bernoulli,
    "beta": continuous.Beta,
    "binomial": discrete.Binomial,
    "categorical": discrete.Categorical,
    "chi_squared": continuous.ChiSquared,
    "exponential": continuous.Exponential,
    "gamma": continuous.Gamma,
    "gaussian": continuous.Gaussian,
    "ising": discrete.Ising,
    "negative_binomial": discrete.NegativeBinomial,
    "ordinal": discrete.Ordinal,
    "poisson": discrete.Poisson,
    "truncated_poisson": discrete.TruncatedPoisson,
}


def family(name: str | Family, **options: Any) -> Family:
    """Look a family up, as in `family("gamma", shape=2)`. No option is estimated from data."""
    return name if isinstance(name, Family) else FAMILIES[name](**options)
