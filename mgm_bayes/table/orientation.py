"""Detect tables whose rows are not observations: pairwise matrices, features in rows, stacks."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.table.imputed_stacks import collapse_imputations
from mgm_bayes.table.privacy import format_sorted_names

_FEATURE = (
    r"(z?otu|asv|tax(on|a)|gene|feature|probe|transcript|protein|metabolite|species|genus|clade)"
)
_FEATURE_HEADING = re.compile(
    rf"(?i)#?\s*(ensembl.)?{_FEATURE}s?([\W_]?(id|name|symbol))?|(hugo.)?symbol|id_ref"
)
_FEATURE_LABEL = re.compile(
    rf"(?i:{_FEATURE}[\W_]?\d+)|ENS[A-Z]*\d{{6,}}.*|(.*[;|] ?)?[a-z]__.*|[ACGT]{{30,}}|\d+\w*_at"
    r"|[A-Z][a-z]{3,}[ _][a-z]{4,}"
)
_SAMPLE = re.compile(
    r"(?i)(sample|samp|subject|patient|donor|mouse)[\W_]?([a-z]|\w*\d.*)|([sed]rr|gsm)\d+|tcga\W.*"
)
_LINEAGE = re.compile(r"(?i)taxonomy|(consensus.?)?lineage")
_ANNOTATION = re.compile(r"(?i)chr|start|end|length|(entrez|ncbi).*id")


def orient_frame(frame: pd.DataFrame, transpose: bool | None, notes: list[str]) -> pd.DataFrame:
    """Return `frame` with one observation per row."""
    if transpose not in (None, True, False):
        raise InputError(f"`transpose` is {transpose!r:.40}; it must be True, False or None.")
    _validate_not_pairwise(frame)
    if transpose is None and (evidence := _detect_variables_in_rows(frame)):
        raise InputError(
            "The table seems to have its variables in rows and its samples in columns: "
            f"{evidence}. Give `transpose=True` to transpose it, or `transpose=False` to read it "
            "as it is."
        )
    return transpose_frame(frame, notes) if transpose else collapse_imputations(frame, notes)


def transpose_frame(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Transpose `frame`, naming columns by the row labels and dropping annotation columns."""
    labels, body = _split_labels(frame)
    limits.validate_shape(*body.shape[::-1])
    if labels is None:
        labels = pd.RangeIndex(len(body))
    if labels.hasnans or labels.has_duplicates:
        invalid_label = labels[labels.isna() | labels.duplicated()].tolist()[0]
        raise InputError(
            f"To transpose, each row needs a name of its own, but one has {invalid_label!r}."
        )
    is_sample = np.array(
        [
            not _ANNOTATION.fullmatch(str(name)) and _coerce_to_numbers(series).notna().any()
            for name, series in body.items()
        ],
        bool,
    )
    if is_sample.any() and not is_sample.all():
        names = format_sorted_names(body.columns[~is_sample])
        notes.append(f"Columns that are not samples are unused: {names}.")
        body = body.loc[:, is_sample]
    return body.set_axis(labels.rename(None)).T.infer_objects()


def _split_labels(frame: pd.DataFrame) -> tuple[pd.Index | None, pd.DataFrame]:
    """Return the row labels, from the index or the first column, and the other columns."""
    if frame.empty:
        return None, frame
    if frame.index.dtype.kind != "i" or frame.index.name is not None:
        return frame.index.to_flat_index(), frame
    first_column, heading = frame.iloc[:, 0], str(frame.columns[0])
    has_label_heading = _FEATURE_HEADING.fullmatch(heading) or re.fullmatch(
        r"(?i)(unnamed: 0|id)?", heading
    )
    if has_label_heading or (
        first_column.dtype.kind == "O"
        and _coerce_to_numbers(first_column.iloc[:200]).isna().mean() > 0.5
    ):
        return pd.Index(first_column, tupleize_cols=False), frame.iloc[:, 1:]
    return (frame.index if _are_accessions(frame.index) else None), frame


def _coerce_to_numbers(series: pd.Series) -> pd.Series:
    if series.dtype.kind in "iufb":
        return series.astype(float)
    return pd.to_numeric(series.astype(str).str.rstrip("*"), errors="coerce").astype(float)


def _detect_variables_in_rows(frame: pd.DataFrame) -> str | None:
    """Return the evidence that variables are in rows, or None.

    Two criteria must agree, since labels alone can mislead, as in a table of species' traits.
    """
    labels, body = _split_labels(frame.iloc[:500])
    numbers = body.select_dtypes("number")
    if labels is None or numbers.shape[1] < max(3, body.shape[1] - 8):
        return None
    heading, names = str(labels.name), numbers.columns
    if labels.astype(str).nunique() < 0.9 * len(labels) or _has_mostly_matches(_SAMPLE, labels):
        return None
    has_sample_names, has_numbered_columns = (
        _has_mostly_matches(_SAMPLE, names),
        _are_numbered(names),
    )
    logs = np.arcsinh(numbers.astype(float).replace([np.inf, -np.inf], np.nan))
    rows_differ_more = logs.mean(axis=1).var() > logs.mean(axis=0).var()
    if _FEATURE_HEADING.fullmatch(heading) or _has_mostly_matches(_FEATURE_LABEL, labels):
        has_lineage = heading.startswith("#") or any(_LINEAGE.fullmatch(str(name)) for name in body)
        if (
            has_lineage
            or has_sample_names
            or has_numbered_columns
            or (rows_differ_more and len(names) > 5)
        ):
            return "its rows are named like taxa or genes"
    else:
        has_named_rows = labels.inferred_type == "string" and not _are_numbered(labels)
        has_short_sample_ids = _has_mostly_matches(re.compile(r"(?i)s[\W_]?\d+|\d{1,3}"), names)
        has_abundances = rows_differ_more and logs.max(axis=None) > np.arcsinh(100)
        if (has_named_rows and has_sample_names) or (
            (has_named_rows or _are_accessions(labels)) and has_short_sample_ids and has_abundances
        ):
            return "its rows have names, and its columns are numbered like samples"
    return None


def _has_mostly_matches(pattern: re.Pattern[str], names: Sequence[Any] | pd.Index) -> bool:
    return sum(bool(pattern.fullmatch(str(name))) for name in names) > 0.7 * len(names)


def _are_numbered(names: pd.Index) -> bool:
    """Return whether `names` differ mainly in a number, as S1, S2 and S3 do."""
    return len({re.sub(r"\d+", "", str(name)) for name in names}) <= max(1, len(names) // 10)


def _are_accessions(labels: pd.Index) -> bool:
    """Return whether `labels` are integers too far apart to be row numbers."""
    numbers = _coerce_to_numbers(labels.to_series())
    return bool((numbers % 1 == 0).all() and numbers.max() - numbers.min() > 100 * len(labels))


def _validate_not_pairwise(frame: pd.DataFrame) -> None:
    """Raise if `frame` is a square numeric matrix that is symmetric or triangular."""
    if frame.empty or abs(len(frame) - frame.shape[1]) > 2:
        return
    numbers = np.array([_coerce_to_numbers(series) for _, series in frame.items()]).T
    for matrix in (numbers, numbers[:, 1:]):  # the first column may number the variables
        matrix = matrix[~np.isnan(matrix).all(1)][:, ~np.isnan(matrix).all(0)]
        if len(matrix) == matrix.shape[1] > 1 and _is_pairwise_matrix(matrix):
            raise InputError(
                "The table is square, and symmetric or triangular: a correlation, covariance or "
                "distance matrix, not observations. Give the table from which it was computed, "
                "with a row for each person or sample."
            )


def _is_pairwise_matrix(matrix: np.ndarray) -> bool:
    upper_indices = np.triu_indices(len(matrix), 1)
    upper, lower = matrix[upper_indices], matrix.T[upper_indices]
    finite_values = matrix[np.isfinite(matrix)]
    # A few small integers can be symmetric by chance.
    if len(np.unique(finite_values)) < 2 or (
        len(matrix) < 6 and np.isin(finite_values, np.arange(10)).all()
    ):
        return False
    blank_masks = [np.isnan(triangle) | (triangle == 0) for triangle in (upper, lower)]
    if any(empty.all() and other.mean() < 0.5 for empty, other in (blank_masks, blank_masks[::-1])):
        return True
    with np.errstate(over="ignore"):
        return not blank_masks[0].all() and np.allclose(upper, lower, 1e-6, 0, equal_nan=True)
