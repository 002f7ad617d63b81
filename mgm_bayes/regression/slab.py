"""The slab: the prior of a term's coefficients, given that it is included in a regression."""

from typing import Any, NamedTuple

import numpy as np

from mgm_bayes.support.arrays import Array, get_namespace, get_special_functions


class Slab(NamedTuple):
    """An equal mixture of two Laplace densities, shifted from zero by ± `shape` Laplace scales.

    The mean absolute value is `scale`. Shape 0 is the Laplace slab, and a larger shape says that
    real edges are seldom tiny.

    A block of d coefficients has the density exp(-norm / b), with the Laplace scale
    b = scale / d^¾. Its norm is already far from zero, so it is not shifted; its mean is
    scale * d^¼.

    The fields are NumPy or JAX arrays, which broadcast. `size` is d.
    """

    scale: Array
    shape: Array

    def compute_shift(self, size: Array) -> Array:
        return self.shape * (size == 1) * self.compute_laplace_scale(size)

    def compute_laplace_scale(self, size: Array) -> Array:
        return compute_laplace_scale(self.scale, self.shape, size)

    def compute_log_density(self, norm: Array, size: Array) -> Array:
        gammaln = get_special_functions(norm, size, *self).gammaln
        log_sphere_area = np.log(2) + size / 2 * np.log(np.pi) - gammaln(size / 2)
        laplace_scale = self.compute_laplace_scale(size)
        log_kernel = compute_log_kernel(
            norm / laplace_scale, self.compute_shift(size) / laplace_scale
        )
        log_volume = (
            size * get_namespace(laplace_scale).log(laplace_scale) + log_sphere_area + gammaln(size)
        )
        return log_kernel - np.log(2) - log_volume


def compute_laplace_scale(scale: Any, shape: Any, size: Any) -> Any:
    xp = get_namespace(shape + size)
    return scale * xp.where(size == 1, 1 / (shape + xp.exp(-shape)), size**-0.75)


def compute_log_kernel(norm: Any, shift: Any) -> Any:
    """Return the unnormalised log density. Both arguments are in units of the Laplace scale."""
    xp = get_namespace(norm + shift)
    return xp.log1p(xp.exp(-2 * xp.where(norm < shift, norm, shift))) - abs(norm - shift)


UNIT = Slab(np.ones(()), np.zeros(()))
