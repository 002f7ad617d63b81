"""The `mgm-bayes` command. Nothing heavy is imported until the arguments have been read."""

import gc
import io
import sys
import warnings
from collections.abc import Sequence

from mgm_bayes.cli import arguments, commands
from mgm_bayes.errors import InputError


def program() -> int:
    """`main` as a whole process, which spares the second that searching for garbage would take."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack a name's letters.
    options = vars(arguments.build_parser().parse_args(argv))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # These are meant for programmers.
            warnings.showwarning = lambda message, *_, **__: _print_message(message)
            getattr(commands, f"run_{options.pop('command')}")(**options)
    except (InputError, OSError) as error:
        return _report_failure(error, 1)
    except MemoryError:
        return _report_failure("Out of memory. Use fewer columns, rows or chains.", 1)
    except KeyboardInterrupt:
        return _report_failure(
            "Interrupted. If a checkpoint was saved, the same command resumes.", 130
        )
    return 0


def _print_message(message: object) -> None:
    print(f"mgm-bayes: {arguments.format_with_flags(message)}", file=sys.stderr)


def _report_failure(message: object, status: int) -> int:
    _print_message(message)
    return status
