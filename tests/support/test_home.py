"""A user without a home directory can import the package and compute diagnostics."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform != "linux", reason="uses the password database")
def test_diagnostics_need_no_home_directory():
    code = (
        "import os, pwd; pwd.getpwuid = {}.__getitem__\n"
        "import mgm_bayes as mgm\n"
        "assert len(mgm.load('tests/data/version-1.nc').diagnostics)\n"
        "assert 'HOME' not in os.environ"
    )
    removed = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MGM_BAYES_CACHE")
    environment = {name: value for name, value in os.environ.items() if name not in removed}
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, check=True)
