"""Every pair of switches of `benchmarks.studies`: with edges, without, and at the smallest size.

`python -m benchmarks combinations` rewrites the page's section. MGM_BAYES_SEEDS sets its number of
seeds, and MGM_BAYES_RESUME=1 keeps the fits that are already in `RESULTS_PATH`.
`python -m benchmarks.combinations --help` runs a subset and only prints.
"""

import argparse
import json
import multiprocessing
import os
import re
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import combinations, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats

import mgm_bayes as mgm
from benchmarks.common import BUILD_DIRECTORY, format_table
from benchmarks.studies import DEFAULT_SIZE, SWITCHES, Study, simulate_study
from mgm_bayes.api.fit import get_network

FDR, MAX_FDP, MAX_RECALL_LOSS = 0.1, 0.2, 0.15
SIGNIFICANCE_LEVEL = 0.05
"""Of the one-sided binomial test that separates a missed limit from Monte Carlo error."""
MAX_PARTIAL_CORRELATION, MAX_WEIGHT = 1.05, 3.0
"""The limit between two Gaussian columns, with Monte Carlo slack, and that of any other weight."""
SCENARIOS = ("edges", "null", "smallest")
ALLOWED_REJECTIONS = {("subject", "hidden"), ("negative_binomial", "exposure")}
"""Release 0.2 documents all other pairs, so rejecting one of those is a failure."""
RESULTS_PATH = BUILD_DIRECTORY / "combinations.jsonl"
DEFAULT_SEED_COUNT = 5

type Combination = tuple[str, ...]
type Result = dict[str, Any]


def list_combinations(switches: Iterable[str] = SWITCHES) -> list[Combination]:
    """Return no switch, each switch alone, and each pair."""
    names = sorted(switches, key=list(SWITCHES).index)
    return [combination for size in range(3) for combination in combinations(names, size)]


def list_sizes(combination: Combination, scenario: str) -> list[tuple[int, int]]:
    """Return the subject and occasion counts to try in turn, until one is accepted."""
    if scenario != "smallest":
        return [DEFAULT_SIZE]
    if "subject" in combination:  # five subjects are the fewest that have a between network
        return [(5, occasion_count) for occasion_count in range(2, 9)]
    return [(1, row_count) for row_count in range(2, 41)]


def evaluate_combination(
    combination: Combination, scenario: str, seed: int, **fit_options: Any
) -> Result:
    """Fit one study. An `InputError` is a rejection, and any other exception is a violation."""
    result: Result = {"switches": list(combination), "scenario": scenario, "seed": seed}
    result |= {"rejection": None, "violations": [], "networks": {}}
    try:
        for size in list_sizes(combination, scenario):
            study = simulate_study(combination, scenario != "null", seed, size)
            try:
                fit = mgm.fit(study.frame, seed=seed, **study.options, **fit_options)
            except mgm.InputError as error:
                rejection = str(error)
                continue
            return result | {
                "row_count": study.row_count,
                "networks": score_networks(fit, study),
                "violations": list(find_violations(fit, study)),
            }
    except Exception as error:
        location = traceback.extract_tb(error.__traceback__)[-1].name
        return result | {"violations": [f"{type(error).__name__} in {location}: {error}"]}
    return result | {"rejection": rejection}


def score_networks(fit: mgm.Fit, study: Study) -> dict[str, dict[str, Any]]:
    """Score `edges(fdr=FDR)` of each network, and the selected three-way terms."""
    discoveries: dict[str, set[tuple[str, ...]]] = {name: set() for name in study.truth}
    for name, network in fit.networks.items():
        edges = network.edges(fdr=FDR)[["source", "target"]].to_numpy().tolist()
        pairs, get_index = network.design.pairs, get_network(network).get_node_index
        discoveries[name] = {
            tuple(edge if pairs.is_directed(*map(get_index, edge)) else sorted(edge))
            for edge in edges
            if edge[0] != edge[1]
        }
    discoveries["within"] -= study.unscored
    if "moderation" in study.truth:
        triples = fit.interactions().query("selected")[["moderator", "source", "target"]]
        discoveries["moderation"] = {tuple(sorted(triple)) for triple in triples.to_numpy()}
    return {
        name: {
            "edge_count": len(truth := study.truth.get(name, set())),
            "true_count": len(edges & truth),
            "false_edges": sorted(map("-".join, edges - truth)),
        }
        for name, edges in discoveries.items()
    }


def find_violations(fit: mgm.Fit, study: Study) -> Iterator[str]:
    """Yield a message for each NaN or impossible figure that the fit reports."""
    for name, network in fit.networks.items():
        edges = network.edges()
        gaussians = [x for x, family in network.families.items() if family.name == "gaussian"]
        is_correlation = edges[["source", "target"]].isin(gaussians).all(axis=1)
        is_correlation &= (edges["curved"] < 0.5) & (not network.design.pairs.has_directed_edges)
        max_weight = np.where(is_correlation, MAX_PARTIAL_CORRELATION, MAX_WEIGHT)
        messages = [*check_edges(edges, max_weight), *check_methods(network.methods(), study.frame)]
        yield from (f"{name}: {message}" for message in messages)
    for moderator in study.options.get("moderators", ()):
        comparison = fit.compare_groups(moderator)
        yield from (f"moderation: {text}" for text in check_edges(comparison.terms, MAX_WEIGHT))
        if len(comparison.terms) and not 0 < comparison.bayes_factor < np.inf:
            yield f"moderation: the overall Bayes factor is {comparison.bayes_factor}"


def check_edges(edges: pd.DataFrame, max_weight: float | np.ndarray) -> Iterator[str]:
    is_valid = {
        "probability": edges["probability"].between(0, 1),
        "bayes_factor": edges["bayes_factor"].between(0, np.inf, inclusive="neither"),
        "weight": edges["weight"].abs() <= max_weight,
        "lower": edges["lower"] <= edges["upper"],
        "evidence": ~edges["selected"] | (edges["evidence"] != "absent"),
    }
    for column, valid in is_valid.items():
        if not valid.all():
            edge = edges[~valid].iloc[0]
            yield f"`{column}` of {edge['source']}-{edge['target']} is {edge[column]}"


def check_methods(text: str, frame: pd.DataFrame) -> Iterator[str]:
    """Yield each phrase of `methods()` with a NaN, or with a count that `frame` cannot have."""
    subject_count = frame["subject"].nunique() if "subject" in frame else 1
    limits = {
        r"(\d+) rows": len(frame),
        r"number of rows was (\d+)": len(frame),
        r"(\d+) (?:variables|columns)": frame.shape[1],
        r"(\d+) subjects": subject_count,
        r"(\d+) (?:cells|values)": frame.size,
        r"(\d+) of (?:the )?\d+ (?:cells|values)": frame.isna().to_numpy().sum(),
        r"([\d.]+)%": 100,
    }
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    invalid = [*re.finditer(r"(?i)\b(?:nan|inf)\b|(?<= )-\d+ [a-z]+s\b", text)]
    invalid += [m for m in re.finditer(r"(\d+) of (\d+)", text) if int(m[1]) > int(m[2])]
    for pattern, limit in limits.items():
        invalid += [match for match in re.finditer(pattern, text) if float(match[1]) > limit]
    yield from (f"`methods()` says {match[0]!r}" for match in invalid)


def pool_scores(results: Sequence[Result]) -> pd.DataFrame:
    """Return a row per combination and network. Recall is at full size; the rest pools all fits."""
    scores = pd.DataFrame(
        [
            (
                " + ".join(result["switches"]),
                network,
                score["edge_count"] * (result["scenario"] == "edges"),
                score["true_count"] * (result["scenario"] == "edges"),
                score["true_count"] + len(score["false_edges"]),
                len(score["false_edges"]),
            )
            for result in results
            for network, score in result["networks"].items()
        ],
        columns=["switches", "network", "edges", "recalled", "discoveries", "false"],
    )
    pooled = scores.groupby(["switches", "network"], sort=False).sum()
    return pooled.assign(
        recall=pooled["recalled"] / pooled["edges"],
        fdp=pooled["false"] / pooled["discoveries"].clip(lower=1),
    )


def find_failures(results: Sequence[Result]) -> list[tuple[str, str, bool]]:
    """Return each missed criterion: the switches, a message, and whether it is significant."""
    failures = []
    for result in results:
        switches = " + ".join(result["switches"])
        failures += [(switches, f"{result['scenario']}, {x}", True) for x in result["violations"]]
        if result["rejection"] and tuple(result["switches"]) not in ALLOWED_REJECTIONS:
            failures.append((switches, f"refused: {result['rejection']}", True))
    pooled = pool_scores(results)
    for row in pooled.itertuples():
        switches, network = row.Index
        if row.fdp > MAX_FDP:
            p_value = stats.binom.sf(row.false - 1, row.discoveries, MAX_FDP)
            message = f"{network}: {row.false} of {row.discoveries} false"
            failures.append((switches, message, p_value < SIGNIFICANCE_LEVEL))
        singles = pooled["recall"].reindex([(name, network) for name in switches.split(" + ")])
        if row.recall < (min_recall := singles.min() - MAX_RECALL_LOSS):
            p_value = stats.binom.cdf(row.recalled, row.edges, min_recall)
            message = f"{network}: recall {row.recall:.2f} against {singles.min():.2f}"
            failures.append((switches, message, p_value < SIGNIFICANCE_LEVEL))
    return list(dict.fromkeys(failures))


def format_section(results: Sequence[Result]) -> str:
    pooled = pool_scores(results)
    network_rows = [
        {
            "Network": network,
            "Combinations": len(scores),
            "Recall": float(scores["recalled"].sum() / max(scores["edges"].sum(), 1)),
            "Lowest recall": float(scores["recall"].min()),
            "False discoveries": f"{scores['false'].sum():,} of {scores['discoveries'].sum():,}",
            "Highest proportion": float(scores["fdp"].max()),
        }
        for network, scores in pooled.groupby("network", sort=False)
    ]
    messages: dict[str, list[str]] = {}
    for switches, message, is_significant in find_failures(results):
        messages.setdefault(switches or "none", []).append(message + " †" * (not is_significant))
    failure_rows = [{"Switches": key, "Result": "; ".join(x)} for key, x in messages.items()]
    rejections = {" + ".join(x["switches"]): x["rejection"] for x in results if x["rejection"]}
    switch_names = dict.fromkeys(name for result in results for name in result["switches"])
    combination_count = len({tuple(result["switches"]) for result in results})
    seed_count = len({result["seed"] for result in results})
    introduction = f"""\
`benchmarks/studies.py` builds a study of eight columns with known networks from these switches:
{", ".join(switch_names)}.
Each switch and each pair is fitted on {np.prod(DEFAULT_SIZE)} rows with edges and without, and at \
the smallest accepted size,
with {seed_count} seed(s). Discoveries are `edges(fdr={FDR})`, and the selected three-way terms."""
    criteria = f"""\
A combination is right if each network's recall is within {MAX_RECALL_LOSS} of the worse single \
switch's, its pooled false discovery
proportion is at most {MAX_FDP}, and no Bayes factor, weight or count in `methods()` is NaN or \
impossible.
Of {combination_count} combinations, {combination_count - len(messages | rejections)} are right \
and {len(rejections)} refused."""
    paragraphs = [introduction, network_rows and format_table(network_rows), criteria]
    if failure_rows:
        paragraphs[-1] += " These are not right; † marks a miss within Monte Carlo error."
        paragraphs.append(format_table(failure_rows))
    paragraphs.append("\n".join(f"- Refused, {key}: {text}" for key, text in rejections.items()))
    return "\n\n".join(filter(None, paragraphs))


def _evaluate_with_timing(*arguments: Any, **fit_options: Any) -> Result:
    start_time = time.process_time()
    result = evaluate_combination(*arguments, **fit_options)
    return result | {"cpu_seconds": round(time.process_time() - start_time, 2)}


@contextmanager
def _create_process_pool() -> Iterator[ProcessPoolExecutor]:
    """Yield a pool with one single-threaded process per core."""
    thread_limits = ["PYTHON_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    with patch.dict(os.environ, dict.fromkeys(thread_limits, "1")):  # read at process start
        pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def collect_results(
    selected: Sequence[Combination],
    seeds: Iterable[int],
    path: Path,
    resume: bool,
    scenarios: Sequence[str] = SCENARIOS,
    **fit_options: Any,
) -> list[Result]:
    """Append each fit's result to `path` as a JSON line. With `resume`, skip those it has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = path.read_text("utf-8").splitlines() if resume and path.exists() else []
    stored = {(tuple(x["switches"]), x["scenario"], x["seed"]): x for x in map(json.loads, lines)}
    keys = [key[::-1] for key in product(seeds, scenarios, selected)]
    with (
        path.open("a" if resume else "w", encoding="utf-8") as file,
        _create_process_pool() as pool,
    ):
        futures = {
            pool.submit(_evaluate_with_timing, *key, **fit_options): key
            for key in keys
            if key not in stored
        }
        for future in as_completed(futures):
            stored[futures[future]] = future.result()
            print(json.dumps(future.result()), file=file, flush=True)
    return [stored[key] for key in keys]


def run() -> str:
    seeds = range(int(os.environ.get("MGM_BAYES_SEEDS", DEFAULT_SEED_COUNT)))
    resume = os.environ.get("MGM_BAYES_RESUME") == "1"
    return format_section(collect_results(list_combinations(), seeds, RESULTS_PATH, resume))


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a subset of the combinations benchmark.")
    parser.add_argument("--switches", nargs="+", choices=SWITCHES, default=list(SWITCHES))
    parser.add_argument("--containing", nargs="+", choices=SWITCHES, help="only pairs with one")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--max-sweeps", type=int)
    parser.add_argument("--chains", type=int)
    parser.add_argument("--results", type=Path, default=RESULTS_PATH)
    parser.add_argument("--resume", action="store_true", help="keep the fits in --results")
    arguments = parser.parse_args()
    selected = [
        combination
        for combination in list_combinations(arguments.switches)
        if len(combination) < 2 or set(combination) & set(arguments.containing or SWITCHES)
    ]
    results = collect_results(
        selected,
        arguments.seeds,
        arguments.results,
        arguments.resume,
        arguments.scenarios,
        max_sweeps=arguments.max_sweeps,
        chains=arguments.chains,
    )
    print(format_section(results))


if __name__ == "__main__":
    main()
