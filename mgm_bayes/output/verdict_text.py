"""Verdicts as text, in the same words for the summary, the methods, the plots and the report."""

import numpy as np

from mgm_bayes.results.evidence import MIN_WEIGHT
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.support.labels import pluralize

SLIGHT_LABELS = {"present": "present but slight", "inconclusive": "inconclusive, at most slight"}
"""By verdict: the label of a selected edge that is `negligible`."""


def find_fitted_pairs(fit: PosteriorNetwork) -> np.ndarray:
    """(nodes, nodes): the pairs that may have an edge. Dropped columns are not nodes."""
    return fit.posterior.prior_probability > 0


def label_slight_edges(fit: PosteriorNetwork, first: np.ndarray, second: np.ndarray) -> list[str]:
    """For selected pairs of nodes: their label in `SLIGHT_LABELS`, or "" if not negligible."""
    verdicts = fit.classify_pairs((fit.positions[first], fit.positions[second]))[1]
    return [
        SLIGHT_LABELS[verdict] if negligible else ""
        for verdict, negligible in zip(verdicts, fit.find_negligible()[first, second], strict=True)
    ]


def describe_verdicts(fit: PosteriorNetwork) -> str:
    """The counts of verdicts among the selected pairs, and among the other fitted pairs."""
    first, second = np.nonzero(fit.select_unique_pairs(find_fitted_pairs(fit)))
    verdicts = fit.classify_pairs((fit.positions[first], fit.positions[second]))[1]
    selected, present = fit.node_selected[first, second], verdicts == "present"
    selected_count, absent_count = int(selected.sum()), int((verdicts == "absent").sum())
    slight_count = int((present & fit.find_negligible()[first, second]).sum())
    parts = []
    if selected_count:
        parts.append(
            f"{selected_count:,} selected ({present.sum():,} present and "
            f"{selected_count - present.sum():,} inconclusive)"
        )
    if unselected_count := len(first) - selected_count:
        parts.append(
            f"{unselected_count:,} not selected ({absent_count:,} absent and "
            f"{unselected_count - absent_count:,} inconclusive)"
        )
    sentence = f"{pluralize(len(first), 'fitted pair')}: {', and '.join(parts) or 'no verdicts'}."
    if not slight_count:
        return f"Verdicts for {sentence}"
    return (
        f"Verdicts for {sentence} Of the present edges, {slight_count:,} "
        f"{'was' if slight_count == 1 else 'were'} {SLIGHT_LABELS['present']}: the data ruled out "
        f"a weight of {MIN_WEIGHT:g}."
    )
