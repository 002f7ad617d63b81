"""Format column names and counts for plots, reports and messages."""

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def escape_control_characters(value: object) -> str:
    """Return `value` as one line, with control characters written as Python escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def normalize_unicode(label: Any) -> Any:
    """Return text in NFC form, since macOS may write decomposed accents, and other labels as is."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def make_distinct_labels(names: Sequence[Hashable]) -> dict[Hashable, str]:
    """Return a unique label for each name, even for names with equal text, such as 1 and "1"."""
    labels = {name: escape_control_characters(name) for name in names}
    counts = Counter(labels.values())
    return {
        name: label if counts[label] == 1 else f"{label} (column {column_number})"
        for column_number, (name, label) in enumerate(labels.items(), 1)
    }


def shorten_label(label: str, max_length: int) -> str:
    """Elide the middle of `label`, since related names often differ only at one end."""
    if len(label) <= max_length:
        return label
    return f"{label[: max_length // 2]}…{label[1 - (max_length + 1) // 2 :]}"


def wrap_label(label: str) -> str:
    """Wrap `label` into a few short lines for display under a node."""
    return textwrap.fill(shorten_label(label, 48), 18)


def format_name_list(names: Iterable[object], max_count: int = 6) -> str:
    quoted = [repr(name) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
