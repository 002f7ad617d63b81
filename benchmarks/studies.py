"""Simulate a study with known networks from a set of switches.

Each column is drawn from a generalised linear model given at most one parent, so the undirected
graph of the observed columns is exactly the forest of parents, whatever their kinds.

To add a switch, write a function that edits a `Study` and list it in `SWITCHES`. To add a kind of
column, add a row to `COLUMN_KINDS`.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import mgm_bayes as mgm

NAMES = list("abcdefgh")
WITHIN_SLOPES = {("a", "b"): 0.5, ("b", "c"): -0.4, ("d", "e"): 0.5, ("f", "g"): 0.2}
"""The last is about five standard errors, so that a loss of power shows in the recall."""
LAGGED_SLOPES = {("b", "f"): 0.3, ("e", "h"): -0.3, ("g", "a"): 0.2}
BETWEEN_CORRELATIONS = {("a", "g"): 0.75, ("b", "e"): -0.75, ("f", "h"): 0.75}
AUTOCORRELATION = 0.3
INTERCEPT_STD = 0.8
LOG_RATE_SLOPE = 0.35
"""The change in a count's log rate per unit of its linear predictor."""
PREDICTOR_GRID = np.linspace(-12, 12, 97)
DEFAULT_SIZE = 100, 8
"""Subjects and occasions. Without the `subject` switch, their product is the row count."""


@dataclass(frozen=True, eq=False)
class ColumnKind:
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray]
    """Draws numeric values given the linear predictor."""
    family: str | None = None
    """The declared family; None leaves it to inference."""
    statistic: Callable[[np.ndarray], np.ndarray] = np.asarray
    """The function of the value that the column's children depend on."""
    labels: Mapping[float, str] | None = None
    is_count: bool = False

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        draws = self.statistic(self.draw(np.random.default_rng(0), PREDICTOR_GRID.repeat(10_000)))
        draws = draws.reshape(len(PREDICTOR_GRID), -1)
        return draws.mean(1), draws.std(1).clip(0.1 * draws[len(draws) // 2].std())

    def compute_residuals(self, values: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """Return the Pearson residuals of the statistic at the linear predictor."""
        mean, std = (np.interp(predictor, PREDICTOR_GRID, moment) for moment in self._moments)
        return (self.statistic(values) - mean) / std


def _draw_level(level_count: int, rng: np.random.Generator, predictor: np.ndarray) -> np.ndarray:
    scores = np.linspace(-1, 1, level_count)
    logits = np.outer(predictor, 0.8 * scores / scores.std())
    return (logits + rng.gumbel(size=logits.shape)).argmax(1)


def _draw_count(rng: np.random.Generator, predictor: np.ndarray, size: float = 1e9) -> np.ndarray:
    """Draw negative binomial counts, which are Poisson at the default `size`."""
    rate = np.exp(2.3 + LOG_RATE_SLOPE * predictor)
    return rng.poisson(rng.gamma(size, rate / size))


def _draw_proportion(rng: np.random.Generator, predictor: np.ndarray) -> np.ndarray:
    mean = special.expit(0.4 * predictor)
    return rng.beta(25 * mean, 25 * (1 - mean)).clip(1e-6, 1 - 1e-6)


GAUSSIAN = ColumnKind(lambda rng, eta: rng.normal(eta))
COLUMN_KINDS = {
    "binary": ColumnKind(partial(_draw_level, 2), labels={0: "no", 1: "yes"}),
    "ordinal": ColumnKind(partial(_draw_level, 5)),
    "categorical": ColumnKind(partial(_draw_level, 3), labels={0: "red", 1: "blue", 2: "green"}),
    "count": ColumnKind(_draw_count, is_count=True),
    "skewed": ColumnKind(lambda rng, eta: rng.lognormal(eta), statistic=np.log),
    "binomial": ColumnKind(lambda rng, eta: rng.binomial(12, special.expit(eta / 2)), "binomial"),
    "poisson": ColumnKind(_draw_count, "poisson", is_count=True),
    "negative_binomial": ColumnKind(
        partial(_draw_count, size=15), "negative_binomial", is_count=True
    ),
    "gamma": ColumnKind(lambda rng, eta: rng.gamma(10, np.exp(0.3 * eta)), "gamma"),
    "beta": ColumnKind(_draw_proportion, "beta", special.logit),
}


@dataclass
class Study:
    """A data-generating process, its simulated `frame`, and the `options` to fit it with."""

    rng: np.random.Generator
    has_edges: bool
    subject_count: int
    occasion_count: int
    options: dict[str, Any] = field(default_factory=dict)
    truth: dict[str, set[tuple[str, ...]]] = field(default_factory=dict)
    """Each network's edges. An undirected edge is in sorted order."""
    unscored: set[tuple[str, str]] = field(default_factory=set)
    """Sorted pairs of the within network that are dependent only through a three-way term."""
    observers: list[Callable[[], None]] = field(default_factory=list)
    """Functions that edit `frame` once the columns are drawn, in the order of `SWITCHES`."""

    def __post_init__(self) -> None:
        self.row_count = self.subject_count * self.occasion_count
        self.subject_index = np.arange(self.row_count)
        self.time_index = np.zeros(self.row_count, int)
        self.frame = pd.DataFrame(index=range(self.row_count))
        self.kinds = dict.fromkeys(NAMES, GAUSSIAN)
        self.baselines, self.innovations = (
            {name: np.zeros(self.row_count) for name in NAMES} for _ in range(2)
        )
        self.slopes: dict[tuple[str, str], Any] = self.add_edges("within", WITHIN_SLOPES)
        """From a parent's innovation to its child: a number, or one for each row."""
        self.lagged_slopes: dict[tuple[str, str], float] = {}

    def add_edges[Edge: tuple](self, network: str, edges: dict[Edge, float]) -> dict[Edge, float]:
        """Record and return the network's true edges, which are none unless `has_edges`."""
        edges = dict(edges) if self.has_edges else {}
        self.truth[network] = set(edges)
        return edges

    def draw_confounder(self) -> np.ndarray:
        """Draw a standardised variable with the study's dependence between rows."""
        values = self.rng.normal(size=self.row_count)
        for row in np.flatnonzero(self.time_index):
            values[row] += AUTOCORRELATION * values[row - 1]
        values += self.rng.normal(size=self.row_count)[self.subject_index]
        return values / values.std()

    def add_effects(self, confounder: np.ndarray) -> None:
        """Add the confounder to every column, with loadings that a composition does not cancel."""
        for name, loading in zip(NAMES, (0.9, 0.6, -0.7, 0.8, -0.6, -0.9, 0.7, -0.8), strict=True):
            self.baselines[name] += loading * confounder

    def draw_columns(self) -> None:
        values, states = ({name: np.zeros(self.row_count) for name in NAMES} for _ in range(2))
        for time in range(self.time_index.max() + 1):
            rows = np.flatnonzero(self.time_index == time)
            for name, kind in self.kinds.items():
                baseline = self.baselines[name][rows]
                forecast = baseline + sum(
                    slope * states[source][rows - 1]
                    for (source, target), slope in self.lagged_slopes.items()
                    if target == name and time > 0
                )
                predictor = forecast + sum(
                    np.broadcast_to(slope, self.row_count)[rows] * self.innovations[parent][rows]
                    for (parent, child), slope in self.slopes.items()
                    if child == name
                )
                values[name][rows] = drawn = kind.draw(self.rng, predictor)
                self.innovations[name][rows] = kind.compute_residuals(drawn, forecast)
                states[name][rows] = kind.compute_residuals(drawn, baseline)
        for name, kind in self.kinds.items():
            column = pd.Series(values[name])
            self.frame[name] = column.map(kind.labels) if kind.labels else column
            if kind.family:
                self.options.setdefault("families", {})[name] = kind.family


def set_column_kind(kind: ColumnKind, study: Study) -> None:
    """The first kind takes the middle of the path a - b - c, and the second its end."""
    study.kinds[next(name for name in "bc" if study.kinds[name] is GAUSSIAN)] = kind


def add_subjects(study: Study) -> None:
    study.subject_index = np.arange(study.row_count) // study.occasion_count
    intercepts = {name: study.rng.normal(size=study.subject_count) for name in NAMES}
    for (source, target), rho in study.add_edges("between", BETWEEN_CORRELATIONS).items():
        intercepts[target] = rho * intercepts[source] + np.sqrt(1 - rho**2) * intercepts[target]
    for name in NAMES:
        study.baselines[name] += INTERCEPT_STD * intercepts[name][study.subject_index]
    study.frame["subject"], study.options["subject"] = study.subject_index, "subject"


def add_time(study: Study) -> None:
    series_length = study.occasion_count if "subject" in study.options else study.row_count
    study.time_index = np.arange(study.row_count) % series_length
    study.lagged_slopes = study.add_edges("lagged", LAGGED_SLOPES)
    study.lagged_slopes |= {(name, name): AUTOCORRELATION for name in NAMES}
    for name in NAMES[::2]:  # a shared trend
        study.baselines[name] += study.time_index / series_length - 0.5
    study.frame["time"], study.options["time"] = study.time_index, "time"


def add_balanced_column(study: Study) -> None:
    """Add an alternating condition without an effect, whose mean is equal in all subjects."""
    study.frame["condition"] = np.where(np.arange(study.row_count) % 2, "active", "sham")


def add_covariate(study: Study) -> None:
    study.add_effects(covariate := study.draw_confounder())
    study.frame["covariate"], study.options["covariates"] = covariate, ["covariate"]


def add_hidden_factor(study: Study) -> None:
    study.add_effects(study.draw_confounder())
    study.options["hidden"] = 1


def add_exposure(study: Study) -> None:
    log_exposure = 0.6 * study.draw_confounder()
    study.kinds |= dict.fromkeys("eg", COLUMN_KINDS["count"])
    for name, kind in study.kinds.items():
        study.baselines[name] += kind.is_count * log_exposure / LOG_RATE_SLOPE
    study.frame["exposure"], study.options["exposure"] = np.exp(log_exposure), "exposure"


def add_moderator(study: Study) -> None:
    """Add a binary moderator of d - e, which is a trait if there are subjects."""
    group = study.rng.permutation(study.subject_index.max() + 1)[study.subject_index] % 2
    for (parent, child, _), change in study.add_edges(
        "moderation", {(*"de", "group"): 0.7}
    ).items():
        study.slopes[parent, child] += change * (group - 0.5)
        study.unscored |= {(parent, "group"), (child, "group")}
    study.frame["group"], study.options["moderators"] = group, ["group"]


def add_weights(study: Study) -> None:
    """Sample from a population in which a and h are independent, tilted so that they are not."""
    study.slopes["a", "h"], study.options["weights"] = (tilt := 0.25), "weight"

    def compute_importance_weights() -> None:
        shift, innovation = tilt * study.innovations["a"], study.innovations["h"]
        design_weight = study.rng.lognormal(0, 0.4, study.row_count)[study.subject_index]
        study.frame["weight"] = design_weight * np.exp(shift**2 / 2 - shift * innovation)

    study.observers.append(compute_importance_weights)


def add_composition(study: Study) -> None:
    """Observe the Gaussian columns, as log abundances, through read counts of varying depth."""
    study.options["composition"] = parts = [x for x in NAMES if study.kinds[x] is GAUSSIAN]

    def draw_read_counts() -> None:
        depth = study.rng.lognormal(10, 0.5, (study.row_count, 1))
        proportions = special.softmax(0.6 * study.frame[parts].to_numpy(), axis=1)
        study.frame[parts] = study.rng.poisson(depth * proportions)

    study.observers.append(draw_read_counts)


def add_missing_values(study: Study) -> None:
    """Remove 10% of the other columns' values, more of them where `a` is high."""

    def remove_values() -> None:
        probability = 0.2 * study.frame["a"].rank(pct=True)
        for name in NAMES[1:]:
            is_missing = study.rng.random(study.row_count) < probability
            study.frame[name] = study.frame[name].mask(is_missing)

    study.observers.append(remove_values)


def add_prior_probabilities(study: Study) -> None:
    edges = {("a", "d"): 0.0, ("c", "f"): 0.3}
    edges |= {("a", "b"): 0.9, ("f", "g"): 1.0} if study.has_edges else {}
    study.options["prior"] = mgm.SpikeSlab(edges=edges)


SWITCHES: dict[str, Callable[[Study], None]] = {
    **{name: partial(set_column_kind, kind) for name, kind in COLUMN_KINDS.items()},
    "subject": add_subjects,
    "time": add_time,
    "balanced": add_balanced_column,
    "covariate": add_covariate,
    "hidden": add_hidden_factor,
    "exposure": add_exposure,
    "moderator": add_moderator,
    "weights": add_weights,
    "composition": add_composition,
    "missing": add_missing_values,
    "prior": add_prior_probabilities,
}
"""Applied in this order, so a switch may read what an earlier one has set."""


def simulate_study(
    switches: Collection[str], has_edges: bool, seed: int, size: tuple[int, int] = DEFAULT_SIZE
) -> Study:
    # Each combination has its own random stream, so that one unusual sample is not shared by all.
    rng = np.random.default_rng([seed, has_edges, *" ".join(sorted(switches)).encode()])
    study = Study(rng, has_edges, *size)
    for name in sorted(switches, key=list(SWITCHES).index):
        SWITCHES[name](study)
    study.draw_columns()
    for observe in study.observers:
        observe()
    return study
