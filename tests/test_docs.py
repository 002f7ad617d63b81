"""The manual's code runs, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import matplotlib
import pytest

import mgm_bayes
from mgm_bayes.sampler.run.settings import RunSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", list(filter(extract_code_blocks, PAGES)), ids=lambda page: page.name
)
def test_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    if page.name != "README.md":  # a short run shows as well that a page's calls work
        monkeypatch.setattr(RunSettings, "sweep_budget", 48)
    namespace = {}
    for block in extract_code_blocks(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", mgm_bayes.__all__)
def test_public_signatures_can_be_shown(name):
    """Asking evaluates the annotations, which fails on a name that only type checkers import."""
    public = getattr(mgm_bayes, name)
    methods = inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else []
    for function in filter(inspect.isfunction, [public, *dict(methods).values()]):
        assert str(inspect.signature(function)).startswith("(")
