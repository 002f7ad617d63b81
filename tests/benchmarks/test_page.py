"""How `python -m benchmarks` rewrites its page."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("fcntl", reason="The benchmarks need a POSIX system.")

from benchmarks import __main__ as page


@pytest.fixture
def page_path(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_format_header", lambda: "# Benchmarks\n")
    path = tmp_path / "benchmarks.md"
    path.write_text("# Benchmarks\n\n## Small tables\n\nOld figures.\n")
    return path


def test_header_names_the_version_of_each_outdated_section(page_path):
    page.write_section("scale", "Newer figures.", "0.3.0", page_path)
    page.write_section("gpu", "Newest figures.", "0.4.0", page_path)
    header, _, sections = page_path.read_text().partition("\n## ")
    assert header.count("Figures are for version") == 1
    assert "Measured with version 0.2.0: Small tables.\n" in header
    assert "Measured with version 0.3.0: Scale.\n" in header
    assert "A GPU" not in header
    assert sections.count("figures.") == 3


def test_concurrent_writes_keep_every_section(page_path):
    with ThreadPoolExecutor(len(page.SECTIONS)) as pool:
        for name in page.SECTIONS:
            pool.submit(page.write_section, name, f"Figures of {name}.", "0.3.0", page_path)
    text = page_path.read_text()
    assert "Figures are for version 0.3.0.\n" in text
    assert all(f"Figures of {name}." in text for name in page.SECTIONS)
