"""A running fit on disk, from which it resumes to the result of an uninterrupted run."""

import hashlib
import json
import os
import time
import warnings
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from mgm_bayes.errors import InputError
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.sampler.adaptation import AdaptationState
from mgm_bayes.sampler.expansion import DispersionStatistics, Expansion
from mgm_bayes.sampler.run.accumulator import Batch, Draw, Means, PosteriorAccumulator
from mgm_bayes.sampler.run.allocation import ScanAllocation
from mgm_bayes.sampler.run.settings import RunSettings
from mgm_bayes.sampler.state import ChainState, Sample, SparseCoefficients
from mgm_bayes.support.files import RetainedCheckpoint, write_atomically

SAVE_INTERVAL = 30.0
"""The minimum seconds between checkpoints."""


class RunState(NamedTuple):
    sweep: int
    chains: list[ChainState]
    adaptation: AdaptationState
    accumulator: PosteriorAccumulator
    allocation: ScanAllocation


_RECORD_TYPES: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(RunState, ChainState, Sample, SparseCoefficients, ScanAllocation),
        *(AdaptationState, Expansion, DispersionStatistics),
        *(PosteriorAccumulator, Means, Batch, Draw),
    )
}


class Checkpoint:
    def __init__(
        self, path: str | os.PathLike[str], prior: Hyperprior, settings: RunSettings
    ) -> None:
        self.path, self.is_kept = Path(path).expanduser(), isinstance(path, RetainedCheckpoint)
        self._validate_writable()
        self.fingerprint = _compute_fingerprint(prior, settings)
        self.next_save_time = time.monotonic() + SAVE_INTERVAL

    def _validate_writable(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise InputError(
                f"Cannot write the checkpoint {self.path} ({error.strerror}). Name another file."
            ) from None

    def load(self) -> RunState | None:
        """Return None if there is no file."""
        if not self.path.exists():
            return None
        remedy = "Delete it to start again, or name another file."
        try:
            with np.load(self.path) as stored:
                header = json.loads(str(stored["head"]))
                if header["fingerprint"] == self.fingerprint:
                    return _decode_value(header["state"], stored)
        except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} is damaged or is not a checkpoint. {remedy}") from error
        raise InputError(f"The checkpoint {self.path} is from other data or settings. {remedy}")

    def save(self, state: RunState) -> None:
        start_time, arrays = time.monotonic(), dict[str, Any]()
        header = {"fingerprint": self.fingerprint, "state": _encode_value(state, arrays)}
        try:
            with write_atomically(self.path) as temporary_path, temporary_path.open("wb") as file:
                np.savez(file, head=json.dumps(header), **arrays)
        except OSError as error:  # the fit itself can go on
            warnings.warn(
                f"Cannot write the checkpoint {self.path} ({error.strerror}). The fit goes on.",
                RuntimeWarning,
                stacklevel=1,
            )
        now = time.monotonic()
        self.next_save_time = now + max(SAVE_INTERVAL, 20 * (now - start_time))

    def save_if_due(self, state: RunState) -> None:
        if time.monotonic() >= self.next_save_time:
            self.save(state)

    def delete(self) -> None:
        with suppress(OSError):
            self.path.unlink()


def _encode_value(value: Any, arrays: dict[str, Any]) -> Any:
    """Return JSON for a tree of records, in which a string names an entry added to `arrays`."""
    if isinstance(value, np.ndarray | np.generic):
        arrays[name := f"array_{len(arrays)}"] = value
        return name
    if isinstance(value, list | tuple):
        items = [_encode_value(item, arrays) for item in value]
        return items if isinstance(value, list) else {type(value).__name__: items}
    return value


def _decode_value(encoded: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(encoded, dict):
        [(name, items)] = encoded.items()
        return _RECORD_TYPES[name](*_decode_value(items, arrays))
    if isinstance(encoded, list):
        return [_decode_value(item, arrays) for item in encoded]
    return arrays[encoded] if isinstance(encoded, str) else encoded


def _compute_fingerprint(prior: Hyperprior, settings: RunSettings) -> str:
    """Hash all that the kernel reads: the data, the families and the prior."""
    design = prior.design
    table, families = design.table, [standardizer.family for standardizer in design.standardizers]
    terms = [(term.kind, term.columns, term.width) for term in design.terms]
    digest = hashlib.sha256(
        repr((settings, families, terms, prior.fixed_scale, prior.negligible)).encode()
    )
    arrays = table.values, table.log_exposure, design.row_weights, prior.rate, prior.log_odds
    for array in (*arrays, *(family.parameters for family in families)):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()
