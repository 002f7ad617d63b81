"""Batches of nodes, padded to common shapes so that one array computation serves them all."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from mgm_bayes.families import Family
from mgm_bayes.regression.design import Standardizer
from mgm_bayes.support.arrays import Array, compute_einsum


def get_padded_width(family: Family) -> int:
    from mgm_bayes.support.jax_cache import round_up_dimension

    return family.width if family.width <= 2 else round_up_dimension(family.width, 4)


def pad_parameters(
    families: Sequence[Family], length: int | None = None
) -> Float[np.ndarray, "nodes length"]:
    """Each distribution's starting parameters, padded without changing the distribution."""
    table = np.empty((len(families), length or max(len(family.parameters) for family in families)))
    for row, family in zip(table, families, strict=True):
        row[:], row[: len(family.parameters)] = family.distribution.padding, family.parameters
    return table


def pad_standardizers(
    standardizers: Sequence[Standardizer], width: int
) -> tuple[Float[np.ndarray, "width nodes"], Float[np.ndarray, "responses width nodes"]]:
    """Each node's `natural` and `basis`, padded with zeros."""
    natural, basis = (
        np.zeros((width, len(standardizers))),
        np.zeros((width, width, len(standardizers))),
    )
    for index, standardizer in enumerate(standardizers):
        node_width = standardizer.family.width
        natural[:node_width, index], basis[:node_width, :node_width, index] = (
            standardizer.natural,
            standardizer.basis,
        )
    return natural, basis


def compute_linear_predictor(
    basis: Float[Array, "responses width nodes"],
    coefficients: Float[Array, "features responses nodes"],
    features: Float[Array, "features rows"],
) -> Float[Array, "width nodes rows"]:
    """What the coefficients add to the natural parameters."""
    slopes = _apply_basis(basis, coefficients)
    flat = compute_einsum("fc,fn->cn", slopes.reshape(len(slopes), -1), features)
    return flat.reshape(*slopes.shape[1:], -1)


def compute_coefficient_gradient(
    basis: Float[Array, "responses width nodes"],
    score: Float[Array, "width nodes rows"],
    features: Float[Array, "features rows"],
) -> Float[Array, "features responses nodes"]:
    """The transpose of `compute_linear_predictor`: from a gradient in the natural parameters."""
    return _apply_basis(basis.swapaxes(0, 1), compute_einsum("fn,wln->fwl", features, score))


def _apply_basis(basis: Array, vectors: Array) -> Array:
    return vectors * basis if len(basis) == 1 else compute_einsum("rwl,frl->fwl", basis, vectors)
