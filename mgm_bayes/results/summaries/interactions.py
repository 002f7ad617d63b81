"""Three-way terms: whether an edge changes with a moderator, and whether any does."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse, special

from mgm_bayes.errors import InputError
from mgm_bayes.regression import weights
from mgm_bayes.regression.hyperprior import SCALES
from mgm_bayes.regression.slab import Slab
from mgm_bayes.regression.terms import Kind
from mgm_bayes.results import draws, evidence
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.score_test import compute_critical_root
from mgm_bayes.table.repeated.panel import Panel

INFORMATIVE = 1 / 3
"""A term that the rows say nothing about has a factor near 1, so an absent one needs less."""


def tabulate_interactions(
    fit: PosteriorNetwork, interval: float, min_weight: float = evidence.MIN_WEIGHT
) -> pd.DataFrame:
    draws.compute_tail_probabilities(interval)
    if not (isinstance(min_weight, Real) and 0 <= min_weight < np.inf):
        raise InputError(f"min_weight is {min_weight!r}; give a number from 0, such as 0.1.")
    posterior, count = fit.posterior, fit.posterior.draws.shape[0]
    triples, ends, signed = _get_triples(fit), _count_estimates(fit), _count_coefficients(fit) == 1
    samples = _collect_triple_draws(fit, triples, signed)
    weight, bounds = samples.sum(0) / (ends * count), np.zeros((2, len(triples)))
    for number in np.unique(ends):
        selected = np.flatnonzero(ends == number)
        columns, quantiles = draws.compute_column_quantiles(
            samples[: number * count, selected], interval
        )
        bounds[:, selected[columns]] = quantiles
    probability, factors = posterior.triple_probability, compute_term_bayes_factors(fit)
    absent = (factors <= INFORMATIVE) & (
        np.log(factors) < _compute_critical_log_factor(fit, min_weight)
    )
    names = (pd.Categorical.from_codes(fit.positions[nodes], fit.labels) for nodes in triples.T)
    table = pd.DataFrame(
        dict(zip(("moderator", "source", "target"), names, strict=True))
        | {"probability": probability, "mcse": posterior.triple_mcse}
        | {"weight": weight, "lower": bounds[0], "upper": bounds[1]}
        | {"sign": weights.classify_signs(weight, signed), "selected": probability > 0.5}
        | {
            "bayes_factor": factors,
            "evidence": evidence.classify_evidence(factors, probability, absent),
            "negligible": absent,
        }
    )
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def _get_triples(fit: PosteriorNetwork) -> np.ndarray:
    return fit.posterior.triples.astype(int).reshape(-1, 3)


def compute_term_bayes_factors(fit: PosteriorNetwork) -> np.ndarray:
    posterior = fit.posterior
    sweeps = posterior.run["chains"] * posterior.run["sweeps"]
    probability, mcse = posterior.triple_probability, posterior.triple_mcse
    return evidence.compute_bayes_factors(
        probability, mcse, _compute_prior_probability(fit), sweeps
    )


def compute_overall_bayes_factor(fit: PosteriorNetwork, moderator: int) -> float:
    """The Bayes factor of "some edge changes with this moderator" against "none does".

    The fit's own prior expects some difference almost surely in a wide table, so no run could
    show more. Here the number that differ is 1, 2, 3, ... with chances ½, ¼, ⅛, ... whatever
    the width: the m terms share a rate that is Beta(1, m), under which none has a chance of ½.
    Each term counts once, with its own factor. A plain Laplace prior has no "none", and gives NaN.
    """
    prior_probability = _compute_prior_probability(fit)
    current = (
        (_get_triples(fit) == moderator).any(1) & (prior_probability > 0) & (prior_probability < 1)
    )
    if fit.negligible or not current.any():
        return np.nan
    factors = compute_term_bayes_factors(fit)[current]
    count, log_odds = len(factors), np.linspace(-10 - np.log(len(factors)), 8, 200)
    # With o the rate's odds, a set of terms has the weight Π (o * factor) beside the empty one's 1.
    log_sets = np.array([np.log1p(np.exp(index) * factors).sum() for index in log_odds])
    log_some = log_sets + np.log(-np.expm1(-log_sets))
    log_prior = np.log(count) + log_odds - (2 * count + 1) * np.logaddexp(0, log_odds)
    total = special.logsumexp(log_some + log_prior) + np.log(2 * (log_odds[1] - log_odds[0]))
    return float(np.exp(min(total, np.log(np.finfo(np.float32).max))))


def _count_estimates(fit: PosteriorNetwork) -> np.ndarray:
    """How many regressions estimate each triple."""
    return _find_responses(fit).sum(1)


def _find_fixed(fit: PosteriorNetwork) -> np.ndarray:
    """Shape (triples, 3): whether a member is a trait or the time, which has no regression."""
    return np.isin(_get_triples(fit), fit.table.fixed_nodes if isinstance(fit.table, Panel) else ())


def _find_responses(fit: PosteriorNetwork) -> np.ndarray:
    """Shape (triples, 3): whether a member is regressed on the product of the other two."""
    is_moderator = np.isin(_get_triples(fit), fit.table.moderators)
    return (is_moderator.sum(1, keepdims=True) > is_moderator) & ~_find_fixed(fit)


def _count_coefficients(fit: PosteriorNetwork) -> np.ndarray:
    """How many coefficients each term has."""
    return fit.design.widths[_get_triples(fit)].prod(1)


def _get_slab(fit: PosteriorNetwork) -> Slab:
    """That of the three-way terms: their own if they have one, and otherwise the edges'."""
    traces = fit.posterior.traces
    if scale := fit.prior.scale or SCALES.get(Kind.PRODUCT):
        return Slab(np.asarray(scale), np.zeros(()))
    return Slab(traces["scale"].mean(), np.asarray(np.mean(traces.get("shape", 0.0))))


def _compute_prior_probability(fit: PosteriorNetwork) -> np.ndarray:
    """A learned rate is taken at its posterior mean, less what the term itself adds to it."""
    triples, given = _get_triples(fit), getattr(fit.prior, "inclusion", None)
    if not len(triples):
        return np.empty(0)
    if fit.negligible:
        return special.gammaincc(
            _count_coefficients(fit),
            fit.negligible / _get_slab(fit).compute_laplace_scale(_count_coefficients(fit)),
        )
    possible = (fit.posterior.prior_probability[triples, np.roll(triples, 1, 1)] > 0).all(1)
    # A fixed moderator's pairs have a prior of zero although its products are allowed. A product
    # that the prior does forbid has a posterior probability of exactly zero.
    possible |= _find_fixed(fit).any(1) & (fit.posterior.triple_probability > 0)
    if isinstance(given, Real):
        return float(given) * possible
    # The shapes of the rate's prior. A `Hyperprior` has them, but cannot be made without the rows.
    a, b, ends = 1.0, fit.design.node_count / 2, _count_estimates(fit) * possible
    result = fit.posterior.triple_probability
    return (a + ends @ result - result) / (a + b + ends.sum() - 1) * possible


def _compute_critical_log_factor(fit: PosteriorNetwork, min_weight: float) -> np.ndarray:
    """The Bayes factor of an estimate that only just rules out `min_weight`, as in `equivalence`.

    A factor rises with the estimate, so a lower one rules it out. This needs no rows: the standard
    error is that of uncorrelated columns, and the factor is Laplace's approximation.
    """
    triples, size, posterior = _get_triples(fit), _count_coefficients(fit), fit.posterior
    if not len(triples):
        return np.empty(0)
    moderator, a, b = triples.T
    summary = fit.table.summary
    observed = 1 - summary.missing_counts / summary.row_count
    rows = (
        (summary.effective_row_count or summary.row_count)
        * observed[triples].prod(1)
        / posterior.dispersion[triples].max(1)
    )
    predictor, response = weights.compute_weight_scales(
        fit.design, fit.estimate.parameters, posterior.variance
    )
    error = 2 / np.sqrt(rows) / (predictor[a] * response[b] + predictor[b] * response[a])
    score = compute_critical_root(rows * (min_weight / predictor[moderator]) ** 2, size)
    density = _get_slab(fit).compute_log_density(error * np.sqrt(score**2 + size), size)
    log_factor = density + size * np.log(np.sqrt(2 * np.pi) * error) + score**2 / 2
    return np.where(score > np.sqrt(size - 1), log_factor, -np.inf)


def _collect_triple_draws(
    fit: PosteriorNetwork, triples: np.ndarray, signed: np.ndarray
) -> sparse.csr_array:
    """Shape (3 * draws, triples): from each regression that has the term, the last node's first."""
    design, posterior, count = fit.design, fit.posterior, fit.posterior.draws.shape[0]
    result = draws.Entries.from_coefficients(design, posterior.draws)
    draw, term, response, value = result.select_entries(design.kinds[result.term] == Kind.PRODUCT)
    a, b = np.array([(*item.columns, 0, 0)[:2] for item in design.terms])[term].T
    as_predictor, as_response = weights.compute_weight_scales(
        design, posterior.parameters, posterior.variance
    )
    value = value * as_predictor[draw, a] * as_predictor[draw, b] * as_response[response]

    def encode_triples(members: np.ndarray) -> np.ndarray:
        return np.sort(members, axis=1) @ design.node_count ** np.arange(3)

    triple = pd.Index(encode_triples(triples)).get_indexer(
        encode_triples(np.column_stack([a, b, response]))
    )
    member = (triples[triple, ::-1] == response[:, None]).argmax(1)
    end = _find_responses(fit)[:, ::-1].cumsum(1)[triple, member] - 1
    return draws.accumulate_entries(value, draw + count * end, triple, 3 * count, signed)
