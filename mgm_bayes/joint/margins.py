"""Calibrate a joint model's univariate parameters so that its margins match those of a table.

Separate regressions, less their weak edges, splines and covariates, do not have the table's
margins as a joint distribution. With the weights held fixed, stochastic approximation on
persistent Gibbs chains solves the moment equations for the other parameters.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from mgm_bayes.families import Family
from mgm_bayes.joint.model import Model
from mgm_bayes.table.columns import Table

WARMUP_UPDATES, AVERAGED_UPDATES = 40, 80
SWEEPS_PER_UPDATE = 3
STEP_SIZE = 0.5
MAX_CHAINS, MIN_CHAINS = 1024, 256
MAX_STATE_SIZE = 250_000
"""Nodes times chains. A wider model gets fewer chains, down to `MIN_CHAINS`."""
MAX_HALVINGS = 6


def compute_moments(table: Table) -> Float[np.ndarray, " moments"]:
    """The weighted mean of every node's `_compute_statistics`, over its observed values."""
    moments = []
    for node, x in zip(table.nodes, table.values.T, strict=False):
        observed = ~np.isnan(x)
        statistics = _compute_statistics(node.family, x[observed])
        moments.append(np.average(statistics, 1, table.effective_weights[observed]))
    return np.concatenate(moments)


def _compute_statistics(family: Family, x: np.ndarray) -> Float[np.ndarray, "moments rows"]:
    """The sufficient statistics of a node's intercept and learned parameters."""
    if not family.has_free_parameters:
        return np.asarray(family.compute_statistic(x))
    if family.values is None:
        return np.stack([x, x**2])
    return 1.0 * (x == family.values[1:, None])


def match_moments(model: Model, declared: Sequence[Family], moments: np.ndarray) -> Model:
    """`model` with the `moments` of `compute_moments`, or unchanged if its chains diverge.

    `declared` has the families before fitting, which say what is learned. A Gaussian node's
    standard deviation only rescales it, so the weights keep their meaning.
    """
    from mgm_bayes.joint.simulation import PersistentChains  # imports JAX

    sizes = [len(_compute_statistics(family, np.full(1, 0.5))) for family in declared]
    targets = np.split(moments, np.cumsum(sizes)[:-1])
    chain_count = int(np.clip(MAX_STATE_SIZE // len(declared), MIN_CHAINS, MAX_CHAINS))
    chains = PersistentChains(model, chain_count)
    # All the intercepts, and then each node's parameters.
    state = np.concatenate([model.intercepts, *(family.parameters for family in model.families)])
    bounds = np.cumsum([len(model.intercepts), *(len(f.parameters) for f in model.families)])[:-1]

    def build_model(state: np.ndarray) -> Model:
        intercepts, *parameters = np.split(state, bounds)
        families = [
            family.with_parameters(current) if family.has_free_parameters else family
            for family, current in zip(declared, parameters, strict=True)
        ]
        return Model(families, intercepts, model.weights, columns=model.columns)

    bounded = any(family.distribution.is_bounded for family in declared)
    total = np.zeros_like(state)
    for update in range(WARMUP_UPDATES + AVERAGED_UPDATES):
        intercepts, *parameters = np.split(state, bounds)
        if (values := chains.advance_chains(intercepts, parameters, SWEEPS_PER_UPDATE)) is None:
            return model
        steps = map(_compute_step, declared, parameters, values, targets, strict=True)
        step = STEP_SIZE * np.concatenate([x for part in zip(*steps, strict=True) for x in part])
        for _ in range(MAX_HALVINGS):
            if not bounded or build_model(state + step).check_normalizable():
                state = state + step
                break
            step /= 2
        total += state * (update >= WARMUP_UPDATES)
    return build_model(total / AVERAGED_UPDATES)


def _compute_step(
    family: Family, parameters: np.ndarray, x: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One node's Newton step from its simulated values `x`: in its intercept and parameters."""
    if family.has_free_parameters and family.values is None:
        # The intercept moves x / sigma, and the parameter is log sigma.
        sigma, std = np.exp(parameters[0]), np.sqrt(target[1] - target[0] ** 2)
        shift = (target[0] / std - x.mean() / x.std()) * sigma / x.std()
        return np.array([shift]), np.log([std / x.std()])
    residuals = target[:, None] - _compute_statistics(family, x)
    # Two pseudo-observations keep the step finite for a level that no chain has.
    covariance = (residuals @ residuals.T + 2 * family.step**2 * np.eye(len(target))) / len(x)
    step = np.linalg.solve(covariance, residuals.mean(1))
    if family.has_free_parameters:
        return np.zeros(1), np.append(0, step)
    return step, np.zeros_like(parameters)
