"""The entry point of the lasso: a table in, a sparse graph out."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from mgm_bayes.api.fit import LassoFit, get_network
from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.lasso.estimation import estimate_path
from mgm_bayes.lasso.penalties import (
    ByFamily,
    build_ratio_matrix,
    to_penalty_path,
    to_ratios,
)
from mgm_bayes.lasso.settings import METHODS, LassoSettings
from mgm_bayes.pipeline import prepare_table
from mgm_bayes.regression.design import Design
from mgm_bayes.support.jax_cache import use_compilation_cache
from mgm_bayes.table.roles import ModelOptions
from mgm_bayes.table.row_index import renumber_file_rows


def fit_lasso(
    table: Any,
    families: Any = None,
    penalty: str | float | Iterable[float] | ByFamily = "stars",
    *,
    rule: str = "and",
    seed: int = 0,
    covariates: Iterable[Hashable] = (),
    exposure: Hashable | None = None,
    ignore: Iterable[Hashable] = (),
    missing: Any = None,
    transpose: bool | None = None,
    subject: Any = None,
    time: Any = None,
    composition: Any = None,
    hidden: int | str = 0,
    weights: Hashable | None = None,
    read_options: Mapping[str, Any] | None = None,
    penalties: Iterable[float] | None = None,
    ratios: ByFamily | None = None,
    subsamples: int = 20,
    instability: float = 0.05,
    chance: float | None = 0.2,
    gamma: float = 0.25,
    folds: int = 10,
    tolerance: float = 1e-5,
    max_iterations: int = 5000,
) -> LassoFit:
    """Estimate a sparse graph by the lasso. The table and its options are those of `fit`.

    A penalty is on the scale of a correlation: an edge enters an empty graph when the absolute
    correlation of its two statistics exceeds it.

    Parameters
    ----------
    subject, time
        The lasso has neither. False silences its warning of repeated measures.
    penalty
        "stars", "ebic" or "cv" to choose one; a number; several numbers, of which the
        result shows the least; or a number for each pair of family names.
    rule
        Keep an edge that both of its regressions select ("and"), or either ("or").
    penalties
        The candidates for "stars", "ebic" or "cv".
    ratios
        What the penalty is multiplied by for pairs of family names; 1 if left out.
    subsamples
        How many StARS draws.
    instability
        The bound of StARS.
    chance
        The maximum fraction of a StARS graph that chance alone may explain. None gives
        the published rule.
    gamma
        The extended BIC's penalty for the number of possible neighbours.
    folds
        For cross-validation.
    tolerance
        The largest violation of the optimality conditions that counts as converged.
    max_iterations
        The limit for one regression at one penalty.

    Returns
    -------
    LassoFit
        The selected graph and its regularization path.
    """
    method = penalty if isinstance(penalty, str) else "given"
    if isinstance(penalty, str) and method not in METHODS:
        raise InputError(f"There is no penalty {penalty!r}. {suggest_name(penalty, METHODS)}")
    if method == "given" and penalties is not None:
        raise InputError("The penalty is given, so there is nothing to choose. Drop `penalties`.")
    is_by_family = isinstance(penalty, Mapping)
    if isinstance(penalty, Mapping):
        if ratios is not None:
            raise InputError("The penalty is already given by pair of families. Drop `ratios`.")
        ratios, penalty = penalty, 1.0
    numbers = penalty if method == "given" else penalties
    penalty_path = None if method != "given" and penalties is None else to_penalty_path(numbers)
    settings = LassoSettings(
        method,
        rule,
        seed,
        to_ratios({} if ratios is None else ratios),
        subsamples,
        instability,
        chance,
        gamma,
        folds,
        tolerance,
        max_iterations,
    )
    for role, value in (("subject", subject), ("time", time)):
        if value is not None and value is not False:
            raise InputError(f"The lasso has no `{role}`: it takes rows as independent. Use `fit`.")
    options = ModelOptions(
        families=families,
        subject=subject,
        time=time,
        covariates=covariates,
        exposure=exposure,
        ignore=ignore,
        missing=missing,
        transpose=transpose,
        composition=composition,
        hidden=hidden,
        weights=weights,
        read_options=read_options,
    )
    prepared = prepare_table(table, options, allow_panel=False)
    design = Design(renumber_file_rows(prepared, table))
    with use_compilation_cache():
        multipliers = build_ratio_matrix(design, settings.ratios, is_by_family)
        fit = LassoFit(*estimate_path(design, settings, penalty_path, multipliers))
    for message in get_network(fit).get_run_warnings():
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return fit
