"""Explicit maps from the keys of a saved file to Python fields, so that a field can be renamed."""

from collections.abc import Mapping
from typing import Any

type KeyMap = Mapping[str, str]
"""Saved key to field name. The keys are the file format and never change; the values may."""


def export_fields(instance: object, key_map: KeyMap) -> dict[str, Any]:
    """Return the fields of `instance` under their saved keys."""
    return {key: getattr(instance, field) for key, field in key_map.items()}


def import_fields(record: Mapping[str, Any], key_map: KeyMap) -> dict[str, Any]:
    """Return keyword arguments. A key that an older file lacks leaves its field's default."""
    return {field: record[key] for key, field in key_map.items() if key in record}
