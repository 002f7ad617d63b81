"""Breast cancer tables of The Cancer Genome Atlas (Nature 490:61-70, 2012), from three R packages.

They are the nearest public tables, and not the paper's matrix. MGM_BAYES_TCGA names the directory
that they are kept in; by default it is in the user's cache.
"""

import os
import warnings

import numpy as np
import pooch
import pytest
import rdata
from scipy import stats

from paper_repro import settings

HOST = "https://raw.githubusercontent.com"
FILES = {
    # RNA-seq counts: Colaprico et al., TCGAbiolinks (GPL-3)
    "BRCA_rnaseqv2.rda": (
        "BioinformaticsFMRP/TCGAbiolinks/cf2ebdfbf3bb4521f37897061890105a2b2637fb",
        "2d5bde4c1f8ee856fc6a05402784dc0eea972f7740d73f2ab4da159a25a71eb0",
    ),
    # Log TPM, for THSD4: Dinalankara, Marchionni and Ke, divergence (GPL-2)
    "breastTCGA_Mat.RData": (
        "wikum/divergence/0fb92e3fdbc7569505a33d113f860a9376725a70",
        "2d78723d8cf1a4a1dd711e9c277ceb63b498d43fd2763b7345a9884518a6745f",
    ),
    # Mutations and copy-number regions: Chau, Bulekova, Kartha and Monti, CaDrA (GPL-3)
    "BRCA_GISTIC_MUT_SIG.rda": (
        "montilab/CaDrA/aadd7f4488dbd5b66ab84eb2327a783f0b533155",
        "4b578d0e0616c081a33ffe134a7ecadd9d25376e53f9c26e8e38e2c60c3e24c8",
    ),
}


def fetch_files():
    """The files' paths. If they are neither cached nor downloadable, the calling test skips."""
    directory = os.environ.get("MGM_BAYES_TCGA") or pooch.os_cache("mgm-bayes-tcga")
    try:
        return [
            pooch.retrieve(f"{HOST}/{commit}/data/{name}", f"sha256:{digest}", name, directory)
            for name, (commit, digest) in FILES.items()
        ]
    except OSError as error:  # a wrong hash is a ValueError, and fails
        pytest.skip(
            f"the TCGA tables are not in {directory} and could not be downloaded "
            f"({type(error).__name__}); set MGM_BAYES_TCGA to a directory that has them"
        )


def read_tumours(path):
    """Primary tumours, by patient, with a column for each gene or region."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")
        (matrix,) = rdata.read_rda(path).values()
    if hasattr(matrix, "assays"):
        (matrix,) = matrix.assays.data.listData.values()
    frame = matrix.to_pandas().T
    frame = frame.set_axis(frame.index.str.replace(".", "-"))
    frame = frame[frame.index.str[13:15] == "01"]
    return frame.set_axis(frame.index.str[:12]).groupby(level=0).first()


def normalize_counts(counts):
    """Log counts, after dividing each patient's by their median ratio to the typical patient."""
    logs = np.log(counts.loc[:, (counts > 0).all()])
    depth = np.exp((logs - logs.mean()).median(axis=1))
    return np.log1p(counts.div(depth, axis=0))


def to_small_counts(expression):
    """Each gene's ranks, matched to the quantiles of a truncated Poisson distribution."""
    below = stats.poisson.cdf(range(settings.EXPRESSION_TRUNCATION + 1), settings.EXPRESSION_MEAN)
    quantiles = (expression.rank() - 0.5) / len(expression)
    return quantiles.transform(lambda gene: np.searchsorted(below / below[-1], gene))


def select_top(scores, count, named):
    ranked = scores.sort_values(ascending=False, kind="stable").index
    return list(dict.fromkeys([*named, *ranked]))[:count]


def load_tables(genes, aberrations):
    """The most variable genes, and the commonest aberrations, whose names end in an asterisk."""
    counts, tpm, altered = map(read_tumours, fetch_files())
    patients = counts.index.intersection(tpm.index).intersection(altered.index)
    named_aberrations, named_genes = zip(*settings.NAMED_EDGES, strict=True)
    expression, altered = normalize_counts(counts.loc[patients]), altered.loc[patients]
    chosen = select_top(expression.var(), genes, named_genes)
    expression = expression.join(tpm[[gene for gene in named_genes if gene not in expression]])
    altered = altered[select_top(altered.mean(), aberrations, named_aberrations)]
    return to_small_counts(expression[chosen]), (2 * altered.astype(int) - 1).add_suffix("*")
