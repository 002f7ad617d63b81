"""Write release-0.2.tar.xz: a saved fit of each kind, and the values that release 0.2 gives for it.

Run it with release 0.2 installed. The chains are short, since only the format matters.
"""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mgm_bayes as mgm

ROW_COUNT = 96
SHORT_RUN = {"chains": 2, "max_sweeps": 24, "progress": False}


def draw_chain(rng, names):
    values = rng.normal(size=(ROW_COUNT, len(names))).cumsum(1)
    return pd.DataFrame(values / values.std(0), columns=list(names))


def fit_every_family(rng):
    signal = rng.normal(size=ROW_COUNT)
    rate, probability = np.exp(0.5 * signal), 1 / (1 + np.exp(-1.5 * signal))
    columns = {
        "gaussian(deviation=1.5)": signal + rng.normal(size=ROW_COUNT),
        "bernoulli": np.array(["no", "yes"])[rng.binomial(1, probability)],
        "ising": 2 * rng.binomial(1, probability) - 1,
        "categorical": np.array(["red", "green", "blue"])[rng.binomial(2, probability)],
        "ordinal(order=x<a<m)": np.array(["x", "a", "m"])[rng.binomial(2, probability)],
        "binomial": rng.binomial(5, probability),
        "poisson": rng.poisson(2 * rate),
        "truncated_poisson": rng.poisson(rate).clip(max=4),
        "negative_binomial": rng.negative_binomial(2, 1 / (1 + rate)),
        "exponential": rng.exponential(rate),
        "gamma": rng.gamma(3, rate),
        "chi_squared": rng.chisquare(4 * rate),
        "beta": rng.beta(1 + 5 * probability, 3),
    }
    families = {family.partition("(")[0]: family for family in columns}
    frame = pd.DataFrame(dict(zip(families, columns.values(), strict=True)))
    families["ordinal_base"] = mgm.family("ordinal", base=[0.0, 0.3, -0.2])
    frame["ordinal_base"] = rng.binomial(2, probability)
    return mgm.fit(frame, families, curves=False, **SHORT_RUN)


def fit_survey(rng):
    frame = draw_chain(rng, ["a", "b", "skewed", "age"])
    frame["smoker"] = rng.choice(["no", "yes"], ROW_COUNT)
    frame["packs"] = (frame.a + rng.normal(size=ROW_COUNT)).where(frame.smoker == "yes")
    frame["arm"] = rng.choice(["control", "drug"], ROW_COUNT)
    frame["b"] += 1.5 * frame.a * (frame.arm == "drug")
    frame["parabola"] = frame.a**2 + 0.3 * rng.normal(size=ROW_COUNT)
    frame["skewed"] = np.exp(2 * frame.skewed)
    frame.loc[5::11, "b"] = -99
    frame["constant"] = 1
    prior = mgm.SpikeSlab(edges={("a", "skewed"): 0, ("b", "skewed"): 0.9})
    roles = {"covariates": ["age"], "moderators": ["arm"], "missing": [-99]}
    fit = mgm.fit(frame, prior=prior, **roles, **SHORT_RUN)
    assert fit.table.gates and fit.design.splines and len(fit.posterior.triples)
    return fit


def draw_weighted_counts(rng):
    frame = draw_chain(rng, "ab").assign(years=rng.uniform(1, 9, ROW_COUNT))
    frame["events"] = rng.poisson(frame.years * np.exp(0.4 * frame.a))
    frame["visits"] = rng.poisson(9 * frame.years * np.exp(0.4 * frame.b))
    roles = {"families": {"events": "poisson"}, "exposure": "years", "weights": "weight"}
    return frame.assign(weight=rng.uniform(0.5, 2, ROW_COUNT)), roles


def fit_composition(rng):
    counts = rng.poisson(20 * np.exp(draw_chain(rng, "abcde")))
    frame = pd.DataFrame(counts, columns=list("abcde")).join(draw_chain(rng, "xyz"))
    fit = mgm.fit(frame, composition=list("abcde"), hidden=1, curves=False, **SHORT_RUN)
    assert fit.table.compositions and fit.loadings().size
    return fit


def fit_with_nuts():
    frame = draw_chain(np.random.default_rng(1), "abc")
    return mgm.fit(frame, prior=mgm.Laplace(sampler="nuts"), **SHORT_RUN)


def fit_every_kind(rng):
    yield "families", fit_every_family(rng)
    yield "survey", fit_survey(rng)
    counts, roles = draw_weighted_counts(rng)
    prior = mgm.SpikeSlab(inclusion={("gaussian", "poisson"): 0.3}, scale=0.4)
    yield "exposure_weights", mgm.fit(counts, prior=prior, **roles, **SHORT_RUN)
    yield "composition_hidden", fit_composition(rng)
    frame = draw_chain(rng, "abc")
    yield "laplace", mgm.fit(frame, prior=mgm.Laplace(0.2, 0.1), **SHORT_RUN)
    frame["b"] += frame.a.shift(fill_value=0)
    dates = pd.date_range("2024-01-01", periods=ROW_COUNT)
    yield "time", mgm.fit(frame.assign(date=dates), time="date", **SHORT_RUN)
    subject_index, day = np.divmod(np.arange(ROW_COUNT), 8)
    frame += draw_chain(rng, "abc").to_numpy()[subject_index]
    frame["id"] = [f"s{index}" for index in subject_index]
    yield "subject", mgm.fit(frame, subject="id", **SHORT_RUN)
    yield "lags", mgm.fit(frame.assign(day=day), subject="id", time="day", lags=2, **SHORT_RUN)
    yield "lasso", mgm.fit_lasso(counts, penalties=[0.4, 0.2, 0.1], subsamples=4, **roles)
    yield "nuts", fit_with_nuts()


def collect_expected_values(fit):
    arrays = {"predictions": fit.predict().to_numpy()[:12].astype(str)}
    for name, network in {"main": fit, **fit.others}.items():
        arrays[f"{name}.support"] = network.support.to_numpy()
        arrays[f"{name}.weights"] = network.edge_weight.to_numpy()
        arrays[f"{name}.rows"] = network.table.values
        if isinstance(fit, mgm.Fit):
            arrays[f"{name}.draws"] = network.posterior.draws.toarray()
        else:
            arrays[f"{name}.draws"] = network.path.solution.coefficients.toarray()
    return arrays


if __name__ == "__main__":
    assert mgm.__version__ == "0.2.0"
    with TemporaryDirectory() as name:
        directory = Path(name)
        for kind, fit in fit_every_kind(np.random.default_rng(0)):
            fit.save(directory / f"{kind}.nc")
            fit.save(directory / f"{kind}-no-rows.nc", rows=False)
            np.savez(directory / f"{kind}.npz", **collect_expected_values(fit))
            print(kind, flush=True)
        with tarfile.open(Path(__file__).with_name("release-0.2.tar.xz"), "w:xz") as archive:
            for path in sorted(directory.iterdir()):
                archive.add(path, path.name)
