"""Every setting of the reproduction. The paper states only those marked so."""

from dataclasses import dataclass

# Figure 1
PAIRS = {
    "Gaussian–Ising": ("gaussian", "ising"),
    "Gaussian–TPGM": ("gaussian", "truncated_poisson"),
    "Poisson–Ising": ("poisson", "ising"),
    "TPGM–Ising": ("truncated_poisson", "ising"),
}  # the paper's
SAMPLE_SIZES = (50, 72, 100, 200)  # the paper's
LATTICE = (12, 6)  # 36 + 36 nodes, as in the paper; our rows alternate between the two types
WEIGHT = 0.3  # every node has a variance near one, so this is a standardised weight too
MEAN_COUNT = 1.0
TRUNCATION = 5
TRUNCATIONS = (3, 10, 30)
TRUNCATION_REPLICATES, TRUNCATION_ROWS = 8, 50
SWEEPS = 300
PENALTY_RATIO = 1.0  # between types over within a type, on standardised coefficients
RANKING_RUN = {"chains": 2, "tolerance": 0.15}  # a short Bayesian fit is enough to rank the pairs
RULE = "or"
FALSE_RATE = 0.3  # ROC curves are drawn and averaged up to here; guessing scores half of it
RECOVERED = 0.3  # recovery "works" if its score is at least twice that of guessing

# Figure 2 and its twin
PAPER_SIZE = {"patients": 697, "genes": 329, "aberrations": 177}  # the paper's
EXPRESSION_MEAN, EXPRESSION_TRUNCATION = 3.0, 8
NAMED_EDGES = (("TP53", "THSD4"), ("CDH1", "CDH1"))  # an aberration, and a gene's expression
TWIN_DEGREE = 3
TWIN_WEIGHTS = (0.1, 0.25)  # standardised
DRAWN_SUPPORT, DRAWN_WEIGHT = 0.9, 0.1  # the edges of Figure 2's picture


@dataclass(frozen=True)
class Scale:
    """What `--full` changes."""

    lasso_replicates: int
    bayes_replicates: int
    genes: int
    aberrations: int
    bayes_run: dict
    """When a Bayesian fit of Figure 2 or its twin stops."""
    note: str


QUICK = Scale(
    10, 2, 100, 50, {"tolerance": 0.05, "max_sweeps": 120}, "reduced run; --full has more"
)
FULL = Scale(20, 3, PAPER_SIZE["genes"], PAPER_SIZE["aberrations"], {"tolerance": 0.05}, "full run")
