"""A failed or killed write costs neither the fit nor the earlier file, and exposes nothing."""

import errno
import os
import signal
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.cli import main
from mgm_bayes.output import report
from mgm_bayes.sampler.run import checkpoint
from mgm_bayes.sampler.run.runner import Runner
from mgm_bayes.support.files import write_atomically
from tests.synthetic_fits import make_synthetic_fit
from tests.tables import make_chain_table

resource = pytest.importorskip("resource")
SHORT = {"tolerance": 1e-4, "max_sweeps": 240}


@pytest.fixture(scope="module")
def fit():
    return make_synthetic_fit(list("abcdef"))


@contextmanager
def limit_file_size(size):
    """The system refuses to grow any file past this, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def raise_disk_full(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def get_file_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_full_disk_is_one_error_and_loses_nothing(fit, tmp_path, share):
    fit.save(path := tmp_path / "fit.nc")
    earlier = path.read_bytes()
    with pytest.raises(OSError) as raised, limit_file_size(int(share * len(earlier))):
        fit.save(path)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == earlier
    fit.save(path)
    pd.testing.assert_frame_equal(mgm.load(path).edges(), fit.edges())


@pytest.mark.parametrize("earlier", [0o600, 0o640, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode(tmp_path, earlier):
    (path := tmp_path / "fit.nc").touch()
    path.chmod(earlier)
    os.utime(path, (0, 0))
    with write_atomically(path) as scratch:
        scratch.write_text("rows")
        assert get_file_mode(scratch) == 0o600
    assert (get_file_mode(path), path.read_text()) == (earlier, "rows")
    assert path.stat().st_mtime > 0


def test_a_new_file_is_made_in_its_own_directory_like_any_other(tmp_path):
    """On Windows, a file made in a private directory takes that directory's access list with it."""
    (plain := tmp_path / "plain").touch()
    with write_atomically(tmp_path / "fit.nc") as scratch:
        assert scratch.parent == tmp_path
    assert get_file_mode(tmp_path / "fit.nc") == get_file_mode(plain)


def test_a_link_is_written_through(fit, tmp_path):
    (real := tmp_path / "vault" / "stored").parent.mkdir()
    real.touch(0o600)
    (link := tmp_path / "fit.nc").symlink_to(real)
    fit.save(link)
    assert link.is_symlink() and get_file_mode(real) == 0o600
    assert get_network(mgm.load(real)).labels.equals(get_network(fit).labels)


def test_a_pipe_is_written_into(fit, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    fit.to_csv(pipe)
    assert pipe.is_fifo() and os.read(reader, 8) == b'"source"'
    os.close(reader)


def test_temporary_file_of_a_killed_process_is_visible_until_the_next_write(fit, tmp_path):
    code = (
        "import os\nfrom mgm_bayes.support.files import write_atomically\n"
        f"with write_atomically({str(tmp_path / 'fit[1].nc')!r}) as scratch:\n"
        "    scratch.write_text('rows')\n    os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert {path.name[:18] for path in tmp_path.iterdir()} == {"fit[1].unfinished-"}
    fit.save(tmp_path / "fit[1].nc")
    assert [path.name for path in tmp_path.iterdir()] == ["fit[1].nc"]


def test_a_write_in_progress_is_not_cleared(tmp_path):
    with write_atomically(path := tmp_path / "notes.txt") as slow:
        slow.write_text("slow")
        with write_atomically(path) as quick:
            quick.write_text("quick")
    assert path.read_text() == "slow"


def test_the_command_resumes_at_once_after_a_failed_write(tmp_path, monkeypatch, capsys):
    make_chain_table().to_csv(table := tmp_path / "table.csv", index=False)
    out = tmp_path / "out"
    command = ["fit", str(table), "--out", str(out), "--tolerance=1e-4", "--max-sweeps=240"]
    with monkeypatch.context() as patch:
        patch.setattr(report, "write_report", raise_disk_full)
        assert main(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space left" in line and "the same command resumes" in line
    assert [path.name for path in out.iterdir()] == ["checkpoint.npz"]

    monkeypatch.setattr(Runner, "advance", lambda *_: pytest.fail("It sampled again."))
    monkeypatch.setattr(report, "write_report", lambda *_, **__: None)  # for speed
    assert main(command) == 0
    assert (out / "fit.nc").exists() and not (out / "checkpoint.npz").exists()


def test_a_fit_without_a_checkpoint_is_kept_elsewhere(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(vars(mgm), "fit_lasso", lambda *_, **__: fit)
    monkeypatch.setattr(type(fit), "to_csv", raise_disk_full)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert main(["fit", "table.csv", "--method=lasso", "--out", str(tmp_path / "out")]) == 1
    (spare,) = tmp_path.glob("*/fit.nc")
    assert str(spare) in capsys.readouterr().err and get_file_mode(spare.parent) == 0o700
    assert get_network(mgm.load(spare)).labels.equals(get_network(fit).labels)


def test_an_unwritable_checkpoint_is_refused_before_sampling(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(Runner, "advance", lambda *_: pytest.fail("It began to sample."))
    with pytest.raises(mgm.InputError, match="Cannot write the checkpoint"):
        mgm.fit(make_chain_table(), checkpoint=tmp_path / "file" / "checkpoint", **SHORT)


def test_a_checkpoint_that_fails_later_does_not_end_the_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL", 0.0)
    monkeypatch.setattr(Path, "replace", raise_disk_full)
    with pytest.warns(RuntimeWarning, match="No space left.*The fit goes on"):
        result = mgm.fit(make_chain_table(), checkpoint=tmp_path / "checkpoint", **SHORT)
    assert result.edge_probability.at["x0", "x1"] > 0.9
    assert not list(tmp_path.iterdir())
