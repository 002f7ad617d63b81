"""One netCDF file per result: JSON and numeric arrays, checksummed, with nothing executable."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from mgm_bayes.errors import InputError
from mgm_bayes.output import records, redaction
from mgm_bayes.output.records import Record
from mgm_bayes.results.lasso_network import LassoNetwork
from mgm_bayes.results.network import Network
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.support.files import FilePath, write_atomically
from mgm_bayes.table.repeated import records as table_records

FORMAT = "mgm-bayes"
VERSION = 3
_CORRUPTION_ERRORS = (
    OSError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    AttributeError,
    OverflowError,
)


def save(result: Network, path: FilePath, rows: bool = True) -> None:
    """Write `result` and its other networks to `path`; with `rows=False`, without the data."""
    if not isinstance(rows, bool | np.bool_):
        raise InputError(f"rows is {rows!r}; give True, or False to save without the data.")
    groups = _write_groups(result, rows)
    for name, network in result.other_networks.items():
        groups |= {f"{name}.{group}": part for group, part in _write_groups(network, rows).items()}
    header = json.dumps(
        {
            "kind": "LassoFit" if isinstance(result, LassoNetwork) else "Fit",
            "versions": result.versions,
            "meta": {group: meta for group, (meta, _) in groups.items()},
            "arrays": {
                group: [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
                for group, (_, arrays) in groups.items()
            },
        },
        default=lambda value: value.tolist(),
    )
    # The file is built in memory, since HDF5 crashes the process when a write to disk fails.
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        checksum = _compute_checksum(header, groups)
        file.attrs.update(format=FORMAT, format_version=VERSION, header=header, sha256=checksum)
        for group, (_, arrays) in groups.items():
            _write_group(file.create_group(group), arrays)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getvalue())


def _write_groups(result: Network, rows: bool) -> dict[str, Record]:
    if rows and result.table.has_rows:
        groups = {
            "table": table_records.to_record(result.table),
            "design": records.write_design(result.design),
        }
    else:
        groups = redaction.write_groups(result)
    if isinstance(result, PosteriorNetwork):
        groups["result"] = records.write_posterior(result)
    elif isinstance(result, LassoNetwork):
        groups["result"] = records.write_lasso(result)
    return groups


def load(path: FilePath) -> PosteriorNetwork | LassoNetwork:
    """Read a result that `save` wrote. No code in the file is run."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Give the path of a saved fit.")
    # Reading the bytes here takes no HDF5 file lock, and keeps I/O errors apart from corruption.
    buffer = io.BytesIO(path.read_bytes())
    try:
        with h5netcdf.File(buffer, "r") as file:
            _check_format(file.attrs, path)
            return _restore_result(*_read_file(file), file.attrs["format_version"])
    except InputError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{str(path)!r} is damaged, or is not a saved fit. Copy it again, or fit again."
        ) from error


def _restore_result(header: dict[str, Any], groups: dict[str, Record], version: int) -> Any:
    """The group keys of another network are prefixed with its name and a dot."""
    by_network: dict[str, dict[str, Record]] = {}
    for key, part in groups.items():
        name, _, group = key.rpartition(".")
        by_network.setdefault(name, {})[group] = part
    networks = {
        name: _restore_network(header, network_groups, version)
        for name, network_groups in by_network.items()
    }
    result = networks.pop("")
    result.other_networks = networks
    return result


def _restore_network(header: dict[str, Any], groups: dict[str, Record], version: int) -> Any:
    if "totals" in groups:
        design = redaction.read_design(groups)
    else:
        table = table_records.from_record(*groups["table"])
        if version == 1:
            records.upgrade_version_1(table, groups)
        design = records.read_design(table, *groups["design"])
    read_result: Any = {"Fit": records.read_posterior, "LassoFit": records.read_lasso}[
        header["kind"]
    ]
    result = read_result(design, *groups["result"])
    if "totals" in groups:
        result.node_signed = groups["totals"][1]["signed"]
        result.marginal_moments = groups["totals"][1].get("moments")  # since version 3
    result.versions = header["versions"]
    return result


def _check_format(attributes: Any, path: Path) -> None:
    if attributes.get("format") != FORMAT:
        raise InputError(f"{str(path)!r} is not a saved fit. Give a file that `fit.save` wrote.")
    if (version := attributes["format_version"]) > VERSION:
        raise InputError(
            f"{str(path)!r} has format version {version}, which is newer than this mgm-bayes "
            f"reads (version {VERSION}). Upgrade mgm-bayes."
        )


def _read_file(file: h5netcdf.File) -> tuple[dict[str, Any], dict[str, Record]]:
    header = json.loads(text := file.attrs["header"])
    groups = {
        group: (header["meta"][group], _read_group(file[group], array_specs))
        for group, array_specs in header["arrays"].items()
    }
    if _compute_checksum(text, groups) != file.attrs["sha256"]:
        raise ValueError("the contents do not match their checksum")
    return header, groups


def _write_group(group: h5netcdf.Group, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if not array.size:  # netCDF has no empty dimension; the header has the shape
            continue
        numeric_array = np.ascontiguousarray(array)
        if numeric_array.dtype.kind not in "iuf":
            numeric_array = numeric_array.view(np.uint8)
        axes = {f"{name}_{axis}": length for axis, length in enumerate(numeric_array.shape)}
        group.dimensions.update(axes)
        group.create_variable(
            name,
            tuple(axes),
            data=numeric_array,
            compression="gzip",
            compression_opts=1,
            shuffle=True,
        )


def _read_group(group: h5netcdf.Group, array_specs: list[Any]) -> dict[str, np.ndarray]:
    return {
        name: group[name][...].view(dtype).reshape(shape) if all(shape) else np.empty(shape, dtype)
        for name, dtype, shape in array_specs
    }


def _compute_checksum(header: str, groups: dict[str, Record]) -> str:
    digest = hashlib.sha256(header.encode())
    for _, arrays in groups.values():
        for array in arrays.values():
            digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
