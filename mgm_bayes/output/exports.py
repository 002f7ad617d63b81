"""A result as a graph object, and as files for other programs."""

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mgm_bayes.output.text import get_edge_symbol
from mgm_bayes.results.network import Network
from mgm_bayes.support.files import FilePath, write_atomically
from mgm_bayes.support.labels import escape_control_characters, make_distinct_labels
from mgm_bayes.table.privacy import get_shareable_levels

if TYPE_CHECKING:
    import networkx as nx

_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@＝＋－＠])|^(?=[\t\r\n])""")
"""Where a formula could start. A spreadsheet that splits on semicolons or tabs sees the quotes
around a name as ordinary letters, so a cell may begin inside the name."""


def to_networkx(result: Network, **options: Any) -> nx.Graph:
    """Every column as a node, and the selected edges with the columns of `edges()` as attributes.

    `options` go to `edges()`. With `fdr`, the edges are those that it returns. A result with
    directed edges gives a `DiGraph`, in which an undirected edge has both directions.
    """
    import networkx as nx

    pairs = result.design.pairs
    graph = nx.DiGraph() if pairs.has_directed_edges else nx.Graph()
    graph.add_nodes_from((name, {"family": "left out"}) for name in result.table.names)
    for index, node in enumerate(result.table.nodes):
        graph.nodes[node.name]["family"] = str(node.family)
        if node.levels and len(node.levels) == 2 and node.family.width == 1:
            graph.nodes[node.name]["positive_level"] = get_shareable_levels(result.table, index)[-1]
    edges = result.edges(**options)
    if options.get("fdr") is None:
        edges = edges[edges["selected"]]
    records = edges.drop(columns="selected").to_dict("records")
    graph.add_edges_from((edge.pop("source"), edge.pop("target"), edge) for edge in records)
    if pairs.has_directed_edges:
        indices = {node.name: index for index, node in enumerate(result.table.nodes)}
        for source, target, attributes in list(graph.edges(data=True)):
            if not pairs.is_directed(indices[source], indices[target]):
                graph.add_edge(target, source, **attributes)
    return graph


def write_graphml(result: Network, path: FilePath, **options: Any) -> None:
    """Write `to_networkx(**options)`. Gephi shows a node's `label`, and Cytoscape its `name`."""
    import networkx as nx

    graph = nx.relabel_nodes(
        to_networkx(result, **options), make_distinct_labels(result.table.names)
    )
    for label, attributes in graph.nodes.items():
        attributes |= {key: escape_control_characters(value) for key, value in attributes.items()}
        attributes |= {"label": label, "name": label}
    with write_atomically(path) as temporary_path:
        nx.write_graphml(graph, temporary_path, named_key_ids=True)


def write_edges(result: Network, path: FilePath, **options: Any) -> None:
    """Write `edges(**options)` as CSV."""
    write_table(result.edges(**options), path)


def write_weights(result: Network, path: FilePath) -> None:
    """Write `edge_weight` as CSV. The corner cell says which edges have no sign."""
    corner = "weight from row to column" if result.design.pairs.is_lagged else "weight"
    if unsigned := _list_unsigned(result):
        corner += f" (sign undefined for {', '.join(unsigned)})"
    weights = result.edge_weight
    weights.insert(0, corner, pd.Categorical(result.labels), allow_duplicates=True)
    write_table(weights, path)


def _list_unsigned(result: Network) -> list[str]:
    """The columns none of whose edges has a sign, then any other such pair."""
    names, unsigned = [str(node.name) for node in result.table.nodes], ~result.node_signed
    is_unsigned_node = unsigned.all(0) & unsigned.all(1)
    pairs = np.argwhere(
        result.select_unique_pairs(unsigned & np.outer(~is_unsigned_node, ~is_unsigned_node))
    )
    columns = [names[node] for node in np.flatnonzero(is_unsigned_node)]
    return columns + [f"{names[a]} {get_edge_symbol(result, a, b)} {names[b]}" for a, b in pairs]


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Write a CSV file in which no text can be taken for a formula."""
    headers = [_escape_formulas(name) for name in frame.columns]
    arrays = [_to_arrow_array(column) for _, column in frame.items()]
    texts = [
        pa.array(headers),
        *(c.dictionary for c in arrays if isinstance(c, pa.DictionaryArray)),
    ]
    is_ascii = all(text.isascii() for array in texts for text in array.to_pylist())
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        # Excel reads UTF-8 only after a byte order mark, which some other readers mishandle.
        file.write(b"" if is_ascii else "".encode("utf-8-sig"))
        csv.write_csv(pa.table(arrays, headers), file)


def _to_arrow_array(column: pd.Series) -> pa.Array:
    if pd.api.types.is_bool_dtype(column.dtype):  # R takes Arrow's "true" for text
        return pa.array(["FALSE", "TRUE"]).take(pa.array(column).cast(pa.int8()))
    if pd.api.types.is_numeric_dtype(column.dtype):
        return pa.array(column)
    codes, distinct = pd.factorize(column)
    texts = pa.array([_escape_formulas(value) for value in distinct], pa.string())
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), texts, mask=codes < 0)


def _escape_formulas(value: Hashable) -> str:
    """A leading apostrophe is the text prefix of spreadsheets."""
    text = str(value).encode(errors="backslashreplace").decode()
    return text if isinstance(value, int | float | np.number) else _FORMULA.sub("'", text)
