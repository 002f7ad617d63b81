"""Whether each conditional fits its column: predictive checks and pointwise log-likelihoods."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.families import Distribution, Family
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.predictive.conditionals import Conditionals, build_simulator

REPLICATE_COUNT = 400
COLUMNS = ("column", "statistic", "observed", "replicated", "lower", "upper", "p_value")


def compute_log_likelihood(fit: PosteriorNetwork, columns: Sequence[Hashable] | None) -> np.ndarray:
    names = fit.families if columns is None else columns
    nodes = [fit.get_node_index(name) for name in ([names] if isinstance(names, str) else names)]
    draw_count, rows = fit.posterior.draws.shape[0], len(fit.table.values)
    if not 0 < (size := draw_count * rows * len(nodes)) <= limits.MAX_CELLS:
        raise InputError(
            f"The log-likelihood would have {size:,} values; it must have from 1 to "
            f"{limits.MAX_CELLS:,}. List the columns that you need."
        )
    conditionals = Conditionals(fit, fit.table.values, fit.table.log_exposure, draw_count)
    cells = np.empty((len(nodes), draw_count, rows))
    for node, node_cells in zip(nodes, cells, strict=True):
        node_cells[:] = conditionals.map_rows(node, _compute_log_density)
        node_cells[:, np.isnan(fit.table.values[:, node])] = np.nan
    return np.moveaxis(cells, 0, -1).reshape(fit.posterior.run["chains"], -1, rows, len(nodes))


def _compute_log_density(
    distribution: type[Distribution], eta: np.ndarray, parameters: np.ndarray, x: np.ndarray
) -> np.ndarray:
    return np.asarray(distribution.compute_log_density(x[None], eta, parameters))


def run_predictive_checks(fit: PosteriorNetwork) -> pd.DataFrame:
    conditionals = Conditionals(fit, fit.table.values, fit.table.log_exposure, REPLICATE_COUNT)
    records = [
        row for node in range(fit.design.node_count) for row in _check_node(conditionals, node)
    ]
    return pd.DataFrame(records, columns=COLUMNS)


def _check_node(conditionals: Conditionals, node: int) -> list[tuple]:
    column = conditionals.design.table.nodes[node]
    observed = ~np.isnan(conditionals.values[:, node])
    replicates = conditionals.map_rows(node, build_simulator(node))[:, observed]
    eta = conditionals.map_rows(node, lambda distribution, eta, *_: eta[0].mean(0))[observed]
    samples = np.vstack([conditionals.values[observed, node], replicates])
    return [
        (
            column.name,
            name,
            x[0],
            x[1:].mean(),
            *np.quantile(x[1:], [0.025, 0.975]),
            _compute_p_value(x),
        )
        for name, x in _compute_statistics(column.family, samples, eta).items()
    ]


def _compute_statistics(family: Family, x: np.ndarray, eta: np.ndarray) -> dict[str, np.ndarray]:
    """Compute each statistic over the last axis of `x`, whose first row is the data."""
    statistics = {}
    if family.step:
        values, counts = np.unique(x[0], return_counts=True)
        statistics["share of commonest value"] = (x == values[counts.argmax()]).mean(1)
    if family.is_labelled and family.width > 1:
        return statistics
    centred = x - x.mean(1, keepdims=True)
    std = np.sqrt((centred**2).mean(1))
    scores = centred / np.where(std > 0, std, 1)[:, None]
    if not family.is_labelled:
        skewness = (scores * scores * scores).mean(1)
        statistics |= {"deviation": std, "skewness": skewness}
        statistics |= {"minimum": x.min(1), "maximum": x.max(1)}
    return statistics | {"curvature": scores @ _compute_quadratic_contrast(eta) / x.shape[1]}


def _compute_quadratic_contrast(eta: np.ndarray) -> np.ndarray:
    """Return the standardised part of eta² that is not linear in eta; zeros if there is none."""
    centred = (eta - eta.mean()) / (eta.std() or 1)
    square = centred**2 - (centred**2).mean()
    contrast = square - centred * (centred * square).mean()
    return contrast / contrast.std() if contrast.std() > 1e-6 else np.zeros_like(contrast)


def _compute_p_value(statistic: np.ndarray) -> float:
    """Return a two-sided p-value. The data count as a replicate, so it is never zero."""
    tail = min((statistic >= statistic[0]).mean(), (statistic <= statistic[0]).mean())
    return min(2 * tail, 1.0)
