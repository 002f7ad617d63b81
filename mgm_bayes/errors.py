"""The exception for invalid input, and helpers that build its messages."""

import difflib
from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """Invalid input. The message is one line that names the column, the value and the remedy."""


def suggest_name(name: object, known: Iterable[object]) -> str:
    """Return a sentence that names the closest match in `known`, or lists some if none is close."""
    names = {str(option).casefold(): option for option in known}
    if matches := difflib.get_close_matches(str(name).casefold(), names, n=1):
        return f"Did you mean {names[matches[0]]!r}?"
    choices = ", ".join(repr(option) for option in list(names.values())[:15])
    return f"Choose from {choices}{', ...' if len(names) > 15 else ''}."


def validate_integer(description: str, value: object, minimum: int, maximum: int) -> None:
    """Raise `InputError` unless `value` is an integer from `minimum` to `maximum`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= maximum
    ):
        raise InputError(
            f"{description} is {value!r}; it must be a whole number from {minimum} to {maximum:,}."
        )
