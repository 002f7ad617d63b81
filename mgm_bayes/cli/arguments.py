"""The command line's grammar. An option not given is left out, so the API's default holds.

To add an option, add it to its group below, under the name of the API's keyword.
"""

import argparse
import json
import re
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import mgm_bayes
from mgm_bayes.support.labels import escape_control_characters

METHODS = ("bayes", "lasso")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(
            2, f"mgm-bayes: {escape_control_characters(message)}. See '{self.prog} --help'.\n"
        )


class _VersionAction(argparse.Action):
    """Reads the package metadata only on request, since importing its reader is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(mgm_bayes.__version__)
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mgm-bayes", description=mgm_bayes.__doc__)
    parser.add_argument(
        "--version",
        default=argparse.SUPPRESS,
        action=_VersionAction,
        nargs=0,
        help="show the version and exit",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )

    demo = add_command("demo", "Fit a small real table that comes with the package.")
    demo.add_argument(
        "--out", type=Path, default="mgm-demo", metavar="DIR", help="default: %(default)s"
    )
    fit = add_command("fit", "Fit a table; write edges.csv, fit.nc, network.png and report.html.")
    formats = "a CSV, TSV, Excel, Parquet, SPSS, Stata, SAS or R file"
    fit.add_argument("table", type=Path, metavar="TABLE", help=formats)
    fit.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the files go")
    fit.add_argument("--method", choices=METHODS, default="bayes", help="default: bayes")
    fit.add_argument("--seed", type=int, metavar="N", help="default: 0")
    fit.add_argument(
        "--no-rows", dest="rows", action="store_false", help="keep the table's rows out of fit.nc"
    )
    for title, add_options in _GROUPS.values():
        add_options(fit.add_argument_group(title).add_argument)
    check = add_command(
        "check", "Say whether an edge between two families has a joint distribution."
    )
    check.add_argument("first", metavar="FAMILY", help="such as gaussian")
    check.add_argument("second", metavar="FAMILY", help="such as poisson")
    return parser


@cache
def get_flags(group: str) -> dict[str, str]:
    """The API's keyword for each option of a group, and that option."""
    matches: list[argparse.Action] = []
    temporary_parser = argparse.ArgumentParser()
    _GROUPS[group][1](
        lambda *names, **keywords: matches.append(temporary_parser.add_argument(*names, **keywords))
    )
    return {action.dest: action.option_strings[0] for action in reversed(matches)}


def format_with_flags(message: object) -> str:
    """A message on one line, with its `keywords` as a user of the command line knows them."""
    flags = get_flags("columns") | get_flags("bayes") | {"read_options": "--read-options"}

    def to_flag(matches: re.Match[str]) -> str:
        flag = flags[matches[1]]
        if matches[2] == '="auto"':
            return f"{flag} auto"
        return f"--no-{flag[2:]}" if matches[2] in ("=False", "=[]") else flag

    return re.sub(
        f'`({"|".join(flags)})(=True|=False|="auto"|=\\[\\])?`',
        to_flag,
        escape_control_characters(message),
    )


def _add_column_options(add_argument: Any) -> None:
    add_argument(
        "--family",
        dest="families",
        action="append",
        type=_parse_declaration,
        metavar="COLUMN=NAME",
        help="as in visits=poisson or 'cost=gamma(shape=2)'; other columns are inferred",
    )
    repeatable = {"action": "append", "metavar": "COLUMN"}
    add_argument(
        "--covariate", dest="covariates", **repeatable, help="adjust for it; it is not a node"
    )
    add_argument("--ignore", **repeatable, help="leave it out")
    add_argument("--exposure", **repeatable, help="the one column that counts are proportional to")
    add_argument(
        "--missing",
        action="append",
        metavar="[COLUMN=]CODE",
        help="a code for 'no answer', such as -99 or age=999; by default they are found",
    )
    add_argument(
        "--no-missing", dest="missing", action="store_const", const=[], help="look for no codes"
    )
    add_argument("--subject", metavar="COLUMN", help="whose a row is; by default it is found")
    add_argument("--no-subject", dest="subject", action="store_false", help="look for no subject")
    add_argument(
        "--time", **repeatable, help="what orders the rows; give it twice for a day and a beep"
    )
    add_argument("--no-time", dest="time", action="store_false", help="look for no time")
    add_argument(
        "--transpose", action=argparse.BooleanOptionalAction, help="the variables are in rows"
    )
    add_argument(
        "--composition",
        action="append",
        nargs="*",
        metavar="COLUMN",
        help="columns of which only the shares matter, such as reads; with no names, all numbers",
    )
    add_argument(
        "--no-composition", action="store_const", const=[], dest="composition", help="find none"
    )
    add_argument(
        "--hidden",
        type=_parse_factor_count,
        metavar="N",
        help="adjust for N unrecorded causes, or auto",
    )
    add_argument("--weights", metavar="COLUMN", help="the column of sampling weights")


def _add_bayes_options(add_argument: Any) -> None:
    add_argument("--prior", choices=("spike_slab", "laplace"), help="default: spike_slab")
    add_argument(
        "--moderator",
        dest="moderators",
        action="append",
        metavar="COLUMN",
        help="let edges depend on it, and write interactions.csv",
    )
    add_argument(
        "--lags", type=int, metavar="N", help="how many occasions back to look; default: 1"
    )
    add_argument(
        "--curves", action=argparse.BooleanOptionalAction, help="let links bend (the default)"
    )
    add_argument(
        "--chains", type=int, metavar="N", help="default: 4, or 2 past about 3,000 columns"
    )
    add_argument(
        "--tolerance", type=float, metavar="X", help="the Monte Carlo error at which to stop"
    )
    add_argument(
        "--max-sweeps", type=int, metavar="N", help="stop here even if the error is larger"
    )
    add_argument("--checkpoint", type=Path, metavar="FILE", help="default: DIR/checkpoint.npz")
    add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_lasso_options(add_argument: Any) -> None:
    add_argument("--penalty", type=_parse_penalty, help="stars (the default), ebic, cv or a number")
    add_argument(
        "--rule", choices=("and", "or"), help="whether an edge needs both its ends, or either"
    )
    add_argument(
        "--max-iterations", type=int, metavar="N", help="for one regression at one penalty"
    )


def _add_reading_options(add_argument: Any) -> None:
    add_argument(
        "--separator", dest="sep", type=_parse_separator, metavar="CHAR", help="such as ';' or tab"
    )
    add_argument("--decimal", metavar="CHAR", help="the decimal mark, such as ','")
    add_argument("--encoding", metavar="NAME", help="such as cp1252 or utf-16")
    add_argument("--sheet", dest="sheet_name", metavar="NAME", help="the sheet of a workbook")
    add_argument(
        "--skip-rows", dest="skiprows", type=int, metavar="N", help="lines above the header"
    )
    add_argument(
        "--read-options",
        type=_parse_json_mapping,
        metavar="JSON",
        help="other keywords of pandas's reader",
    )


_GROUPS = {
    "columns": ("columns (repeat an option for several)", _add_column_options),
    "bayes": ("with --method bayes", _add_bayes_options),
    "lasso": ("with --method lasso", _add_lasso_options),
    "reading": ("reading the table", _add_reading_options),
}


def _parse_declaration(text: str) -> tuple[str, str]:
    """Both sides may hold an equals sign, but a family has one only inside its brackets."""
    if not (parts := re.fullmatch(r"(.*)=([^=()]+(?:\([^()]*\))?)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f"{text!r} must be COLUMN=NAME, as in visits=poisson")
    return parts[1], parts[2]


def _parse_json_mapping(text: str) -> dict[str, Any]:
    try:
        return json.loads(text) | {}
    except ValueError, TypeError:
        example = """'{"index_col": 0}'"""
        raise argparse.ArgumentTypeError(f"{text!r} must be JSON, such as {example}") from None


def _parse_penalty(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _parse_factor_count(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _parse_separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
