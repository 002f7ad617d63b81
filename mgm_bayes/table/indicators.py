"""Convert multi-select and checkbox columns to 0/1 indicators, in fitted rows and in new ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.table.columns import IndicatorSource, Table
from mgm_bayes.table.parsed_column import ParsedColumn, mask_codes, match_labels, parse_labels
from mgm_bayes.table.privacy import format_sorted_names, truncate_notes
from mgm_bayes.table.reading import option_lists, phrases, tokens
from mgm_bayes.table.reading.missing_values import MARKERS, MissingKind, is_missing
from mgm_bayes.table.roles import ColumnResolver, ModelSpec

SeriesByName = Mapping[Hashable, pd.Series]

MIN_EMPTY_FRACTION = 0.1
"""A group of single-valued columns with fewer empty cells is constant, with missing values."""
_NO_ANSWER = MissingKind.PHRASE | MissingKind.NEGATIVE_CODE
_CHECK_MARKS = {"1", "x", "✓", "✔", "checked", "selected", "on"}


def expand_indicators(
    series: SeriesByName,
    roles: ModelSpec,
    notes: list[str],
    subject_index: np.ndarray | None = None,
) -> tuple[dict[Hashable, pd.Series], ModelSpec, tuple[IndicatorSource, ...]]:
    """Return `series` and `roles` with each multi-select or checkbox column as indicators.

    Indicators inherit their source's role. A declared `bernoulli` or `ising` family forces the
    conversion, and any other declared family prevents it. Given each row's `subject_index`, an
    option needs `MIN_OPTION_COUNT` subjects instead of rows, since its indicator's name reveals it.
    """
    declared = {
        name for name, family in roles.declared.items() if family.name in ("bernoulli", "ising")
    }
    candidates = {
        name: parse_labels(mask_codes(series[name], roles.missing.get(name, ())))
        for name in roles.nodes + roles.covariates
        if (name in declared or name not in roles.declared)
        and _is_indicator_candidate(series[name])
    }
    sources = _detect_checkboxes(candidates, declared, roles, notes)
    sources += _detect_multiselects(candidates, declared, roles, notes, subject_index)
    if not sources:
        return dict(series), roles, ()
    indicator_names = {source.name: source.indicator_names for source in sources}
    used_names = set(series)
    for source in sources:
        if source.separator and (duplicates := used_names & set(source.indicator_names)):
            raise InputError(
                f"Multi-select column {source.name!r} needs the name "
                f"{format_sorted_names(duplicates, 1)} for an indicator, but another column has "
                f"it. Add {source.name!r} to `ignore`."
            )
        used_names.update(source.indicator_names)
    is_dropout = _find_dropouts(
        [series[name] for name in roles.nodes if name not in indicator_names]
    )
    expanded = dict(series)
    for source in sources:
        expanded |= _build_indicators(source, series[source.name], is_dropout)

    def expand_names(names: Collection[Hashable]) -> tuple[Hashable, ...]:
        return tuple(new_name for name in names for new_name in indicator_names.get(name, (name,)))

    roles = replace(
        roles,
        nodes=expand_names(roles.nodes),
        covariates=expand_names(roles.covariates),
        moderators=expand_names(roles.moderators),
        declared={
            new_name: family
            for name, family in roles.declared.items()
            for new_name in expand_names([name])
        },
        missing={
            name: codes for name, codes in roles.missing.items() if name not in indicator_names
        },
    )
    return expanded, roles, tuple(sources)


def add_indicators(series: SeriesByName, table: Table) -> dict[Hashable, pd.Series]:
    """Return the columns of new rows with `table`'s indicators, unless they have them already."""
    if not table.indicator_sources:
        return dict(series)
    names = ColumnResolver(list(series))
    indicator_names = {
        name for source in table.indicator_sources for name in source.indicator_names
    }
    other_names = [name for name in table.names if name not in indicator_names and name in series]
    is_dropout = _find_dropouts([series[name] for name in other_names])
    expanded = dict(series)
    for source in table.indicator_sources:
        if source.separator and series.keys() >= set(source.indicator_names):
            continue
        name = names.find(source.name, "the fit but missing from the new rows")
        expanded |= _build_indicators(source, expanded.pop(name), is_dropout)
    return expanded


def _is_indicator_candidate(series: pd.Series) -> bool:
    """Return whether `series` is unordered text, or has one value and empty cells."""
    if series.dtype.kind in "iufb":
        return series.hasnans and series.min() is not pd.NA and series.min() == series.max()
    return series.dtype.kind in "OU" and not getattr(series.dtype, "ordered", False)


def _format_label(label: Hashable) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label).strip()


def _count_labels(column: ParsedColumn) -> dict[str, int]:
    """Return the row count of each label that is not empty."""
    counts: dict[str, int] = defaultdict(int)
    for label, row_count in zip(column.levels, column.counts.tolist(), strict=True):
        if not is_missing(text := _format_label(label)):
            counts[text] += row_count
    return counts


def _detect_checkboxes(
    candidates: Mapping[Hashable, ParsedColumn],
    declared: Collection[Hashable],
    roles: ModelSpec,
    notes: list[str],
) -> list[IndicatorSource]:
    """Find groups of single-valued columns that share a check mark or a name prefix."""
    options = {
        name: option
        for name, column in candidates.items()
        if "" not in roles.missing.get(name, ()) and (option := _get_single_option(column))
    }
    # Among items that mostly have several values, a single-valued one is a constant item.
    prefix_counts = Counter(map(_get_prefix, roles.nodes + roles.covariates))
    option_prefix_counts = Counter(map(_get_prefix, options))
    marked = {name for name, option in options.items() if _is_check_mark(option, name)}
    groups: dict[str | None, list[Hashable]] = defaultdict(list)
    for name in options:
        prefix = _get_prefix(name)
        if 2 * option_prefix_counts[prefix] > prefix_counts[prefix]:
            is_lone_mark = name in marked and option_prefix_counts[prefix] == 1
            groups[None if is_lone_mark else prefix].append(name)
    # One family for every node says nothing about any column's empty cells.
    detected = set() if set(roles.nodes) <= set(declared) else set(declared) & options.keys()
    for names in groups.values():
        has_own_options = len({options[name] for name in names}) == len(names)
        if (has_own_options or marked.issuperset(names)) and _has_checkbox_pattern(
            [candidates[name] for name in names]
        ):
            detected.update(names)
    if detected:
        notes.append(
            f"Columns {format_sorted_names(detected)} are read as checkboxes: an empty cell means "
            "not selected, unless most of its row is empty. "
            'If it means missing, list "" in `missing`.'
        )
    if undetected := marked - detected - set(declared):
        notes.append(
            f"Columns {format_sorted_names(undetected)} have one value and empty cells. If an "
            "empty cell means not selected, declare the column bernoulli."
        )
    return [
        IndicatorSource(name, (option,), missing=roles.missing.get(name, ()))
        for name, option in options.items()
        if name in detected
    ]


def _get_single_option(column: ParsedColumn) -> str | None:
    """Return the only label of a column that also has empty cells, unless it is 0 or "no"."""
    if len(column.levels) > 3 or len(counts := _count_labels(column)) != 1:
        return None
    [(option, row_count)] = counts.items()
    is_unchecked = option == "0" or phrases.is_no(option)
    return None if is_unchecked or row_count == len(column.values) else option


def _get_prefix(name: Hashable) -> str:
    """Return the question's part of a name such as "Q7_1" or "Worries: Money"."""
    return re.sub(r"[\W_]*\d+$", "", str(name).rsplit(": ", 1)[0])


def _is_check_mark(option: str, name: Hashable) -> bool:
    is_in_name = not option.isdigit() and str(name).casefold().endswith(option.casefold())
    return is_in_name or option.casefold() in _CHECK_MARKS or phrases.is_yes(option)


def _has_checkbox_pattern(columns: Sequence[ParsedColumn]) -> bool:
    """Return whether `columns` are often empty, and not all in the same rows."""
    is_checked = np.array(
        [
            column.recode_labels(
                np.array([not is_missing(_format_label(label)) for label in column.levels])
            )
            == 1
            for column in columns
        ]
    )
    return bool(
        is_checked.sum(axis=1).max() >= option_lists.MIN_OPTION_COUNT
        and (is_checked != is_checked[0]).any()
        and (~is_checked).mean() >= MIN_EMPTY_FRACTION
    )


def _detect_multiselects(
    candidates: Mapping[Hashable, ParsedColumn],
    declared: Collection[Hashable],
    roles: ModelSpec,
    notes: list[str],
    subject_index: np.ndarray | None,
) -> list[IndicatorSource]:
    unit = "rows" if subject_index is None else "subjects"
    sources, source_notes = [], []
    for name, column in candidates.items():
        if not any(
            isinstance(label, str) and re.search(r"[,;|]|\d \d", label) for label in column.levels
        ):
            continue
        label_counts = {
            label: count
            for label, count in _count_labels(column).items()
            if not is_missing(label, _NO_ANSWER)
        }
        if len(label_counts) < 3 or column.has_dates:
            continue
        if (separator := option_lists.detect_separator(label_counts, name in declared)) is None:
            continue
        counts = option_lists.count_options(label_counts, separator)
        if subject_index is not None:
            counts = _count_option_subjects(column, counts.keys(), separator, subject_index)
        options = [
            option for option in sorted(counts) if counts[option] >= option_lists.MIN_OPTION_COUNT
        ]
        if not options:
            continue
        options = [
            options[index]
            for index in tokens.argsort_by_leading_number(options) or range(len(options))
        ]
        missing = roles.missing.get(name, ())
        rare_count = len(counts) - len(options)
        sources.append(IndicatorSource(name, tuple(options), separator, missing, rare_count > 0))
        note = (
            f"Multi-select column {name!r} is fitted as {len(options)} indicators, one per option"
        )
        if rare_count:
            note += f", without {rare_count:,} in fewer than {option_lists.MIN_OPTION_COUNT} {unit}"
        note += ". To keep one node, declare it categorical."
        if "" not in missing and sum(_count_labels(column).values()) < len(column.values):
            note += (
                " An empty cell means that nothing is selected, unless most of its row is empty. "
                'If it means missing, list "" in `missing`.'
            )
        source_notes.append(note)
    notes += truncate_notes(source_notes, "multi-select columns")
    return sources


def _count_option_subjects(
    column: ParsedColumn, options: Collection[str], separator: str, subject_index: np.ndarray
) -> Counter[str]:
    """Return the number of distinct subjects that select each of `options`."""
    subjects: dict[str, set[Hashable]] = defaultdict(set)
    for code, label_subjects in pd.Series(subject_index).groupby(column.values).unique().items():
        if not is_missing(text := _format_label(column.levels[int(code)]), _NO_ANSWER):
            for option in option_lists.split_options(text, separator):
                subjects[option].update(label_subjects)
    return Counter({option: len(subjects[option]) for option in options})


def _find_dropouts(columns: Sequence[pd.Series]) -> np.ndarray:
    """Return whether each row is missing in most of `columns`, which marks a dropout."""
    empty_counts = sum((series.isna() | series.isin(MARKERS)).to_numpy(int) for series in columns)
    return np.asarray(2 * empty_counts > max(len(columns), 2))


def _build_indicators(
    source: IndicatorSource, series: pd.Series, is_dropout: np.ndarray
) -> dict[Hashable, pd.Series]:
    column = parse_labels(series)
    is_missing_code = ~np.isnan(match_labels(column.levels, source.missing))
    empty_value = np.nan if "" in source.missing else 0.0
    # One row per label, and a last one for null cells.
    label_values = np.zeros((len(column.levels) + 1, len(source.options)))
    is_empty = np.ones(len(label_values), bool)
    for index, label in enumerate(column.levels):
        text = _format_label(label)
        is_empty[index] = is_missing(text) and not is_missing_code[index]
        if is_missing_code[index] or (is_missing(text, _NO_ANSWER) and text not in source.options):
            label_values[index] = np.nan
        elif not is_empty[index]:
            label_values[index, _match_options(source, text, column, index)] = 1
    label_values[is_empty] = empty_value
    label_indices = np.nan_to_num(column.values, nan=-1).astype(int)
    values = label_values[label_indices]
    values[is_empty[label_indices] & is_dropout] = np.nan
    return {
        name: pd.Series(column, series.index, name=name)
        for name, column in zip(source.indicator_names, values.T, strict=True)
    }


def _match_options(
    source: IndicatorSource, text: str, column: ParsedColumn, label_index: int
) -> list[int]:
    """Return the indices in `source.options` that the cell `text` selects."""
    if source.separator:
        selected = option_lists.split_options(text, source.separator)
    elif text in (*source.options, "1", "True"):
        return [0]
    else:
        selected = [] if text == "0" or phrases.is_no(text) else [text]
    unknown = [option for option in selected if option not in source.options]
    if unknown and not source.has_rare_options:
        problem = f"an option that the fit has not seen. {suggest_name(unknown[0], source.options)}"
        raise column.build_error(column.values == label_index, problem)
    return [source.options.index(option) for option in selected if option not in unknown]
