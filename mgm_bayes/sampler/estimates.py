"""From a block's sums to an estimated probability for every term, in the working set or not.

The estimate is a dense baseline, which follows from the screening alone, plus sparse corrections.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mgm_bayes.sampler.block import Block, ByTerm, ProposalParameters
from mgm_bayes.sampler.kernel.records import (
    EDGE_INCLUDED,
    NORM_SUM,
    OR_RULE_WEIGHT,
    TERM_INCLUDED,
)
from mgm_bayes.sampler.kernel.working_set import compute_selection_probability

MIN_TRACKED_SELECTION = 0.1
"""A term that is selected less often has a probability below 0.01. Its few scans say little, so its
estimate is shrunk towards its screened probability."""


class TermEstimates(NamedTuple):
    """Corrections to the baseline, at flat indices of (nodes, terms). Repeated indices add up."""

    indices: np.ndarray
    term: np.ndarray
    edge: np.ndarray
    """For a paired spline term, this is the edge without its linear term."""
    or_rule_weight: np.ndarray
    norm: np.ndarray
    """The mean norm, counting zeros."""

    @classmethod
    def average(cls, estimates: Sequence[TermEstimates]) -> TermEstimates:
        indices, *values = map(np.concatenate, zip(*estimates, strict=True))
        return cls(indices, *(item / len(estimates) for item in values))


def estimate_terms(block: Block, term_sums: np.ndarray, scan_totals: np.ndarray) -> TermEstimates:
    """`scan_totals` is how many scans each node had."""
    proposal, all_terms = block.proposal, block.working_sets.terms
    positions = np.flatnonzero(all_terms["design_index"] >= 0)
    node, index = all_terms["node"][positions].astype(int), all_terms["design_index"][positions]
    means, selection = (
        term_sums[positions].T / scan_totals[node],
        all_terms["selection_probability"],
    )
    selection, is_new = selection[positions], ~all_terms["was_included"][positions]
    # Whether an excluded term is selected is random, and that noise is subtracted as far as known.
    baseline = proposal.screened_probability[node, index] * (selection < 1)
    control = baseline * (
        is_new * (1 - 1 / selection / proposal.tunings["active_fraction"][node]) - 1
    )
    design_terms = block.problem.design_terms
    paired = design_terms["paired_term"][index]
    is_paired_spline = design_terms["is_spline"][index] & (paired >= 0)
    edge_control = control * (1 - is_paired_spline * proposal.probability[node, paired])
    weight = np.minimum(selection / MIN_TRACKED_SELECTION, 1)
    return TermEstimates(
        node * len(design_terms) + index,
        weight * (means[TERM_INCLUDED] + control),
        weight * (means[EDGE_INCLUDED] + edge_control),
        weight * means[OR_RULE_WEIGHT],
        means[NORM_SUM],
    )


def compute_baseline(proposal: ProposalParameters) -> ByTerm:
    """Return the screened probability of each term that may be left out of a working set."""
    baseline = np.empty_like(proposal.screened_probability)
    step = max((1 << 16) // baseline.shape[1], 1)
    for start in range(0, len(baseline), step):
        nodes = slice(start, start + step)
        tunings = proposal.tunings[nodes, None]
        selection = compute_selection_probability(
            tunings["oversampling"], tunings["exploration"], proposal.probability[nodes]
        )
        np.multiply(proposal.screened_probability[nodes], selection < 1, out=baseline[nodes])
    return baseline


def add_corrections(dense: ByTerm, indices: np.ndarray, corrections: np.ndarray) -> ByTerm:
    np.add.at(dense.reshape(-1), indices, corrections.astype(dense.dtype))
    return dense


def compute_edge_baseline(design_terms: np.ndarray, proposal: ProposalParameters) -> ByTerm:
    """Like `compute_baseline`, but a linear term also counts when only its spline is included."""
    baseline, paired = compute_baseline(proposal), design_terms["paired_term"]
    splines = np.flatnonzero(design_terms["is_spline"] & (paired >= 0))
    linear = paired[splines]
    baseline[:, linear] += baseline[:, splines] * (1 - proposal.probability[:, linear])
    return baseline


def compute_edge_probabilities(
    design_terms: np.ndarray, edge_baseline: ByTerm, estimates: TermEstimates
) -> ByTerm:
    """Return each edge's probability at its linear term, and any other term's own probability."""
    index = estimates.indices % len(design_terms)
    paired = design_terms["paired_term"][index]
    is_paired_spline = design_terms["is_spline"][index] & (paired >= 0)
    edge_indices = estimates.indices + (paired - index) * is_paired_spline
    edges = add_corrections(edge_baseline.copy(), edge_indices, estimates.edge)
    return add_corrections(edges, estimates.indices, estimates.term * is_paired_spline)
