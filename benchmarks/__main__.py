"""Regenerate docs/benchmarks.md: `python -m benchmarks [SECTION ...]`. Use a quiet machine."""

import fcntl
import os
import platform
import re
import sys
import tomllib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.common import ROOT, measure_process

PAGE = ROOT / "docs" / "benchmarks.md"
SECTIONS = {
    "speed": "Small tables",
    "peers": "The fastest peers",
    "features": "Each feature",
    "genomic": "A genomic table",
    "calibration": "Calibration",
    "resampled": "Resampled real tables",
    "real": "Real tables",
    "missing": "Missing values",
    "repeated": "Repeated measures",
    "adjusting": "Compositions and hidden causes",
    "groups": "Group differences",
    "combinations": "Combinations of features",
    "scale": "Scale",
    "laplace": "The plain Laplace prior",
    "lasso_speed": "The lasso",
    "gpu": "A GPU",
}
VERSION_COMMENT = "<!-- Measured with version {} -->"
DEFAULT_VERSION = "0.2.0"
"""The version of a section without a `VERSION_COMMENT`."""


def _format_header() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    blas_path = measure_process(["Rscript", "-e", 'cat(extSoftVersion()["BLAS"])']).output
    return f"""\
# Benchmarks

`python -m benchmarks` runs every benchmark, which takes under two hours, and
`python -m benchmarks SECTION` rewrites one part of this page. It needs Linux, the `test` and
`benchmark` extras, and R with BDgraph, glmnet, huge, mgm, mlVAR and qgraph. Real
tables are not shipped; `MGM_BAYES_TABLES` names a directory of them, as CSV files.
Tables are simulated by `benchmarks/simulate.py` unless stated.

Hardware: {os.cpu_count()} cores of {processor[0] if processor else platform.machine()}, no GPU.
Python {platform.python_version()}, JAX {version("jax")}, Numba {version("numba")}.
R's BLAS is {Path(blas_path).name}.
On a virtual machine a time can differ twofold between runs, so compare within a row.
"""


def _format_version_notes(bodies: dict[str, str], current_version: str) -> str:
    """List the sections that are absent, or that another version of the package measured."""
    titles_by_note: dict[str, list[str]] = {}
    for title in SECTIONS.values():
        match = re.match(VERSION_COMMENT.format(r"(\S+)"), bodies.get(title, ""))
        if (measured_version := match[1] if match else DEFAULT_VERSION) != current_version:
            note = (
                f"Measured with version {measured_version}" if title in bodies else "Not measured"
            )
            titles_by_note.setdefault(note, []).append(title)
    notes = [f"{note}: {'; '.join(titles)}.\n" for note, titles in titles_by_note.items()]
    exceptions = ", except for these sections.\n" if notes else ".\n"
    return "".join([f"Figures are for version {current_version}{exceptions}", *notes])


def write_section(name: str, body: str, package_version: str, page_path: Path = PAGE) -> None:
    """Replace one section. The page is read under a lock, so concurrent runs lose nothing."""
    with page_path.open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        page = file.read()
        bodies = dict(re.findall(r"(?ms)^## (.*?)\n\n(.*?)\n*(?=^## |\Z)", page))
        bodies[SECTIONS[name]] = f"{VERSION_COMMENT.format(package_version)}\n\n{body}"
        header = re.split(r"\n(?:Figures are for version|## )", page)[0]
        if name != "gpu":  # that section runs on another machine, and describes it
            header = _format_header()
        sections = [f"## {x}\n\n{bodies[x]}\n" for x in SECTIONS.values() if x in bodies]
        notes = _format_version_notes(bodies, package_version)
        file.truncate(0)
        file.write("\n".join([header, notes, *sections]))


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"Unknown sections: {', '.join(sorted(unknown))}. Use {', '.join(SECTIONS)}.")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for name in names or SECTIONS:
        body = import_module(f"benchmarks.{name}").run()
        if body is None:
            print(f"`{name}` cannot run on this machine, so its section is unchanged.")
            continue
        print(f"## {SECTIONS[name]}", body, sep="\n\n", flush=True)
        write_section(name, body, project["version"])


if __name__ == "__main__":
    main(sys.argv[1:])
