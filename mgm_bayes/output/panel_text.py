"""Repeated measures as text."""

from mgm_bayes.regression.repeated.designs import PanelDesign
from mgm_bayes.results.network import Network
from mgm_bayes.support.labels import pluralize
from mgm_bayes.table.repeated.panel import Panel

TITLES = {
    "within": "within an occasion",
    "lagged": "from one occasion to the next",
    "between": "between subjects",
}


def get_network_title(name: str, result: Network) -> str:
    """The title of `result.networks[name]`."""
    if name == "within" and isinstance(result.table, Panel) and not result.table.panel_spec.time:
        return "within subjects"
    return TITLES.get(name) or f"across {name.split()[-1]} occasions"


def describe_panel(result: Network) -> list[str]:
    """The subject and time columns, and what the edges of each network mean."""
    if not isinstance(table := result.table, Panel):
        return []
    spec, lines = table.panel_spec, []
    notes = {
        role: f" This was found; `{role}=False` turns it off." * (role in spec.detected_roles)
        for role in ("subject", "time")
    }
    if spec.subject is not None:
        subjects = pluralize(spec.subject_count, "subject")
        lines.append(f"{spec.subject!r} names {subjects}.{notes['subject']}")
    if spec.time:
        lines.append(f"The time is {' and '.join(map(repr, spec.time))}.{notes['time']}")
    if result.design.lag:
        return [*lines, "Each edge runs from an earlier occasion to a later one."]
    others = []
    for name, network in result.other_networks.items():
        selected = network.node_selected
        loop_count = int(selected.trace())
        loops = f" (and {pluralize(loop_count, 'loop')})" if loop_count else ""
        edge_count = network.select_unique_pairs(selected).sum() - loop_count
        others.append(f"{edge_count:,} {get_network_title(name, result)}{loops}")
    main_title = get_network_title("within", result)
    return [
        *lines,
        f"These edges are {main_title}."
        + f" There are also {', and '.join(others)}." * bool(others),
    ]


def describe_methods(result: Network) -> list[str]:
    if not isinstance(design := result.design, PanelDesign):
        return []
    spec, sentences = design.table.panel_spec, []
    if spec.subject is not None:
        subjects = pluralize(spec.subject_count, "subject")
        sentences.append(
            f"The rows were nested in {subjects} ({spec.subject!r}), "
            "each with its own level of every variable. Edges are population averages: where "
            "slopes varied between subjects, a cluster-robust estimate of that was allowed for."
        )
    if spec.time:
        sentences.append(
            f"Occasions were ordered by {' and '.join(map(repr, spec.time))}, with "
            f"{pluralize(spec.lags, 'lag')} and a shared trend. Contemporaneous edges were "
            "adjusted for the past, and lagged edges came from regressions on the past alone."
        )
    if "between" in result.other_networks:
        sentences.append(
            "The network between subjects was fitted to their estimated levels, after removing the "
            "covariance that variation within subjects gives those estimates."
        )
    return sentences
