"""Recover the incomplete table from stacked multiple imputations, whose rows are near-copies."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError

_RESERVED_NAMES = re.compile(r"\.imp|_?Imputa\w+_|_mi_m|_mj")
"""The imputation number in mice, SPSS, SAS, Stata's mi and Stata's ice."""
_GENERIC_NAMES = re.compile(r"(?i)[\W_]*(imp|imputa\w+|mi.m|mj|mult)[\W_]*(id|no|nr|num(ber)?)?")
_ROW_ID_NAMES = (".id", "_mi_id", "_mi")


def collapse_imputations(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return one row per observation if `frame` stacks imputations, with imputed cells empty.

    The imputation column stays, as a constant, so that arguments may still name it.
    """
    for name in frame.columns:
        is_reserved = bool(_RESERVED_NAMES.fullmatch(str(name)))
        if not (is_reserved or _GENERIC_NAMES.fullmatch(str(name))):
            continue
        copies = _split_copies(frame, name)
        if len(copies) < 2:
            continue
        are_aligned = _are_aligned(list(copies.values()), name)
        if 0 in copies and (is_reserved or are_aligned):
            collapsed, method = copies[0], "only the original rows, numbered 0, are used"
        elif are_aligned:
            collapsed = _mask_imputed_cells(list(copies.values()), name)
            method = "one copy is used, and cells that differ between copies are missing"
        elif is_reserved:
            raise InputError(
                f"Column {name!r} numbers {len(copies)} stacked imputations, whose rows cannot be "
                "matched. Repeated rows give false edges. Give the table as it was before "
                "imputation: the fit imputes missing cells itself."
            )
        else:
            continue
        notes.append(
            f"Column {name!r} numbers stacked imputations of {len(collapsed):,} rows, so {method}. "
            "If the copies are separate observations, rename the column."
        )
        return collapsed
    return frame


def _split_copies(frame: pd.DataFrame, name: Hashable) -> dict[float, pd.DataFrame]:
    """Return the rows for each imputation number, in the order of their row identifiers."""
    # SPSS labels the code 0 "Original data".
    labels = frame[name].astype(str).str.replace(r"(?i)^\D*origin\D*$", "0", regex=True)
    numbers = pd.to_numeric(labels, errors="coerce")
    if numbers.hasnans or (numbers % 1 != 0).any() or 3 * numbers.nunique() > len(frame):
        return {}
    row_ids = [row_id for row_id in _ROW_ID_NAMES if row_id in frame]
    return {
        number: rows.sort_values(row_ids) if row_ids else rows
        for number, rows in frame.groupby(numbers.to_numpy())
    }


def _are_aligned(copies: list[pd.DataFrame], name: Hashable) -> bool:
    """Return whether rows at the same index agree far more than other rows do."""
    if len({len(rows) for rows in copies}) > 1:
        return False
    first, last = (copies[index].drop(columns=name).astype(str).to_numpy() for index in (0, -1))
    is_observed = pd.notna(first) & pd.notna(last)
    if not is_observed.any():
        return False
    mismatch = (first != last)[is_observed].mean()
    return bool(mismatch < 0.6 * (first != np.roll(last, len(last) // 2, 0))[is_observed].mean())


def _mask_imputed_cells(copies: list[pd.DataFrame], name: Hashable) -> pd.DataFrame:
    first = copies[0].astype(str).to_numpy()
    is_imputed = np.zeros(first.shape, bool)
    for rows in copies[1:]:
        is_imputed |= rows.astype(str).to_numpy() != first
    is_imputed[:, copies[0].columns.get_loc(name)] = False
    return copies[0].mask(is_imputed)
