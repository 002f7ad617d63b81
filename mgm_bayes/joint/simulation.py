"""Gibbs sampling from a `Model`, with one independent chain for each row.

Nodes that share a distribution and no edge are redrawn together, from their non-zero weights alone,
so the program has one loop for each distribution however many nodes there are. Strongly coupled
Gaussian nodes are also redrawn jointly. Some extra chains, the probes, start at opposite extremes:
the run lasts four times as long as they take to agree, and never looks at the rows it returns.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import linalg, sparse

from mgm_bayes.errors import InputError
from mgm_bayes.families.base import Distribution, Family
from mgm_bayes.joint.normalizability.definite import find_indefinite_blocks
from mgm_bayes.joint.parameters import Parameters
from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.support.arrays import Array
from mgm_bayes.support.jax_cache import use_compilation_cache

INITIAL_SWEEPS = 50
MAX_SWEEPS = 51_200
MAX_DRAWS = 1e9
MAX_BATCH_SIZE = 32
MIN_EIGENVALUE = 0.1
"""Below this eigenvalue of their precision, Gaussian nodes mix slowly one at a time."""


class Chains(NamedTuple):
    values: Float[jax.Array, "nodes chains"]
    statistics: Float[jax.Array, "statistics chains"]
    failed: Bool[jax.Array, " nodes"]
    """Whether a conditional was ever improper, or overflowed."""


class Batches(NamedTuple):
    """The nodes of one distribution. Padding indexes past the end of the state."""

    nodes: Int[Array, "batches size"]
    indices: Int[Array, "batches width size"]
    """Indices among the statistics."""
    intercepts: Float[Array, "batches width size"]
    parameters: Float[Array, "batches length size"]
    degree: Int[Array, " batches"]
    """The most inputs that any of its nodes has."""
    inputs: Int[Array, "batches degree size"]
    """The neighbours' statistics."""
    weights: Float[Array, "batches degree width size"]


class JointDraw(NamedTuple):
    """statistics[indices] = mean + regression @ statistics[inputs] + root @ noise."""

    indices: Int[Array, " indices"]
    inputs: Int[Array, " inputs"]
    mean: Float[Array, "indices 1"]
    regression: Float[Array, "indices inputs"]
    root: Float[Array, "indices indices"]


def sample_rows(
    model: Parameters, n: int, seed: int, sweeps: int | None
) -> tuple[Float[np.ndarray, "nodes n"], int, Int[np.ndarray, " unconverged"]]:
    """The draws, the sweeps made, and the nodes on which the probes disagree."""
    probes = max(64, n // 16)
    distributions, batches = zip(*_group_by_distribution(model), strict=True)
    max_sweeps = np.clip(
        MAX_DRAWS / (len(model.names) * (n + 2 * probes)), 4 * INITIAL_SWEEPS, MAX_SWEEPS
    )
    with jax.enable_x64(True), use_compilation_cache():
        program = jax.device_put((batches, _build_joint_draw(model)))
        advance = partial(_advance_chains, distributions, *program, np.int64(seed))
        sweep_count = sweeps or INITIAL_SWEEPS
        chains = advance(_initialize_chains(model, n, probes), 0, sweep_count)
        if sweeps is None:
            while _find_disagreements(chains, probes).any() and 8 * sweep_count <= max_sweeps:
                chains, sweep_count = advance(chains, sweep_count, 2 * sweep_count), 2 * sweep_count
            chains, sweep_count = advance(chains, sweep_count, 4 * sweep_count), 4 * sweep_count
    values = np.asarray(chains.values)[:, :n]
    discrete = np.array([family.step > 0 for family in model.families])
    inexact = discrete & (np.abs(values) > 2**53).any(1)
    for node in np.flatnonzero(np.asarray(chains.failed) | inexact):
        raise InputError(
            f"Node {model.names[node]!r} ({model.families[node]}) reached values that are "
            "improper or too large to hold. Bring its intercept and weights nearer to zero."
        )
    return values, sweep_count, model.statistic_nodes[_find_disagreements(chains, probes)]


class PersistentChains:
    """Gibbs chains that keep their state while the intercepts and parameters change."""

    def __init__(self, model: Parameters, chain_count: int) -> None:
        self.distributions, self.batches = zip(*_group_by_distribution(model), strict=True)
        self.block, self.sweep_count = _build_joint_draw(model), 0
        with jax.enable_x64(True):
            self.chains = _initialize_chains(model, chain_count, 0)

    def advance_chains(
        self, intercepts: np.ndarray, parameters: Sequence[np.ndarray], sweep_count: int
    ) -> Float[np.ndarray, "nodes chains"] | None:
        """The values after `sweep_count` more sweeps; None if a conditional became improper."""
        batches = tuple(_replace_parameters(item, intercepts, parameters) for item in self.batches)
        if (block := self.block) is not None:
            block = block._replace(
                mean=block.root @ (block.root.T @ intercepts[block.indices, None])
            )
        first, self.sweep_count = self.sweep_count, self.sweep_count + sweep_count
        with jax.enable_x64(True), use_compilation_cache():
            self.chains = _advance_chains(
                self.distributions,
                batches,
                block,
                np.int64(0),
                self.chains,
                first,
                self.sweep_count,
            )
        return None if np.asarray(self.chains.failed).any() else np.asarray(self.chains.values)


def _replace_parameters(
    packed: Batches, intercepts: np.ndarray, parameters: Sequence[np.ndarray]
) -> Batches:
    """Padding keeps its values, which are proper."""
    new_intercepts, new_parameters = np.array(packed.intercepts), np.array(packed.parameters)
    is_real = packed.indices < len(intercepts)
    new_intercepts[is_real] = intercepts[packed.indices[is_real]]
    for batch, index in np.argwhere(packed.nodes < len(parameters)):
        entries = parameters[int(packed.nodes[batch, index])]
        new_parameters[batch, : len(entries), index] = entries
    return packed._replace(intercepts=new_intercepts, parameters=new_parameters)


def _find_disagreements(chains: Chains, probes: int) -> Bool[np.ndarray, " statistics"]:
    """For each statistic, whether its means from the two extremes differ beyond chance."""
    low, high = np.split(np.asarray(chains.statistics)[:, -2 * probes :], 2, axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.sqrt((low.var(1) + high.var(1)) / probes)
        return np.abs(low.mean(1) - high.mean(1)) > 6 * error


def _initialize_chains(model: Parameters, n: int, probes: int) -> Chains:
    points = {family: _make_initial_statistics(family) for family in set(model.families)}
    statistics = np.vstack([points[family] for family in model.families])
    statistics = statistics.repeat([n, probes, probes], axis=1)
    nodes = len(model.names)
    start = np.zeros((nodes, statistics.shape[1])), statistics, np.zeros(nodes, bool)
    return Chains(*jax.device_put(start))


def _make_initial_statistics(family: Family) -> Float[Array, "width 3"]:
    """A neutral, a low and a high start."""
    if family.values is not None:
        return family.compute_statistic(family.values[[0, 0, -1]]) * np.array([0, 1, 1])
    x = np.array([0.5, 1, -10, 0.01, 0.99, 10]) / family.distribution.compute_inverse_scale(
        family.parameters
    )
    x = x[family.contains(x)]
    return family.compute_statistic(np.array([x[0], x.min(), x.max()]))


def _group_by_distribution(model: Parameters) -> list[tuple[type[Distribution], Batches]]:
    groups = defaultdict(list)
    for node, family in enumerate(model.families):
        # Long parameter vectors get their own batches, so that short ones are not padded to them.
        groups[family.distribution, len(family.parameters) > 16].append(node)
    return [
        (distribution, _pack_batches(model, _find_independent_sets(model.graph, np.array(nodes))))
        for (distribution, _), nodes in groups.items()
    ]


def _find_independent_sets(graph: sparse.csr_array, nodes: np.ndarray) -> list[np.ndarray]:
    """Colour greedily, highest degree first, and cut the colours into sets of about one size."""
    nodes = nodes[np.argsort(-np.diff(graph.indptr)[nodes], kind="stable")]
    colour = np.full(graph.shape[0], -1)
    for node in nodes:
        taken = colour[graph.indices[graph.indptr[node] : graph.indptr[node + 1]]]
        colour[node] = np.bincount(taken + 1, minlength=taken.max(initial=-1) + 3)[1:].argmin()
    classes = [nodes[colour[nodes] == label] for label in range(colour.max() + 1)]
    size = np.clip(len(nodes) // (4 * len(classes)), 1, MAX_BATCH_SIZE)
    return [same[index : index + size] for same in classes for index in range(0, len(same), size)]


def _pack_batches(model: Parameters, sets: list[np.ndarray]) -> Batches:
    members = np.concatenate(sets)
    inputs = {
        node: np.flatnonzero(model.weights[model.get_statistic_slice(node)].any(0))
        for node in members
    }
    count, size = len(sets), max(map(len, sets))
    width = max(model.families[node].width for node in members)
    length = max(len(model.families[node].parameters) for node in members)
    degree = max(1, *map(len, inputs.values()))
    packed = Batches(
        nodes=np.full((count, size), len(model.names)),
        indices=np.full((count, width, size), len(model.statistic_nodes)),
        intercepts=np.zeros((count, width, size)),
        parameters=np.empty((count, length, size)),
        degree=np.array([max(len(inputs[node]) for node in nodes) for nodes in sets]),
        inputs=np.zeros((count, degree, size), np.int32),
        weights=np.zeros((count, degree, width, size)),
    )
    for batch, nodes in enumerate(sets):
        # Padding repeats real nodes, so that their conditionals are proper too.
        padded_nodes = np.resize(nodes, size)
        packed.parameters[batch] = pad_parameters(
            [model.families[r] for r in padded_nodes], length
        ).T
        for member, node in enumerate(padded_nodes):
            family, entries, used = (
                model.families[node],
                model.get_statistic_slice(node),
                inputs[node],
            )
            packed.intercepts[batch, : family.width, member] = model.intercepts[entries]
            packed.inputs[batch, : len(used), member] = used
            packed.weights[batch, : len(used), : family.width, member] = model.weights[
                entries, used
            ].T
            if member < len(nodes):
                packed.nodes[batch, member] = node
                packed.indices[batch, : family.width, member] = range(entries.start, entries.stop)
    return packed


def _build_joint_draw(model: Parameters) -> JointDraw | None:
    gaussian = model.starts[:-1][[family.distribution.is_quadratic for family in model.families]]
    if not (blocks := find_indefinite_blocks(model.sparse_weights, gaussian, MIN_EIGENVALUE)):
        return None
    indices = np.concatenate(blocks)
    rows = model.weights[indices]
    inputs = np.setdiff1d(np.flatnonzero(rows.any(0)), indices)
    identity = np.eye(len(indices))
    root = linalg.solve_triangular(linalg.cholesky(identity - rows[:, indices]), identity)
    mean = root @ (root.T @ model.intercepts[indices, None])
    return JointDraw(indices, inputs, mean, root @ (root.T @ rows[:, inputs]), root)


@partial(jax.jit, static_argnums=0)
def _advance_chains(
    distributions: tuple[type[Distribution], ...],
    batches: tuple[Batches, ...],
    block: JointDraw | None,
    seed: Array,
    chains: Chains,
    first: int,
    last: int,
) -> Chains:
    def run_sweep(index: Array, chains: Chains) -> Chains:
        keys = jax.random.split(
            jax.random.fold_in(jax.random.key(seed), index), len(distributions) + 1
        )
        if block is not None:
            # The joint draw is dense, so a large block takes it only in some sweeps.
            due = index % (1 + len(block.indices) // 200) == 0
            chains = jax.lax.cond(due, partial(_redraw_block, block, keys[-1]), lambda c: c, chains)
        for distribution, packed, key in zip(distributions, batches, keys, strict=False):
            steps = packed, jax.random.split(key, len(packed.nodes))
            chains, _ = jax.lax.scan(partial(_redraw_batch, distribution), chains, steps)
        return chains

    return jax.lax.fori_loop(first, last, run_sweep, chains)


def _redraw_block(block: JointDraw, key: Array, chains: Chains) -> Chains:
    """Only the statistics change: the values follow in the rest of the sweep."""
    noise = jax.random.normal(key, (len(block.indices), chains.values.shape[1]))
    samples = block.mean + block.regression @ chains.statistics[block.inputs] + block.root @ noise
    return chains._replace(statistics=chains.statistics.at[block.indices].set(samples))


def _redraw_batch(
    distribution: type[Distribution], chains: Chains, step: tuple[Batches, Array]
) -> tuple[Chains, None]:
    batch, key = step

    def add_input(k: Array, eta: Array) -> Array:
        return eta + batch.weights[k, ..., None] * chains.statistics[batch.inputs[k]][None]

    eta = jnp.repeat(batch.intercepts[..., None], chains.values.shape[1], axis=-1)
    eta = jax.lax.fori_loop(0, batch.degree, add_input, eta)
    parameters = batch.parameters[..., None]
    x = distribution.draw(key, eta, parameters)
    is_valid = jnp.isfinite(x) & jnp.isfinite(eta).all(0)
    if distribution.is_bounded:
        is_valid &= jnp.isfinite(distribution.compute_cumulant(eta, parameters))
    return Chains(
        chains.values.at[batch.nodes].set(x, mode="drop"),
        chains.statistics.at[batch.indices].set(
            distribution.compute_statistic(x, parameters), mode="drop"
        ),
        chains.failed.at[batch.nodes].max(~is_valid.all(-1), mode="drop"),
    ), None
