"""Minimises -log-likelihood / rows + Σ_g λ_g ‖θ_g‖ by the proximal Newton method."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Likelihood(Protocol):
    rows: int
    start: np.ndarray
    groups: np.ndarray

    def compute_log_likelihood(self, theta: np.ndarray) -> np.ndarray: ...
    def compute_score(self, theta: np.ndarray) -> np.ndarray: ...
    def compute_information(self, theta: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Penalty:
    """Σ_g strengths[g] ‖θ_g‖, where entry k of θ is in group groups[k]."""

    groups: np.ndarray
    strengths: np.ndarray

    def compute_norms(self, theta: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(self.groups, theta**2))

    def __call__(self, theta: np.ndarray) -> float:
        return float(self.strengths @ self.compute_norms(theta))

    def apply_proximal_map(self, theta: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
        """The proximal map, with one step length for each group."""
        norms = self.compute_norms(theta)
        retained = (norms - steps * self.strengths).clip(0) / np.where(norms > 0, norms, 1)
        return theta * retained[self.groups]

    def compute_kkt_residual(self, theta: np.ndarray, gradient: np.ndarray) -> float:
        """The largest distance, over groups, from minus the gradient to the subdifferential."""
        norms = self.compute_norms(theta)
        pull = (self.strengths / np.where(norms > 0, norms, 1))[self.groups] * theta
        return float(
            (self.compute_norms(gradient + pull) - self.strengths * (norms == 0)).clip(0).max()
        )


def minimise(
    likelihood: Likelihood, strengths: np.ndarray, tolerance: float = 1e-10
) -> tuple[np.ndarray, float]:
    """The minimiser and its KKT residual, which exceeds `tolerance` if it did not converge."""
    penalty = Penalty(likelihood.groups, strengths)
    theta, rows = likelihood.start, likelihood.rows
    for remaining in range(100, -1, -1):
        gradient = -likelihood.compute_score(theta) / rows
        residual = penalty.compute_kkt_residual(theta, gradient)
        if residual <= tolerance or not remaining:
            break
        hessian = likelihood.compute_information(theta) / rows
        target = _minimise_quadratic(theta, gradient, hessian, penalty, residual / 100)
        theta = _search_line(likelihood, penalty, theta, target, gradient)
    return theta, residual


def _minimise_quadratic(
    centre: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    penalty: Penalty,
    tolerance: float,
) -> np.ndarray:
    """Accelerated proximal gradient steps, restarted whenever the momentum points uphill."""
    groups = penalty.groups
    curvature = np.bincount(groups, hessian.diagonal()) / np.bincount(groups) + 1e-12
    unit = curvature[groups] ** -0.5
    steps = 1 / (curvature * np.linalg.norm(hessian * np.outer(unit, unit), 2))
    theta, ahead, run = centre, centre, 0
    for _ in range(20_000):
        slope = gradient + hessian @ (ahead - centre)
        moved = penalty.apply_proximal_map(ahead - steps[groups] * slope, steps)
        uphill = (ahead - moved) / steps[groups]
        if np.abs(uphill).max() <= tolerance:
            break
        run = 0 if uphill @ (moved - theta) > 0 else run + 1
        theta, ahead = moved, moved + run / (run + 3) * (moved - theta)
    return moved


def _search_line(
    likelihood: Likelihood,
    penalty: Penalty,
    theta: np.ndarray,
    target: np.ndarray,
    gradient: np.ndarray,
) -> np.ndarray:
    """Armijo's rule. It also keeps every conditional proper, as the loss is +inf elsewhere."""

    def compute_objective(at: np.ndarray) -> float:
        return penalty(at) - float(likelihood.compute_log_likelihood(at)) / likelihood.rows

    promised = gradient @ (target - theta) + penalty(target) - penalty(theta)
    current = compute_objective(theta)
    rounding = 1e-12 * (1 + abs(current))
    for length in 0.5 ** np.arange(60):
        trial = (1 - length) * theta + length * target
        if compute_objective(trial) <= current + length * promised / 10 + rounding:
            return trial
    return theta
