"""Groups of columns, such as a questionnaire's scales, in each form that users give them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import pandas as pd
from pandas.api.types import is_hashable, is_list_like, is_scalar

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.results.network import Network
from mgm_bayes.results.summaries.communities import detect_communities

type Groups = Mapping[Any, Any] | pd.Series | Literal["auto"]
"""Group -> columns, column -> group, or "auto" for the communities."""
_FORMS = "give {'Mood': ['sad', 'worry']}, {'sad': 'Mood'} or 'auto'."


def resolve_groups(network: Network, groups: Groups) -> pd.Series:
    """Each node's group, in the order of the table, as categories in the order given.

    A node that is in no group has a missing value. A column of the table that is no node of this
    network, such as a covariate or one left out, is passed over.
    """
    if isinstance(groups, str) and groups == "auto":
        groups = detect_communities(network).sort_values(kind="stable")
    if not isinstance(groups, Mapping | pd.Series):
        raise InputError(f"groups is {groups!r:.60}; {_FORMS}")
    table = network.table
    nodes = network.labels[sorted(network.positions)]
    known = {*table.names, *table.dropped_columns, *(column.name for column in table.columns)}
    group_of: dict[Hashable, Hashable] = {}
    for column, group in _list_memberships(groups, known):
        if not is_hashable(column) or column not in known:
            raise InputError(f"groups names {column!r}, no column. {suggest_name(column, nodes)}")
        if group_of.setdefault(column, group) != group:
            raise InputError(
                f"groups puts {column!r} in both {group_of[column]!r} and {group!r}; choose one."
            )
    names = list(dict.fromkeys(group for column, group in group_of.items() if column in nodes))
    if not names:
        raise InputError(f"groups holds none of this network's columns; {_FORMS}")
    codes = [names.index(group_of[node]) if node in group_of else -1 for node in nodes]
    categories = pd.Index(names, tupleize_cols=False)
    return pd.Series(pd.Categorical.from_codes(codes, categories), nodes, name="group")


def _list_memberships(groups: Any, known: set[Hashable]) -> Iterable[tuple[Any, Hashable]]:
    """Pairs of a column and its group. One list among the values makes the keys groups."""
    if any(is_list_like(value) for _, value in groups.items()):
        for group, members in groups.items():
            alone = not is_list_like(members) or (is_hashable(members) and members in known)
            yield from ((column, group) for column in ([members] if alone else members))
    else:
        yield from ((c, g) for c, g in groups.items() if not (is_scalar(g) and pd.isna(g)))
