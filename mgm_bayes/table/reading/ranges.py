"""Order labels that name numeric ranges, such as "<18", "18-24" and "25 or older"."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from mgm_bayes.table.reading import tokens

MAX_RANGE_COUNT = 36

_NUMBER = r"(?:[1-9]\d{0,2}(?:[,.' ]\d{3})+(?!\d)|\d*[.,]?\d+)"
_CURRENCY = "[$€£¥]?"
_RANGE = re.compile(
    rf"(?P<prefix>\D*?)(?P<lower>-?{_NUMBER})(?P<lower_k>k\b)?"
    rf"(?:(?: ?[^\W\d]{{0,6}}[%$€£¥]? ?[-–—~～] ?|[%$€£¥]? [^\d:/,]{{1,24}}? ){_CURRENCY} ?"
    rf"(?P<exclusive><)? ?(?P<upper>-?{_NUMBER})(?P<upper_k>k\b)?)?(?P<suffix>\D*)"
)
_BOUND = r" ?([-+]?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?))"
_INTERVAL = re.compile(rf"[(\[]{_BOUND},{_BOUND}[)\]]")
_BELOW = re.compile(r"[<≤]|\b(?:less|fewer|under|below|younger|lower|up to|at most|lt|before)\b")
_ABOVE = re.compile(r"[>≥+]|\b(?:more|greater|over|above|older|higher|at least|plus|gt|up|after)\b")
_CONJUNCTIONS = {"than", "or", "and", "of", "to", "old"}
_ZERO_LABELS = {"none", "never", "zero"}
_DAYS_PER_UNIT = {"minu": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "mont": 30, "year": 360}


class _Range(NamedTuple):
    lower: float
    upper: float
    direction: int = 0
    """-1 for a range that is open below, 1 for one that is open above."""
    prefix: frozenset[str] = frozenset()
    unit: frozenset[str] = frozenset()


def rank_ranges(labels: Sequence[Hashable]) -> list[int] | None:
    """Return each label's rank if `labels` are disjoint ranges of one quantity, else None."""
    if not 2 <= len(labels) <= MAX_RANGE_COUNT:
        return None
    ranges = [parsed for label in labels if (parsed := _parse_range(label)) is not None]
    if len(ranges) < len(labels):
        return None
    ranges = _convert_durations(ranges)
    if not _has_single_quantity(ranges):
        return None
    keys = [(item.lower, item.upper, item.direction) for item in ranges]
    sorted_keys = sorted(keys)
    if any(first == second or first[1] > second[0] for first, second in pairwise(sorted_keys)):
        return None
    # Only the outermost ranges can be open; "None" may precede "<1".
    directions = [direction for _, upper, direction in sorted_keys if upper or direction]
    if -1 in directions[1:] or 1 in directions[:-1]:
        return None
    return [sorted_keys.index(key) for key in keys]


def _parse_range(label: Hashable) -> _Range | None:
    text = " ".join(str(label).casefold().replace("−", "-").split())
    if text in _ZERO_LABELS:
        return _Range(0.0, 0.0)
    if match := _INTERVAL.fullmatch(text):
        return _Range(float(match[1]), float(match[2]))
    if len(text) > 80 or not (match := _RANGE.fullmatch(text)):
        return None
    prefix, unit = _extract_stems(match["prefix"]), _extract_stems(match["suffix"])
    lower = _parse_bound(match["lower"]) * (1000 if match["lower_k"] else 1)
    if match["upper"] is None:
        words = f"{match['prefix']} {match['suffix']}"
        direction = -1 if _BELOW.search(words) else int(bool(_ABOVE.search(words)))
        return _Range(lower, lower, direction, prefix, unit)
    upper = _parse_bound(match["upper"])
    if re.fullmatch(r"(1[5-9]|20)\d\d-\d\d", text) and upper > 12:
        upper = lower + (upper - lower) % 100  # years, as in "1960-64"; "2020-03" is a month
    if match["upper_k"]:
        lower, upper = lower * (1000 if lower < upper else 1), upper * 1000
    # "6 months to 1 year" has a unit on each bound.
    lower_unit = _extract_stems(text[match.end("lower") : match.start("upper")])
    if (lower_days := _get_days(lower_unit)) and (upper_days := _get_days(unit)):
        lower *= lower_days / upper_days
    return _Range(lower, upper, 0, prefix, unit) if lower < upper else None


def _parse_bound(text: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2}([,.' ]\d{3})+", text):
        text = re.sub(r"[,.' ]", "", text)
    return float(tokens.to_numbers([text.replace(",", ".")])[0])


def _extract_stems(text: str) -> frozenset[str]:
    """Return the word stems of `text`, without comparison words."""
    words = re.findall(r"[^\W\d]+", _ABOVE.sub(" ", _BELOW.sub(" ", text)))
    return frozenset(word.removesuffix("s")[:4] for word in words if word not in _CONJUNCTIONS)


def _get_days(unit: frozenset[str]) -> float | None:
    return _DAYS_PER_UNIT.get(next(iter(unit))) if len(unit) == 1 else None


def _convert_durations(ranges: list[_Range]) -> list[_Range]:
    """Convert `ranges` to days if each has a time unit, as "6-12 months" and "1-2 years" do."""
    if not all(_get_days(item.unit) or item.upper == 0 for item in ranges):
        return ranges
    factors = [_get_days(item.unit) or 1 for item in ranges]
    return [
        _Range(round(item.lower * days, 9), round(item.upper * days, 9), *item[2:4])
        for item, days in zip(ranges, factors, strict=True)
    ]


def _has_single_quantity(ranges: list[_Range]) -> bool:
    closed = [item for item in ranges if item.lower < item.upper]
    units = {item.unit for item in closed} - {frozenset()}
    if len(closed) >= 2:
        # Open ranges may have comparison words of any language, but no other unit.
        return (
            len({item.prefix for item in closed}) == 1
            and len(units) <= 1
            and all(unit <= item.unit for unit in units for item in ranges if item.unit)
        )
    if len({item.prefix for item in ranges}) > 1:
        return False
    if len({item.unit for item in ranges} - {frozenset()}) > 1:
        return False
    # "0", "1", "2", "3+" are ranges; measurements beside "<0.5" are censored numbers.
    bounds = sorted({item.lower for item in ranges})
    is_consecutive = all(second - first == 1 for first, second in pairwise(bounds))
    open_count = sum(item.direction != 0 for item in ranges)
    return bool(closed) or open_count == len(ranges) or (open_count > 0 and is_consecutive)
