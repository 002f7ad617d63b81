"""How far each column is from the stopping rule, for its probabilities and its selected weights."""

import numpy as np
from jaxtyping import Float
from scipy import special

from mgm_bayes.regression.design import Design
from mgm_bayes.sampler.run.accumulator import PosteriorAccumulator, compute_batch_means_error
from mgm_bayes.sampler.run.aggregation import EdgeAggregator

MIN_EFFECTIVE_DRAWS = 15
"""Of each chain for a selected edge's weight, at the default tolerance or a finer one."""
DEFAULT_TOLERANCE = 0.02
DRAW_BATCH_COUNT = 24
"""With fewer, some of a wide table's thousands of weights would always look slow by chance."""

type ByColumn = Float[np.ndarray, " columns"]


def compute_sample_size_ratio(
    aggregator: EdgeAggregator, accumulator: PosteriorAccumulator, tolerance: float
) -> ByColumn:
    """Return the required over the actual sample size. It is at most one where the rule is met."""
    for_probabilities = (_find_max_errors(aggregator, accumulator) / tolerance) ** 2
    return np.maximum(for_probabilities, _compute_weight_ratio(aggregator, accumulator, tolerance))


def _find_max_errors(aggregator: EdgeAggregator, accumulator: PosteriorAccumulator) -> ByColumn:
    """Return the largest Monte Carlo error of a probability for which each column is the cause."""
    design, errors = aggregator.design, np.zeros(aggregator.design.column_count)
    pairs, triples = aggregator.unpack(accumulator.compute_mcse(), np.float32)
    if accumulator.between_chain_variance.ndim and design.pairs.two_estimate_mask.any():
        # A regression is not the cause where the chains disagree far more about the other one.
        variance = (
            accumulator.between_chain_variance[: design.node_count, : design.node_count] + 1e-3
        )
        pairs *= (3 * variance >= variance.T) | ~design.pairs.two_estimate_mask
    errors[: design.node_count] = pairs.max(0)
    np.maximum.at(errors, aggregator.triples, triples[:, None])
    return errors


def _compute_weight_ratio(
    aggregator: EdgeAggregator, accumulator: PosteriorAccumulator, tolerance: float
) -> ByColumn:
    design, ratio = aggregator.design, np.zeros(aggregator.design.column_count)
    is_selected = aggregator.unpack(accumulator.compute_probability() > 0.5, bool)[0]
    if not is_selected.any():
        return ratio
    sources, responses = np.nonzero(is_selected)
    index = np.full((design.node_count + 1, design.column_count), len(sources), np.int32)
    index[sources, responses] = range(len(sources))
    norms = _compute_norms(design, accumulator, index, len(sources))
    has_opposite = design.pairs.has_two_estimates(sources, responses)
    opposite = np.where(has_opposite, index[responses, sources], np.arange(len(sources)))
    edge_norms = norms + norms[..., opposite]
    variance = edge_norms.var((0, 1)) + 1e-12
    edge_error, error = _compute_mean_error(edge_norms), _compute_mean_error(norms)
    required = MIN_EFFECTIVE_DRAWS * min(DEFAULT_TOLERANCE / tolerance, 1) ** 2
    if accumulator.thinning > 1:  # a dense table may keep too few draws to show more
        required = min(required, len(norms) / 3)
    is_cause = 2 * error >= error[opposite]
    required *= len(accumulator.draws)
    np.maximum.at(ratio, responses, is_cause * required * edge_error**2 / variance)
    return ratio


def _compute_mean_error(draws: Float[np.ndarray, "draws chains quantities"]) -> np.ndarray:
    """From short batches, and from the chains' disagreement beyond what chance would give."""
    _, chain_count, quantity_count = draws.shape
    pieces = np.array_split(draws, min(DRAW_BATCH_COUNT, len(draws)))
    batches = np.stack([chunk.mean(0) for chunk in pieces])
    squared_error = compute_batch_means_error(batches) ** 2
    if chain_count == 1:
        return np.sqrt(squared_error)
    quantile = special.chdtri(chain_count - 1, 0.1 / quantity_count) / (chain_count - 1)
    excess = batches.mean(0).var(0, ddof=1) - quantile * batches.var(0).mean(0) / len(batches)
    return np.sqrt(squared_error + excess.clip(0) / chain_count)


def _compute_norms(
    design: Design, accumulator: PosteriorAccumulator, index: np.ndarray, count: int
) -> Float[np.ndarray, "draws chains estimates"]:
    """Of an edge's terms in one regression. `index` numbers those by source and response."""
    source, by_chain = design.term_nodes[design.feature_terms], []
    for draws in accumulator.draws:
        indices, values, _ = zip(*draws, strict=True)
        feature, response = np.divmod(np.concatenate(indices), design.response_count)
        bins = np.repeat(np.arange(len(draws)) * (count + 1), [*map(len, indices)])
        bins += index[source[feature], design.feature_terms[response]]
        squares = np.bincount(bins, np.concatenate(values) ** 2, len(draws) * (count + 1))
        by_chain.append(np.sqrt(squares.reshape(len(draws), -1)[:, :count], dtype=np.float32))
    return np.stack(by_chain, 1)
