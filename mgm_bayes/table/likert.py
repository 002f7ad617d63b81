"""Order the labels of Likert scales, such as "Disagree", "Neutral", "Agree"."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from mgm_bayes import limits
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, ParsedColumn
from mgm_bayes.table.privacy import format_sorted_names, truncate_notes
from mgm_bayes.table.reading.missing_values import MissingKind, is_missing
from mgm_bayes.table.reading.phrases import is_no, is_yes, normalize_label
from mgm_bayes.table.reading.ranges import rank_ranges


def _parse_scale(scale: str) -> dict[str, int]:
    """Return each phrase's rank. In `scale`, "<" separates ranks and "|" separates synonyms."""
    return {word: rank for rank, step in enumerate(scale.split("<")) for word in step.split("|")}


_KNOWN_SCALES = [
    _parse_scale(scale)
    for scale in (
        "never|none of the time<almost never|hardly ever|very rarely<rarely|seldom"
        "|a little of the time<occasionally|once in a while<sometimes|some of the time"
        "<about half the time<fairly often<often|frequently|a good bit of the time<quite often"
        "<very often|very frequently|usually|most of the time<almost always|nearly always"
        "<always|all of the time|all the time",
        "never<rarely|less often<less than once a year<yearly|annually|once a year"
        "<a few times a year|several times a year<less than monthly|less than once a month"
        "<monthly|once a month<a few times a month|several times a month<less than once a week"
        "<weekly|once a week<a few times a week|several times a week"
        "<almost daily|almost every day|daily or almost daily|most days<daily|every day|once a day"
        "<several times a day",
        "not at all<several days<more than half the days|over half the days<nearly every day",
        "not at all|none<very little|minimal|very mild<a little|a little bit|slightly|slight|mild"
        "|mildly<somewhat|some<moderately|moderate|a moderate amount<quite a bit|quite a lot"
        "|moderately severe<a lot|much|very|severe|severely<very much|a great deal|very severe"
        "<extremely|extreme|completely",
        "terrible<very poor|very bad<poor|bad<below average<fair|average|acceptable|ok|okay|neutral"
        "<above average<good<very good<excellent<outstanding",
        "none<very low<low<medium|moderate|middle|mid|average|intermediate<high<very high",
        "definitely not|definitely no<probably not|probably no<possibly|maybe|might or might not"
        "<probably|probably yes<definitely|definitely yes",
    )
]
# Other scales are one word, or it and its opposite, with a degree before or after.
_DEGREES = _parse_scale(
    "not at all<not<not very|not too|not so|not really<NEUTRAL<slightly|a little|a bit"
    "<somewhat|mildly|tend to|partly|partially|rather<moderately|fairly|pretty|mostly<<quite"
    "<very|strongly|much|highly<extremely|completely|totally|definitely|entirely|very strongly"
)
_DEGREE = "|".join(sorted(filter(None, _DEGREES), key=len, reverse=True))
_GRADED = re.compile(rf"(?:({_DEGREE}) )?(.+?)(?: ({_DEGREE}))?")
_NEUTRAL = re.compile(r"neutral|undecided|neither( .+)?|(about )?the same|no change|unchanged")
_ANTONYMS = {"difficult": "easy", "hard": "easy", "worse": "better", "false": "true"}
_ANTONYMS |= {"oppose": "support", "negative": "positive", "bad": "good", "poor": "good"}


def find_no_answer_labels(column: ParsedColumn) -> tuple[Hashable, ...]:
    """Return the no-answer labels of `cells`, if at least two other labels remain.

    Ambiguous ones, such as "Declined", count only beside a scale, ranges, or yes and no.
    """
    labels = column.labels or ()
    if len(labels) > limits.MAX_LEVELS:
        return ()
    answers = [label for label in labels if not is_missing(label, MissingKind.ANY_PHRASE)]
    is_yes_no = len(answers) == 2 and any(map(is_yes, answers)) and any(map(is_no, answers))
    if _rank_labels(answers) is None:
        # A marker such as "NA" that is still a label here is a declared category.
        kinds = MissingKind.ANY_PHRASE if is_yes_no else MissingKind.PHRASE
        answers = [label for label in labels if is_missing(label) or not is_missing(label, kinds)]
    if len(answers) < 2:
        return ()
    # An ordered type may have "Not sure" as its midpoint.
    interior_labels = (
        labels[labels.index(answers[0]) : labels.index(answers[-1])] if column.is_ordered else ()
    )
    return tuple(label for label in labels if label not in answers and label not in interior_labels)


def build_order_notes(columns: Sequence[ParsedColumn], declared: Collection[Hashable]) -> list[str]:
    """Return a note for each set of unordered labels that several undeclared columns share."""
    unordered = [
        column
        for column in columns
        if not column.is_ordered
        and 2 < len(column.levels) <= MAX_DISCRETE_LEVELS
        and column.name not in declared
    ]
    groups: dict[frozenset[Hashable], list[Hashable]] = {}
    # A column may lack some of its scale's labels, so the largest sets come first.
    for column in sorted(unordered, key=lambda column: (-len(column.levels), str(column.name))):
        labels = frozenset(column.levels)
        groups.setdefault(next((group for group in groups if labels <= group), labels), []).append(
            column.name
        )
    notes = [
        f"Columns {format_sorted_names(names)} share {len(labels)} labels with no known order, so "
        "their edges have no sign. If the labels are a scale, order all these columns at once: "
        '`families=dict.fromkeys(columns, "ordinal(order=lowest<middle<highest)")`.'
        for labels, names in groups.items()
        if len(names) > 1
    ]
    return truncate_notes(notes, "sets of shared labels")


def order_by_scale(column: ParsedColumn) -> ParsedColumn:
    """Order labels that form a scale. Variants of one answer merge into the most frequent."""
    labels = column.labels or ()
    if (
        column.is_ordered
        or len(labels) > 3 * MAX_DISCRETE_LEVELS
        or (ranks := _rank_labels(labels)) is None
    ):
        return column
    codes = np.unique(ranks, return_inverse=True)[1]
    names = {codes[index]: labels[index] for index in np.argsort(column.counts, kind="stable")}
    levels = tuple(names[code] for code in sorted(names))
    return replace(column, values=column.recode_labels(codes), labels=levels, is_ordered=True)


def _rank_labels(labels: Sequence[Hashable]) -> list[int] | None:
    """Return each label's rank if all are on one scale and no two answers tie, else None."""
    if (ranks := rank_ranges(labels)) is not None:
        return ranks
    words = [normalize_label(label) for label in labels]
    if len(set(words)) < 2 or len(set(words)) < len({str(x).strip().casefold() for x in labels}):
        return None
    for scale in (*_KNOWN_SCALES, _rank_degrees(words)):
        ranks = [scale[word] for word in words if word in scale]
        if len(ranks) == len(words) and len(set(ranks)) == len(set(words)):
            return ranks
    return None


def _rank_degrees(answers: Sequence[str]) -> dict[str, int]:
    """Rank `answers` that are degrees of one word and its antonym. Return {} for other answers."""
    ranks = {answer: 0 for answer in answers if _NEUTRAL.fullmatch(answer)}
    matches = [
        match for answer in answers if answer not in ranks and (match := _GRADED.fullmatch(answer))
    ]
    stems = {match[2] for match in matches}
    positive_stems = set()
    for match in matches:
        stem = re.sub("favou?r", "support", match[2], count=1) if "oppose" in stems else match[2]
        root = re.sub("^(dis|un|in|im|ir)", "", stem)
        is_negated = root in stems - {stem} or stem.startswith(("dis", "un")) or stem in _ANTONYMS
        positive_stems.add(_ANTONYMS.get(stem, root) if is_negated else stem)
        degree = _DEGREES[match[1] or match[3] or ""] - _DEGREES["NEUTRAL"]
        ranks[match[0]] = -degree if is_negated else degree
    return ranks if len(positive_stems) == 1 else {}
