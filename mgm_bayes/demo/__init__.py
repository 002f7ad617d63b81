"""A small real table to try the package on."""

from pathlib import Path

import pandas as pd

CREDIT = (
    "Data: 944 respondents to the 1996 American National Election Study "
    "(electionstudies.org; public domain), from the anes96 extract in statsmodels."
)
_EDUCATION = (
    "grade school",
    "some high school",
    "high school",
    "some college",
    "college",
    "master's",
    "doctorate",
)


def load_demo() -> pd.DataFrame:
    """Ten answers from 944 voters in the 1996 American National Election Study.

    The three ratings of conservatism run from 1 (very liberal) to 7 (very conservative).
    `Income` is the floor of the household's bracket in thousands of dollars, and `Town size` is
    in thousands of people. `Party` merges the survey's seven answers into three, with those who
    only lean to a party as independents. `CREDIT` names the source.
    """
    education = pd.CategoricalDtype(_EDUCATION, ordered=True)
    return pd.read_csv(Path(__file__).with_name("election.csv"), dtype={"Education": education})
