"""A result as text: the repr, the summary and the methods paragraph.

The methods and the warnings go into the report, which is shared, so they quote no level.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import numpy as np

from mgm_bayes.output import input_counts, panel_text, verdict_text
from mgm_bayes.results.network import Network
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries.moderation import GroupComparison
from mgm_bayes.support.labels import escape_control_characters, format_name_list, pluralize
from mgm_bayes.table.columns import Column, Table

LINE_WIDTH = 100
MAX_BRIEF_WARNINGS = 4
MAX_LISTED_EDGES = 10
MAX_LISTED_COLUMNS = 30
MAX_LISTED_REASONS = 20
"""With more different reasons than this, columns of one family share a line."""
_SINGLE_COLUMN_NOTE = re.compile(r"""(Column|In) ('[^']*'|"[^"]*"|\d+)(,? .*)""", re.DOTALL)


def format_brief(result: Network) -> str:
    warnings = collect_warnings(result)
    lines = [
        _format_header(result),
        *(escape_control_characters(groups.verdict()) for groups in _build_comparisons(result)),
    ]
    lines.append(f"Families: {_format_family_counts(result.table.nodes)}")
    if isinstance(result, PosteriorNetwork):
        lines += _describe_each_network(result, lambda network: [network.describe_stopping()])
        if result.negligible:
            lines.append(result.describe_probability())
    lines += [
        textwrap.shorten(
            f"Warning: {escape_control_characters(text)}", 2 * LINE_WIDTH, placeholder=" ..."
        )
        for text in warnings[:MAX_BRIEF_WARNINGS]
    ]
    if len(warnings) > MAX_BRIEF_WARNINGS:
        lines.append(f"... and {len(warnings) - MAX_BRIEF_WARNINGS:,} more in summary().")
    return "\n".join(lines)


def format_summary(result: Network) -> str:
    table = result.table
    sections = {
        "What differs": _describe_differences(result),
        "Warnings": collect_warnings(result),
        "Families": _describe_columns(table.nodes),
        "Covariates": _describe_columns(table.covariates),
        "Adjustments": _describe_adjustments(table),
        "Missing cells": input_counts.describe_missing_values(result),
        "Estimation": _describe_estimation(result),
        "Evidence": _describe_each_network(result, _describe_verdicts),
        "Joint distribution": [_describe_joint_distribution(result)],
        f"Best supported edges ({result.support_label}, weight)": _describe_edges(result),
    }
    for name, other in result.other_networks.items():
        sections[f"Best supported edges {panel_text.get_network_title(name, result)}"] = (
            _describe_edges(other)
        )
    blocks = [
        "\n".join([title, *(_indent_line(line) for line in lines)])
        for title, lines in sections.items()
        if lines
    ]
    return "\n\n".join([_format_header(result), *blocks])


def format_methods(result: Network) -> str:
    table, nodes = result.table, input_counts.collect_nodes(result)
    sentences = [
        f"We fitted a mixed graphical model (Yang et al., 2014) to {table.row_count:,} rows of "
        f"{len(nodes):,} variables ({_format_family_counts(nodes.values())}), with "
        f"{_describe_software(result)}."
    ]
    if traits := [name for name in nodes if name in table.dropped_columns]:
        sentences.append(
            f"Of these, {format_name_list(traits, MAX_LISTED_COLUMNS)} did not vary within "
            "subjects, and entered only the network between them."
        )
    excluded = {name: reason for name, reason in table.dropped_columns.items() if name not in nodes}
    sentences += _describe_dropped_columns(
        excluded, MAX_LISTED_COLUMNS
    ) + _describe_between_exclusions(result)
    sentences += _describe_recoding([*nodes.values(), *table.covariates])
    sentences += _describe_each_network(result, _describe_covariates)
    if table.exposure is not None:
        sentences.append(f"{table.exposure!r} was the exposure.")
    sentences += _describe_adjustments(table) + panel_text.describe_methods(result)
    if table.moderators:
        moderators = format_name_list(table.nodes[node].name for node in table.moderators)
        sentences.append(f"Edges were allowed to vary with {moderators}.")
        if _build_comparisons(result):
            sentences.append(
                "The Bayes factor for any difference gave 1, 2, 3, ... differing edges prior "
                "probabilities of 1/2, 1/4, 1/8, ... under the alternative."
            )
    sentences += input_counts.describe_missing_values(result)
    sentences += _describe_estimation(result) + _describe_each_network(result, _describe_verdicts)
    return " ".join([*sentences, _describe_joint_distribution(result)])


def collect_warnings(result: Network) -> list[str]:
    table = result.table
    improper = (
        not result.design.pairs.has_directed_edges and result.joint_verdict.normalizable is False
    )
    messages = [_describe_joint_distribution(result)] if improper else []
    for name, other in result.other_networks.items():
        title = panel_text.get_network_title(name, result)
        messages += [f"Among the edges {title}: {warning}" for warning in other.get_run_warnings()]
    messages += _describe_dropped_columns(
        table.dropped_columns, 100
    ) + _describe_between_exclusions(result)
    return [*result.get_run_warnings(), *messages, *_merge_notes(table.notes)]


def get_edge_symbol(result: Network, source: int, target: int) -> str:
    return "->" if result.design.pairs.is_directed(source, target) else "--"


def describe_direction(moderator: Column, level_names: Sequence[str], sign: str) -> str:
    """How an edge changes with `moderator`, for a three-way term with this `sign`."""
    if sign not in ("positive", "negative"):
        return "differs"
    comparative = "higher" if sign == "positive" else "lower"
    if moderator.family.width == 1 and len(level_names) == 2:
        return f"is {comparative} in {level_names[1]} than in {level_names[0]}"
    return f"is {comparative} as {moderator.name} rises"


def _describe_each_network[Result: Network](
    result: Result, describe: Callable[[Result], list[str]]
) -> list[str]:
    """The sentences of `describe` that all networks share, then each network's own."""
    by_network = {name: describe(network) for name, network in result.networks.items()}
    shared = [
        sentence
        for sentence in by_network["within"]
        if all(sentence in sentences for sentences in by_network.values())
    ]
    specific = []
    for name, sentences in by_network.items():
        if remaining := [sentence for sentence in sentences if sentence not in shared]:
            specific.append(
                f"Network {panel_text.get_network_title(name, result)}: {' '.join(remaining)}"
            )
    return shared + specific


def _describe_estimation(result: Network) -> list[str]:
    return _describe_each_network(result, lambda network: network.describe_estimation())


def _describe_verdicts(network: Network) -> list[str]:
    if not isinstance(network, PosteriorNetwork):
        return []
    return [verdict_text.describe_verdicts(network)]


def _describe_between_exclusions(result: Network) -> list[str]:
    """The nodes of `result` that its network between subjects lacks."""
    if "between" not in result.other_networks:
        return []
    reasons = result.other_networks["between"].table.dropped_columns
    excluded = {
        node.name: reasons[node.name] for node in result.table.nodes if node.name in reasons
    }
    return [
        f"Network between subjects: {text}"
        for text in _describe_dropped_columns(excluded, MAX_LISTED_COLUMNS)
    ]


def _describe_covariates(network: Network) -> list[str]:
    names = [column.name for column in input_counts.list_user_covariates(network.table)]
    return [f"Every regression was adjusted for {format_name_list(names, 20)}."] if names else []


def _describe_software(result: Network) -> str:
    """The recorded versions of the libraries that this estimator ran."""
    sampler = result.posterior.run["sampler"] if isinstance(result, PosteriorNetwork) else None
    has_latent_model = bool(result.table.compositions) or result.table.factors is not None
    is_compiled_sampler = sampler not in (None, "nuts")
    # Releases 0.1 and 0.2 recorded no Numba version, and all their estimators ran JAX.
    is_early_release = "numba" not in result.versions
    ran = {
        "jax": is_early_release or not is_compiled_sampler,
        "numba": is_compiled_sampler or has_latent_model,
        "numpyro": sampler == "nuts",
    }
    versions = {name: version for name, version in result.versions.items() if ran.get(name, True)}
    return f"mgm-bayes {versions.pop('mgm-bayes')} ({', '.join(map(' '.join, versions.items()))})"


def _group_by_key[Member](pairs: Iterable[tuple[str, Member]]) -> dict[str, list[Member]]:
    groups: dict[str, list[Member]] = {}
    for key, member in pairs:
        groups.setdefault(key, []).append(member)
    return groups


def _describe_dropped_columns(excluded: Mapping[Hashable, str], max_count: int) -> list[str]:
    reasons = _group_by_key((reason, name) for name, reason in excluded.items())
    return [
        f"Left out {format_name_list(names, max_count)} ({reason})."
        for reason, names in reasons.items()
    ]


def _merge_notes(notes: Iterable[str]) -> list[str]:
    """Notes that differ only in their leading column name are merged."""
    parts = [(note, _SINGLE_COLUMN_NOTE.fullmatch(note)) for note in notes]
    merged = []
    grouped = _group_by_key((m[1] + m[3] if m else note, (note, m)) for note, m in parts)
    for (note, first), *rest in grouped.values():
        if first and rest:
            names = ", ".join([first[2], *(match[2] for _, match in rest if match)])
            note = f"{'In each' if first[1] == 'In' else 'Each'} of {names}{first[3]}"
        merged.append(note)
    return merged


def _describe_recoding(columns: Iterable[Column]) -> list[str]:
    recodings: list[tuple[str, Hashable]] = []
    for column in columns:
        applies = {
            "Codes for no answer were read as missing in": bool(column.missing),
            "Counts were divided by the exposure in": column.per_exposure,
            "Values were replaced by the normal scores of their ranks in": column.quantile_transform
            is not None,
            "Values outside a dominant tie were binned by rank in": column.is_binned,
            "Numbers were treated as ordered levels in": column.cuts is not None
            and not column.is_binned,
        }
        recodings += [
            (description, column.name) for description, is_applied in applies.items() if is_applied
        ]
    return [
        f"{description} {format_name_list(names, MAX_LISTED_COLUMNS)}."
        for description, names in _group_by_key(recodings).items()
    ]


def _build_comparisons(result: Network) -> list[GroupComparison]:
    if not (isinstance(result, PosteriorNetwork) and len(result.posterior.triples)):
        return []
    names = (result.table.nodes[node].name for node in result.table.moderators)
    return [GroupComparison(result, name) for name in names]


def _describe_differences(result: Network) -> list[str]:
    lines = []
    for groups in _build_comparisons(result):
        lines.append(groups.verdict())
        column = result.table.nodes[result.get_node_index(groups.moderator)]
        level_names = [repr(level) for level in column.levels or ()]
        if column.family.width == 1 and len(level_names) == 2:
            row = groups.strength_differences.iloc[0]
            lines.append(
                f"Overall strength in {level_names[1]} less that in {level_names[0]}: "
                f"{row.difference:+.2f} (95% interval {row.lower:+.2f} to {row.upper:+.2f})."
            )
        selected = groups.terms[groups.terms["selected"]]
        for moderator, source, target, probability, sign, verdict in selected[:MAX_LISTED_EDGES][
            ["moderator", "source", "target", "probability", "sign", "evidence"]
        ].itertuples(index=False):
            pair = [str(name) for name in (moderator, source, target) if name != groups.moderator]
            direction = describe_direction(column, level_names, sign)
            lines.append(f"{probability:.2f}  {' -- '.join(pair)} {direction} ({verdict})")
        lines += _describe_remainder(len(selected), "interactions()")
    return lines


def _describe_adjustments(table: Table) -> list[str]:
    sentences = [
        f"{format_name_list((table.nodes[index].name for index in composition.nodes), 3)} were a "
        "composition: their log abundances were estimated by a Poisson log-normal model, and each "
        "row's unknown total was drawn from its posterior under a sparse Gaussian model."
        for composition in table.compositions
    ]
    if table.factors is not None:
        count = table.factors.loadings.shape[1]
        sentences.append(
            f"Every regression was adjusted for {pluralize(count, 'hidden factor')}, drawn from "
            "the posterior of a Gaussian model with sparse edges and factors."
            if count
            else "Hidden factors were sought by the BIC, and none was found."
        )
    if table.weights is not None:
        sentences.append(f"Rows were weighted by {table.weights!r}, with no clusters or strata.")
    if (effective_row_count := table.summary.effective_row_count) is not None:
        sentences.append(f"The effective number of rows was {effective_row_count:,.0f}.")
    return sentences


def _describe_remainder(count: int, method_name: str) -> list[str]:
    return (
        [f"... and {count - MAX_LISTED_EDGES:,} more in {method_name}."]
        if count > MAX_LISTED_EDGES
        else []
    )


def _describe_joint_distribution(result: Network) -> str:
    if result.design.pairs.has_directed_edges:
        return "Each regression is on the past alone, so they need no joint distribution."
    verdict = result.joint_verdict
    if verdict.normalizable is None:
        return "Whether the fitted conditionals form a joint distribution is undetermined."
    if verdict.normalizable:
        return "The selected pairwise edges define a proper joint distribution."
    return (
        "The fitted conditionals do not form a joint distribution: the edges stand as regressions, "
        "but the model cannot be sampled. `.model.check_normalizable()` says why."
    )


def _format_header(result: Network) -> str:
    return "\n".join(
        [_format_headline(result), *map(_indent_line, panel_text.describe_panel(result))]
    )


def _format_headline(result: Network) -> str:
    nodes, selected = result.design.node_count, result.select_unique_pairs(result.node_selected)
    possible = result.design.pairs.count
    curved = int((selected & (result.node_curved > 0.5)).sum())
    return (
        f"{result.kind} of {nodes:,} columns and {result.table.row_count:,} rows: "
        f"{selected.sum():,} of {pluralize(possible, 'possible edge')} selected"
        + (f", {curved:,} of them curved" if curved else "")
    )


def _format_family_counts(nodes: Iterable[Column]) -> str:
    counts = Counter(node.family.name for node in nodes)
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _describe_columns(columns: tuple[Column, ...]) -> list[str]:
    grouped = _group_by_key(
        (f"{c.family} ({c.reason}){_describe_level_order(c, c.reason)}", c.name) for c in columns
    )
    if len(grouped) <= MAX_LISTED_REASONS or len(columns) <= MAX_LISTED_COLUMNS:
        return [f"{_join_names(names)}: {description}" for description, names in grouped.items()]
    lines = []
    for label, members in _group_by_key(
        (c.family.name + _describe_level_order(c), c) for c in columns
    ).items():
        reason, reason_count = Counter(member.reason for member in members).most_common(1)[0]
        reason = reason if reason_count == len(members) else f"for example, {reason}"
        lines.append(f"{_join_names([member.name for member in members])}: {label} ({reason})")
    return lines


def _join_names(names: list[Hashable]) -> str:
    return (
        ", ".join(map(str, names)) if len(names) <= MAX_LISTED_COLUMNS else format_name_list(names)
    )


def _describe_level_order(column: Column, reason: str = "") -> str:
    """A sign means nothing until the reader knows the order of a column's levels."""
    if column.family.width > 1:
        return "; its edges have no sign"
    if column.levels is None or (column.cuts is not None and len(column.levels) > 2):
        return ""
    if len(column.levels) == 2:
        positive = f"the positive level is {column.levels[1]!r}"
        return "" if positive in reason else f"; {positive}"
    return f"; rises from {column.levels[0]!r} to {column.levels[-1]!r}"


def _describe_edges(result: Network) -> list[str]:
    between_columns = ~np.eye(result.design.node_count, dtype=bool)
    first, second = np.nonzero(result.select_unique_pairs(result.node_selected & between_columns))
    support, weight = result.node_support[first, second], result.node_weight[first, second]
    nodes = result.table.nodes
    order = np.lexsort((-np.abs(weight), -support.round(2)))[:MAX_LISTED_EDGES]
    slight_labels = [""] * len(order)
    if isinstance(result, PosteriorNetwork):
        slight_labels = verdict_text.label_slight_edges(result, first[order], second[order])
    lines = []
    for index, slight_label in zip(order, slight_labels, strict=True):
        a, b = first[index], second[index]
        signed = bool(result.node_signed[a, b])
        annotations = ["curved"] * bool(result.node_curved[a, b] > 0.5) + ["no sign"] * (not signed)
        annotations += [slight_label] * bool(slight_label)
        lines.append(
            f"{support[index]:.2f}  {weight[index]:{'+' if signed else ' '}.2f}  "
            f"{nodes[a].name} {get_edge_symbol(result, a, b)} {nodes[b].name}"
            + (f" ({'; '.join(annotations)})" if annotations else "")
        )
    return lines + _describe_remainder(len(first), "edges()")


def _indent_line(line: str) -> str:
    return textwrap.fill(
        escape_control_characters(line),
        LINE_WIDTH,
        initial_indent="  ",
        subsequent_indent="    ",
        break_on_hyphens=False,
    )
