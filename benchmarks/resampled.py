"""Real tables' marginals and functional forms on a known graph, where linear models misfit."""

import os
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score
from sklearn.neighbors import NearestNeighbors

import mgm_bayes as mgm
from benchmarks.common import format_table, get_upper_triangle, run_r_script, score_discoveries
from mgm_bayes.demo import load_demo

TABLES = "sachs", "wenchuan_ptsd", "gss_survey", "bfi"
MAX_ROW_COUNT = 2000
R_NORMAL_SCORES = (
    "x <- scale(apply(read.csv(a[1]), 2, function(v) qnorm(rank(v) / (length(v) + 1))))"
)
PEERS = {
    "mgm, EBIC on normal scores": f"""{R_NORMAL_SCORES}
        fit <- mgm::mgm(x, rep("g", ncol(x)), rep(1, ncol(x)), lambdaSel = "EBIC", pbar = FALSE,
                        signInfo = FALSE, warnings = FALSE)
        result <- 1 * (fit$pairwise$wadj != 0)""",
    "BDgraph, copula, 500 iterations": """set.seed(1)
        fit <- BDgraph::bdgraph(read.csv(a[1]), method = "gcgm", iter = 500, verbose = FALSE)
        result <- BDgraph::plinks(fit); result <- pmax(result, t(result))""",
    "EBICglasso on normal scores": f"""{R_NORMAL_SCORES}
        result <- 1 * (suppressWarnings(qgraph::EBICglasso(cor(x), nrow(x))) != 0)""",
}


def resample_table(
    real: pd.DataFrame, parent_count: int, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Copy each value from a real row that is a nearest neighbour in the column's parents.

    The first parents form the tree of greatest mutual information. A second parent is already
    joined to the first, so that the graph is also the table's Markov network.
    """
    rng, real = np.random.default_rng(seed), real.dropna().select_dtypes("number")
    row_count, ranks = min(len(real), MAX_ROW_COUNT), real.rank(pct=True).to_numpy()
    bins, columns = np.ceil(8 * ranks).T, range(real.shape[1])
    complete = nx.Graph()
    complete.add_weighted_edges_from(
        (a, b, mutual_info_score(bins[a], bins[b])) for a in columns for b in range(a)
    )
    graph, donor = nx.empty_graph(columns), {0: rng.integers(len(real), size=row_count)}
    for parent, child in nx.bfs_edges(nx.maximum_spanning_tree(complete), 0):
        neighbors = sorted(graph[parent], key=lambda k: -complete[k][child]["weight"])
        parent_columns = [parent, *neighbors][:parent_count]
        candidates, queries = (
            x + rng.normal(0, 1e-6, x.shape)
            for x in (
                ranks[:, parent_columns],
                np.column_stack([ranks[donor[k], k] for k in parent_columns]),
            )
        )
        search = NearestNeighbors(n_neighbors=max(10, len(real) // 40)).fit(candidates)
        donor[child] = rng.permuted(search.kneighbors(queries, return_distance=False), axis=1)[:, 0]
        graph.add_edges_from((k, child) for k in parent_columns)
    values = {f"v{k}": real.iloc[donor[k], k].to_numpy() for k in columns}
    return pd.DataFrame(values), nx.to_numpy_array(graph) > 0


def _load_real_tables() -> dict[str, pd.DataFrame]:
    directory = Path(os.environ.get("MGM_BAYES_TABLES", ""))
    paths = [directory / f"{name}.csv" for name in TABLES]
    return {"demo": load_demo()} | {path.stem: pd.read_csv(path) for path in paths if path.exists()}


def _summarize_results(
    tool: str, results: list[tuple[np.ndarray, np.ndarray]]
) -> dict[str, object]:
    probability, truth = map(np.concatenate, zip(*results, strict=True))
    has_probabilities = len(np.unique(probability)) > 2
    is_true = np.concatenate([score_discoveries(*result) for result in results])
    return {
        "Tool": tool,
        f"True, of {truth.sum()}": int((probability[truth] > 0.5).sum()),
        "False": int((probability[~truth] > 0.5).sum()),
        "False above 0.95": int((probability[~truth] > 0.95).sum()) if has_probabilities else "–",
        "False discovery proportion at a rate of 0.1": float(1 - is_true.mean())
        if has_probabilities
        else "–",
    }


def run() -> str:
    results: dict[str, list] = {}
    real = _load_real_tables()
    for frame, truth in (
        resample_table(real_table, k, seed=7) for real_table in real.values() for k in (1, 2)
    ):
        estimates = {"mgm-bayes": mgm.fit(frame).edge_probability}
        estimates["mgm-bayes, `curves=False`"] = mgm.fit(frame, curves=False).edge_probability
        with tempfile.TemporaryDirectory() as directory:
            frame.to_csv(path := Path(directory) / "table.csv", index=False)
            estimates |= {tool: run_r_script(code, path)[1] for tool, code in PEERS.items()}
        for tool, matrix in estimates.items():
            results.setdefault(tool, []).append(
                (get_upper_triangle(matrix), get_upper_triangle(truth))
            )
    return f"""\
Real tables keep their margins and their pairwise shapes,
but each value is redrawn given only one or
two parent columns, so the graph is known. The tables are the numeric columns of
{", ".join(real)}, at up to {MAX_ROW_COUNT:,} rows, with one parent and with two.
"True" and "False" count edges that are selected, or above 0.5.

{format_table([_summarize_results(tool, estimates) for tool, estimates in results.items()])}"""
