"""Which verdicts depend on the prior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.regression.priors import Laplace, Prior, to_prior
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.refitting import refit_posterior


def build_alternative_priors(fit: PosteriorNetwork) -> dict[str, Prior]:
    """Priors on either side of the fitted one. Probabilities set for single edges are kept."""
    prior, traces = fit.prior, fit.posterior.traces
    scale = prior.scale or float(traces["scale"].mean())
    priors: dict[str, Prior] = {
        "narrow": replace(prior, scale=max(scale / 2, 1e-6)),
        "wide": replace(prior, scale=min(scale * 2, 1e6)),
    }
    if isinstance(prior, Laplace):
        return priors
    probability = fit.posterior.prior_probability
    free = probability[(probability > 0) & (probability < 1)]
    odds = float(free.mean() / (1 - free.mean())) if free.size else 1.0
    for name, changed in (("sparse", odds / 3), ("dense", odds * 3)):
        priors[name] = replace(prior, inclusion=changed / (1 + changed))
    return priors


def compare_priors(
    fit: PosteriorNetwork,
    priors: Mapping[str, Any] | Sequence[Any] | None,
    settings: dict[str, Any],
) -> pd.DataFrame:
    named = build_alternative_priors(fit) if priors is None else _name_priors(priors)
    pairs = fit.rank_pairs()
    fits = {"fitted": _classify_pairs(fit, pairs)}
    converged = {"fitted": fit.posterior.run["converged"]}
    for name, prior in named.items():
        other = refit_posterior(fit, fit.table, prior, settings)
        fits[name], converged[name] = (
            _classify_pairs(other, pairs),
            other.posterior.run["converged"],
        )
    common = fit.build_pair_columns(*pairs)
    table = {"source": common["source"], "target": common["target"]}
    table |= {f"probability_{name}": probability for name, (probability, _) in fits.items()}
    table |= {f"evidence_{name}": verdict for name, (_, verdict) in fits.items()}
    probabilities = np.array([probability for probability, _ in fits.values()])
    table["spread"] = np.ptp(probabilities, axis=0)
    table["selection_changes"] = (probabilities > 0.5).any(0) & ~(probabilities > 0.5).all(0)
    table["evidence_changes"] = np.ptp([verdict.codes for _, verdict in fits.values()], axis=0) > 0
    frame = pd.DataFrame(table).sort_values("spread", ascending=False, ignore_index=True)
    described = {name: prior.describe() for name, prior in ({"fitted": fit.prior} | named).items()}
    frame.attrs = {"priors": described, "converged": converged}
    return frame


def _name_priors(priors: Mapping[str, Any] | Sequence[Any]) -> dict[str, Prior]:
    if isinstance(priors, str | Prior):
        priors = [priors]
    pairs = priors.items() if isinstance(priors, Mapping) else enumerate(priors, 1)
    named = {str(name): to_prior(prior) for name, prior in pairs}
    if not named or "fitted" in named:
        raise InputError("Give at least one prior to compare, and name none of them 'fitted'.")
    return named


def _classify_pairs(
    fit: PosteriorNetwork, pairs: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, pd.Categorical]:
    return fit.select_pairs(fit.node_support, pairs), fit.classify_pairs(pairs)[1]
