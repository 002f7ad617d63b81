"""Reading a text file imports no other format's library, and not JAX."""

import subprocess
import sys
from pathlib import Path


def test_csv_imports_no_other_reader(tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b\n1,2\n3,5\n")
    script = (
        "import sys; from mgm_bayes.table.reading import read_table; "
        "read_table(sys.argv[1]); print(*sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, path], cwd=Path(__file__).parents[3], text=True
    )
    libraries = {"pyreadstat", "rdata", "python_calamine", "pyarrow.parquet", "jax"}
    assert libraries & set(output.split()) == set()
