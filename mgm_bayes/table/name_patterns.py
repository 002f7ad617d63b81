"""Column names that suggest an identifier, a subject or a time."""

import re

NUMBER_SUFFIX = r"[\W_]*(id|no|nr|num|number|code|index)?"
_SUBJECT = "subj(ect)?|participant|patient|person|respondent|individual"
_UNIT = (
    rf"{_SUBJECT}|case|pat|resp|user|h(h|ousehold)|fam(ily)?|school|class|site|cent(er|re)|clinic"
    r"|county|district|cluster|psu|unit|plot|lot|tray|cage|tank|batch|animal|sample|record|seq"
    r"|child|student|pupil|teacher|mother|worker|employee|customer|player|firm|company|store"
    r"|state|country|city|village|hospital"
)
ID_NAME = re.compile(
    rf"(?i:(.*[\W_])?(uu|[hpu]|{_UNIT})?id|id[\W_].*|unnamed: \d+|)|.*[a-z](ID|Id)"
)
SUBJECT_NAME = re.compile(rf"({_SUBJECT}|pp|ppn|pid){NUMBER_SUFFIX}", re.IGNORECASE)
UNIT_NAME = re.compile(rf"({_UNIT}){NUMBER_SUFFIX}", re.IGNORECASE)
COUNTER_NAME = re.compile(r"(?i:id.*|.*(id|no|nr|num|number|code|index)|obs|row|order|key)|X")
QUANTITY_NAME = re.compile(r"(.*[\W_])?(age|rank|year|month|week|day|time|t)s?", re.IGNORECASE)
PERSONAL_NAME = re.compile(
    r"(.*[\W_])?(id|(first|last|full|sur|user)?name|initials|e?mail)"
    r"|patient|participant|subject|respondent|person",
    re.IGNORECASE,
)
DAY_NAME = re.compile(rf"(study[\W_]*)?day{NUMBER_SUFFIX}", re.IGNORECASE)
BEEP_NAME = re.compile(rf"(beep|prompt|ping|signal|notification){NUMBER_SUFFIX}", re.IGNORECASE)
OCCASION_NAME = re.compile(
    r"(wave|visit|session|occasion|week|month|year|quarter|period|time([\W_]*point)?|t)"
    + NUMBER_SUFFIX,
    re.IGNORECASE,
)
