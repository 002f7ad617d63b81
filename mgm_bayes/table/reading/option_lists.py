"""Recognise multi-select answers, which list several options in one cell."""

import re
from collections import Counter
from collections.abc import Mapping

from mgm_bayes import limits

CODE_LIST = re.compile(r"(0|[1-9]\d?)( ?[,;| ] ?(0|[1-9]\d?))*")
MIN_OPTION_COUNT = 5
"""An option of fewer rows or subjects is too rare to fit, and may identify a person."""
MIN_LIST_FRACTION = 0.05
"""A column in which fewer answers list several options is single-choice."""

# Qualtrics joins options with a bare comma, so a comma and a space can be inside one.
_SEPARATORS = (";", r"\|", ",(?! )", ",", " ")


def split_options(label: str, separator: str) -> list[str]:
    """Split `label` at the regular expression `separator`, except inside brackets."""
    options = re.split(rf"(?:{separator})(?![^()\[\]]{{0,200}}[)\]])", label)
    return [option.strip() for option in options if option.strip()]


def detect_separator(label_counts: Mapping[str, int], is_declared: bool = False) -> str | None:
    """Return the separator if the labels are varied subsets of a few options, else None.

    `label_counts` maps each distinct cell to its row count. If `is_declared`, the user has said
    that the column is multi-select, and the separator that gives the fewest options is returned.
    """
    has_codes = all(CODE_LIST.fullmatch(label) for label in label_counts)
    option_counts = {}
    for separator in _SEPARATORS if has_codes else _SEPARATORS[:-1]:
        if not any(re.search(separator, label) for label in label_counts):
            continue
        selections = {label: split_options(label, separator) for label in label_counts}
        counts = count_options(label_counts, separator)
        list_count = sum(label_counts[label] for label in selections if len(selections[label]) > 1)
        min_list_count = max(MIN_OPTION_COUNT, MIN_LIST_FRACTION * sum(label_counts.values()))
        if is_declared or (
            list_count >= min_list_count
            and _are_selections(list(selections.values()), counts, has_codes)
        ):
            option_counts[separator] = len(counts)
    return min(option_counts, key=option_counts.__getitem__, default=None)


def count_options(label_counts: Mapping[str, int], separator: str) -> Counter[str]:
    """Return the number of rows that select each option."""
    counts: Counter[str] = Counter()
    for label, row_count in label_counts.items():
        counts.update(dict.fromkeys(split_options(label, separator), row_count))
    return counts


def _are_selections(selections: list[list[str]], counts: Counter[str], has_codes: bool) -> bool:
    frequent_options = {option for option, count in counts.items() if count >= MIN_OPTION_COUNT}
    if not 2 <= len(frequent_options) <= limits.MAX_LEVELS:
        return False
    if sum(counts[option] for option in frequent_options) < 0.85 * counts.total():
        return False
    selections = [
        [option for option in options if option in frequent_options] for options in selections
    ]
    if any(len(set(options)) < len(options) for options in selections):
        return False
    if len({frozenset(options) for options in selections if options}) <= len(frequent_options):
        return False
    # In "Portland, OR" or "Yes, often", each position has its own set of values.
    leading = {options[0] for options in selections if options}
    following = {option for options in selections for option in options[1:]}
    if 2 * len(following & leading) <= len(following):
        return False
    is_numeric = has_codes or all(
        re.fullmatch(r"[-+]?[\d.]+", option) for option in frequent_options
    )
    return not is_numeric or (
        has_codes and _is_distinct_from_decimals(selections, leading, following)
    )


def _is_distinct_from_decimals(
    selections: list[list[str]], leading: set[str], following: set[str]
) -> bool:
    """Return whether code lists such as "1,3" cannot be numbers with a decimal comma."""
    if any(len(options) > 2 for options in selections):
        return True
    pairs = {(int(options[0]), int(options[1])) for options in selections if len(options) == 2}
    if following == {"5"} or 3 * len(following & leading) <= 2 * len(following) - 1:
        return False
    # Exports list the codes in ascending order, or in click order, which gives most permutations.
    is_ascending = all(first < second for first, second in pairs)
    return is_ascending or len(pairs) >= 0.75 * len(leading) * (len(leading) - 1) > 3
