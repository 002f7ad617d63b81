"""Ranges, yes and no, no-answer phrases, and the remedies for text among numbers."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.errors import InputError
from mgm_bayes.pipeline import prepare
from mgm_bayes.table.new_rows import encode_rows

ROW_COUNT = 120


def build_frame(**columns):
    """Return two noise columns, and then each list of labels repeated in random order."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2)).round(2), columns=["a", "b"])
    for name, labels in columns.items():
        frame[name] = rng.permutation(np.resize(np.array(labels, object), ROW_COUNT))
    return frame


@pytest.mark.parametrize(
    "labels",
    [
        ("Under 18", "18–29", "30 to 64", "65 or older"),
        ("<2", "2-9", "10-19", "100+"),
        ("Less than $5,000", "$5,000 - $19,999", "$20,000 - $99,999", "$100,000 or more"),
        ("<$5k", "$5-20k", "$20k-$100k", ">$100k"),
        ("0-9mg/l", "10-99", "100+"),
        ("Less than 6 months", "6 months to 1 year", "1-3 years", "More than 3 years"),
        ("unter 9 Jahre", "9 bis 17 Jahre", "18 bis 64 Jahre", "65 Jahre und älter"),
        ("(-Inf,-2]", "(-2,5]", "(5,100]", "(100,1e+03]"),
        ("None", "1", "2-9", "10+"),
        ("0", "1", "2", "3+"),
        ("Under 40", "Over 40"),
    ],
)
def test_ranges_are_ordered(labels):
    frame = build_frame(x=[*labels, "Refused"])
    table = prepare(frame)
    assert table.nodes[2].levels == labels
    assert table.nodes[2].family.name == ("ordinal" if len(labels) > 2 else "bernoulli")
    expected = frame.x.map({label: rank for rank, label in enumerate(labels)})
    np.testing.assert_array_equal(encode_rows(table, frame)[0][:, 2], expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["0-1", "0-2", "1-2", "2-1"],
        ["1-2 times a week", "3-4 times a month", "5-6 times a year"],
        ["unter 6 Monate", "1-2 Jahre", "3-5 Jahre"],
        ["Boeing 737-800", "Airbus 320-330", "Embraer 170-190"],
        ["Approved", "Declined", "Pending"],
        ["Complete response", "Partial response", "No response"],
        ["DK", "SE", "FI"],
    ],
)
def test_other_labels_stay_unordered_levels(labels):
    column = prepare(build_frame(x=labels)).nodes[2]
    assert (column.family.name, set(column.levels)) == ("categorical", set(labels))


@pytest.mark.parametrize(
    ("no", "yes", "no_answer"),
    [
        ("No", "Yes", "Not asked"),
        ("Nein", "Ja", "weiss nicht"),
        ("Nee", "Ja", "Weet niet"),
        ("Non", "Oui", "Ne sait pas"),
        ("No", "Sí", "No sabe / No contesta"),
        ("No", "Sì", "Non so"),
        ("Não", "Sim", "Nao sei"),
        ("Нет", "Да", "Затрудняюсь ответить"),
        ("没有", "有", "不知道"),
        ("いいえ", "はい", "無回答"),
        ("لا", "نعم", "لا أعرف"),
    ],
)
def test_yes_is_positive_and_no_answer_is_missing(no, yes, no_answer):
    frame = build_frame(x=[yes, no_answer, no])
    np.testing.assert_array_equal(prepare(frame).values[:, 2], frame.x.map({no: 0, yes: 1}))
    assert no_answer in prepare(frame, {"x": "categorical"}).nodes[2].levels


@pytest.mark.parametrize("scale", [["Disagree", "Neutral", "Agree"], ["1", "2", "3"]])
@pytest.mark.parametrize("label", ["Not asked", "Not ascertained", "-8 = Unknown"])
def test_no_answer_beside_a_scale_is_missing(scale, label):
    frame = build_frame(x=[*scale, label])
    expected = frame.x.map({answer: rank for rank, answer in enumerate(scale)})
    np.testing.assert_array_equal(prepare(frame).values[:, 2], expected)


def test_one_note_orders_all_columns_of_a_scale():
    scale = ["gar nicht", "kaum", "etwas", "sehr"]
    frame = build_frame(x=[*scale, "keine Angabe"], y=scale, z=scale[1:])
    [note] = [note for note in prepare(frame).notes if "dict.fromkeys" in note]
    assert "'x', 'y', 'z'" in note
    table = prepare(frame, dict.fromkeys("xyz", f"ordinal(order={'<'.join(scale)})"))
    assert [list(node.levels) for node in table.nodes[2:]] == [scale, scale, scale[1:]]
    assert not any("dict.fromkeys" in note for note in table.notes)


@pytest.mark.parametrize("decimal", [".", ","])
def test_error_names_the_missing_argument(tmp_path, decimal):
    frame = build_frame(x=["yes", "no", None])
    frame.loc[::7, "a"] = np.nan
    frame.to_csv(path := tmp_path / "table.csv", sep=";", decimal=decimal, na_rep="*", index=False)
    with pytest.raises(InputError, match=r"'a' holds '\*'") as error:
        prepare(path)
    missing = json.loads(re.search("`missing=(.*?)`", str(error.value))[1])
    np.testing.assert_array_equal(prepare(path, missing=missing).values, prepare(frame).values)


@pytest.mark.parametrize(
    ("label", "remedy"),
    [
        ("<0.5", "half the limit, 0.25"),
        ("< 0,5", "half the limit, 0.25"),
        ("<LOD", "half the limit"),
        ("BDL", "half the limit"),
        ("n.d.", "half the detection limit"),
        (">100", "just above"),
    ],
)
def test_censored_value_error_does_not_advise_emptying(label, remedy):
    with pytest.raises(InputError, match=remedy) as error:
        prepare(build_frame(x=[*map(str, np.arange(6, 26) / 10), *[label] * 30]))
    assert "or empty" not in str(error.value)


def test_half_the_limit_keeps_the_dependence():
    """Emptied cells would truncate the marker, and shrink its correlation from 0.6 to under 0.5."""
    row_count = 2000
    cause, noise = np.random.default_rng(0).normal(size=(2, row_count))
    marker = np.exp(0.6 * cause + 0.8 * noise).round(2)
    frame = pd.DataFrame({"cause": cause, "marker": np.where(marker < 1, "<1", marker.astype(str))})
    with pytest.raises(InputError) as error:
        prepare(frame)
    substitute = re.search(r"half the limit, ([\d.]*\d)", str(error.value))[1]
    substituted = pd.DataFrame(prepare(frame.replace("<1", substitute)).values).corr().iloc[0, 1]
    emptied = pd.DataFrame(prepare(frame.replace("<1", "")).values).corr().iloc[0, 1]
    # Censoring at the median attenuates 0.6 to about 0.54; the standard error is 0.016.
    assert substituted == pytest.approx(0.54, abs=0.05)
    assert emptied < 0.48
