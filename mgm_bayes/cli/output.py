"""The output directory: checked before the fit, and changed only once every file is ready."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import TYPE_CHECKING, Any

from mgm_bayes.errors import InputError
from mgm_bayes.support.files import RetainedCheckpoint, write_atomically

if TYPE_CHECKING:
    from mgm_bayes.api.fit import Fit, LassoFit
    from mgm_bayes.api.result import Result

BASE_OUTPUT_NAMES = ("edges.csv", "fit.nc", "network.png", "report.html")


def list_output_names() -> list[str]:
    """Every file name that a run may write."""
    from mgm_bayes.table.roles import MAX_LAGS

    networks = ["between", "lagged", *(f"lagged {lag}" for lag in range(2, MAX_LAGS + 1))]
    return [*BASE_OUTPUT_NAMES, "interactions.csv", *map(_get_edges_file_name, networks)]


def _get_edges_file_name(network_name: str) -> str:
    return f"edges-{network_name.replace(' ', '-')}.csv"


def validate_paths(table: Path, output_directory: Path, checkpoint: Path | None) -> None:
    """Refuse paths under which one file would overwrite another."""
    outputs = [output_directory / name for name in list_output_names()]
    if any(_is_same_file(table, path) for path in outputs):
        raise InputError(f"The results would overwrite the table {table}. Choose another --out.")
    if checkpoint and any(
        _is_same_file(checkpoint, path) for path in [table, output_directory, *outputs]
    ):
        raise InputError(f"{checkpoint} is the table or a result. Choose another --checkpoint.")


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


@contextmanager
def prepare_directory(output_directory: Path) -> Iterator[Path]:
    """Make sure that the results can be written. A failed run leaves no empty directory behind."""
    created = [path for path in (output_directory, *output_directory.parents) if not path.exists()]
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=output_directory).close()
    except OSError as error:
        raise InputError(
            f"Cannot use the directory {output_directory} ({error.strerror}). Choose another --out."
        ) from None
    for name in list_output_names():
        if (output_directory / name).is_dir():
            raise InputError(
                f"{output_directory / name} is a directory. Move it, or choose another --out."
            )
    try:
        yield output_directory
    finally:
        with suppress(OSError):
            for path in created:
                path.rmdir()


@contextmanager
def preserve_fit_on_error(
    result: Fit | LassoFit, checkpoint: RetainedCheckpoint | None, rows: bool
) -> Iterator[None]:
    """Delete the checkpoint once the block has written the results; otherwise keep the fit."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"Cannot write the results: {error}. {_save_fallback_copy(result, checkpoint, rows)}"
        ) from None
    for path in [checkpoint.path, *checkpoint.sibling_paths] if checkpoint else ():
        with suppress(OSError):
            path.resolve().unlink()


def _save_fallback_copy(
    result: Fit | LassoFit, checkpoint: RetainedCheckpoint | None, rows: bool
) -> str:
    """The lasso has no checkpoint, and a full disk may have refused the sampler's."""
    if checkpoint and checkpoint.path.exists():
        return f"The fit is kept in {checkpoint.path}: fix that, and the same command resumes."
    try:
        fallback_path = Path(mkdtemp(prefix="mgm-bayes-")) / "fit.nc"
        result.save(fallback_path, rows=rows)
    except OSError:
        return "There was no other place to keep the fit. Choose another --out."
    return f"The fit is kept in {fallback_path}, which `mgm_bayes.load` reads."


def write_outputs(
    result: Fit | LassoFit, output_directory: Path, title: str, note: str = "", rows: bool = True
) -> list[str]:
    """Write the result's files, and return their names."""
    from mgm_bayes.api.fit import Fit, get_network
    from mgm_bayes.output import exports, plots

    networks = result.networks if isinstance(result, Fit) else {}
    other_networks = {
        _get_edges_file_name(name): x for name, x in networks.items() if name != "within"
    }
    names = [
        *BASE_OUTPUT_NAMES,
        *["interactions.csv"] * bool(result.table.moderators),
        *other_networks,
    ]
    with ExitStack() as stack:
        temporary_paths = {
            name: stack.enter_context(write_atomically(output_directory / name)) for name in names
        }
        result.to_csv(temporary_paths["edges.csv"])
        for name, network in other_networks.items():
            network.to_csv(temporary_paths[name])
        facade: Result[Any] = result
        plots.write_network(get_network(facade), temporary_paths["network.png"])
        result.report(temporary_paths["report.html"], title=title, note=note)
        if isinstance(result, Fit) and result.table.moderators:
            exports.write_table(result.interactions(), temporary_paths["interactions.csv"])
        result.save(
            temporary_paths["fit.nc"], rows=rows
        )  # last, so that a kill seldom strands the rows
    return names


def find_stale_files(output_directory: Path, written: list[str]) -> list[str]:
    return [
        name
        for name in list_output_names()
        if name not in written and (output_directory / name).exists()
    ]
