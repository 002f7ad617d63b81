"""Parse and order text tokens: numbers, negative answers and unordered labels."""

import re
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real

import numpy as np

from mgm_bayes.table.reading import phrases

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_FORMATTED_NUMBER = re.compile(r"[-+−(<>≤≥~=$€£¥\s]*\d[\d.,'’\s]*[-%$€£¥)\s]*")
_LEADING_NUMBER = re.compile(r"\s*(-?\d+(?:\.\d+)?)")
_NEGATIVE_LABELS = {"f", "absent", "negative", "neg", "off", "none", "never"}
_NEGATIVE_LABELS |= {"control", "placebo", "low", "fail", "failure", "untreated", "unexposed"}


def to_numbers(labels: Sequence[Hashable]) -> np.ndarray:
    """Return the number that each label represents, or NaN."""
    return np.array([_to_number(label) for label in labels], dtype=float)


def _to_number(label: Hashable) -> float:
    if isinstance(label, Real | Decimal):
        return float(label)
    text = str(label).strip().replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) else np.nan


def is_number_like(label: Hashable) -> bool:
    """Return whether `label` is a number with formatting or a bound, such as "<5" or "1.234,5"."""
    return bool(_FORMATTED_NUMBER.fullmatch(str(label)))


def argsort_by_leading_number(labels: Sequence[Hashable]) -> list[int] | None:
    """Return the indices that sort `labels` by their leading numbers, or None unless all differ."""
    matches = [_LEADING_NUMBER.match(str(label)) for label in labels]
    numbers = {float(match[1]): index for index, match in enumerate(matches) if match}
    return [numbers[number] for number in sorted(numbers)] if len(numbers) == len(labels) else None


def is_negative(label: Hashable) -> bool:
    """Return whether `label` is the negative level of a binary variable, such as "no"."""
    words = re.findall(r"[^\W\d]+", str(label).casefold())
    if not words:
        return False
    # A single letter is "no" only on its own: "N" is, "N Ireland" is not.
    starts_with_no = words[0] == "not" or (len(words[0]) > 1 and phrases.is_no(words[0]))
    return starts_with_no or phrases.is_no(label) or " ".join(words) in _NEGATIVE_LABELS


def argsort_labels(labels: Sequence[Hashable]) -> list[int]:
    """Return sorting indices that do not depend on the row order, with "no" before "yes"."""
    order = argsort_by_leading_number(labels) or sorted(
        range(len(labels)), key=lambda index: str(labels[index])
    )
    return (
        sorted(order, key=lambda index: not is_negative(labels[index]))
        if len(order) == 2
        else order
    )
