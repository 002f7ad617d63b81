"""The steps from the user's input to a `Table`, in order:

read -> profile columns -> `ModelSpec` -> encode -> draw latent variables
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from mgm_bayes.errors import InputError, validate_integer
from mgm_bayes.latent.completion import add_latent_variables
from mgm_bayes.table.columns import Table
from mgm_bayes.table.encoding import encode_table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.orientation import orient_frame
from mgm_bayes.table.profile import TableProfile
from mgm_bayes.table.reading import read_table
from mgm_bayes.table.repeated.panel import Panel, add_time_columns, count_varying_nodes
from mgm_bayes.table.resolution import resolve_model_spec, resolve_panel_spec
from mgm_bayes.table.roles import MAX_LAGS, ModelOptions, ModelSpec

MIN_ROWS = 3


def prepare(table: Any, families: Any = None, **keywords: Any) -> Table:
    """Call `prepare_table` with the fields of `ModelOptions` as keywords, for independent rows."""
    keywords = {"subject": False, "time": False, **keywords}
    return prepare_table(table, ModelOptions(families, **keywords))


def prepare_table(table: Any, options: ModelOptions, allow_panel: bool = True) -> Table:
    """Read a table, resolve each column's role and family, and encode the values.

    Parameters
    ----------
    table : DataFrame, ndarray or path
    options : ModelOptions
        The user's arguments.
    allow_panel : bool
        If False, a detected subject or time is only reported, as the lasso requires.

    Returns
    -------
    Table
        A `Panel` if a subject or a time is declared or detected.
    """
    validate_integer("lags", options.lags, 1, MAX_LAGS)
    frame, notes = _read_frame(table, options)
    profile = TableProfile.from_frame(frame, options.missing)
    panel_spec = resolve_panel_spec(profile, options, allow_panel, notes)
    while True:
        findings = [*notes]
        spec, expanded = resolve_model_spec(profile, options, panel_spec, allow_panel, findings)
        encoded, reliabilities = encode_table(expanded, spec, findings)
        if not _has_unusable_detected_role(encoded, spec):
            break
        # Only screening shows which columns remain, so this rare case is encoded again.
        if panel_spec.detected_roles[-1] == "subject":
            notes.append(Finding("constant_within_subjects", name=panel_spec.subject))
        panel_spec = panel_spec.drop_last_detected_role()
    encoded = replace(encoded, transposed=bool(options.transpose))
    completed = add_latent_variables(encoded, reliabilities, spec.hidden)
    if isinstance(completed, Panel):
        return add_time_columns(completed, spec.time_moderators)
    return completed


def _read_frame(table: Any, options: ModelOptions) -> tuple[pd.DataFrame, list[str]]:
    """Return the frame with one observation per row, and the reader's notes."""
    frame, notes = read_table(table, options.read_options)
    frame = orient_frame(frame, options.transpose, notes)
    if len(frame) < MIN_ROWS:
        raise InputError(f"The table has {len(frame)} rows of data; a fit needs {MIN_ROWS}.")
    return frame, notes


def _has_unusable_detected_role(table: Table, spec: ModelSpec) -> bool:
    """Return whether a detected role leaves under two nodes that vary within subjects."""
    if not isinstance(table, Panel) or spec.panel.subject is None or not spec.panel.detected_roles:
        return False
    return count_varying_nodes(table) < 2
