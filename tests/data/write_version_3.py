"""Write version-3*.nc, and in version-3.json the values that they gave when they were written.

Run it only while the format version is 3. The chains are short, since only the format matters.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import mgm_bayes as mgm
from mgm_bayes.output.storage import VERSION

DATA = Path(__file__).parent
ROW_COUNT = 120
SHORT_RUN = {"chains": 2, "max_sweeps": 24, "progress": False}
NEW_ROWS = pd.DataFrame({"worries": ["Work; Money", "Health"], "stress": 0.5, "sleep": 0.0})


def fit_survey(rng):
    """A multi-select column, row labels and a curved edge."""
    options, is_selected = np.array(["Work", "Money", "Health"]), rng.random((ROW_COUNT, 3)) < 0.5
    stress = 1.5 * is_selected[:, 0] + rng.normal(size=ROW_COUNT)
    frame = pd.DataFrame(
        {
            "worries": ["; ".join(options[row]) for row in is_selected],
            "stress": stress,
            "sleep": 2 * np.tanh(2 * stress - 1.5) + rng.normal(0, 0.5, ROW_COUNT),
        },
        index=[f"r{index}" for index in range(ROW_COUNT)],
    )
    fit = mgm.fit(frame, {"stress": "gaussian", "sleep": "gaussian"}, **SHORT_RUN)
    assert fit.table.indicator_sources
    return fit


def fit_panel(rng):
    """Lags with a covariate, and a level that only one subject has."""
    subject, day = np.divmod(np.arange(ROW_COUNT), 10)
    values = rng.normal(size=(ROW_COUNT, 3)).cumsum(1)
    frame = pd.DataFrame(values, columns=["a", "b", "dose"]).assign(id=subject, day=day)
    frame["b"] += frame["a"].shift(fill_value=0)
    frame["site"] = np.where(
        (subject == 0) & (day < 7), "boat", rng.choice(["home", "work"], ROW_COUNT)
    )
    options = {"subject": "id", "time": "day", "covariates": ["dose"], "curves": False}
    return mgm.fit(frame, {"site": "categorical"}, **options, **SHORT_RUN)


def collect_tables():
    survey, redacted, panel = (
        mgm.load(DATA / f"version-3{suffix}.nc") for suffix in ("", "-no-rows", "-panel")
    )
    columns = ["source", "target", "probability", "weight", "sign", "lower", "upper"]
    networks = {"survey": survey, "no_rows": redacted, **panel.networks}
    return {name: network.edges()[columns] for name, network in networks.items()} | {
        "predict": survey.predict().head(3).reset_index(),
        "predict_new_rows": survey.predict(NEW_ROWS),
        "predict_panel": panel.predict().head(3),
    }


if __name__ == "__main__":
    assert VERSION == 3
    generator = np.random.default_rng(0)
    survey_fit = fit_survey(generator)
    survey_fit.save(DATA / "version-3.nc")
    survey_fit.save(DATA / "version-3-no-rows.nc", rows=False)
    fit_panel(generator).save(DATA / "version-3-panel.nc")
    expected = {name: table.to_dict("list") for name, table in collect_tables().items()}
    (DATA / "version-3.json").write_text(json.dumps(expected) + "\n")
