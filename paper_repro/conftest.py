"""`pytest paper_repro/` writes its figures and their numbers to paper_repro/output/."""

import pytest

from paper_repro.settings import FULL, QUICK


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="the paper's sizes, and more replicates")


@pytest.fixture(scope="session")
def scale(request):
    return FULL if request.config.getoption("--full", False) else QUICK
