"""The derivations as the package's data file and as the manual's table of pairs."""

import json
import re
from collections import defaultdict
from dataclasses import fields
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import sympy as sp

from mgm_bayes.joint.normalizability.verdicts import Line, PairVerdict
from theory.families import CATALOGUE, Family
from theory.limits import Undetermined, compute_limit, find_endpoints, is_discrete, s
from theory.reasoning import check_normalizable
from theory.tails import compute_statistic_range, find_tails, is_log_shares

ROOT = Path(__file__).parent.parent
DATA = ROOT / "mgm_bayes" / "joint" / "normalizability" / "derived.json"
PAGE = ROOT / "docs" / "theory.md"
GENERATED = re.compile(r"(?<=<!-- written by python -m theory -->\n).*(?=<!-- end -->)", re.DOTALL)


def render_files() -> dict[Path, str]:
    """What each file should hold."""
    page = GENERATED.sub(lambda _: render_table(), PAGE.read_text(encoding="utf-8"))
    return {DATA: render_data(), PAGE: page}


@cache
def derive_verdicts() -> tuple[PairVerdict, ...]:
    pairs = combinations_with_replacement(CATALOGUE.values(), 2)
    return tuple(check_normalizable(a, b) for a, b in pairs)


def render_data() -> str:
    """One entry a line, with each sentence stored once, so that a change gives a short diff."""
    steps = list(dict.fromkeys(step for verdict in derive_verdicts() for step in verdict.reasoning))
    families = {name: build_profile(family) for name, family in CATALOGUE.items()}
    pairs = {
        " ".join(verdict.families): _to_record(verdict, steps) for verdict in derive_verdicts()
    }

    def format_entries(entries: Any) -> str:
        return ",\n".join(json.dumps(e, ensure_ascii=False, allow_nan=False)[1:-1] for e in entries)

    def format_mapping(mapping: dict) -> str:
        return format_entries({name: value} for name, value in mapping.items())

    return (
        f'{{"families": {{\n{format_mapping(families)}\n}},\n'
        f'"pairs": {{\n{format_mapping(pairs)}\n}},\n'
        f'"steps": [\n{format_entries([step] for step in steps)}\n]}}\n'
    )


def _to_record(verdict: PairVerdict, steps: list[Line]) -> dict[str, Any]:
    record = {field.name: getattr(verdict, field.name) for field in fields(verdict)[1:]}
    record["reasoning"] = [steps.index(step) for step in verdict.reasoning]
    return {name: value for name, value in record.items() if value is not None}


def build_profile(family: Family) -> dict[str, Any]:
    """What the whole-model check needs to know of a family."""
    found = find_tails(family)
    light = [tail.growth for tail in found if not tail.exponential]
    _require_covered(family)
    return {
        "finite": not find_endpoints(family.support),
        "gaussian": _is_gaussian(family),
        "log_shares": is_log_shares(family),
        "growth": float(min(light)) if light and min(light).is_finite else None,
        "contact": _to_json_value(_compute_contact_order(family)),
        "exponential_tails": [
            {
                "statistic": tail.statistic,
                "sign": tail.sign,
                "rate": float(tail.rate),
                "order": _to_json_value(tail.order),
            }
            for tail in found
            if tail.exponential
        ],
    }


def _is_gaussian(family: Family) -> bool:
    square = sp.simplify(family.base_measure + family.statistic[0] ** 2 / 2) == 0
    return square and family.support == sp.S.Reals


def _require_covered(family: Family) -> None:
    """The whole-model check takes a one-sided statistic to start at zero."""
    if not find_endpoints(family.support) or is_log_shares(family):
        return
    extremes = compute_statistic_range(family)
    if extremes is None or any(value.is_finite and value != 0 for value in extremes):
        raise Undetermined(f"the whole-model check does not cover the statistic of {family.name}")


def _compute_contact_order(family: Family) -> sp.Expr:
    """The k for which the values with |B| < ε have mass ε^k, where B stops at zero; else 0."""
    if is_discrete(family.support) or len(family.statistic) > 1:
        return sp.S.Zero
    for end in find_endpoints(family.support):
        if compute_limit(size := end.substitute_path(family.statistic[0])) == 0:
            return compute_limit(
                (end.substitute_path(family.base_measure) - sp.log(s)) / sp.log(sp.Abs(size))
            )
    return sp.S.Zero


def _to_json_value(value: sp.Expr) -> float | str:
    """A number, or the name of the option that it equals."""
    value = sp.simplify(value)
    return value.name if value.is_Symbol else float(value)


def render_table() -> str:
    """A grid of verdicts, then a row for each pair that is not free."""
    marks = {"free": "·", "restricted": "R", "forbidden": "**F**"}
    grid: dict[str, dict[str, str]] = defaultdict(dict)
    for verdict in derive_verdicts():
        a, b = verdict.families
        grid[a][b] = grid[b][a] = marks[verdict.interaction]
    numbers = [str(number + 1) for number in range(len(CATALOGUE))]
    rows = [
        [f"{number} `{a}`", *(grid[a][b] for b in CATALOGUE)]
        for number, a in zip(numbers, CATALOGUE, strict=True)
    ]
    rules = [
        [
            ", ".join(f"`{name}`" for name in v.families),
            v.interaction,
            _format_theorem_3(v),
            v.rule.text,
        ]
        for v in derive_verdicts()
        if v.rule
    ]
    headers = ["Pair", "Verdict", "Theorem 3", "Constraint"]
    grid_table = _format_markdown_table(["", *numbers], rows)
    return f"\n{grid_table}\n{_format_markdown_table(headers, rules)}\n"


def _format_theorem_3(verdict: PairVerdict) -> str:
    if not verdict.exponents:
        return "does not apply"
    held = [name for name in "ab" if getattr(verdict, f"condition_{name}")]
    outcome = f"({', '.join(held)}) holds" if held else "both fail"
    alpha, beta = verdict.exponents
    return f"α = {alpha:g}, β = {beta:g}: {outcome}"


def _format_markdown_table(headers: list[str], rows: list[list[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )
