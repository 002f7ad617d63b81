"""The user's arguments, and the `ModelSpec` that resolves them to the table's columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.families import Family, family
from mgm_bayes.support.labels import normalize_unicode
from mgm_bayes.table.columns import IndicatorSource

MAX_LAGS = 20
MissingCodes = dict[Hashable, tuple[Hashable, ...]]


class ColumnResolver:
    """Looks columns up. The command line has only text, so "7" also finds the column 7."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self.all = names
        self._known: dict[Hashable, Hashable] = {
            normalize_unicode(str(name)): name for name in names
        }
        self._known |= {name: name for name in names}

    def find(self, name: Any, purpose: str) -> Hashable:
        for key in (name, normalize_unicode(str(name))):
            if pd.api.types.is_hashable(key) and key in self._known:
                return self._known[key]
        formatted = " ".join(repr(name).split())
        raise InputError(
            f"There is no column {formatted:.80}, named in {purpose}. "
            f"{suggest_name(name, self.all)}"
        )

    def find_all(self, names: Any, purpose: str) -> tuple[Hashable, ...]:
        """Several names, or a single one, in the table's order."""
        if names is None:
            return ()
        is_scalar = isinstance(names, str) or not isinstance(names, Iterable)
        if is_scalar or (isinstance(names, tuple) and names in self._known):
            names = [names]
        matches = {self.find(name, purpose) for name in names}
        return tuple(name for name in self.all if name in matches)


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `fit` that describe the table, as the user passed them."""

    families: Any = None
    covariates: Any = ()
    exposure: Hashable | None = None
    moderators: Any = ()
    ignore: Any = ()
    missing: Any = None
    transpose: bool | None = None
    subject: Any = None
    time: Any = None
    lags: int = 1
    composition: Any = None
    hidden: Any = 0
    weights: Hashable | None = None
    read_options: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class PanelSpec:
    """The columns that hold each row's subject and time."""

    subject: Hashable | None = None
    time: tuple[Hashable, ...] = ()
    lags: int = 1
    detected_roles: tuple[str, ...] = ()
    """Those of "subject" and "time" that were not declared, in that order."""
    subject_count: int = 1
    missing: MissingCodes = field(default_factory=dict, hash=False)
    """The user's missing-value codes for these columns."""

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.time if self.subject is None else (self.subject, *self.time)

    def drop_last_detected_role(self) -> PanelSpec:
        spec = replace(self, detected_roles=self.detected_roles[:-1])
        if self.detected_roles[-1] == "time":
            return replace(spec, time=())
        return replace(spec, subject=None)


@dataclass(frozen=True)
class ModelSpec:
    """Every role, declared or detected, resolved to the table's column names."""

    nodes: tuple[Hashable, ...]
    covariates: tuple[Hashable, ...]
    exposure: Hashable | None
    weights: Hashable | None
    moderators: tuple[Hashable, ...]
    declared: dict[Hashable, Family]
    missing: MissingCodes
    """The user's missing-value codes. An empty tuple disables a column's detection of codes."""
    panel: PanelSpec
    time_moderators: tuple[Hashable, ...]
    hidden: Any
    """The number of hidden factors, or "auto". It is validated against the screened nodes."""
    compositions: tuple[tuple[Hashable, ...], ...] = ()
    detects_compositions: bool = True
    indicator_sources: tuple[IndicatorSource, ...] = ()
    subject_index: np.ndarray | None = None
    """Each row's subject for the privacy rule, which also applies to the lasso."""


def assign_roles(
    names: ColumnResolver, options: ModelOptions, panel_spec: PanelSpec, missing: MissingCodes
) -> ModelSpec:
    """Resolve the declared roles. The columns of `panel_spec` are neither nodes nor covariates."""
    exposure, weights = options.exposure, options.weights
    if not pd.api.types.is_hashable(weights):
        raise InputError("`weights` takes a column's name. Add the weights to the table first.")
    exposure = None if exposure is None else names.find(exposure, "`exposure`")
    weights = None if weights is None else names.find(weights, "`weights`")
    all_moderators = names.find_all(options.moderators, "`moderators`")
    covariates, moderators = (
        tuple(name for name in group if name not in panel_spec.columns)
        for group in (names.find_all(options.covariates, "`covariates`"), all_moderators)
    )
    members_by_role = {
        "covariates": covariates,
        "exposure": () if options.exposure is None else (exposure,),
        "weights": () if options.weights is None else (weights,),
        "moderators": moderators,
        "ignore": names.find_all(options.ignore, "`ignore`") + panel_spec.columns,
    }
    roles: dict[Hashable, str] = {}
    for role, members in members_by_role.items():
        for name in members:
            if roles.setdefault(name, role) != role:
                raise InputError(
                    f"Column {name!r} is in both `{roles[name]}` and `{role}`. Keep it in one."
                )
    nodes = tuple(name for name in names.all if roles.get(name, "moderators") == "moderators")
    for number, name in enumerate(names.all, start=1):
        if pd.isna(name) is True and roles.get(name) != "ignore":
            raise InputError(f"Column {number} has no name ({name!r}). Name it, or remove it.")
    return ModelSpec(
        nodes=nodes,
        covariates=covariates,
        exposure=exposure,
        weights=weights,
        moderators=moderators,
        declared=_resolve_families(options.families, names, nodes),
        missing=missing,
        panel=panel_spec,
        time_moderators=tuple(name for name in panel_spec.time if name in all_moderators),
        hidden=options.hidden,
    )


def parse_missing_codes(missing: Any, names: ColumnResolver) -> MissingCodes:
    """The codes that the argument `missing` gives for each column."""
    if not isinstance(missing, Mapping):
        return {} if missing is None else dict.fromkeys(names.all, _parse_code_list(missing))
    return {
        names.find(name, "`missing`"): _parse_code_list(x)
        for name, x in missing.items()
        if x is not None
    }


def _parse_code_list(argument: Any) -> tuple[Hashable, ...]:
    codes = (
        [argument]
        if isinstance(argument, str) or not isinstance(argument, Iterable)
        else list(argument)
    )
    if not all(isinstance(code, str | Real) and not isinstance(code, bool) for code in codes):
        raise InputError(
            f"`missing` holds {argument!r:.60}. Give a list of numbers or labels, such as [-99], a "
            "mapping from column to such a list, or [] for no codes."
        )
    return tuple(codes)


def _resolve_families(
    families: Any, names: ColumnResolver, nodes: Sequence[Hashable]
) -> dict[Hashable, Family]:
    if families is None:
        return {}
    if isinstance(families, str | Family) or not isinstance(families, Iterable):
        return dict.fromkeys(nodes, family(families))
    if isinstance(families, Mapping | pd.Series):
        pairs = [
            (names.find(name, "`families`"), declaration) for name, declaration in families.items()
        ]
    else:
        declarations = list(families)
        if len(declarations) not in (len(names.all), len(nodes)):
            raise InputError(
                f"`families` lists {len(declarations)} families for {len(names.all)} "
                "columns. Give one "
                "for each column, or a mapping from column to family."
            )
        pairs = list(
            zip(nodes if len(declarations) == len(nodes) else names.all, declarations, strict=True)
        )
    return {
        name: _parse_family(name, declaration)
        for name, declaration in pairs
        if declaration is not None
    }


def _parse_family(name: Hashable, declaration: Any) -> Family:
    try:
        return family(declaration)
    except InputError as error:
        raise InputError(f"Column {name!r}: {error}") from None
