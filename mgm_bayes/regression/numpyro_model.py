"""The model in NumPyro: every node's conditional given the rest, under either prior.

NUTS runs on it directly under the plain Laplace prior. Under the default prior it has discrete
sites, and `SpikeSlabKernel` samples the same posterior.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import special

from mgm_bayes.errors import InputError
from mgm_bayes.regression import hyperprior
from mgm_bayes.regression.batching import (
    compute_linear_predictor,
    pad_parameters,
    pad_standardizers,
)
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.edge_prior import FIXED, FORCED_LOG_ODDS
from mgm_bayes.regression.hyperprior import SHARED, Hyperprior
from mgm_bayes.regression.slab import Slab
from mgm_bayes.regression.terms import Kind
from mgm_bayes.support.arrays import Array

FLAT = dist.Normal().mask(False)


class SlabBlocks(dist.Distribution):
    """Independent blocks of coefficients, each under its own `Slab`."""

    support = dist.constraints.real_vector
    pytree_data_fields = ("slab", "block", "size")

    def __init__(self, slab: Slab, block: Array, size: Array) -> None:
        self.slab, self.block, self.size = slab, block, size
        super().__init__(event_shape=block.shape)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        def sample_one(key: Array) -> Array:
            variance_key, sign_key, noise_key = jax.random.split(key, 3)
            std = (
                self.slab.compute_laplace_scale(self.size)
                * dist.Chi2(self.size + 1).sample(variance_key) ** 0.5
            )
            shift = self.slab.compute_shift(self.size) * jax.random.rademacher(
                sign_key, self.size.shape
            )
            noise = jax.random.normal(noise_key, self.event_shape)
            return shift[self.block] + std[self.block] * noise

        keys = jax.random.split(key, int(np.prod(sample_shape)))
        return jax.vmap(sample_one)(keys).reshape(self.shape(sample_shape))

    def log_prob(self, value: Array, intermediates: Any = None) -> Array:
        def compute_log_density(value: Array) -> Array:
            squares = jnp.zeros(self.size.shape).at[self.block].add(value**2)
            return self.slab.compute_log_density(jnp.sqrt(squares + 1e-30), self.size).sum()

        return jnp.vectorize(compute_log_density, signature="(n)->()")(value)


def make_nodewise_model(
    prior: Hyperprior, dispersion: np.ndarray | None = None
) -> Callable[[], None]:
    """A model whose site "weights" is the design's (features, responses) coefficient matrix.

    Each column's log-likelihood is divided by its `dispersion`, which is 1 unless given.
    """
    design = prior.design
    for column in np.flatnonzero(np.isnan(design.table.values).any(0)):
        raise InputError(
            f"Column {design.table.columns[column].name!r} has missing cells, which the NumPyro "
            "model does not impute. Use mgm.fit with its default sampler."
        )
    features = design.compute_features()
    row_weights = np.ones((design.column_count, design.table.row_count))
    row_weights *= design.effective_weights
    row_weights /= 1 if dispersion is None else dispersion[:, None]
    nodes_by_family = defaultdict(list)
    for node, standardizer in enumerate(design.standardizers[: design.node_count]):
        nodes_by_family[standardizer.family].append(node)
    groups = list(map(np.array, nodes_by_family.values()))
    # NumPyro's first runs of a model are not compiled, and would compile each operation alone.
    conditionals = [
        jax.jit(partial(_compute_conditionals, design, nodes, features)) for nodes in groups
    ]

    def model() -> None:
        weights = numpyro.deterministic("weights", _sample_weights(design, prior))
        parameters = numpyro.deterministic("parameters", _sample_parameters(design))
        variance = jnp.ones(design.column_count)
        for index, nodes in enumerate(groups):
            density, conditional_variance = conditionals[index](weights, parameters)
            numpyro.factor(f"conditional_{index}", (row_weights[nodes] * density).sum(0))
            variance = variance.at[nodes].set(conditional_variance)
        numpyro.deterministic("variance", variance)

    return model


def find_blocks(prior: Hyperprior) -> tuple[np.ndarray, np.ndarray]:
    """The term and the node of each block of the sites "slab" and "included"."""
    design = prior.design
    is_possible = (prior.log_odds > -FORCED_LOG_ODDS) & (design.kinds != Kind.INTERCEPT)[:, None]
    term, node = np.nonzero(is_possible[:, : design.node_count])
    return term, node


def _sample_weights(design: Design, prior: Hyperprior) -> Array:
    term, node = find_blocks(prior)
    index = np.full(prior.log_odds.shape, -1)
    index[term, node] = range(len(term))
    block = index[np.ix_(design.feature_terms, design.feature_terms[: design.response_count])]
    entries = np.nonzero(block >= 0)

    shared, scale = _sample_shared_slab(prior), prior.scale[term, node]
    slab = Slab(
        jnp.where(scale == SHARED, shared.scale, scale), jnp.where(scale == SHARED, shared.shape, 0)
    )
    size = 1.0 * design.widths[term] * design.widths[node]
    values = numpyro.sample("slab", SlabBlocks(slab, block[entries], size))
    if (prior.log_odds[term, node] < FORCED_LOG_ODDS).any():
        values *= _sample_indicators(prior, term, node, index)[block[entries]]
    width = design.starts[design.node_count]
    intercept = dist.Normal(0, hyperprior.INTERCEPT_STD).expand([width]).to_event()
    weights = jnp.zeros(block.shape).at[entries].set(values)
    return weights.at[design.intercept_feature, :width].set(numpyro.sample("intercept", intercept))


def _sample_shared_slab(prior: Hyperprior) -> Slab:
    if prior.fixed_scale:
        return Slab(np.asarray(prior.fixed_scale), np.zeros(()))
    scale = numpyro.sample("scale", dist.LogUniform(*prior.scale_range))
    return Slab(scale, numpyro.sample("shape", dist.Uniform(0, hyperprior.MAX_SHAPE)))


def _sample_indicators(
    prior: Hyperprior, term: np.ndarray, node: np.ndarray, index: np.ndarray
) -> Array:
    """The site "included" says whether an edge is there. "form" says which of its terms are."""
    rate_support = dist.Uniform(0, prior.max_rate).expand([len(prior.trial_counts)]).to_event()
    rates, rate = numpyro.sample("inclusion", rate_support), prior.rate[term, node]
    numpyro.factor("sparsity", jax.scipy.stats.beta.logpdf(rates, *prior.rate_shapes).sum())
    probability = jnp.where(rate == FIXED, special.expit(prior.log_odds[term, node]), rates[rate])
    is_spline = (prior.paired_terms[term] >= 0) & (prior.design.kinds[term] == Kind.SPLINE)
    splines, linear_terms = (
        np.flatnonzero(is_spline),
        index[prior.paired_terms[term], node][is_spline],
    )
    edges = numpyro.sample("included", dist.Bernoulli(probability[~is_spline]).to_event())
    included = jnp.zeros(len(term)).at[~is_spline].set(edges)
    if not len(splines):
        return included
    spline_fraction = numpyro.sample("curved", dist.Beta(*hyperprior.SPLINE_FRACTION_SHAPES))
    forms = dist.Categorical(jnp.stack(hyperprior.compute_form_probabilities(spline_fraction)))
    form = numpyro.sample("form", forms.expand([len(splines)]).to_event())
    return (
        included.at[splines]
        .set(included[linear_terms] * (form > 0))
        .at[linear_terms]
        .multiply(form < 2)
    )


def _sample_parameters(design: Design) -> Array:
    table = pad_parameters([standardizer.family for standardizer in design.standardizers])
    free = np.zeros(table.shape, bool)
    for row, node in zip(free, design.table.nodes, strict=False):
        row[: len(node.family.parameters)][node.family.identified] = node.family.has_free_parameters
    if not free.any():
        return jnp.asarray(table)
    learned = numpyro.sample("free", FLAT.expand([free.sum()]).to_event())
    return jnp.asarray(table).at[free].set(learned)


def _compute_conditionals(
    design: Design, nodes: np.ndarray, features: Array, weights: Array, parameters: Array
) -> tuple[Array, Array]:
    """For nodes of one family: each value's log density, and their mean conditional variances."""
    family = design.standardizers[nodes[0]].family
    node_parameters = parameters[nodes, : len(family.parameters)].T[..., None]
    _, basis = pad_standardizers([design.standardizers[node] for node in nodes], family.width)
    offset = np.stack([design.get_offset(node, design.table.log_exposure) for node in nodes], 1)
    responses = design.starts[nodes] + np.arange(family.width)[:, None]
    eta = offset + compute_linear_predictor(basis, weights[:, responses], features)
    density = family.distribution.compute_log_density(
        jnp.asarray(design.table.values.T[nodes]), eta, node_parameters
    )
    variances = jax.vmap(
        lambda axis: family.distribution.compute_variance(eta, node_parameters, axis[..., None])
    )(basis)
    return jnp.where(jnp.isnan(density), -jnp.inf, density), variances.mean((0, 2))
