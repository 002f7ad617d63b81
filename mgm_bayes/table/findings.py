"""What the detectors report. Each returns a kind and its fields, and the wording is all here."""

from typing import Any, Self

TEMPLATES = {
    "rejected_subject": (
        "Column {name!r} repeats, but is not taken as the subject: {reason}. If each label is one "
        "subject, pass `subject={name!r}`. If labels restart in each group, join the group and "
        "the label in one column, and name that."
    ),
    "constant_within_subjects": (
        "Rows repeat within {name!r}, but under two columns vary within it, so they are taken as "
        "independent, which invents edges. Keep one row for each."
    ),
    "serial_dependence": (
        "Neighbouring rows are alike, as in repeated measures, batches or a series, and that "
        "invents edges. Name the `subject` or the `time`; if the rows are merely sorted, give "
        "`time=False`."
    ),
    "panel_in_lasso": (
        "The rows look like repeated measures along {names}. The lasso takes them as independent, "
        "which invents edges; `fit` allows for them."
    ),
    "constant_covariate": "The covariate {name!r} adjusts for nothing, as it is {reason}.",
    "family_mismatch": (
        "Column {name!r} is declared {family}, but {problem}, which can invent edges. "
        "Better: {alternative}leave it undeclared to get {inferred} ({reason})."
    ),
    "pooled_levels": (
        "Column {name!r} has too many levels for its rows, so the {count:,} with under "
        "{min_count} rows are pooled as {level!r}. Declare it categorical to keep them apart."
    ),
    "rare_levels": (
        "Column {name!r} has rare levels, which say little: {count} of its {total}, in {rows}."
    ),
    "similar_levels": (
        "Column {name!r} has levels that differ from another only in case or spacing "
        "({count} of its {total}). They are kept apart; respell to merge them."
    ),
    "grouped_column": (
        "Column {name!r} is determined by {source!r}, which can hide its edges. If {source!r} "
        "labels units with repeated rows, name it as `subject`; otherwise add one of them to "
        "`ignore`."
    ),
    "determined_column": (
        "Column {name!r} is determined by {source!r}. If it was computed from it, add one of "
        "them to `ignore`: each can hide the other's edges."
    ),
    "near_copies": (
        "Columns {names} are near-copies (correlation above {threshold} in size). Each can hide "
        "the other's edges, so a true edge to either may look absent. If they measure one thing, "
        "average them or add all but one to `ignore`."
    ),
    "near_formula": (
        "Columns {names} are close to a formula. If one was computed from the others, add it to "
        "`ignore`: it can hide their edges, and invent others among them."
    ),
    "skip_pattern": (
        "{condition}, every cell is empty in {names}. Those cells are taken not to apply, and are "
        "predicted as missing. If empty means none, write 0; to study those columns, fit the "
        "other rows on their own."
    ),
    "filled_skip_pattern": (
        "{condition}, {names} are always at their lowest value. If they were skipped there, that "
        "alone joins them to each other: empty those cells, or fit the other rows on their own."
    ),
    "disjoint_columns": (
        "Columns {first} share no row with {second}, so the data say nothing about edges between "
        "them. If a person's answers are on several rows, merge those into one."
    ),
    "read_counts": (
        "The counts {names} {pattern}. If only their shares mean anything, as with sequencing "
        "reads, name them as a `composition`: otherwise many of their edges will be false, even "
        "with an `exposure`."
    ),
    "detected_composition": (
        "Columns {names} sum to a fixed total, so they are fitted as a composition: their edges "
        "are those among the underlying amounts. `composition=False` fits them as they stand."
    ),
    "binary_non_parts": (
        "Columns {names} are binary, so they are not parts of the composition. If they are "
        "counts, list every part in `composition`."
    ),
    "small_composition": (
        "The composition of {names} has only {count} parts. Several networks fit so few ratios "
        "alike; this is the sparsest, so read its edges with care."
    ),
    "low_counts": (
        "The composition's counts are low: {noise:.0%} of the columns' variance is the noise of "
        "counting. Each row's evidence was multiplied by {discount:.2f}, and an edge may still "
        "run through a rare part. Merging rare parts helps."
    ),
    "hidden_factors": (
        "{factors} would explain most of the edges. If an unrecorded cause, such as a batch or a "
        "general trait, touches many columns and you want the network that is left beside it, "
        'pass `hidden="auto"`.'
    ),
    "splines_omitted": ("The table is too large for curves, so every edge was fitted as linear."),
}


class Finding(str):
    """A note's text, with the `kind` and `fields` that it was rendered from.

    Only the text is saved, so `Table.notes` of a loaded fit holds plain strings.
    """

    kind: str
    fields: dict[str, Any]

    def __new__(cls, kind: str, **fields: Any) -> Self:
        finding = super().__new__(cls, TEMPLATES[kind].format(**fields))
        finding.kind, finding.fields = kind, fields
        return finding

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.kind,), self.fields
