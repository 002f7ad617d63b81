"""The conditional likelihoods of a batch of nodes that share a distribution, as compiled programs.

A node's unknowns are its coefficients, then the changes to its free parameters, which are never
penalised.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int

from mgm_bayes.families import Distribution
from mgm_bayes.lasso.descent import Groups, LossFunction, Schedule, compute_block_norms, follow_path
from mgm_bayes.lasso.solution import Scores
from mgm_bayes.regression.batching import compute_coefficient_gradient, compute_linear_predictor
from mgm_bayes.support.arrays import Array, compute_einsum

Features = Float[Array, "features rows"]
Unknowns = Float[Array, "nodes width unknowns"]
Solutions = Float[Array, "nodes penalties width unknowns"]
Natural = Float[Array, "width nodes rows"]
Parameters = Float[Array, "length nodes 1"]


class Batch(NamedTuple):
    values: Float[Array, "nodes rows"]
    """Where `weight` is zero, any value of the support."""
    weight: Float[Array, "nodes rows"]
    """Zero for a missing value or an unused row; each node's sum to one."""
    offset: Float[Array, "nodes width #rows"]
    """The natural parameter at zero coefficients."""
    basis: Float[Array, "nodes width width"]
    parameters: Float[Array, "nodes length"]
    """Each distribution's parameters, at the start."""
    parameter_scale: Float[Array, "nodes nuisance"]
    """The unit of each learned parameter; zero for one that is fixed."""


def compute_natural_parameters(
    batch: Batch, features: Features, x: Unknowns
) -> tuple[Natural, Parameters]:
    size = len(features)
    eta = compute_linear_predictor(batch.basis.transpose(1, 2, 0), x[..., :size].T, features)
    parameters = batch.parameters
    if batch.parameter_scale.shape[1]:
        parameters += batch.parameter_scale * x[:, 0, size:]
    return eta + batch.offset.swapaxes(0, 1), parameters.T[..., None]


def make_row_loss(
    distribution: type[Distribution], batch: Batch, features: Features
) -> LossFunction:
    """The mean negative log-likelihood, up to a constant, by a pass over the rows."""
    statistic = distribution.compute_statistic(batch.values, batch.parameters.T[..., None])
    size = (batch.weight[None] * jnp.abs(batch.offset.swapaxes(0, 1) * statistic)).sum((0, 2))

    def compute_loss(x: Unknowns) -> tuple[Array, Array, Array]:
        eta, parameters = compute_natural_parameters(batch, features, x)
        is_used = batch.weight > 0  # an unused row may lie outside the domain

        def compute_mean_loss(parameters: Array) -> Array:
            loss = -distribution.compute_log_kernel(statistic, eta, parameters)
            if batch.parameter_scale.shape[1]:
                loss -= distribution.compute_log_base(batch.values, parameters)
            return jnp.where(is_used, batch.weight * loss, 0).sum(-1)

        residual = batch.weight[None] * (distribution.compute_mean(eta, parameters) - statistic)
        residual = jnp.where(is_used[None], residual, 0)
        gradient = compute_coefficient_gradient(
            batch.basis.transpose(1, 2, 0), residual, features
        ).T
        if batch.parameter_scale.shape[1]:
            nuisance = jax.grad(lambda point: compute_mean_loss(point).sum())(parameters)[..., 0].T
            gradient = jnp.concatenate([gradient, (batch.parameter_scale * nuisance)[:, None]], -1)
        loss = compute_mean_loss(parameters)
        return loss, bound_rounding_error(size + jnp.abs(loss)), gradient

    return compute_loss


def make_gram_loss(
    distribution: type[Distribution],
    batch: Batch,
    features: Features,
    gram: Float[Array, "features features"],
) -> LossFunction:
    """The same loss for a quadratic distribution, from the cross-products that its nodes share."""
    origin = jnp.zeros((len(batch.values), 1, len(features)), features.dtype)
    _, _, linear_term = make_row_loss(distribution, batch, features)(origin)

    def compute_loss(x: Unknowns) -> tuple[Array, Array, Array]:
        hessian_product = batch.basis**2 * compute_einsum("lf,fg->lg", x[:, 0], gram)[:, None]
        loss = (x * (linear_term + hessian_product / 2)).sum((1, 2))
        return loss, bound_rounding_error(jnp.abs(loss)), linear_term + hessian_product

    return compute_loss


def bound_rounding_error(size: Array) -> Array:
    """A bound on the rounding error of a loss whose terms are about this large."""
    return 32 * jnp.finfo(size.dtype).eps * (1 + size)


@partial(jax.jit, static_argnames="distribution")
def solve_paths(
    distribution: type[Distribution],
    batch: Batch,
    features: Features,
    gram: Float[Array, "features features"] | None,
    weights: Float[Array, "nodes unknowns"],
    groups: Groups,
    schedule: Schedule,
) -> tuple[Solutions, Float[Array, "nodes penalties"]]:
    """Every node's path: see `follow_path`."""
    compute_loss = (
        make_row_loss(distribution, batch, features)
        if gram is None
        else make_gram_loss(distribution, batch, features, gram)
    )
    start = jnp.zeros((*batch.basis.shape[:2], weights.shape[1]), features.dtype)
    solutions, residuals = follow_path(compute_loss, start, weights, groups, schedule)
    # A block that moves the gradient by less than the tolerance is rounding, and is no edge.
    curvature = compute_mean_variance(
        distribution, batch, *compute_natural_parameters(batch, features, start)
    ).clip(1)
    min_norm = jnp.where(weights > 0, schedule.tolerance / curvature[:, None], 0)[:, None, None]
    norms = jax.vmap(lambda x: compute_block_norms(x, groups), 1, 1)(solutions)
    return jnp.where(norms < min_norm, 0, solutions), residuals


def compute_mean_variance(
    distribution: type[Distribution], batch: Batch, eta: Natural, parameters: Parameters
) -> Float[Array, " nodes"]:
    """The conditional variance of each node's responses, averaged over them and the rows."""
    directions = batch.basis.transpose(1, 2, 0)[..., None]
    variance = jax.vmap(
        lambda direction: distribution.compute_variance(eta, parameters, direction)
    )(directions).mean(0)
    return jnp.where(batch.weight > 0, batch.weight * variance, 0).sum(-1)


@partial(jax.jit, static_argnames="distribution")
def score_paths(
    distribution: type[Distribution],
    batch: Batch,
    features: Features,
    solutions: Solutions,
    count: Int[Array, ""],
    has_free_parameters: Bool[Array, " nodes"],
    test_weights: Float[Array, "nodes rows"],
) -> Scores:
    """Score the first `count` solutions. `test_weights` are like `batch.weight`."""

    def score_solution(x: Unknowns) -> Scores:
        eta, parameters = compute_natural_parameters(batch, features, x)
        if distribution.is_quadratic:
            eta, parameters = refit_scale(distribution, batch, eta, parameters, has_free_parameters)
        variance = compute_mean_variance(distribution, batch, eta, parameters)
        loss = jnp.where(
            test_weights > 0,
            -distribution.compute_log_density(batch.values, eta, parameters),
            -jnp.inf,
        )
        # A held-out row outside the domain gets the node's largest finite loss.
        worst = jnp.where(jnp.isfinite(loss), loss, 0).max(-1, keepdims=True)
        total = (test_weights * jnp.where(jnp.isfinite(loss), loss, worst)).sum(-1)
        return Scores(parameters[..., 0].T, variance, total)

    def store_scores(index: Array, scores: Scores) -> Scores:
        new = score_solution(solutions[:, index])
        return jax.tree.map(lambda old, one: old.at[:, index].set(one), scores, new)

    zeros = jnp.zeros(solutions.shape[:2], features.dtype)
    scores = Scores(zeros[..., None] + batch.parameters[:, None], zeros, zeros)
    return jax.lax.fori_loop(0, count, store_scores, scores)


def refit_scale(
    distribution: type[Distribution],
    batch: Batch,
    eta: Natural,
    parameters: Parameters,
    has_free_parameters: Bool[Array, " nodes"],
) -> tuple[Natural, Parameters]:
    """Fit a quadratic distribution's scale to the residuals, and keep the conditional mean."""
    refitted = distribution.refit_parameters(batch.values, eta, parameters, batch.weight)
    floor = jnp.log(1e-4)  # an exact fit, as of a column that is constant in a fold
    fitted = jnp.where(has_free_parameters[None, :, None], jnp.maximum(refitted, floor), parameters)
    return eta * distribution.compute_inverse_scale(fitted)[
        None
    ] / distribution.compute_inverse_scale(parameters)[None], fitted
