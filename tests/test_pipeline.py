"""Each step of the preparation runs once, and passes its results on as data."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from mgm_bayes import pipeline
from mgm_bayes.table import get_shareable_levels, profile
from mgm_bayes.table.repeated.later_rows import append_rows
from mgm_bayes.table.repeated.records import from_record, to_record
from tests.diaries import simulate_diary


def test_table_is_read_once_and_each_column_parsed_once(monkeypatch):
    calls = Counter()
    read_table, parse_column = pipeline.read_table, profile.parse_column

    def count_reads(*arguments):
        calls["table"] += 1
        return read_table(*arguments)

    def count_parses(series):
        calls[series.name] += 1
        return parse_column(series)

    monkeypatch.setattr(pipeline, "read_table", count_reads)
    monkeypatch.setattr(profile, "parse_column", count_parses)
    panel = pipeline.prepare(simulate_diary(20, 12), subject=None, time=None)
    assert panel.panel_spec.detected_roles == ("subject", "time")
    assert calls.keys() >= {"table", *"abcdef"}
    assert set(calls.values()) == {1}


def test_finding_keeps_its_fields_when_pickled():
    frame = simulate_diary(20, 12)[list("abc")].assign(site=1)
    [finding] = pickle.loads(pickle.dumps(pipeline.prepare(frame, covariates="site"))).notes
    assert finding.kind == "constant_covariate"
    assert finding.fields == {"name": "site", "reason": "constant"}
    assert finding == "The covariate 'site' adjusts for nothing, as it is constant."


@pytest.mark.parametrize("is_saved", [False, True])
def test_missing_codes_apply_to_the_subject_and_time_of_new_rows(is_saved):
    frame = simulate_diary(10, 8).assign(subject=np.arange(10).repeat(8))
    panel = pipeline.prepare(frame, subject="subject", time="day", missing=[-99])
    if is_saved:
        panel = from_record(*to_record(panel))
    rows = frame.head(4).assign(subject=[-99, -99, 3, 3], day=[8, 9, -99, -99])
    panel_index = append_rows(panel, rows)[0].panel_index
    first_new, second_new, *known = panel_index.subject_index[-4:].tolist()
    assert 10 <= first_new < second_new and known == [3, 3]
    np.testing.assert_array_equal(panel_index.times[-4:, 0], [8, 9, np.nan, np.nan])


def test_column_of_rare_levels_stays_only_if_the_network_needs_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": [f"k{k // 3}" for k in range(60)], "x": rng.normal(size=60)})
    table = pipeline.prepare(frame)
    assert [node.name for node in table.nodes] == ["kind", "x"]
    assert len(table.nodes[0].levels) == 20
    assert list(pipeline.prepare(frame.assign(y=rng.normal(size=60))).dropped_columns) == ["kind"]


def test_panel_without_saved_private_levels_hides_a_level_of_one_subject():
    """Release 0.2 saved a panel's subjects, but no `private_levels`."""
    frame = simulate_diary(20, 12)
    frame["job"] = np.where(frame.subject == "person 3", "zookeeper", "cook")
    meta, arrays = to_record(pipeline.prepare(frame, subject="subject", time="day"))
    for record in meta["nodes"]:
        del record["private_levels"]
    panel = from_record(meta, arrays)
    assert get_shareable_levels(panel, panel.names.index("job")) == ("cook", "(level 2)")
