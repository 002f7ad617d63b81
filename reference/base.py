"""A univariate exponential family, P(x) = exp(η · B(x) + C(x) - D(η)), as in the paper's eq. 2."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np


class Family(ABC):
    """Statistics and natural parameters have their own axis, of length `width`, first."""

    step: ClassVar[float] = 0.0
    """The least distance between two values of the statistic; zero if it is continuous."""

    takes_exposure: ClassVar[bool] = False
    """Whether η is a log rate."""

    @property
    def width(self) -> int:
        return 1

    @property
    def contrasts(self) -> np.ndarray:
        """Maps B to the coordinates in which a block of weights is measured."""
        return np.eye(self.width)

    def compute_statistic(self, x: np.ndarray) -> np.ndarray:
        """B(x)."""
        return x[None]

    @abstractmethod
    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        """C(x)."""

    @abstractmethod
    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        """D(η), which is +inf where the distribution is improper."""

    @abstractmethod
    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        """E B(X), the gradient of D."""

    @abstractmethod
    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        """Cov B(X), the Hessian of D, of shape (width, width, ...)."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        """One value for each natural parameter."""

    @abstractmethod
    def make_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights that integrate over the support, where |x| is at most `reach`."""

    def initialize_parameters(self, x: np.ndarray) -> np.ndarray:
        """A proper natural parameter from which to start fitting `x`."""
        return np.zeros(self.width)

    def compute_log_density(self, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return (
            (eta * self.compute_statistic(x)).sum(0)
            + self.compute_log_base(x)
            - self.compute_cumulant(eta)
        )
