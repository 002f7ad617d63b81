"""Sentences with mathematics in them, written once for the terminal and for the notebook."""

import re
from collections.abc import Iterable
from typing import Any

import sympy as sp

from mgm_bayes.joint.normalizability.verdicts import Line
from theory.limits import get_bounds, is_discrete

PLAIN = {r"\*\*": "^", r"\*": "·", "<=": "≤", ">=": "≥", r"\boo\b": "∞", r"(?<![a-z])theta": "θ"}
PLAIN |= {"Max": "max", "Min": "min", r"Abs\((\w+)\)": r"|\1|", "loggamma": "log Γ"}


def format_line(template: str, *parts: Any) -> Line:
    """Fill each {} with a `Line`, a SymPy object, or text, which stays text in Markdown."""
    lines = [_to_line(part) for part in parts]
    return Line(*(template.format(*(line[form] for line in lines)) for form in (0, 1)))


def format_math(text: str, latex: str) -> Line:
    return Line(text, f"${latex}$")


def join_lines(separator: str, parts: Iterable[Any]) -> Line:
    parts = list(parts)
    return format_line(separator.join(["{}"] * len(parts)), *parts)


def format_support(given: sp.Set) -> Line:
    if isinstance(given, sp.FiniteSet) or not (is_discrete(given) or given.is_Interval):
        return _to_line(given)
    low, high = get_bounds(given)
    if is_discrete(given):
        return format_line("the integers from {} to {}", low, high)
    return format_line("the numbers from {} to {}", low, high)


def _to_line(part: Any) -> Line:
    if isinstance(part, Line):
        return part
    if isinstance(part, str):
        return Line(part, re.sub(r"([\\`*\[\]<>$&|#]|\b_|_\b)", r"\\\1", part))
    text = f"{part.lhs} = {part.rhs}" if isinstance(part, sp.Equality) else str(part)
    for pattern, plain in PLAIN.items():
        text = re.sub(pattern, plain, text)
    words = {
        symbol: rf"\mathrm{{{symbol}}}"
        for symbol in sp.sympify(part).free_symbols
        if re.fullmatch("(?!theta)[a-z]{4,}", symbol.name)
    }
    return format_math(text, sp.latex(part, symbol_names=words))
