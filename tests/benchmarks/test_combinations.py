"""A quick seeded part of `python -m benchmarks combinations`, and the benchmark's own criteria."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import combinations
from benchmarks.studies import NAMES, SWITCHES, simulate_study

SHORT_RUN = {"chains": 2, "max_sweeps": 24}
COMBINATIONS = [
    ("subject", "balanced"),
    ("subject", "covariate"),
    ("subject", "exposure"),
    ("subject", "moderator"),
    ("time", "covariate"),
    ("weights", "composition"),
    ("hidden", "prior"),
]


def make_result(switches, true_count=40, false_count=0, **fields):
    score = {"edge_count": 40, "true_count": true_count, "false_edges": ["a-h"] * false_count}
    result = {"switches": switches, "scenario": "edges", "seed": 0, "networks": {"within": score}}
    return result | {"rejection": None, "violations": []} | fields


@pytest.mark.parametrize("combination", COMBINATIONS, ids="+".join)
def test_combination_recovers_its_networks(combination):
    """One seed cannot resolve the limits of 0.15 and 0.2, so only gross failures are detected."""
    result = combinations.evaluate_combination(combination, "edges", 0, **SHORT_RUN)
    assert (result["violations"], result["rejection"]) == ([], None)
    for score in result["networks"].values():
        assert score["true_count"] >= max(score["edge_count"] - 1, 1)
        assert len(score["false_edges"]) <= 1


@pytest.mark.parametrize(
    ("combination", "scenario"),
    [(("subject", "time"), "null"), (("time", "composition"), "smallest")],
)
def test_null_and_smallest_studies_report_nothing_impossible(combination, scenario):
    result = combinations.evaluate_combination(combination, scenario, 0, **SHORT_RUN)
    assert (result["violations"], result["rejection"]) == ([], None)
    assert sum(len(score["false_edges"]) for score in result["networks"].values()) <= 1


@pytest.mark.parametrize("has_edges", [True, False])
def test_generator_has_the_graph_that_it_reports(has_edges):
    study = simulate_study(["covariate", "weights"], has_edges, 0, (1, 20_000))
    weights = study.frame["weight"]
    precision = np.linalg.inv(np.cov(study.frame[[*NAMES, "covariate"]].T, aweights=weights))
    partial_correlations = precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    standard_error = np.sqrt((weights**2).sum()) / weights.sum()
    pairs = np.argwhere(np.triu(abs(partial_correlations[:-1, :-1]) > 5 * standard_error, 1))
    assert {(NAMES[i], NAMES[j]) for i, j in pairs} == study.truth["within"]


def test_every_pair_of_switches_is_listed():
    count = len(SWITCHES)
    assert len(set(combinations.list_combinations())) == 1 + count + count * (count - 1) // 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"true_count": 31, "false_count": 7}, []),
        ({"true_count": 29}, [False]),
        ({"true_count": 20}, [True]),
        ({"false_count": 11}, [False]),
        ({"false_count": 30}, [True]),
        ({"violations": ["NaN"]}, [True]),
        ({"rejection": "No.", "networks": {}}, [True]),
    ],
)
def test_failures_are_judged_against_the_worse_single_switch(fields, expected):
    singles = [make_result(["time"]), make_result(["missing"], true_count=36)]
    failures = combinations.find_failures([*singles, make_result(["time", "missing"], **fields)])
    assert [is_significant for *_, is_significant in failures] == expected


@pytest.mark.parametrize(
    ("text", "violation_count"),
    [
        ("We used 1,200 rows of 2 variables. 1,200 of 2,400 cells were missing.", 0),
        ("The Bayes factor was nan.", 1),
        ("We used 1,201 rows of 3 variables.", 2),
        ("1,200 of 3,600 cells were missing.", 1),
    ],
)
def test_impossible_counts_are_detected(text, violation_count):
    frame = pd.DataFrame({"a": np.arange(1200), "b": np.nan})
    assert len(list(combinations.check_methods(text, frame))) == violation_count


def test_rejection_is_stored_with_its_reason_and_resumed(tmp_path, monkeypatch):
    arguments = [("subject", "hidden")], [0], tmp_path / "results.jsonl"
    results = combinations.collect_results(*arguments, resume=False, scenarios=["null"])
    monkeypatch.delattr(combinations, "_evaluate_with_timing")
    assert combinations.collect_results(*arguments, resume=True, scenarios=["null"]) == results
    section = combinations.format_section([make_result(["subject"]), *results])
    assert "1 are right and 1 refused" in section and "`subject=False`" in section
