"""Classify labels as missing values. Every reader and column parser asks `is_missing`.

A label's kind is a property of its text. Which kinds count as missing depends on the context, so
the caller selects them:

==============================================  ==========================================
Context                                         Kinds
==============================================  ==========================================
A column of labels                              `MARKER`, and `PHRASE` unless a covariate
A column of numbers                             `ANY_MARKER`, `ANY_PHRASE`
A Likert scale, ranges, yes/no, value labels    `ANY_PHRASE`
A multi-select or checkbox column               `PHRASE`, `NEGATIVE_CODE`
==============================================  ==========================================
"""

import re
import string
from collections.abc import Hashable, Sequence
from enum import Flag, auto
from functools import cache

import numpy as np

from mgm_bayes.table.reading.phrases import load_phrases, normalize_label

MARKERS = ("", "NA", "N/A", "NaN", "<NA>", "NULL", "#N/A", "#NULL!", "#DIV/0!", ".", "?")
TAGGED_MARKERS = tuple(f".{letter}" for letter in string.ascii_lowercase)
"""The extended missing values of Stata and SAS."""


class MissingKind(Flag):
    """The ways in which text denotes a missing value. Matching ignores case."""

    MARKER = auto()
    """What software writes for a missing value, such as "NA" or ".a"."""
    PLACEHOLDER = auto()
    """The text "missing" or "n.a.", which can be a level in a column of labels."""
    POSSIBLE_ZERO = auto()
    """The text "None" or a dash, which can also mean zero."""
    PHRASE = auto()
    """A no-answer phrase, such as "Not asked" or "Don't know/refused"."""
    AMBIGUOUS_PHRASE = auto()
    """A phrase that can also be an outcome, such as "Declined"."""
    NEGATIVE_CODE = auto()
    """A negative integer, such as "-99"."""
    ANY_MARKER = MARKER | PLACEHOLDER | POSSIBLE_ZERO
    ANY_PHRASE = PHRASE | AMBIGUOUS_PHRASE


_TOKENS_BY_KIND = {
    MissingKind.MARKER: {marker.casefold() for marker in MARKERS + TAGGED_MARKERS},
    MissingKind.PLACEHOLDER: {"missing", "n.a."},
    MissingKind.POSSIBLE_ZERO: {"none", "-", "--", "–", "—"},
}


def is_missing(label: Hashable, kinds: MissingKind = MissingKind.MARKER) -> bool:
    """Return whether `label` is text that denotes a missing value of one of `kinds`."""
    if not isinstance(label, str):
        return False
    tokens, phrase_pattern, includes_codes = _build_matchers(kinds)
    text = label.strip().casefold()
    if text in tokens or (includes_codes and re.fullmatch(r"-\d+", text)):
        return True
    if phrase_pattern is None:
        return False
    first_clause = re.split(r"(?i)(?<=[^\W\d])\W*?(?:[/,(]| or )", label, maxsplit=1)[0]
    return any(phrase_pattern.fullmatch(f"{normalize_label(x)} ") for x in {label, first_clause})


def find_missing(labels: Sequence[Hashable], kinds: MissingKind) -> np.ndarray:
    """Return a boolean mask of `is_missing` over `labels`."""
    return np.array([is_missing(label, kinds) for label in labels], bool)


@cache
def _build_matchers(kinds: MissingKind) -> tuple[set[str], re.Pattern[str] | None, bool]:
    """Return the exact tokens of `kinds`, their phrase pattern, and whether codes count."""
    tokens = {token for kind in kinds for token in _TOKENS_BY_KIND.get(kind, ())}
    keys = {MissingKind.PHRASE: "no_answer", MissingKind.AMBIGUOUS_PHRASE: "ambiguous_no_answer"}
    phrases = sorted(
        phrase for kind in kinds if kind in keys for phrase in load_phrases(keys[kind])
    )
    pattern = re.compile(f"(?:(?:{'|'.join(map(re.escape, phrases))}) ){{1,4}}")
    return tokens, pattern if phrases else None, MissingKind.NEGATIVE_CODE in kinds
