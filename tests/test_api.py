"""The public surface is the documented one, and a default fit imports no heavy library."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mgm_bayes as mgm

MANUAL = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
SCRIPT = """
import os, sys
import numpy as np
import mgm_bayes as mgm

def assert_not_imported(*names):
    assert not (imported := set(names) & set(sys.modules)), imported

table = np.random.default_rng(0).normal(size=(60, 4))
fit = mgm.fit(table)
edges = fit.edges()
assert_not_imported("jax", "xarray", "arviz", "arviz_stats", "matplotlib", "networkx")
assert_not_imported("scipy.stats")
if hasattr(os, "fork"):
    if not (child := os.fork()):
        os._exit(0 if mgm.fit(table).edges().equals(edges) else 1)
    assert os.waitpid(child, 0)[1] == 0
fit.summary(), fit.predict(interval=0.9), fit.report(sys.argv[1])
assert_not_imported("jax")
"""


@pytest.mark.parametrize("result_type", [mgm.Fit, mgm.LassoFit])
def test_every_public_member_and_parameter_is_documented(result_type):
    for name, member in inspect.getmembers(result_type):
        if name.startswith("_"):
            continue
        assert re.search(rf"`{name}[`(]", MANUAL), name
        if inspect.isfunction(member):
            section = inspect.getdoc(member).partition("Parameters\n")[2].partition("Returns\n")[0]
            headings = " ".join(line for line in section.splitlines() if not line.startswith(" "))
            expected = set(inspect.signature(member).parameters) - {"self"}
            assert set(re.findall(r"\w+", headings)) == expected, name


def test_a_fit_imports_no_jax_and_works_after_a_fork(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "r.html"], check=True, timeout=300)
