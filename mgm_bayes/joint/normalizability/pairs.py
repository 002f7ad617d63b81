"""Verdicts for pairs of families, read from the derived data."""

from __future__ import annotations  # so that a signature shows without importing NumPy

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.joint.normalizability.verdicts import Line, PairVerdict

if TYPE_CHECKING:
    from mgm_bayes.families import Family


def check_normalizable(a: str | Family, b: str | Family) -> PairVerdict:
    """Say whether an edge between two families is free, restricted or forbidden.

    Parameters
    ----------
    a, b
        The families, or their names.

    Returns
    -------
    PairVerdict
        The answer, with the constraint on the weight and its derivation.
    """
    return _load_verdict(get_catalogue_name(a), get_catalogue_name(b))


def constrained_pairs(families: Iterable[str | Family]) -> list[PairVerdict]:
    """The forbidden, then the restricted, pairs among nodes that have these families.

    A family is paired with itself only if it occurs more than once.
    """
    names = [get_catalogue_name(spec) for spec in families]
    verdicts = [
        _load_verdict(a, b)
        for a, b in combinations_with_replacement(dict.fromkeys(names), 2)
        if a != b or names.count(a) > 1
    ]
    return sorted((verdict for verdict in verdicts if verdict.interaction != "free"), key=bool)


def get_catalogue_name(spec: str | Family) -> str:
    """A family's name without its options, on which no verdict depends."""
    if isinstance(spec, str) and "(" in spec:
        from mgm_bayes.families import family  # validates the option, but imports NumPy

        spec = family(spec)
    name, known = (
        str(getattr(spec, "name", spec)).strip().lower(),
        load_derivations()["families"],
    )
    if name not in known:
        raise InputError(f"There is no family {spec!r}. {suggest_name(name, sorted(known))}")
    return name


@cache
def load_derivations() -> dict[str, Any]:
    return json.loads(files(__package__).joinpath("derived.json").read_bytes())


@cache
def _load_verdict(a: str, b: str) -> PairVerdict:
    if (record := load_derivations()["pairs"].get(f"{a} {b}")) is None:
        return _swap_families(_load_verdict(b, a))
    fields = {name: _to_tuples(value) for name, value in record.items()}
    for name in fields.keys() & {"headline", "rule"}:
        fields[name] = Line(*fields[name])
    fields["reasoning"] = tuple(
        Line(*load_derivations()["steps"][index]) for index in record["reasoning"]
    )
    return PairVerdict(families=(a, b), **fields)


def _swap_families(verdict: PairVerdict) -> PairVerdict:
    """The same verdict with its fields in the other order. Its sentences name their families."""
    return replace(
        verdict,
        families=verdict.families[::-1],
        exponents=verdict.exponents[::-1] if verdict.exponents else None,
        bounds=tuple(zip(*verdict.bounds, strict=True)),
    )


def _to_tuples(value: Any) -> Any:
    return tuple(map(_to_tuples, value)) if isinstance(value, list) else value
