"""The special functions that NumPy lacks. The gamma functions take positive arguments."""

import numpy as np
from numpy.typing import ArrayLike

SHIFT = 8  # Γ(x) = Γ(x + 8) / (x (x + 1) ... (x + 7)), and Stirling's series is accurate past 8
ORDERS = np.array([2, 4, 6, 8, 10, 12])
BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730])


def _evaluate_series(coefficients: np.ndarray, z: np.ndarray) -> np.ndarray:
    """c[0] + c[1] / z² + c[2] / z⁴ + ..."""
    return np.polyval(coefficients[::-1], 1 / z**2)


def compute_log_gamma(x: ArrayLike) -> np.ndarray:
    x = np.asarray(x, float)
    z = x + SHIFT
    tail = _evaluate_series(BERNOULLI / (ORDERS * (ORDERS - 1)), z) / z
    ends = x * (x + 7)  # the eight factors, paired from the outside in
    rising = ends * (ends + 6) * (ends + 10) * (ends + 12)
    return (z - 0.5) * np.log(z) - z + np.log(2 * np.pi) / 2 + tail - np.log(rising)


def digamma(x: np.ndarray) -> np.ndarray:
    z = x + SHIFT
    shifted = np.log(z) - 1 / (2 * z) - _evaluate_series(BERNOULLI / ORDERS, z) / z**2
    return shifted - sum(1 / (x + k) for k in range(SHIFT))


def trigamma(x: np.ndarray) -> np.ndarray:
    z = x + SHIFT
    shifted = 1 / z + 1 / (2 * z**2) + _evaluate_series(BERNOULLI, z) / z**3
    return shifted + sum(1 / (x + k) ** 2 for k in range(SHIFT))


def compute_log_sum_exp(a: np.ndarray, axis: int = 0) -> np.ndarray:
    top = a.max(axis, keepdims=True)
    return np.log(np.exp(a - top).sum(axis)) + top.squeeze(axis)


def softmax(a: np.ndarray, axis: int = 0) -> np.ndarray:
    weight = np.exp(a - a.max(axis, keepdims=True))
    return weight / weight.sum(axis, keepdims=True)
