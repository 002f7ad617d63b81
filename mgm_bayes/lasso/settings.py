"""The choices that a lasso fit is made with."""

from dataclasses import dataclass
from numbers import Integral, Real

from mgm_bayes.errors import InputError, suggest_name

METHODS = ("stars", "ebic", "cv")
RULES = ("and", "or")


@dataclass(frozen=True)
class LassoSettings:
    """Plain JSON values; `fit_lasso` says what each means."""

    method: str
    """One of `METHODS`, or "given"."""
    rule: str
    seed: int
    ratios: list[tuple[str, str, float]]
    subsamples: int
    instability: float
    chance: float | None
    gamma: float
    folds: int
    tolerance: float
    max_iterations: int

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise InputError(f"There is no rule {self.rule!r}. {suggest_name(self.rule, RULES)}")
        self._validate_number("seed", int, 0, 2**63 - 1)
        self._validate_number("subsamples", int, 2, 10_000)
        self._validate_number("instability", float, 0, 0.5)
        self._validate_number("gamma", float, 0, 10)
        self._validate_number("folds", int, 2, 10_000)
        self._validate_number("tolerance", float, 1e-12, 0.1)
        self._validate_number("max_iterations", int, 1, 10**9)
        if self.chance is not None:
            self._validate_number("chance", float, 0, 1)

    def _validate_number(self, name: str, kind: type, minimum: float, maximum: float) -> None:
        value = getattr(self, name)
        has_valid_type = isinstance(value, Integral if kind is int else Real)
        if not (has_valid_type and minimum <= value <= maximum):
            number = "a whole number" if kind is int else "a number"
            raise InputError(
                f"{name} is {value!r}; it must be {number} from {minimum} to {maximum:,}."
            )
        object.__setattr__(self, name, kind(value))
