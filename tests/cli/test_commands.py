import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import mgm_bayes as mgm
from mgm_bayes.cli import main, output
from mgm_bayes.cli.arguments import format_with_flags
from mgm_bayes.demo import CREDIT, load_demo
from mgm_bayes.output import report
from tests.synthetic_fits import make_synthetic_fit

FILES = {"edges.csv", "fit.nc", "network.png", "report.html"}


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A chain of three columns and a group, in table.csv in the working directory."""
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(200, 3)).cumsum(1), columns=["a=1: x", "b", "c"])
    frame["group"] = generator.choice(["left", "right"], 200)
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.fixture
def calls(monkeypatch):
    """Stands in for the sampler, and records what it was asked."""
    asked = []
    synthetic_fits = make_synthetic_fit(list("abcd"))
    monkeypatch.setitem(
        vars(mgm), "fit", lambda _, **options: asked.append(options) or synthetic_fits
    )
    return asked


def run_fit_command(*arguments):
    try:
        return main(["fit", "table.csv", "--out", "out", *arguments])
    except SystemExit as stop:
        return stop.code


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def read_error_line(capsys):
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mgm_bayes", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--covariate" in done.stdout
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "jax", "matplotlib"}


def test_a_report_needs_no_writable_cache(tmp_path, monkeypatch):
    make_synthetic_fit(list("abcd")).save(tmp_path / "fit.nc")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "fit.nc" / "cache"))
    code = "import mgm_bayes as mgm; mgm.load('fit.nc').report('report.html')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert "r_hat" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(mgm), "fit", partial(mgm.fit, chains=2, tolerance=0.05))  # for speed
    assert main(["demo"]) == 0
    printed, directory = capsys.readouterr().out, tmp_path / "mgm-demo"
    assert CREDIT in printed
    assert "Vote -- Party" in printed
    assert set(read_directory(directory)) == FILES
    fit = mgm.load(directory / "fit.nc")
    assert list(fit.families) == list(load_demo())
    assert len({family.name for family in fit.families.values()}) >= 4
    assert np.allclose(pd.read_csv(directory / "edges.csv")["weight"], fit.edges()["weight"])
    assert imread(directory / "network.png").std() > 0


def test_a_moderator_adds_the_interactions(table, tmp_path):
    assert run_fit_command("--moderator", "group", "--chains", "2", "--tolerance", "0.05") == 0
    assert set(read_directory(tmp_path / "out")) == FILES | {"interactions.csv"}
    assert pd.read_csv("out/interactions.csv")["moderator"].tolist() == ["group"] * 3
    assert "Three-way terms" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_lasso_on_a_european_file(table, tmp_path):
    text = table.rename(columns={"b": "größe"}).to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "table.csv").write_text("Title\n" + text, encoding="cp1252")
    reading = ["--separator", ";", "--decimal", ",", "--encoding", "cp1252", "--skip-rows", "1"]
    assert (
        run_fit_command("--method", "lasso", "--penalty", "0.3", "--ignore", "group", *reading) == 0
    )
    edges = pd.read_csv("out/edges.csv").query("selected")
    pairs = set(zip(edges["source"], edges["target"], strict=True))
    assert pairs == {("a=1: x", "größe"), ("größe", "c")}
    assert mgm.load("out/fit.nc").penalty == 0.3


def test_options_reach_the_api(table, calls):
    families = ["--family", "a=1: x=gamma(shape=2)", "--family", "f(x)=y=poisson"]
    roles = ["--covariate", "b", "--covariate", "c", "--exposure", "d", "--ignore=-e"]
    reading = ["--separator", "tab", "--sheet", "2", "--read-options", '{"header": null}']
    assert (
        run_fit_command(
            *families, *roles, *reading, "--seed=3", "--prior=laplace", "--max-sweeps=99"
        )
        == 0
    )
    assert calls[0].pop("checkpoint").path.parts == ("out", "checkpoint.npz")
    assert calls[0] == {
        "families": {"a=1: x": "gamma(shape=2)", "f(x)=y": "poisson"},
        "covariates": ["b", "c"],
        "exposure": "d",
        "ignore": ["-e"],
        "read_options": {"header": None, "sep": "\t", "sheet_name": "2"},
        "seed": 3,
        "prior": "laplace",
        "max_sweeps": 99,
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--missing", "-99", "--missing", "Refused"], {"missing": ["-99", "Refused"]}),
        (["--missing=a=1: x=9", "--missing=b=-1"], {"missing": {"a=1: x": ["9"], "b": ["-1"]}}),
        (["--no-missing"], {"missing": []}),
        (["--transpose", "--no-curves"], {"transpose": True, "curves": False}),
        (["--no-transpose", "--curves"], {"transpose": False, "curves": True}),
    ],
)
def test_switches_and_codes_reach_the_api(table, calls, monkeypatch, arguments, expected):
    monkeypatch.setattr(output, "write_outputs", lambda *_, **__: [])  # for speed
    assert run_fit_command(*arguments) == 0
    assert {name: calls[0][name] for name in expected} == expected


def test_the_lasso_on_a_turned_table_with_codes_and_no_rows(table):
    numbers = table.drop(columns="group").round(2)
    numbers.loc[:6, "b"] = 0.123
    numbers.rename(index="sample {}".format).T.to_csv("table.csv")
    options = ["--transpose", "--missing", "b=0.123", "--no-rows"]
    assert run_fit_command("--method", "lasso", "--penalty", "0.3", *options) == 0
    fit = mgm.load("out/fit.nc")
    assert "7 of 600 cells were missing" in fit.summary()
    with pytest.raises(mgm.InputError, match="rows=False"):
        np.asarray(fit.table.values)


def test_messages_name_options_for_keywords():
    message = "Give `transpose=True` or `transpose=False`, `missing=[]`, `covariates` or `other`."
    expected = "Give --transpose or --no-transpose, --no-missing, --covariate or `other`."
    assert format_with_flags(message) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--family", "grop=bernoulli"], "named in --family. Did you mean 'group'?"),
        (["--family", "b=gausian"], "Did you mean 'gaussian'?"),
        (["--family", "b=poisson"], "Column 'b'"),
        (["--family", "b"], "must be COLUMN=NAME"),
        (["--family", "b=gaussian", "--family", "b=poisson"], "both gaussian and poisson"),
        (["--exposure", "b", "--exposure", "c"], "takes one column"),
        (["--penalty", "ebic"], "--penalty needs --method lasso"),
        (["--method", "lasso", "--moderator", "group"], "--moderator needs --method bayes"),
        (["--method", "lasso", "--penalty", "star"], "Did you mean 'stars'?"),
        (["--method", "lasso", "--no-curves"], "--curves needs --method bayes"),
        (["--missing", "9", "--missing", "b=9"], "every one as COLUMN=CODE"),
        (["--chains", "0"], "chains is 0"),
        (["--read-options", "[1]"], "must be JSON"),
        (["--checkpoint", "table.csv"], "Choose another --checkpoint"),
        (["--out", "table.csv/below"], "Choose another --out"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(table, tmp_path, capsys, arguments, message):
    before = read_directory(tmp_path)
    assert run_fit_command(*arguments) in (1, 2)
    assert message in read_error_line(capsys)
    assert read_directory(tmp_path) == before


def test_the_table_is_never_overwritten(table, tmp_path, capsys):
    (tmp_path / "table.csv").rename("edges.csv")
    before = read_directory(tmp_path)
    assert main(["fit", "edges.csv", "--out", str(tmp_path)]) == 1
    assert "overwrite the table" in read_error_line(capsys)
    assert read_directory(tmp_path) == before


@pytest.mark.parametrize(("failure", "status"), [(OSError("full"), 1), (KeyboardInterrupt, 130)])
def test_a_late_failure_leaves_earlier_output_whole(
    table, calls, tmp_path, monkeypatch, capsys, failure, status
):
    def raise_error(*_, **__):
        raise failure

    (tmp_path / "out").mkdir()
    for name in FILES:
        (tmp_path / "out" / name).write_text("earlier")
    monkeypatch.setattr(report, "write_report", raise_error)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert run_fit_command() == status
    assert read_error_line(capsys).startswith("mgm-bayes: ")
    assert read_directory(tmp_path / "out") == dict.fromkeys(FILES, b"earlier")


def test_scheduler(table, calls, monkeypatch, capsys):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        assert run_fit_command("--scheduler", cluster.scheduler_address) == 0
        assert isinstance(calls[0]["client"], distributed.Client)
        assert calls[0]["client"].status == "closed"
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "distributed", None)
            assert run_fit_command("--scheduler", cluster.scheduler_address) == 1
        assert "dask[distributed]" in read_error_line(capsys)


def test_check(capsys):
    assert main(["check", "gaussian", "poisson"]) == 0
    assert capsys.readouterr().out == f"{mgm.check_normalizable('gaussian', 'poisson')}\n"
    assert main(["check", "gaussian", "poison"]) == 1
    assert "Did you mean 'poisson'?" in read_error_line(capsys)
