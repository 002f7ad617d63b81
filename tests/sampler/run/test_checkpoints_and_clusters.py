"""Checkpoints and clusters change where and when a fit runs, and never its result."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import mgm_bayes as mgm
from mgm_bayes.cli import main
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.sampler.problem import build_problem
from mgm_bayes.sampler.run.runner import Runner
from tests.tables import make_chain_table

LENGTH = {"tolerance": 1e-4, "max_sweeps": 240}
CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def make_incomplete_table():
    table = make_chain_table()
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.1)


def schedule_action(monkeypatch, sweep, action):
    """Call `action` once, just before the interval that starts at `sweep`."""
    advance, pending = Runner.advance, [action]

    def run_action_then_advance(runner, state):
        if state.sweep == sweep and pending:
            pending.pop()()
        return advance(runner, state)

    monkeypatch.setattr(Runner, "advance", run_action_then_advance)
    return pending


def interrupt(monkeypatch, path, table, sweep):
    # What Python does on Ctrl-C. The signal itself is ignored when the tests run unattended.
    schedule_action(monkeypatch, sweep, lambda: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        mgm.fit(table, checkpoint=path, **LENGTH)


def assert_same(a, b):
    pd.testing.assert_frame_equal(a.edges(), b.edges(), check_exact=True)


@pytest.mark.parametrize(("table", "sweep"), [(make_chain_table, 24), (make_incomplete_table, 168)])
def test_ctrl_c_then_resume(tmp_path, monkeypatch, table, sweep):
    path = tmp_path / "checkpoint"
    interrupt(monkeypatch, path, table(), sweep)
    never_run = schedule_action(monkeypatch, 0, lambda: None)
    resumed = mgm.fit(table(), checkpoint=path, **LENGTH)
    assert never_run
    assert not path.exists()
    assert_same(resumed, mgm.fit(table(), **LENGTH))


def test_the_command_line_resumes(tmp_path, monkeypatch):
    make_chain_table().to_csv(path := tmp_path / "table.csv", index=False)
    command = ["fit", str(path), "--out", str(tmp_path), "--max-sweeps", "48"]
    schedule_action(monkeypatch, 24, lambda: signal.default_int_handler(signal.SIGINT, None))
    assert main(command) == 130
    never_run = schedule_action(monkeypatch, 0, lambda: None)
    assert not main(command)
    assert never_run
    assert_same(mgm.load(tmp_path / "fit.nc"), mgm.fit(path, max_sweeps=48))


KILLED = """
import os, signal, sys
import mgm_bayes as mgm
from mgm_bayes.sampler.run.checkpoint import Checkpoint
from tests.tables import make_chain_table

def save_then_die(self, progress):
    self.save(progress)
    if progress.sweep == 120:
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoint.save_if_due = save_then_die
mgm.fit(make_chain_table(), checkpoint=sys.argv[1], tolerance=1e-4, max_sweeps=240)
"""


@pytest.mark.slow
def test_kill_then_resume(tmp_path, request):
    path = tmp_path / "checkpoint"
    killed = subprocess.run([sys.executable, "-c", KILLED, path], cwd=request.config.rootpath)
    assert killed.returncode == -signal.SIGKILL
    assert path.exists()
    assert_same(
        mgm.fit(make_chain_table(), checkpoint=path, **LENGTH),
        mgm.fit(make_chain_table(), **LENGTH),
    )


def test_a_checkpoint_of_something_else_is_refused_and_kept(tmp_path, monkeypatch):
    path = tmp_path / "checkpoint"
    interrupt(monkeypatch, path, make_chain_table(), 24)
    for table, settings in [
        (make_chain_table(seed=1), {}),
        (make_chain_table(), {"seed": 1}),
        (make_chain_table(), {"prior": mgm.SpikeSlab(scale=0.3)}),
        (make_chain_table(), {"families": {"x2": "ising"}}),
    ]:
        with pytest.raises(mgm.InputError, match="other data or settings"):
            mgm.fit(table, checkpoint=path, **LENGTH, **settings)
    path.write_text("a thesis")
    with pytest.raises(mgm.InputError, match="not a checkpoint"):
        mgm.fit(make_chain_table(), checkpoint=path)
    assert path.read_text() == "a thesis"


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.slow
def test_a_cluster_survives_a_killed_worker(client, monkeypatch):
    local = mgm.fit(make_incomplete_table(), chains=2, max_sweeps=24)
    victim = next(iter(client.run(os.getpid).values()))
    pending = schedule_action(monkeypatch, 36, lambda: os.kill(victim, signal.SIGKILL))
    assert_same(mgm.fit(make_incomplete_table(), chains=2, max_sweeps=24, client=client), local)
    assert not pending


@pytest.mark.slow
def test_workers_may_retire_and_join(monkeypatch):
    expected = mgm.fit(make_incomplete_table(), chains=2, max_sweeps=24)
    with LocalCluster(n_workers=0, **CLUSTER_OPTIONS) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=2)
        pending = schedule_action(
            monkeypatch, 36, lambda: client.retire_workers(list(client.nthreads()))
        )
        assert_same(
            mgm.fit(make_incomplete_table(), chains=2, max_sweeps=24, client=client), expected
        )
    assert not pending


@pytest.mark.slow
def test_a_clusters_checkpoint_resumes_without_it(client, monkeypatch, tmp_path):
    options = {"chains": 2, "max_sweeps": 24, "checkpoint": tmp_path / "checkpoint"}
    local = mgm.fit(make_incomplete_table(), **options)
    schedule_action(monkeypatch, 36, lambda: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        mgm.fit(make_incomplete_table(), client=client, **options)
    assert options["checkpoint"].exists()
    assert_same(mgm.fit(make_incomplete_table(), **options), local)


def test_a_worker_with_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *_, **__: {"tcp://old:1": "0.1.0"})
    with pytest.raises(mgm.InputError, match=r"tcp://old:1 has version 0\.1\.0"):
        mgm.fit(make_chain_table(), client=client)


def test_a_cluster_keeps_double_precision(client):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(60, 2))
    table = np.column_stack([rng.poisson(5000 * np.exp(0.005 * z[:, 0])), z])
    options = {"families": ["poisson", "gaussian", "gaussian"], "chains": 1, "max_sweeps": 24}
    local = mgm.fit(table, curves=False, **options)
    assert build_problem(Hyperprior(local.design, local.prior)).dtypes[0] is np.float64
    assert_same(mgm.fit(table, curves=False, client=client, **options), local)


@pytest.mark.slow
def test_the_command_line_uses_a_scheduler(client, tmp_path):
    make_chain_table().to_csv(path := tmp_path / "table.csv", index=False)
    options = ["--chains", "1", "--max-sweeps", "24", "--scheduler", client.scheduler.address]
    assert not main(["fit", str(path), "--out", str(tmp_path), *options])
    assert_same(mgm.load(tmp_path / "fit.nc"), mgm.fit(path, chains=1, max_sweeps=24))
