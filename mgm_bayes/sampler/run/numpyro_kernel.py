"""The default sampler as a NumPyro kernel, for use with `numpyro.infer.MCMC`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.handlers import seed
from numpyro.infer.mcmc import MCMCKernel
from scipy import special

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import FORCED_LOG_ODDS, Hyperprior
from mgm_bayes.regression.numpyro_model import make_nodewise_model
from mgm_bayes.regression.priors import Prior, to_prior
from mgm_bayes.sampler.adaptation import AdaptationStep, Adapter
from mgm_bayes.sampler.chain import IntervalConfig, run_interval
from mgm_bayes.sampler.initialization import find_initial_states
from mgm_bayes.sampler.kernel.hyperparameters import (
    initialize_hyperparameters,
    pack_hyperparameters,
)
from mgm_bayes.sampler.kernel.records import FIRST_RATE, SLAB_SCALE, SLAB_SHAPE, SPLINE_FRACTION
from mgm_bayes.sampler.kernel.sweep import GREEDY, SAMPLE
from mgm_bayes.sampler.problem import build_problem
from mgm_bayes.sampler.run.schedule import GREEDY_SWEEP_COUNT
from mgm_bayes.sampler.state import ChainState, Sample, SparseCoefficients
from mgm_bayes.support.arrays import Array

Sites = dict[str, Any]


class KernelState(NamedTuple):
    i: Any
    z: Sites
    adaptation: Array
    """All that warm-up adapts, in one vector."""
    warmup: Any
    rng_key: jax.Array


class SpikeSlabKernel(MCMCKernel):
    """One step is one sweep of `mgm.fit`'s sampler, on a table with no missing cells.

    Samples hold "weights", the dense (features, responses) matrix of `self.design`, which is
    zero where a term is excluded; the laws' "parameters"; and the prior's "inclusion" rates,
    "scale", "shape" and share of "curved" edges. `init_params` may give any of these. Links are
    linear unless `curves` is true, so that a column has one row of "weights" per statistic.
    """

    sample_field = "z"

    def __init__(
        self,
        table: Any,
        families: Any = None,
        prior: Prior | str | None = None,
        *,
        curves: bool = False,
        **roles: Any,
    ) -> None:
        design = Design(prepare(table, families, **roles))
        self.design = (curves and design.with_splines()) or design
        self._prior = Hyperprior(self.design, to_prior(prior))
        make_nodewise_model(self._prior)  # raises if a value is missing
        self._problem = build_problem(self._prior)
        self._adapter, centre = (
            Adapter(self._problem),
            initialize_hyperparameters(self._prior, None),
        )
        states, adaptation = find_initial_states(self._adapter, centre, np.random.default_rng(0))
        self._initial_state = states[0]
        self._initial_adaptation = states[0].expansion_points, adaptation

    @property
    def model(self) -> Callable[[], None]:
        """Seeded, since the samples fix the weights but not the sites that they are made from."""
        return seed(make_nodewise_model(self._prior), 0)

    def init(
        self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> KernelState:
        def draw_sites(rng: np.random.Generator) -> Sites:
            hyperparameters = initialize_hyperparameters(self._prior, rng)
            return self._to_sites(self._initial_state._replace(hyperparameters=hyperparameters))

        def initialize_chain(key: jax.Array, overrides: Mapping[str, Array]) -> KernelState:
            template = jax.tree.map(_to_floats, draw_sites(np.random.default_rng(0)))
            key, sites = _call_on_host(draw_sites, template, key)
            for name in overrides.keys() - sites.keys():
                raise InputError(f"There is no site {name!r}. {suggest_name(name, sites)}")
            sites |= {
                name: jnp.broadcast_to(_to_floats(value), sites[name].shape)
                for name, value in overrides.items()
            }
            adaptation = _to_floats(_pack_tree(self._initial_adaptation))
            return KernelState(0, sites, adaptation, num_warmup, key)

        return jax.jit(_map_chains(initialize_chain, rng_key))(rng_key, init_params or {})

    def sample(self, state: KernelState, model_args: Any, model_kwargs: Any) -> KernelState:
        def advance_chain(state: KernelState) -> KernelState:
            # Every random number follows from `rng_key`, which `MCMC.run` replaces after a warm-up.
            arrays, counters = (state.z, state.adaptation), jnp.int32([state.i, state.warmup])
            key, arrays = _call_on_host(self._run_sweep, arrays, state.rng_key, counters, *arrays)
            return KernelState(state.i + 1, arrays[0], arrays[1], state.warmup, key)

        return _map_chains(advance_chain, state.rng_key)(state)

    def _run_sweep(
        self, rng: np.random.Generator, counters: np.ndarray, z: Sites, packed: np.ndarray
    ) -> tuple[Sites, np.ndarray]:
        sweep, warmup = counters.tolist()
        expansion_points, adaptation = _unpack_tree(packed, self._initial_adaptation)
        weight, is_greedy = (
            (sweep < warmup) / (1 + sweep / 4),
            sweep < min(warmup, GREEDY_SWEEP_COUNT),
        )
        scan_counts = np.ones(self.design.node_count, int)
        config = IntervalConfig(1, scan_counts, GREEDY if is_greedy else SAMPLE, weight)
        state, proposal = (
            self._from_sites(z, expansion_points),
            self._adapter.make_proposal(adaptation),
        )
        result = run_interval(self._problem, proposal, state, config, rng)
        if weight:
            step = AdaptationStep(weight, 0, estimates_dispersion=not is_greedy)
            adaptation = self._adapter.update(adaptation, [result], step)
            packed = _pack_tree((result.state.expansion_points, adaptation))
        return self._to_sites(result.state), packed

    def _to_sites(self, state: ChainState) -> Sites:
        design, hyperparameters = self.design, state.hyperparameters
        weights = state.sample.coefficients.to_dense(
            np.arange(design.response_count), design.feature_count
        ).T
        parameters = pad_parameters([standardizer.family for standardizer in design.standardizers])
        by_node = self._problem.to_parameters(state.sample.free_parameters)
        parameters[: design.node_count, : by_node.shape[1]] = by_node
        return {
            "weights": weights,
            "parameters": parameters,
            "inclusion": special.expit(hyperparameters[FIRST_RATE:-1]),
            "curved": hyperparameters[SPLINE_FRACTION],
            "scale": hyperparameters[SLAB_SCALE],
            "shape": hyperparameters[SLAB_SHAPE],
        }

    def _from_sites(self, z: Sites, expansion_points: np.ndarray) -> ChainState:
        design, problem = self.design, self._problem
        is_possible = problem.log_odds[:, design.feature_terms] > -FORCED_LOG_ODDS
        response_nodes = design.feature_terms[: design.starts[design.node_count]]
        weights = z["weights"].T[: len(response_nodes)] * is_possible[response_nodes]
        free_parameters = problem.to_free_parameters(z["parameters"][: design.node_count])
        rate_log_odds = special.logit(z["inclusion"].astype(float))
        return self._initial_state._replace(
            sample=Sample(SparseCoefficients.from_dense(weights), free_parameters),
            hyperparameters=pack_hyperparameters(
                z["scale"], z["shape"], z["curved"], rate_log_odds
            ),
            expansion_points=expansion_points,
        )


def _to_floats(value: Any) -> jax.Array:
    """At the caller's precision."""
    return jnp.asarray(value, float)


def _view_numbers(array: np.ndarray) -> np.ndarray:
    """Flatten an array of numbers, or of records whose fields are all doubles."""
    return (array.view(float) if array.dtype.names else array).ravel()


def _pack_tree(tree: Any) -> np.ndarray:
    return np.concatenate([*map(_view_numbers, jax.tree.leaves(tree))], dtype=float)


def _unpack_tree(vector: np.ndarray, template: Any) -> Any:
    tree, start = jax.tree.map(np.ndarray.copy, template), 0
    for numbers in map(_view_numbers, jax.tree.leaves(tree)):
        numbers[:], start = vector[start : start + len(numbers)], start + len(numbers)
    return tree


def _call_on_host(
    function: Any, template: Any, key: jax.Array, *arguments: Any
) -> tuple[jax.Array, Any]:
    """Call NumPy code with a fresh generator, from inside a traced function.

    Doubles cross as pairs of words. The callback may run on a thread where `jax.enable_x64` is
    not in force, which would round them.
    """
    key, subkey = jax.random.split(key)
    arguments = jax.random.bits(subkey, (2,), jnp.uint32), *arguments
    argument_dtypes, result_dtypes = jax.tree.map(lambda x: x.dtype, (arguments, template))

    def call_function(*words: Any) -> Any:
        entropy, *values = jax.tree.map(_from_words, jax.device_get(words), argument_dtypes)
        result = function(np.random.default_rng(entropy), *values)
        return jax.tree.map(_to_words, jax.tree.map(np.asarray, result, result_dtypes))

    template, arguments = jax.tree.map(_to_words, (template, arguments))
    result = jax.pure_callback(call_function, template, *arguments, vmap_method="sequential")
    return key, jax.tree.map(_from_words, result, result_dtypes)


def _to_words(x: Array) -> Array:
    return x[..., None].view(np.uint32) if x.dtype == np.float64 else x


def _from_words(x: Array, dtype: np.dtype) -> Array:
    return x.view(dtype)[..., 0] if dtype == np.float64 else x


def _map_chains(function: Any, key: Any) -> Any:
    """NumPyro's vectorised chains pass a batch of keys."""
    return jax.vmap(function) if jax.random.key_data(key).ndim > 1 else function
