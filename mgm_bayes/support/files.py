"""Write files atomically, so that a failure leaves the previous version intact."""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_LOCK_SUFFIX = ".writelock"
"""Longer than the suffix of any temporary file, so that the two names differ."""
_DESTINATIONS: dict[Path, Path] = {}
"""The destination of each temporary file in use."""


@dataclass(frozen=True)
class RetainedCheckpoint:
    """A checkpoint path that the fit does not delete. The caller does, after saving the results."""

    path: Path
    sibling_paths: list[Path] = field(default_factory=list)
    """The checkpoints of additional networks, which the fit appends."""

    def __fspath__(self) -> str:
        return str(self.path)


@contextmanager
def write_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` on success.

    The result is as if `path` had been written in place: a symbolic link is followed, an existing
    file's permissions are kept, and a new file gets its directory's defaults. A killed process
    leaves `NAME.unfinished-*`, which the next write to `path` removes.
    """
    destination = Path(path).expanduser()
    try:
        if destination in _DESTINATIONS or (destination.exists() and not destination.is_file()):
            yield destination  # a temporary file, device or pipe must not be replaced
        else:
            with _replace_on_success(destination) as temporary_path:
                yield temporary_path
    except OSError as error:
        if error.errno is None or error.filename is not None:
            raise
        raise OSError(
            error.errno, error.strerror, str(_DESTINATIONS.get(destination, destination))
        ) from error


@contextmanager
def _replace_on_success(destination: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(destination))
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{target.stem[:48]}.unfinished-"
    for leftover in target.parent.glob(glob.escape(prefix) + "[0-9a-f]" * 8 + "*"):
        _remove_if_abandoned(
            leftover, leftover.with_name(leftover.name[: len(prefix) + 8] + _LOCK_SUFFIX)
        )
    stem = prefix + secrets.token_hex(4)
    temporary_path = target.with_name(stem + destination.suffix[:8])
    lock_path = target.with_name(stem + _LOCK_SUFFIX)
    _DESTINATIONS[temporary_path] = destination
    try:
        # Locks on SMB are mandatory: locking the temporary file itself would block the caller.
        with lock_path.open("xb") as lock_file:
            with suppress(OSError):  # some network file systems have no locks
                _lock_file(lock_file)
            temporary_path.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            with temporary_path.open("r+b") as file:
                yield temporary_path
                os.fsync(file.fileno())  # a quota or a network disk may fail only now
            if target.exists():
                _copy_permissions(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        if str(error.filename) not in (str(temporary_path), str(lock_path)):
            raise
        raise OSError(error.errno, error.strerror, str(destination)) from error
    finally:
        del _DESTINATIONS[temporary_path]
        for path in (temporary_path, lock_path):
            with suppress(OSError):
                path.unlink()


def _lock_file(file: BinaryIO) -> None:
    """Lock `file` until it is closed. Windows needs no lock, as it cannot delete an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_if_abandoned(path: Path, lock_path: Path) -> None:
    with suppress(OSError):
        with suppress(FileNotFoundError):
            with lock_path.open("r+b") as lock_file:
                _lock_file(lock_file)
            lock_path.unlink()
        path.unlink()


def _copy_permissions(existing_path: Path, temporary_path: Path) -> None:
    """Copy the group, mode and ACL. If the group cannot be set, drop the group permissions."""
    existing_stat = existing_path.stat()
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(temporary_path, -1, existing_stat.st_gid)
            os.chown(temporary_path, existing_stat.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes; the file then stays private
        if temporary_path.stat().st_gid == existing_stat.st_gid:
            shutil.copystat(existing_path, temporary_path)
            os.utime(temporary_path)
        else:
            temporary_path.chmod(existing_stat.st_mode & 0o707)
