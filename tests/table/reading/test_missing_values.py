"""Each kind of missing-value label is recognized only where its kind is selected."""

import pytest

from mgm_bayes.table.reading.missing_values import MissingKind, is_missing


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (" null ", {MissingKind.MARKER}),
        (".b", {MissingKind.MARKER}),
        ("NA", {MissingKind.MARKER, MissingKind.AMBIGUOUS_PHRASE}),
        ("Missing", {MissingKind.PLACEHOLDER, MissingKind.AMBIGUOUS_PHRASE}),
        ("None", {MissingKind.POSSIBLE_ZERO}),
        ("9. Keine Angabe", {MissingKind.PHRASE}),
        ("Declined", {MissingKind.AMBIGUOUS_PHRASE}),
        ("-99", {MissingKind.NEGATIVE_CODE}),
        ("Agree", set()),
        (-99, set()),
    ],
)
def test_label_kinds(label, expected):
    assert {kind for kind in MissingKind if is_missing(label, kind)} == expected
