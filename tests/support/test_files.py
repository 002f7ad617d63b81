"""File locks, the package's own or another process's, block neither saving nor loading."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mgm_bayes as mgm
from mgm_bayes.support.files import write_atomically

fcntl = pytest.importorskip("fcntl")
SAVED_FIT = Path(__file__).parents[1] / "data" / "version-1.nc"


def write_with_mandatory_locks(path, content):
    """Write as on an SMB mount, where a lock held by another descriptor gives EACCES (flock(2))."""
    with path.open("wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES)) from None
        file.write(content)


def test_write_succeeds_where_locks_are_mandatory(tmp_path):
    with write_atomically(path := tmp_path / "fit.nc") as temporary_path:
        write_with_mandatory_locks(temporary_path, b"content")
    assert path.read_bytes() == b"content"
    assert list(tmp_path.iterdir()) == [path]


def test_leftover_without_lock_file_is_removed(tmp_path):
    (tmp_path / "fit.unfinished-3fa9c2d1.nc").touch()
    with write_atomically(path := tmp_path / "fit.nc"):
        pass
    assert list(tmp_path.iterdir()) == [path]


def test_fit_loads_while_another_process_has_it_open_for_writing(tmp_path):
    path = SAVED_FIT.copy(tmp_path / "fit.nc")
    code = "import sys, h5py; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input()"
    command = [sys.executable, "-c", code, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        edges = mgm.load(path).edges()
        process.communicate(b"\n")
    assert edges.equals(mgm.load(SAVED_FIT).edges())
