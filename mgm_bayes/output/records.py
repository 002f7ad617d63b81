"""Each part of a result as JSON values and numeric arrays, and back."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from mgm_bayes.lasso.path import Path
from mgm_bayes.lasso.settings import LassoSettings
from mgm_bayes.lasso.solution import Solution
from mgm_bayes.regression.design import Design, Standardizer
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.priors import Laplace, Prior, SpikeSlab
from mgm_bayes.regression.repeated.designs import PanelDesign, RandomSlopeCorrection
from mgm_bayes.regression.splines import Spline
from mgm_bayes.results.lasso_network import LassoNetwork
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.support.saved_keys import KeyMap, export_fields, import_fields
from mgm_bayes.table.columns import Table
from mgm_bayes.table.repeated.panel import Panel

Meta = dict[str, Any]
Arrays = dict[str, np.ndarray]
Record = tuple[Meta, Arrays]

SPARSE_FIELDS = ("data", "indices", "indptr")
# Each map goes from a saved key, which never changes, to a field name, which may.
STANDARDIZER_KEYS = {"centre": "centre", "basis": "basis", "natural": "natural"}
SPLINE_KEYS = {"knots": "knots", "mixing": "coefficients"}
POSTERIOR_KEYS = {
    "probability": "probability",
    "mcse": "mcse",
    "prior_probability": "prior_probability",
    "curved": "curved",
    "mean": "mean",
    "variance": "variance",
    "dispersion": "dispersion",
    "parameters": "parameters",
    "triples": "triples",
    "triple_probability": "triple_probability",
    "triple_mcse": "triple_mcse",
}
SOLUTION_KEYS = {
    "residual": "residual",
    "parameters": "parameters",
    "variance": "variance",
    "loss": "loss",
}
LASSO_SETTINGS_KEYS = {
    "method": "method",
    "rule": "rule",
    "seed": "seed",
    "ratios": "ratios",
    "subsamples": "subsamples",
    "instability": "instability",
    "chance": "chance",
    "gamma": "gamma",
    "folds": "folds",
    "tolerance": "tolerance",
    "max_iterations": "max_iterations",
}
PRIORS: dict[str, tuple[type[Prior], KeyMap]] = {
    "SpikeSlab": (SpikeSlab, {"inclusion": "inclusion", "scale": "scale", "edges": "edges"}),
    "Laplace": (Laplace, {"scale": "scale", "negligible": "negligible", "sampler": "sampler"}),
}


def write_design(design: Design) -> Record:
    """The standardizers are saved, since equally frequent levels have no unique principal axes."""
    arrays = _join_fields(design.standardizers, STANDARDIZER_KEYS)
    arrays |= _join_fields(design.splines.values(), SPLINE_KEYS)
    meta: Meta = {
        "splines": [(index, *spline.coefficients.shape) for index, spline in design.splines.items()]
    }
    if isinstance(design, PanelDesign):
        meta |= {"lag": design.lag, "inflation": design.variation.common}
        meta["terms_version"] = design.terms_version
        arrays["variation"] = design.variation.scales
    return meta, arrays


def read_design(table: Table, meta: Meta, arrays: Arrays) -> Design:
    widths = [column.family.width for column in table.columns]
    standardizers = map(
        Standardizer,
        [column.family for column in table.columns],
        _split_arrays(arrays["centre"], [(width,) for width in widths]),
        _split_arrays(arrays["basis"], [(width, width) for width in widths]),
        _split_arrays(arrays["natural"], [(width,) for width in widths]),
        strict=True,
    )
    knots = _split_arrays(arrays["knots"], [(powers - 2,) for _, _, powers in meta["splines"]])
    coefficients = _split_arrays(arrays["mixing"], [shape for _, *shape in meta["splines"]])
    spline_columns = [column for column, *_ in meta["splines"]]
    splines = dict(zip(spline_columns, map(Spline, knots, coefficients, strict=True), strict=True))
    if not isinstance(table, Panel):
        return Design(table, splines, list(standardizers))
    variation = RandomSlopeCorrection(meta["inflation"], arrays["variation"])
    version = meta.get("terms_version", 1)  # release 0.2 did not save it
    return PanelDesign(
        table, splines, list(standardizers), meta["lag"], variation, terms_version=version
    )


def write_posterior(fit: PosteriorNetwork) -> Record:
    posterior = fit.posterior
    prior_name = next(name for name, (kind, _) in PRIORS.items() if isinstance(fit.prior, kind))
    meta = {
        "prior": prior_name,
        "settings": _write_prior(prior_name, fit.prior, fit.table),
        "average_slope_signs": True,
        "run": posterior.run,
        "traces": list(posterior.traces),
    }
    arrays = export_fields(posterior, POSTERIOR_KEYS)
    arrays |= _write_sparse("draws", posterior.draws) | {"largest_weight": fit.largest_weight}
    arrays |= {f"trace_{index}": trace for index, trace in enumerate(posterior.traces.values())}
    return meta, {name: np.asarray(array) for name, array in arrays.items()}


def read_posterior(design: Design, meta: Meta, arrays: Arrays) -> PosteriorNetwork:
    draws = _read_sparse("draws", arrays, arrays["mean"].size)
    traces = {name: arrays[f"trace_{index}"] for index, name in enumerate(meta["traces"])}
    dense = import_fields(arrays, POSTERIOR_KEYS)
    # Releases 0.1 and 0.2 derived the signs of curved edges by another rule.
    run = meta["run"] if meta.get("average_slope_signs") else meta["run"] | {"legacy_signs": True}
    posterior = Posterior(**dense, draws=draws, traces=traces, run=run)
    fit = PosteriorNetwork(
        design, _read_prior(meta["prior"], meta["settings"], design.table), posterior
    )
    if "largest_weight" in arrays:
        fit.largest_weight = arrays["largest_weight"]
    return fit


def write_lasso(fit: LassoNetwork) -> Record:
    path = fit.path
    arrays = export_fields(path.solution, SOLUTION_KEYS) | path.criteria
    arrays |= {"penalties": path.penalties}
    arrays |= _write_sparse("coefficients", path.solution.coefficients)
    if path.selection_frequencies is not None:
        arrays |= _write_sparse("shares", path.selection_frequencies)
    if path.unconverged_counts is not None:
        arrays["stalled"] = path.unconverged_counts
    settings = export_fields(path.settings, LASSO_SETTINGS_KEYS)
    meta = {"settings": settings, "criteria": list(path.criteria)}
    return meta | {"position": fit.position, "chosen": fit.chosen}, arrays


def read_lasso(design: Design, meta: Meta, arrays: Arrays) -> LassoNetwork:
    coefficients = _read_sparse(
        "coefficients", arrays, design.feature_count * design.response_count
    )
    path = Path(
        design,
        LassoSettings(**import_fields(meta["settings"], LASSO_SETTINGS_KEYS)),
        arrays["penalties"],
        Solution(coefficients, **import_fields(arrays, SOLUTION_KEYS)),
        {name: arrays[name] for name in meta["criteria"]},
        _read_sparse("shares", arrays, design.node_count**2) if "shares_data" in arrays else None,
        arrays.get("stalled"),
    )
    return LassoNetwork(path, meta["position"], meta["chosen"])


def upgrade_version_1(table: Table, groups: dict[str, Record]) -> None:
    """Format 1 had no splines and no dispersion, and its slab was always the Laplace one."""
    meta, arrays = groups["design"]
    meta["splines"] = []
    arrays |= dict.fromkeys(SPLINE_KEYS, np.empty(0))
    meta, arrays = groups["result"]
    if "prior" in meta:
        arrays["curved"] = np.zeros_like(arrays["probability"])
        arrays["dispersion"] = np.ones_like(arrays["variance"])
        prior = _read_prior(meta["prior"], dict(meta["settings"]), table)
        meta["run"]["prior"] = prior.describe().replace("learned scale and shape", "learned scale")


def _join_fields(instances: Collection[Any], key_map: KeyMap) -> Arrays:
    """Flatten each field of all the instances into one array."""
    return {
        key: np.concatenate([np.empty(0), *(np.ravel(getattr(x, field)) for x in instances)])
        for key, field in key_map.items()
    }


def _split_arrays(flat: np.ndarray, shapes: list[Any]) -> list[np.ndarray]:
    pieces = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes], dtype=int))
    return [chunk.reshape(shape) for chunk, shape in zip(pieces, shapes, strict=False)]


def _write_sparse(name: str, matrix: sparse.csr_array) -> Arrays:
    return {f"{name}_{part}": getattr(matrix, part) for part in SPARSE_FIELDS}


def _read_sparse(name: str, arrays: Arrays, column_count: int) -> sparse.csr_array:
    parts = tuple(arrays[f"{name}_{part}"] for part in SPARSE_FIELDS)
    matrix = sparse.csr_array(parts, shape=(len(parts[-1]) - 1, column_count))
    matrix.check_format()  # indices from a damaged file must not be followed
    return matrix


def _write_prior(prior_name: str, prior: Prior, table: Table) -> dict[str, Any]:
    """Mappings become lists. Columns become positions, since a name may be any label."""
    settings = export_fields(prior, PRIORS[prior_name][1])
    position = {name: index for index, name in enumerate(table.names)}
    if (edges := settings.get("edges")) is not None:
        settings["edges"] = [(position[a], position[b], value) for (a, b), value in edges.items()]
    if isinstance(rates := settings.get("inclusion"), Mapping):
        settings["inclusion"] = [(str(a), str(b), value) for (a, b), value in rates.items()]
    return settings


def _read_prior(kind: str, settings: dict[str, Any], table: Table) -> Prior:
    if (edges := settings.get("edges")) is not None:
        settings["edges"] = {(table.names[a], table.names[b]): value for a, b, value in edges}
    if isinstance(rates := settings.get("inclusion"), list):
        settings["inclusion"] = {(a, b): value for a, b, value in rates}
    prior_class, key_map = PRIORS[kind]
    return prior_class(**import_fields(settings, key_map))
