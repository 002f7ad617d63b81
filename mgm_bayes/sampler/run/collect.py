"""From the chains' results to the design's indices, and finally to a `Posterior`."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse, special

from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.regression.design import MAX_SPLINE_COEFFICIENTS, Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.sampler import estimates
from mgm_bayes.sampler.block import ProposalParameters
from mgm_bayes.sampler.chain import IntervalResult
from mgm_bayes.sampler.kernel.records import FIRST_RATE
from mgm_bayes.sampler.problem import Problem
from mgm_bayes.sampler.run.accumulator import Draw, IntervalSummary, Means, PosteriorAccumulator
from mgm_bayes.sampler.run.aggregation import EdgeAggregator
from mgm_bayes.sampler.state import Sample

TRACE_NAMES = ("edges", "scale", "shape", "curved")
"""The first columns of an interval's traces, which are saved keys. The learned rates follow."""


class Collector:
    def __init__(self, design: Design, problem: Problem) -> None:
        self.design, self.problem, self.aggregator = design, problem, EdgeAggregator(design)
        self.parameters = pad_parameters(
            [standardizer.family for standardizer in design.standardizers]
        )

    def summarize_intervals(
        self,
        results: Sequence[IntervalResult],
        proposal: ProposalParameters,
        variance: np.ndarray,
        kept_sweeps: range,
    ) -> Iterator[IntervalSummary]:
        """One chain at a time, as each takes several numbers for every pair."""
        design, terms = self.design, self.problem.design_terms
        baseline = estimates.compute_edge_baseline(terms, proposal)
        # A table too large for splines cannot spare the memory for each regression's probability.
        keeps_nodewise = design.feature_count * design.response_count <= MAX_SPLINE_COEFFICIENTS
        for result in results:
            edges = estimates.compute_edge_probabilities(terms, baseline, result.estimates)
            probability, or_rule_weight = self._to_columns(edges, 0).T, None
            if design.spline_terms:
                indices, weights = result.estimates.indices, result.estimates.or_rule_weight
                dense = estimates.add_corrections(np.zeros_like(edges), indices, weights)
                or_rule_weight = self._to_columns(dense, 0).T
            responses, features = np.divmod(result.mean.indices, design.feature_count)
            mean = sparse.coo_array(
                (result.mean.values.astype(np.float32), (features, responses)),
                shape=(design.feature_count, design.response_count),
            )
            trace, nodewise = result.trace, probability if keeps_nodewise else np.zeros(())
            edge_count = trace[:, -1:] / (1 + design.pairs.two_estimate_mask.all())
            yield IntervalSummary(
                self.aggregator.pack(probability, or_rule_weight),
                Means(mean, self.to_column_values(variance), nodewise),
                np.hstack(
                    [edge_count, trace[:, :FIRST_RATE], special.expit(trace[:, FIRST_RATE:-1])]
                ),
                self.make_draws([result.samples[sweep] for sweep in kept_sweeps]),
            )

    def _to_columns(self, by_node: np.ndarray, default: float | np.ndarray) -> np.ndarray:
        """Insert `default` for the covariates that have no regression."""
        if len(by_node) == self.design.column_count:
            return by_node
        by_column = np.full((self.design.column_count, *by_node.shape[1:]), default, by_node.dtype)
        by_column[self.problem.columns] = by_node
        return by_column

    def to_column_values(self, by_node: np.ndarray) -> np.ndarray:
        return self._to_columns(np.array(by_node, float), 1)

    def make_draws(self, samples: Sequence[Sample]) -> list[Draw]:
        if not samples:
            return []
        by_node = self.problem.to_parameters(np.stack([item.free_parameters for item in samples]))
        parameters = np.tile(self.parameters.astype(np.float32), (len(samples), 1, 1))
        parameters[:, self.problem.columns, : by_node.shape[2]] = by_node
        indices, values = zip(*(sample.coefficients for sample in samples), strict=True)
        responses, features = np.divmod(np.concatenate(indices), self.design.feature_count)
        flat = (features * self.design.response_count + responses).astype(np.int32)
        bounds, singles = (
            np.cumsum([0, *map(len, indices)]),
            np.concatenate(values, dtype=np.float32),
        )
        return [
            Draw(flat[start:stop].copy(), singles[start:stop].copy(), current.copy())
            for start, stop, current in zip(bounds, bounds[1:], parameters, strict=False)
        ]


def build_posterior(
    prior: Hyperprior,
    aggregator: EdgeAggregator,
    accumulator: PosteriorAccumulator,
    dispersion: np.ndarray,
    run: dict,
) -> Posterior:
    count = accumulator.interval_count * len(accumulator.draws)
    means = Means(*(total / count for total in accumulator.sums))
    packed_errors, packed = accumulator.compute_mcse(), accumulator.compute_probability()
    by_quantity = np.concatenate(accumulator.traces, 1).transpose(2, 0, 1)
    draws = [draw for chain in accumulator.draws for draw in chain]
    del accumulator  # a wide table's matrices need its memory
    probability, triple_probability = aggregator.unpack(packed)
    mcse, triple_mcse = aggregator.unpack(packed_errors)
    del packed_errors, packed
    traces, rates = (
        dict(zip(TRACE_NAMES, by_quantity, strict=False)),
        by_quantity[len(TRACE_NAMES) :],
    )
    if prior.fixed_scale is not None:
        del traces["scale"], traces["shape"]
    if not prior.design.spline_terms:
        del traces["curved"]
    if (trials := prior.trial_counts[: prior.pair_rate_count]).any():
        traces["inclusion"] = np.average(rates[: prior.pair_rate_count], 0, trials)
    indices, values, parameters = zip(*draws, strict=True)
    matrix = sparse.csr_array(
        (np.concatenate(values), np.concatenate(indices), np.cumsum([0, *map(len, indices)])),
        shape=(len(draws), means.coefficients.size),
    )
    matrix.sort_indices()
    prior_probability = prior.compute_edge_probability(rates.mean((1, 2)))
    if not prior.negligible:  # a required edge's estimate has the noise of the control variates
        probability[prior_probability == 1], mcse[prior_probability == 1] = 1, 0
    return Posterior(
        probability=probability,
        mcse=mcse,
        prior_probability=prior_probability,
        curved=aggregator.compute_spline_probability(probability, means.nodewise_probability),
        triples=aggregator.triples,
        triple_probability=triple_probability,
        triple_mcse=triple_mcse,
        mean=means.coefficients,
        variance=means.variance,
        dispersion=dispersion,
        draws=matrix,
        parameters=np.stack(parameters),
        traces=traces,
        run=run | {"meaning": prior.meaning, "prior": prior.description},
    )
