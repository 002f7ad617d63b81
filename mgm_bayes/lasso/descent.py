"""Proximal gradient descent along a path of penalties, for many problems at once.

An iteration costs one gradient of every problem, which is two matrix products in all. Three things
keep the iterations few. Steps are those of Barzilai and Borwein, so they follow the curvature of
the active coefficients alone. A problem moves to its next penalty as soon as it has converged,
without waiting for the others. And it starts there on the line through its last two solutions.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int

from mgm_bayes.support.arrays import Array

Point = Float[Array, "problems responses features"]
ByProblem = Float[Array, " problems"]
Groups = Int[Array, " features"] | None
"""The group of each feature, in rising order; None if each is its own."""
LossFunction = Callable[[Point], tuple[ByProblem, ByProblem, Point]]
"""Gives the losses, their rounding errors, and the gradients."""

REFERENCE_DECAY = 0.85  # of the reference objective in the nonmonotone line search


class Schedule(NamedTuple):
    penalties: Float[Array, " penalties"]
    """Decreasing. Only the first `penalty_count` are used, so paths can share a program."""
    penalty_count: Int[Array, ""]
    tolerance: Float[Array, ""]
    max_iterations: Int[Array, ""]
    """At one penalty."""


class Iterate(NamedTuple):
    x: Point
    gradient: Point


class SolverState(NamedTuple):
    point: Iterate
    previous_solution: Iterate
    """The solution at the penalty before the last one finished."""
    step: ByProblem
    reference_objective: ByProblem
    penalty_index: Int[Array, " problems"]
    iteration_count: Int[Array, " problems"]
    solutions: Float[jax.Array, "problems penalties responses features"]
    residuals: Float[jax.Array, "problems penalties"]


def compute_block_norms(x: Point, groups: Groups) -> Float[Array, "problems 1 features"]:
    """For each feature, the norm of its group's coefficients over all responses."""
    if groups is None and x.shape[1] == 1:
        return jnp.abs(x)
    squares = (x**2).sum(1)
    if groups is not None:
        totals = jax.ops.segment_sum(squares.T, groups, len(groups), indices_are_sorted=True)
        squares = totals[groups].T
    return jnp.sqrt(squares)[:, None]


def apply_proximal_map(
    x: Point, threshold: Float[Array, "problems 1 features"], groups: Groups
) -> Point:
    """The proximal map of the group penalty. What it removes is exactly zero."""
    norm = compute_block_norms(x, groups)
    return jnp.where(norm > threshold, x - threshold * (x / norm), 0)


def compute_penalty_and_residual(
    point: Iterate, threshold: Float[Array, "problems 1 features"], groups: Groups
) -> tuple[ByProblem, ByProblem]:
    """The penalty, and the largest violation of the Karush-Kuhn-Tucker conditions."""
    norm = compute_block_norms(point.x, groups)
    subgradient = jnp.where(norm > 0, threshold * (point.x / norm), 0)
    violation = compute_block_norms(point.gradient + subgradient, groups) - jnp.where(
        norm > 0, 0, threshold
    )
    return (subgradient * point.x).sum((1, 2)), violation.max((1, 2)).clip(0)


def compute_spectral_step(
    old: Iterate, new: Iterate, step: ByProblem, use_long_step: Bool[Array, " problems"]
) -> ByProblem:
    """The inverse curvature along the last move, by the long or the short formula."""
    move = new.x - old.x
    change = jnp.where(move != 0, new.gradient - old.gradient, 0)
    curvature = (move * change).sum((1, 2))
    inverse = jnp.where(
        use_long_step, (move**2).sum((1, 2)) / curvature, curvature / (change**2).sum((1, 2))
    )
    return jnp.where(curvature > 0, inverse, 2 * step).clip(1e-20, 1e12)


def select_iterate(condition: Bool[Array, " problems"], first: Iterate, second: Iterate) -> Iterate:
    return jax.tree.map(lambda a, b: jnp.where(condition[:, None, None], a, b), first, second)


def extrapolate_path(state: SolverState, penalties: Float[Array, " penalties"]) -> Iterate:
    """At a new penalty, the point predicted by the last two solutions; otherwise the current."""
    current, previous, earlier = (
        penalties[(state.penalty_index - back).clip(0)] for back in range(3)
    )
    is_new_penalty = (state.iteration_count == 0) & (previous < earlier)
    factor = jnp.where(is_new_penalty, (current - previous) / (previous - earlier), 0).clip(0, 2)[
        :, None, None
    ]
    x, gradient = jax.tree.map(
        lambda a, b: a + factor * (a - b), state.point, state.previous_solution
    )
    return Iterate(jnp.where(state.point.x == 0, 0, x), gradient)


def follow_path(
    compute_loss: LossFunction,
    start: Point,
    weights: Float[Array, "problems features"],
    groups: Groups,
    schedule: Schedule,
) -> tuple[
    Float[Array, "problems penalties responses features"], Float[Array, "problems penalties"]
]:
    """Minimise loss(x) + penalty * sum of weights * group norms, at each penalty in turn.

    Returns the solutions and their residuals.
    """
    problems, length = len(start), len(schedule.penalties)

    def take_step(state: SolverState) -> SolverState:
        penalty_index = jnp.minimum(state.penalty_index, schedule.penalty_count - 1)
        threshold = schedule.penalties[penalty_index, None, None] * weights[:, None]
        predicted, step = extrapolate_path(state, schedule.penalties), state.step[:, None, None]
        x = apply_proximal_map(predicted.x - step * predicted.gradient, step * threshold, groups)
        loss, rounding, gradient = compute_loss(x)
        trial = Iterate(x, gradient)
        penalty, residual = compute_penalty_and_residual(trial, threshold, groups)
        # A step out of the family's domain has no finite loss, and is rejected like any overshoot.
        accept = jnp.isfinite(loss + residual) & (
            loss + penalty <= state.reference_objective + rounding
        )
        point = select_iterate(accept, trial, state.point)
        running = state.penalty_index < schedule.penalty_count
        is_exhausted = state.iteration_count + 1 >= schedule.max_iterations
        finished = running & (is_exhausted | accept & (residual <= schedule.tolerance))
        # Until a problem finishes, it records its latest residual. Index `length` is dropped.
        residual_index = jnp.arange(problems), jnp.where(running & accept, penalty_index, length)
        solution_index = jnp.arange(problems), jnp.where(finished, penalty_index, length)
        next_step = compute_spectral_step(
            state.point, trial, state.step, state.iteration_count % 2 == 1
        )
        return SolverState(
            point=point,
            previous_solution=select_iterate(
                state.iteration_count == 0, state.point, state.previous_solution
            ),
            step=jnp.where(accept, next_step, state.step / 4),
            reference_objective=state.reference_objective
            + jnp.where(
                accept, (1 - REFERENCE_DECAY) * (loss + penalty - state.reference_objective), 0
            ),
            penalty_index=state.penalty_index + finished,
            iteration_count=jnp.where(finished, 0, state.iteration_count + 1),
            solutions=state.solutions.at[solution_index].set(point.x, mode="drop"),
            residuals=state.residuals.at[residual_index].set(residual, mode="drop"),
        )

    loss, _, gradient = compute_loss(start)
    zeros = jnp.zeros(problems, jnp.int32)
    first = Iterate(start, gradient)
    solutions = jnp.zeros((problems, length, *start.shape[1:]), start.dtype)
    residuals = jnp.full((problems, length), jnp.inf, start.dtype)
    state = SolverState(first, first, jnp.ones_like(loss), loss, zeros, zeros, solutions, residuals)
    state = jax.lax.while_loop(
        lambda s: (s.penalty_index < schedule.penalty_count).any(), take_step, state
    )
    return state.solutions, state.residuals
