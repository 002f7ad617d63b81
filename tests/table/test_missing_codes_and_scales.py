"""Missing-value codes, Likert scales, and structurally missing values."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes import InputError
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import encode_rows, find_skipped_values, get_shareable_levels
from mgm_bayes.table.records import from_record, to_record

ROW_COUNT = 300
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_frame(**columns):
    noise = np.random.default_rng(99).normal(size=(ROW_COUNT, 2))
    return pd.DataFrame(noise, columns=["u", "v"]).assign(**columns)


def replace_head(head, values):
    return np.array([*head, *values[len(head) :]], dtype=object if values.dtype == "O" else float)


def sample_labels(rng, labels):
    return np.array(labels, object)[rng.integers(len(labels), size=ROW_COUNT)]


def round_trip_table(table):
    meta, arrays = to_record(table)
    return from_record(json.loads(json.dumps(meta)), arrays)


def make_scale_sampler(maximum, minimum=1):
    return lambda rng: rng.integers(minimum, maximum + 1, ROW_COUNT)


@pytest.mark.parametrize(
    ("answers", "codes"),
    [
        (make_scale_sampler(5), [99]),
        (make_scale_sampler(5), [9] * 4),
        (make_scale_sampler(5), [8, 9, 9, 9]),
        (make_scale_sampler(5), [-1] * 6 + [-9]),
        (make_scale_sampler(5), [-99, 99, 99]),
        (make_scale_sampler(9), [77, 88, 99]),
        (make_scale_sampler(10, 0), [-9]),
        (make_scale_sampler(1, 0), [99]),
        (make_scale_sampler(3, -3), [-99] * 2),
        (make_scale_sampler(90, 18), [999]),
        (lambda rng: rng.normal(0, 5, ROW_COUNT), [-999.9] * 3),
        (lambda rng: rng.lognormal(10, 1, ROW_COUNT), [-9] * 8),
    ],
)
def test_a_code_gives_the_result_of_an_empty_cell(answers, codes, rng):
    x = answers(rng)
    table = prepare(make_frame(x=replace_head(codes, x)))
    empty = prepare(make_frame(x=replace_head([np.nan] * len(codes), x)))
    np.testing.assert_array_equal(table.values, empty.values)
    assert set(table.nodes[2].missing) == set(codes)
    assert f"taken as missing in 'x': {len(codes)} cell" in table.notes[0]


@pytest.mark.parametrize(
    "sample_values",
    [
        lambda rng: replace_head([99, 99], rng.integers(65, 94, ROW_COUNT)),
        lambda rng: rng.lognormal(6, 0.8, ROW_COUNT).round().clip(max=999),
        lambda rng: rng.choice([19, 29, 49, 99], ROW_COUNT),
        lambda rng: rng.choice([3, 4, 5, 6, 8], ROW_COUNT),
        lambda rng: rng.choice([-2, -1, 1, 2], ROW_COUNT),
        make_scale_sampler(9, -9),
        make_scale_sampler(4, -1),
    ],
)
def test_valid_value_is_kept_when_other_columns_use_it_as_a_code(sample_values, rng):
    items = {name: replace_head([99] * 9, make_scale_sampler(5)(rng)) for name in "abc"}
    table = prepare(make_frame(x=sample_values(rng), **items))
    assert [column.missing for column in table.nodes[2:]] == [(), (99,), (99,), (99,)]


def test_non_outlying_code_is_detected_if_it_recurs(rng):
    ages = {
        name: replace_head([99] * 12, make_scale_sampler(80, 18)(rng))
        for name in ("own", "partner")
    }
    assert prepare(make_frame(own=ages["own"])).nodes[2].missing == ()
    assert prepare(make_frame(**ages)).nodes[2].missing == (99,)
    items = {name: replace_head([9] * 5, make_scale_sampler(7)(rng)) for name in "ab"}
    assert prepare(make_frame(**items)).nodes[2].missing == (9,)


@pytest.mark.parametrize("mean", [0.5, 2, 8])
def test_single_count_of_99_is_kept(mean, rng):
    assert (
        not prepare(make_frame(x=replace_head([99], rng.poisson(mean, ROW_COUNT)))).nodes[2].missing
    )


def test_random_tail_values_are_not_codes(rng):
    counts = rng.poisson(rng.uniform(0.3, 5, 300), (40, 300))
    changes = rng.normal(rng.uniform(2, 12, 300), 3, (40, 300)).round()
    assert not any(np.isnan(prepare(x).values).any() for x in (counts, changes))


def test_taxon_counts_have_no_codes(rng):
    counts = rng.negative_binomial(0.2, 0.02, (60, 400)) * (rng.random((60, 400)) < 0.15)
    counts[:, :2] = 0
    counts[:5, :2] = [[1, 99], [99, 1], [1, 0], [1, 1], [0, 1]]
    assert not np.isnan(prepare(counts).values).any()


def test_missing_argument_overrides_detection(rng):
    a, b = (replace_head([99] * 6, make_scale_sampler(5)(rng)) for _ in range(2))
    frame = make_frame(a=a, b=b, row=np.arange(ROW_COUNT))

    def count_missing(missing):
        table = prepare(frame, missing=missing)
        assert list(table.dropped_columns) == ["row"]
        return np.isnan(table.values[:, 2:]).sum(0).tolist()

    assert count_missing(None) == count_missing(99) == count_missing(["99"]) == [6, 6]
    assert count_missing([]) == [0, 0]
    assert count_missing({"a": []}) == [0, 6]
    assert count_missing([3]) == [(a == 3).sum(), (b == 3).sum()]
    with pytest.raises(InputError, match="no column 'c', named in `missing`"):
        count_missing({"c": [99]})
    with pytest.raises(InputError, match="`missing` holds True"):
        count_missing(True)


def test_codes_are_saved_and_apply_to_new_rows(rng):
    frame = make_frame(
        count=replace_head([-9] * 5, rng.poisson(3, ROW_COUNT)),
        pay=replace_head(["refused"] * 5, rng.normal(50, 9, ROW_COUNT).astype(object)),
        view=replace_head(["Don't know"] * 5, sample_labels(rng, AGREEMENT)),
    )
    table = prepare(frame, {"count": "poisson"}, missing={"pay": "refused"})
    values = encode_rows(round_trip_table(table), frame)[0]
    np.testing.assert_array_equal(values, table.values)
    assert np.isnan(values).sum() == np.isnan(values[:5, 2:]).sum() == 15
    assert '("Don\'t know", -9) are taken as missing' in table.notes[0]


def test_a_record_of_format_one_loads():
    meta, arrays = to_record(table := prepare(make_frame()))
    del meta["gates"], meta["transposed"], meta["nodes"][0]["missing"]
    assert from_record(meta, arrays).nodes == table.nodes


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "words",
    [
        AGREEMENT,
        ["STRONGLY DISAGREE", "DISAGREE", "AGREE"],
        ["Disagree", "Agree"],
        ["disagree strongly", "disagree a little", "neither agree nor disagree", "agree strongly"],
        ["Very dissatisfied", "Somewhat dissatisfied", "Somewhat satisfied", "Very satisfied"],
        ["Not at all worried", "Not very worried", "Fairly worried", "Extremely worried"],
        ["Much worse", "Worse", "About the same", "Better"],
        ["Strongly oppose", "Oppose", "Favor", "Strongly favor"],
        ["Very unimportant", "Unimportant", "Important"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Never", "Monthly", "Weekly", "Daily"],
        ["Not at all", "Several days", "More than half the days", "Nearly every day"],
        ["Not at all", "A little bit", "Moderately", "Quite a bit", "Extremely"],
        ["5 - Poor", "4 - Fair", "3 - Good", "2 - Very good", "1 - Excellent"],
    ],
    ids=lambda words: words[0],
)
def test_likert_labels_encode_as_their_codes(words, dtype, rng):
    codes = rng.integers(-1, len(words), ROW_COUNT)
    text = pd.Series(np.array([*words, "Prefer not to say"])[codes], dtype=dtype)
    table = prepare(make_frame(x=text))
    numbered = prepare(make_frame(x=np.where(codes < 0, np.nan, codes)))
    assert (table.nodes[2].family, table.nodes[2].levels) == (numbered.nodes[2].family, (*words,))
    np.testing.assert_array_equal(table.values, numbered.values)


@pytest.mark.parametrize(
    "labels",
    [
        ["Agree", "Disagree", "Other"],
        ["Never", "Former", "Current"],
        ["Yes", "No", "Other"],
        ["Employed", "Unemployed", "Not employed", "Retired"],
        ["Type 1", "Type 2", "Type 3"],
        ["None", "Medicare", "Private"],
    ],
)
def test_other_words_stay_unordered(labels, rng):
    column = prepare(make_frame(x=sample_labels(rng, labels))).nodes[2]
    assert (column.family.name, set(column.levels)) == ("categorical", set(labels))


def test_label_variants_merge_unless_declared_categorical(rng):
    frame = make_frame(x=replace_head(["agree ", "Don't know"], sample_labels(rng, AGREEMENT)))
    table = prepare(frame)
    assert (table.nodes[2].levels, table.values[0, 2]) == ((*AGREEMENT,), 3)
    np.testing.assert_array_equal(encode_rows(table, frame)[0], table.values)
    assert len(prepare(frame, {"x": "categorical"}).nodes[2].levels) == 7
    assert "Don't know" in prepare(frame, missing=[]).nodes[2].levels


@pytest.mark.parametrize(
    "family",
    [
        mgm.family("ordinal", order=["tea", "cider", "ale", "gin"]),
        "ordinal(order=tea < cider < ale < gin)",
    ],
)
def test_any_order_can_be_declared(family, rng):
    frame = make_frame(
        x=replace_head(["gin", "Refused"], sample_labels(rng, ["ale", "gin", "tea"]))
    )
    table = round_trip_table(prepare(frame, {"x": family}))
    assert (table.nodes[2].family.name, table.nodes[2].levels) == ("ordinal", ("tea", "ale", "gin"))
    np.testing.assert_array_equal(table.values[:2, 2], [2, np.nan])
    with pytest.raises(InputError, match=r"'x' holds 'gim' in row 0.*declared order.*mean 'gin'"):
        prepare(frame.replace("gin", "gim"), {"x": family})


def test_a_declared_order_of_numbers_or_with_weights(rng):
    frame = make_frame(x=replace_head([1, 2, 3], make_scale_sampler(3)(rng)))
    assert prepare(frame, {"x": "ordinal(order=3<1<2)"}).values[:3, 2].tolist() == [1, 2, 0]
    weighted = mgm.family("ordinal", order=[3, 4, 1, 2], base=[0, 1, 1, 0])
    assert prepare(frame, {"x": weighted}).values[:3, 2].tolist() == [2, 3, 0]


@pytest.mark.parametrize("order", ["low", ["a", "a"], {"a", "b"}, 3, "a<<b"])
def test_invalid_order_is_rejected(order):
    with pytest.raises(InputError, match="two or more different labels"):
        mgm.family("ordinal", order=order)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_composed_and_decomposed_accents_are_one_level(dtype, rng):
    decomposed = unicodedata.normalize("NFD", "Zürich")
    frame = make_frame(
        x=pd.Series(sample_labels(rng, ["Zürich", decomposed, "Bern", "Sion"]), dtype=dtype)
    )
    table = prepare(frame)
    assert table.nodes[2].levels == ("Bern", "Sion", "Zürich")
    assert encode_rows(table, frame.assign(x=decomposed))[0][0, 2] == 2


def test_skip_pattern_marks_structurally_missing_values(rng):
    sex = sample_labels(rng, ["man", "woman"])
    births = np.where(
        (sex == "man") | (rng.random(ROW_COUNT) < 0.1), np.nan, rng.poisson(2, ROW_COUNT)
    )
    frame = make_frame(births=births, sex=sex)
    for table in (round_trip_table(prepare(frame)), prepare(frame, covariates="sex")):
        is_skipped = find_skipped_values(table, encode_rows(table, frame)[0])
        assert is_skipped.shape == (ROW_COUNT, len(table.nodes))
        np.testing.assert_array_equal(is_skipped[:, 2], sex == "man")
        assert is_skipped.sum() == is_skipped[:, 2].sum()
        assert "Where 'sex' is 'man', every cell is empty in 'births'" in table.notes[-1]


def test_a_block_filled_with_zeros_is_named(rng):
    smokes = rng.random(ROW_COUNT) < 0.4
    table = prepare(
        make_frame(smokes=smokes, **{k: make_scale_sampler(4, 0)(rng) * smokes for k in "abc"})
    )
    [note] = table.notes
    assert note.startswith("Where 'smokes' is False, 'a', 'b', 'c' are always at their lowest")
    assert "fit the other rows" in note
    assert not find_skipped_values(table, table.values).any()


@pytest.mark.parametrize("fraction", [0.1, 0.7])
def test_random_missingness_has_no_skip_pattern(fraction, rng):
    items = rng.poisson(0.7, (ROW_COUNT, 60)).astype(float)
    table = prepare(np.where(rng.random(items.shape) < fraction, np.nan, items))
    assert not table.skip_patterns
    assert not [note for note in table.notes if "rare levels" not in note]


def test_columns_that_share_no_row_are_named():
    frame = pd.concat([make_frame(), make_frame().add_prefix("later_")], ignore_index=True)
    [note] = prepare(frame.assign(age=np.random.default_rng(0).normal(size=2 * ROW_COUNT))).notes
    assert note.startswith("Columns 'later_u', 'later_v' share no row with 'u', 'v',")


def test_notes_and_reasons_quote_no_rare_or_dropped_value(rng):
    frame = make_frame(
        clinic=replace_head(["?"] * 9, np.full(ROW_COUNT, "SECRET clinic", object)),
        diet=replace_head(["SECRET", "secret", "NULL"], sample_labels(rng, ["fish", "meat"])),
        status=replace_head(["the SECRET"] * 4, np.full(ROW_COUNT, "negative", object)),
        item=replace_head([7777] * 2, make_scale_sampler(5)(rng)),
    )
    table = prepare(frame)
    text = " ".join(
        [*table.notes, *table.dropped_columns.values(), *(c.reason for c in table.nodes)]
    )
    assert not [value for value in ("secret", "null", "7777", "?") if value in text.lower()]
    assert "'diet' has rare levels, which say little: 2 of its 4, in 2 rows" in text
    assert "the positive level is the rarer one" in text


def test_shareable_levels(rng):
    people = [f"Person {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    frame = make_frame(
        diet=replace_head(["insects"] * 4 + ["nuts"] * 5, sample_labels(rng, ["fish", "meat"])),
        seen=rng.permutation(np.resize(people, ROW_COUNT)),
        surname=sample_labels(rng, people[:4]),
        spent=rng.lognormal(size=ROW_COUNT) * (rng.random(ROW_COUNT) < 0.3),
    )
    table = prepare(frame)
    numbers, _, diet, seen, surname, spent = (
        get_shareable_levels(table, index) for index in range(6)
    )
    assert (numbers, diet) == ((), ("fish", "(level 2)", "meat", "nuts"))
    assert (len(set(seen)), len(set(surname))) == (26, 4)
    assert not {*seen, *surname} & {*people}
    assert set(spent) & set(frame.spent) == {0}
