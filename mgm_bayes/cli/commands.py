"""What each command does."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mgm_bayes as mgm
from mgm_bayes.cli import output
from mgm_bayes.cli.arguments import METHODS, format_with_flags, get_flags
from mgm_bayes.errors import InputError
from mgm_bayes.support.files import RetainedCheckpoint

if TYPE_CHECKING:
    from mgm_bayes.api.fit import Fit, LassoFit


def run_check(first: str, second: str) -> None:
    print(mgm.check_normalizable(first, second))


def run_demo(out: Path) -> None:
    from mgm_bayes.demo import CREDIT, load_demo

    with output.prepare_directory(out.expanduser()) as output_directory:
        print(CREDIT, end="\n\n", flush=True)
        result = mgm.fit(load_demo())
        written = output.write_outputs(
            result, output_directory, "Voters in the 1996 US election", CREDIT
        )
    _print_summary(result, output_directory, written)


def run_fit(table: Path, out: Path, method: str, rows: bool = True, **arguments: Any) -> None:
    table, out = table.expanduser(), out.expanduser()
    settings = _build_settings(method, arguments)
    checkpoint = None
    if method == "bayes":
        path = settings.get("checkpoint", out / "checkpoint.npz").expanduser()
        checkpoint = settings["checkpoint"] = RetainedCheckpoint(path)
    output.validate_paths(table, out, checkpoint.path if checkpoint else None)
    with output.prepare_directory(out), ExitStack() as stack:
        if "scheduler" in settings:
            settings["client"] = stack.enter_context(_connect_client(settings.pop("scheduler")))
        estimator = mgm.fit if method == "bayes" else mgm.fit_lasso
        result = estimator(table, **settings)
        with output.preserve_fit_on_error(result, checkpoint, rows):
            written = output.write_outputs(result, out, table.name, rows=rows)
    _print_summary(result, out, written)


def _build_settings(method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The API's keyword arguments for the options given."""
    for other in set(METHODS) - {method}:
        if misplaced := [flag for name, flag in get_flags(other).items() if name in arguments]:
            raise InputError(f"{misplaced[0]} needs --method {other}. Set that, or drop it.")
    settings = {
        name: value for name, value in arguments.items() if name not in get_flags("reading")
    }
    reading = {name: value for name, value in arguments.items() if name in get_flags("reading")}
    settings["read_options"] = reading.pop("read_options", {}) | reading
    if "missing" in arguments:
        settings["missing"] = _parse_missing_codes(arguments["missing"])
    if "composition" in arguments:
        settings["composition"] = (
            True if arguments["composition"] == [[]] else arguments["composition"]
        )
    families = settings["families"] = dict(arguments.get("families", ()))
    for column, family in arguments.get("families", ()):
        if families[column] != family:
            raise InputError(
                f"Column {column!r} is declared both {family} and {families[column]}. Keep one."
            )
    if "exposure" in arguments:
        settings["exposure"], *surplus = arguments["exposure"]
        if surplus:
            raise InputError(f"--exposure names {arguments['exposure']}, but takes one column.")
    return settings


def _parse_missing_codes(arguments: list[str]) -> list[str] | dict[str, list[str]]:
    """The values of --missing as one list, or as a list for each column."""
    by_column: dict[str, list[str]] = {}
    for text in arguments:
        column, _, code = text.rpartition("=")
        by_column.setdefault(column, []).append(code)
    if "" in by_column and len(by_column) > 1:
        raise InputError("Give every --missing as CODE, or every one as COLUMN=CODE.")
    return by_column.pop("", None) or by_column or []


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed."
        ) from None
    with client:
        yield client


def _print_summary(result: Fit | LassoFit, output_directory: Path, written: list[str]) -> None:
    lines = [
        *result.summary().split("\n"),
        "",
        f"Wrote {', '.join(written)} in {output_directory}.",
    ]
    lines += [
        f"{name} there is from an earlier run."
        for name in output.find_stale_files(output_directory, written)
    ]
    print(*map(format_with_flags, lines), sep="\n")
