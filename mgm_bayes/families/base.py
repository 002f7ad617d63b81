"""What every exponential family provides: p(x) = exp(eta . B(x) + C(x) - A(eta))."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from mgm_bayes.errors import InputError
from mgm_bayes.support.arrays import Array, get_namespace

REGISTRY: dict[str, type[Family]] = {}


class Distribution:
    """The arithmetic of one or more families, as pure functions of NumPy or JAX arrays.

    Statistics, natural parameters and `parameters` have their own axis first, and the remaining
    axes broadcast; all have as many of those as x has. The sampler compiles `compute_statistics`,
    `cumulant` and `sample`, so those may only index that axis with constants, and call what
    `support.simd` has.
    """

    padding: ClassVar[float] = 0.0
    """Pads `parameters` to a common length without changing the distribution."""
    is_bounded: ClassVar[bool] = False
    """Whether some natural parameters are improper. The cumulant is not finite there."""
    is_quadratic: ClassVar[bool] = False
    """Whether the likelihood depends on the rows only through their cross-products."""

    @staticmethod
    def compute_statistics(x: Array, parameters: Array) -> tuple[Array, ...]:
        """Return the components of B(x)."""
        return (x,)

    @classmethod
    def compute_statistic(cls, x: Array, parameters: Array) -> Array:
        """B(x)."""
        components = cls.compute_statistics(x, parameters)
        if len(components) == 1:
            return components[0][None]
        return get_namespace(x).stack(components)

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        """C(x)."""
        return get_namespace(x).zeros_like(x)

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        """A(eta)."""
        raise NotImplementedError

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        """E B(x), the gradient of the cumulant."""
        raise NotImplementedError

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        """Return Cov B(x), the Hessian of the cumulant, times the vector `direction`."""
        raise NotImplementedError

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        """Draw one value for each natural parameter. `rng` has the methods of NumPy's Generator."""
        raise NotImplementedError

    @classmethod
    def draw(cls, key: Array, eta: Array, parameters: Array) -> Array:
        """Like `sample`, from a JAX key, and in the floating type of `eta`."""
        from mgm_bayes.support.jax_random import KeyGenerator

        return cls.sample(KeyGenerator(key, eta.shape[1:], eta.dtype), eta, parameters)

    @classmethod
    def compute_log_kernel(cls, statistic: Array, eta: Array, parameters: Array) -> Array:
        """The log density, up to a term that is free of `eta`."""
        return (eta * statistic).sum(0) - cls.compute_cumulant(eta, parameters)

    @classmethod
    def compute_log_density(cls, x: Array, eta: Array, parameters: Array) -> Array:
        kernel = cls.compute_log_kernel(cls.compute_statistic(x, parameters), eta, parameters)
        return kernel + cls.compute_log_base(x, parameters)

    @classmethod
    def compute_variance(cls, eta: Array, parameters: Array, direction: Array) -> Array:
        """Var(direction . B(x)), the cumulant's second derivative along `direction`."""
        return (cls.multiply_covariance(eta, parameters, direction) * direction).sum(0)

    @staticmethod
    def refit_parameters(x: Array, eta: Array, parameters: Array, weight: Array) -> Array:
        """Move learned parameters towards their conditional mode.

        Rows are on the last axis and count `weight` times.
        """
        return parameters

    @staticmethod
    def compute_inverse_scale(parameters: Array) -> Array:
        """The factor by which `parameters` multiply the statistic."""
        return parameters[0] * 0 + 1


@dataclass(frozen=True, repr=False)
class Family:
    """A named family with its options. An option left at None is taken from the data."""

    name: ClassVar[str]
    distribution: ClassVar[type[Distribution]]
    support: ClassVar[str]
    """The allowed values, in words."""

    step: ClassVar[float] = 0.0
    """The minimum distance between two values of the statistic; zero if continuous."""

    is_labelled: ClassVar[bool] = False
    """Whether the values are codes for a column's levels, whatever those are called."""

    has_log_rate: ClassVar[bool] = False
    """Whether the natural parameter is a log rate, to which an exposure can be added."""

    identified: ClassVar[slice] = slice(None)
    """The learned parameters that remain free once the intercept is."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            REGISTRY[cls.name] = cls

    def __repr__(self) -> str:
        scalars = [f"{k}={v:.4g}" for k, v in self.options.items() if np.ndim(v) == 0]
        return f"{self.name}({', '.join(scalars)})" if scalars else self.name

    @property
    def options(self) -> dict[str, Any]:
        """The options that are set; `family(self.name, **self.options)` equals `self`."""
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in options.items() if value is not None}

    @property
    def width(self) -> int:
        """The length of the statistic."""
        return 1

    @property
    def parameters(self) -> np.ndarray:
        """The numbers that the distribution needs. Learned ones are at their starting values."""
        return np.zeros(1)

    @property
    def has_free_parameters(self) -> bool:
        """Whether `parameters` are estimated along with the weights."""
        return False

    @property
    def values(self) -> np.ndarray | None:
        """The support, if it is finite."""
        return None

    @property
    def contrasts(self) -> np.ndarray:
        """Maps the statistic to coordinates in which no level is special."""
        return np.eye(self.width)

    def contains(self, x: np.ndarray) -> np.ndarray:
        """Which values lie in the support."""
        raise NotImplementedError

    def estimate_options(self, x: np.ndarray) -> Self:
        """This family with its missing options estimated from the observed values `x`."""
        return self

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """This family with its learned parameters fixed at the given values."""
        return self

    def initialize_parameters(
        self, x: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Parameters that fit `x` with no neighbours, and the indices of those to be sampled."""
        return self.parameters, np.arange(len(self.parameters) * self.has_free_parameters)

    def choose_units(self, x: np.ndarray) -> tuple[float, float]:
        """A shift and a scale that the family is closed under, and that bring `x` near one."""
        return 0.0, 1.0

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        """A natural parameter, of shape (width,), that fits `x` with no neighbours."""
        raise NotImplementedError

    def compute_statistic(self, x: Array) -> Array:
        return self.distribution.compute_statistic(x, self._reshape_parameters(np.ndim(x)))

    def compute_cumulant(self, eta: Array) -> Array:
        return self.distribution.compute_cumulant(eta, self._reshape_parameters(np.ndim(eta) - 1))

    def compute_log_density(self, x: Array, eta: Array) -> Array:
        return self.distribution.compute_log_density(x, eta, self._reshape_parameters(np.ndim(x)))

    def draw(self, key: Array, eta: Array) -> Array:
        return self.distribution.draw(key, eta, self._reshape_parameters(np.ndim(eta) - 1))

    def _reshape_parameters(self, axes: int) -> np.ndarray:
        return self.parameters.reshape(-1, *[1] * axes)

    def _with_default_option(self, option: str, estimate: float) -> Self:
        return self if option in self.options else replace(self, **{option: estimate})

    def _require_option(self, option: str) -> Any:
        if option not in self.options:
            example = f'mgm.family("{self.name}", {option}=...)'
            raise InputError(f"{self.name} needs its {option} here. Write {example}.")
        return self.options[option]

    def _validate_option(
        self, option: str, minimum: float = 0, maximum: float = np.inf, is_integer: bool = False
    ) -> None:
        """Raise on an option that is not a number above `minimum` and at most `maximum`."""
        if (value := getattr(self, option)) is None:
            return
        is_number = isinstance(value, int | float | np.integer | np.floating) and np.isfinite(value)
        if not (
            is_number and minimum < value <= maximum and (not is_integer or value == int(value))
        ):
            limit = f" and at most {maximum:,}" if np.isfinite(maximum) else ""
            kind = "a whole number" if is_integer else "a number"
            raise InputError(
                f"The {option} of {self.name} is {value!r}; "
                f"it must be {kind} above {minimum}{limit}."
            )
        object.__setattr__(self, option, int(value) if is_integer else float(value))


def make_level_indices(length: int, like: Array) -> np.ndarray:
    """0, 1, ... length - 1, shaped to broadcast as a new first axis of `like`."""
    return np.arange(length, dtype=like.dtype).reshape(-1, *[1] * like.ndim)


def is_count(x: np.ndarray) -> np.ndarray:
    return np.isfinite(x) & (x >= 0) & (x == np.floor(x))
