"""Parquet loses the order of numeric categories."""

import numpy as np
import pandas as pd

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare


def test_lost_category_order_is_reported_and_both_remedies_restore_it(tmp_path):
    rng, order, path = np.random.default_rng(0), [3, 1, 2], tmp_path / "table.parquet"
    grade = pd.Categorical(rng.choice(order, 60), order, ordered=True)
    frame = pd.DataFrame({"grade": grade, "y": rng.normal(size=60)})
    frame.to_parquet(path)
    assert any("'grade' are taken in ascending order" in note for note in prepare(path).notes)
    declared = prepare(path, {"grade": mgm.family("ordinal", order=order)})
    np.testing.assert_array_equal(declared.values[:, 0], grade.codes)
    frame.assign(grade=grade.rename_categories(str)).to_parquet(path)
    as_text = prepare(path)
    np.testing.assert_array_equal(as_text.values[:, 0], grade.codes)
    assert not any("ascending" in note for note in as_text.notes)
