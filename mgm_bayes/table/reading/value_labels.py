"""Convert the value labels of SPSS, Stata, SAS and haven to levels and missing values."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.support.labels import format_name_list
from mgm_bayes.table.reading.missing_values import MissingKind, is_missing
from mgm_bayes.table.reading.tokens import is_negative

MAX_SCALE_LEVELS = 12
"""A scale with more levels keeps its numeric codes, even if they are labelled."""

_GRADED = re.compile(
    r"^\W*\d|\d\W*$|\b((dis)?agree|(dis|un)?(satisfied|likely|important|happy|true)|neutral|neither"
    r"|never|rarely|seldom|sometimes|occasionally|often|usually|frequently|always|daily|weekly"
    r"|monthly|once|times|days?|years?|not at all|none|little|some|somewhat|a lot|much|very|quite"
    r"|(slight|moderate|extreme|strong|complete|fair|mild|severe|most)(ly)?|less|more|poor|bad|good"
    r"|excellent|worse|better|low(er|est)?|medium|middle|high(er|est)?|upper|small|large|average"
    r"|primary|secondary|tertiary|college|bachelor|graduate|stage|grade)\b",
    re.IGNORECASE,
)


def apply_value_labels(
    frame: pd.DataFrame,
    value_labels: Mapping[str, Mapping[Any, str]],
    measures: Mapping[str, str],
    notes: list[str],
    numeric_columns: Collection[str] = (),
) -> pd.DataFrame:
    """Mask the no-answer codes, and replace codes by levels except in `numeric_columns`."""
    masked_names, unordered_names = [], []
    for name, file_labels in value_labels.items():
        if pd.api.types.infer_dtype(frame[name]).startswith(("date", "time")):
            continue
        is_text = pd.api.types.infer_dtype(frame[name]) == "string"
        frame[name] = frame[name] if is_text else pd.to_numeric(frame[name])
        # Stata's .a to .z may have labels too, but pyreadstat has masked their values.
        labels = {
            code: label.strip()
            for code, label in file_labels.items()
            if isinstance(code, str) == is_text
        }
        missing_codes = _find_missing_codes(labels)
        if (is_missing_code := frame[name].isin(missing_codes)).any():
            masked_names.append(name)
        codes = frame[name].mask(is_missing_code | frame[name].isin([""]))
        if name in numeric_columns:
            frame[name] = codes
            continue
        labels = {code: label for code, label in labels.items() if code not in missing_codes}
        frame[name] = column = _convert_codes_to_levels(codes, labels, measures.get(name))
        if column.dtype == "category" and not column.cat.ordered and column.nunique() > 2:
            unordered_names.append(name)
    if masked_names:
        notes.append(
            f"In {format_name_list(masked_names, 5)}, codes with labels such as 'Refused' or "
            "'Don't know' are taken as missing."
        )
    if unordered_names:
        notes.append(
            f"The value labels of {format_name_list(unordered_names, 5)} are taken as unordered. "
            "If they have an order, declare the column ordinal and give its `order`."
        )
    return frame


def _find_missing_codes(labels: Mapping[Any, str]) -> list[Any]:
    """Return the codes with a no-answer label, except one at the midpoint of a scale."""
    candidates = [
        code for code, label in labels.items() if is_missing(label, MissingKind.ANY_PHRASE)
    ]
    scale_codes = sorted(labels.keys() - candidates)
    is_graded = _are_graded([labels[code] for code in scale_codes])
    return [
        candidate
        for candidate in candidates
        if not (
            is_graded
            and 2 * sum(scale_code < candidate for scale_code in scale_codes) == len(scale_codes)
        )
    ]


def _are_graded(labels: list[str]) -> bool:
    return 2 * sum(bool(_GRADED.search(label)) for label in labels) > max(len(labels), 2)


def _convert_codes_to_levels(
    codes: pd.Series, labels: Mapping[Any, str], measure: str | None
) -> pd.Series:
    """Return levels in code order, or `codes` if the labels only annotate some numbers.

    The measure "nominal" is SPSS's default, so graded labels override it. The measure "scale" is no
    evidence of order: R's haven writes it for every labelled number.
    """
    all_codes = sorted({*codes.dropna().unique().tolist(), *labels})
    names = [labels.get(code) or str(code).removesuffix(".0") for code in all_codes]
    is_graded = _are_graded(list(labels.values()))
    # Stata's `encode` and R's `factor` number the labels alphabetically, which implies no order.
    is_alphabetical = (
        len(names) > 2 and names == sorted(names) and all(name[0].isalpha() for name in names)
    )
    is_declared_ordinal = measure == "ordinal"
    is_ordered = codes.dtype.kind != "O" and (
        is_declared_ordinal or (is_graded and not is_alphabetical)
    )
    if is_ordered:
        are_annotations = (
            len(labels) < len(all_codes)
            or len(all_codes) > MAX_SCALE_LEVELS
            or (np.diff(all_codes) != 1).any()
        )
    else:
        are_endpoints = (
            len(all_codes) == 2 and codes.dtype.kind != "O" and all_codes[1] - all_codes[0] > 1
        )
        are_annotations = len(labels) <= 0.75 * len(all_codes) or (
            are_endpoints and not any(map(is_negative, names))
        )
    if are_annotations or not labels or len(set(names)) < len(names):
        return codes
    levels = pd.Categorical(
        codes, all_codes, ordered=is_ordered and (is_graded or len(all_codes) > 2)
    )
    return pd.Series(levels.rename_categories(names), codes.index)
