"""An R table is read whatever else its file or its attributes hold."""

from pathlib import Path

import pytest

from mgm_bayes import InputError
from mgm_bayes.table.reading import read_table

DATA = Path(__file__).parents[2] / "data"


@pytest.mark.parametrize("filename", ["objects.RData", "metadata.rds"])
def test_table_is_read_beside_models_raw_vectors_and_s7_objects(filename):
    frame, _ = read_table(DATA / filename)
    assert list(frame) == ["x", "y", "dose", "sex"]
    assert frame.x.tolist() == [1, 2, 3, 5]
    assert frame.dose.cat.ordered and frame.dose.cat.categories.tolist() == ["low", "high"]
    assert frame.dose.cat.codes.tolist() == [0, -1, 1, 0]
    assert frame.sex.cat.categories.tolist() == ["Female", "Male"]
    assert frame.sex.cat.codes.tolist() == [1, -1, 0, -1]


def test_character_codes_keep_their_missing_values_without_labels():
    frame, _ = read_table(DATA / "metadata.rds", {"apply_value_formats": False})
    assert frame.sex.fillna("missing").tolist() == ["m", "missing", "f", "r"]


def test_component_of_a_model_is_read_by_name():
    frame, _ = read_table(DATA / "objects.RData", {"object": "model$data"})
    assert frame.x.tolist() == list(range(1, 21))


def test_unreadable_table_is_named_in_the_error():
    with pytest.raises(InputError, match=r"table 'nested': Column 'b' holds a table.*\"object\""):
        read_table(DATA / "objects.RData", {"object": "nested"})
