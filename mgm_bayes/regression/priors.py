"""The priors that a user can choose between. Scales are those of the unit-free coefficients."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from mgm_bayes.errors import InputError, suggest_name


@dataclass(frozen=True)
class SpikeSlab:
    """The default: an edge's weight is exactly zero, or else follows the slab.

    Parameters
    ----------
    inclusion
        The prior probability of an edge. None learns one rate from the data, and "by_family" one
        for each pair of families. A number fixes it. A mapping such as
        `{("gaussian", "bernoulli"): 0.2}` fixes those pairs' rates and learns the rest.
    scale
        The scale of a Laplace slab. None learns the slab's scale and its shape.
    edges
        Probabilities for single edges, such as `{("age", "income"): 1}`, which override
        `inclusion`. 0 forbids an edge and 1 requires it.
    """

    inclusion: float | Literal["by_family"] | Mapping[tuple[str, str], float] | None = None
    scale: float | None = None
    edges: Mapping[tuple[Hashable, Hashable], float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.inclusion, Mapping):
            _validate_pairs("inclusion", self.inclusion)
        elif self.inclusion not in (None, "by_family"):
            _validate_probability(
                "The prior's inclusion, unless it is 'by_family',", self.inclusion
            )
        if self.scale is not None:
            _validate_positive("scale", self.scale)
        if self.edges is not None:
            _validate_pairs("edges", self.edges)

    def describe(self) -> str:
        if self.inclusion is None:
            rate = "a learned inclusion rate"
        elif isinstance(self.inclusion, str):
            rate = "a learned inclusion rate for each pair of families"
        elif isinstance(self.inclusion, Mapping):
            fixed = ", ".join(f"{a}–{b} {rate:g}" for (a, b), rate in self.inclusion.items())
            rate = f"inclusion rates by pair of families ({fixed}; others learned)"
        else:
            rate = f"inclusion rate {self.inclusion:g}"
        scale = "learned scale and shape" if self.scale is None else f"scale {self.scale:g}"
        edges = f", with set probabilities for {len(self.edges)} edge(s)" if self.edges else ""
        return f"a point mass at zero with a Laplace slab of {scale} and {rate}{edges}"


@dataclass(frozen=True)
class Laplace:
    """The plain Laplace prior, whose mode is the lasso. No weight is ever exactly zero.

    Parameters
    ----------
    scale
        The scale of the prior.
    negligible
        The fit reports the probability that a coefficient is larger than this.
    sampler
        "gibbs" is the default prior's kernel with every edge included. "nuts" is NumPyro's, which
        is much slower and takes no missing values.
    """

    scale: float = 0.1
    negligible: float = 0.05
    sampler: Literal["gibbs", "nuts"] = "gibbs"

    def __post_init__(self) -> None:
        _validate_positive("scale", self.scale)
        _validate_positive("negligible", self.negligible)
        if self.sampler not in ("gibbs", "nuts"):
            remedy = suggest_name(self.sampler, ["gibbs", "nuts"])
            raise InputError(f"There is no sampler {self.sampler!r}. {remedy}")

    def describe(self) -> str:
        return f"a plain Laplace prior of scale {self.scale:g}"


Prior = SpikeSlab | Laplace


def to_prior(prior: Prior | str | None) -> Prior:
    named: dict[object, Prior] = {"spike_slab": SpikeSlab(), "laplace": Laplace()}
    if isinstance(prior, Prior):
        return prior
    if prior is None or (isinstance(prior, str) and prior in named):
        return named[prior or "spike_slab"]
    raise InputError(
        f"There is no prior {prior!r}. {suggest_name(prior, named)} "
        "For settings, pass mgm.SpikeSlab(...) or mgm.Laplace(...)."
    )


def _validate_positive(setting: str, value: object) -> None:
    if not (isinstance(value, Real) and 1e-6 <= float(value) <= 1e6):
        raise InputError(f"The prior's {setting} is {value!r}; it must be from 1e-6 to 1e6.")


def _validate_probability(subject: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{subject} must be a probability from 0 to 1, not {value!r}.")


def _validate_pairs(setting: str, pairs: Mapping) -> None:
    if not isinstance(pairs, Mapping):
        raise InputError(f"The prior's {setting} must be a mapping, as in {{('a', 'b'): 0.5}}.")
    for pair, value in pairs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"The prior's {setting} has the key {pair!r}; use a pair of names.")
        _validate_probability(f"The prior's {setting} for {pair!r}", value)
        if pairs.get(pair[::-1], value) != value:
            raise InputError(f"The prior's {setting} gives {pair!r} two values; keep one.")
