"""Keep the finest rank of a taxonomic profile that also has a column for each ancestor."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.table.privacy import format_sorted_names
from mgm_bayes.table.roles import ModelSpec


def drop_ancestors(
    series: Mapping[Hashable, pd.Series], roles: ModelSpec, notes: list[str]
) -> ModelSpec:
    """Return `roles` without the nodes that include other nodes, as "k__A" does "k__A|p__B".

    An ancestor's name is a prefix of its descendants', and its values are at least their sum.
    One with a declared family or in `moderators` stays.
    """
    numeric_names = {
        name for name in roles.nodes if isinstance(name, str) and series[name].dtype.kind in "iuf"
    }
    children = defaultdict(list)
    for name in numeric_names:
        prefixes = [name[: match.start()] for match in re.finditer("[|;]", name)]
        if parents := [prefix for prefix in prefixes if prefix in numeric_names]:
            children[parents[-1]].append(name)
    ancestors = {
        parent
        for parent, names in children.items()
        if parent not in roles.declared
        and parent not in roles.moderators
        and _is_at_least_sum(series[parent], [series[name] for name in names])
    }
    if not ancestors:
        return roles
    notes.append(
        f"The table has nested ranks, so only the finest rank is fitted. {len(ancestors):,} "
        f"ancestors are unused: {format_sorted_names(ancestors, 3)}. To fit a coarser rank, add "
        "the finer clades to `ignore`."
    )
    return replace(roles, nodes=tuple(name for name in roles.nodes if name not in ancestors))


def _is_at_least_sum(parent: pd.Series, children: list[pd.Series]) -> bool:
    """Return whether `parent` reaches the sum of `children`, up to rounding, in most rows."""
    values = np.nan_to_num([child.to_numpy(float, na_value=np.nan) for child in children])
    totals = values.sum(axis=0)
    is_included = parent.to_numpy(float, na_value=np.nan)[totals > 0] >= 0.95 * totals[totals > 0]
    return bool((values >= 0).all() and is_included.sum() >= 0.9 * len(is_included))
