"""Coverage studies: the truth, the tables, and running them anywhere."""

import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import combinations

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from distributed import Client, LocalCluster
from helpers import assert_within_error, brute_shapley, cohort, cohort_of
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import bayint
from bayint import studies
from bayint.data.coding import encode
from bayint.data.training import read_training
from bayint.studies.replicates import Study

GENERATORS = [studies.friedman, studies.two_way, studies.steps, studies.null]
MEANS = {"gaussian": np.asarray, "binomial": expit} | dict.fromkeys(
    ["poisson", "negative_binomial", "gamma"], np.exp
)
TRUTH = studies.two_way(n_predictors=5)
SMALL = {"replicates": 4, "n_train": 150, "n_test": 12, "n_jobs": 1, "progress": False}
UNSHRUNK = studies.LeastSquares()


def study(truth=TRUTH, models=None, **options):
    return studies.coverage(truth, models, **SMALL | options)


@pytest.fixture(scope="module")
def result():
    return study()


def assert_same(left, right):
    for table in ("by_model", "by_feature", "by_row"):
        assert_frame_equal(getattr(left, table), getattr(right, table), check_exact=True)


@pytest.mark.parametrize("family", list(MEANS))
@pytest.mark.parametrize("generator", GENERATORS)
def test_true_values_equal_enumeration_and_describe_the_samples(generator, family):
    truth = generator(family=family, n_predictors=5)
    rows, background = truth.sample(3, 0), truth.sample(20, 1)
    game = {
        frozenset(known): np.array(
            [
                truth.eta(background.assign(**row.iloc[list(known)])).mean()
                for _, row in rows.iterrows()
            ]
        )
        for size in range(6)
        for known in combinations(range(5), size)
    }
    assert_allclose(truth.shapley(rows, background), brute_shapley(game), atol=1e-9)

    sample = truth.sample(20_000, 2)
    eta = truth.eta(sample)
    mean = MEANS[family](eta)
    scores = (sample.y - mean).to_numpy()[:, None] * np.column_stack([eta**0, eta + 1])
    assert_within_error(scores.mean(axis=0), scores.std(axis=0) / np.sqrt(20_000))


@pytest.mark.parametrize("binary", [False, True])
def test_least_squares_intervals_are_statsmodels(binary):
    data = cohort(300, binary=binary).astype({"y": float})
    training, rows = read_training(data, "y", predictors=["age", "region"]), data.iloc[:5]
    estimate = UNSHRUNK.estimate(training, encode(rows, training.columns), prob=0.9)

    peer = (smf.logit if binary else smf.ols)("y ~ age * region", data).fit(disp=False)

    def terms(table):
        levels = [table.region == level for level in ("north", "west")]
        by_name = {"Intercept": table.age**0, "age": table.age}
        for level, holds in zip(("north", "west"), levels, strict=True):
            by_name |= {f"region[T.{level}]": holds, f"age:region[T.{level}]": table.age * holds}
        return pd.DataFrame(by_name)[peer.params.index].to_numpy(float)

    row = rows.iloc[0]
    with_age, with_region = (
        terms(rows.assign(**{c: row[c]})).mean(axis=0) for c in ("age", "region")
    )
    test = peer.t_test((with_age - terms(rows).mean(axis=0) + terms(rows)[0] - with_region) / 2)
    assert_allclose(estimate.shapley[:, 0, 0], [*test.effect, *test.conf_int(0.1)[0]], rtol=1e-6)
    assert_allclose(estimate.eta, terms(rows) @ peer.params, rtol=1e-6)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_wald_intervals_cover_for_the_log_link(family):
    found = study(replace(TRUTH, family=family), UNSHRUNK, replicates=100, n_train=1500, prob=0.8)
    assert_within_error(found.by_feature["coverage"] - 0.8, found.by_feature["coverage_se"])
    assert "log " in found.by_feature.attrs["scale"]


def test_a_master_table_of_rates_keeps_each_rows_person_time():
    data = cohort_of("poisson", 3000)[["age", "region", "y", "years"]]
    master = studies.MasterTable(data, "y", family="poisson", person_time="years")
    found = study(master, replicates=2)
    target = found._study.target
    peer = smf.poisson("y ~ age * region", data, exposure=data.years).fit(disp=False)
    assert_allclose(target.eta, peer.fittedvalues.iloc[target.rows.index], atol=1e-6)
    training = master.training(100, target, np.random.default_rng(0))
    assert_allclose(training.person_time, data.years[training.rows.index])


def test_an_infinite_estimate_has_not_converged():
    data = cohort_of("poisson").assign(y=lambda table: table.y.mask(table.region == "west", 0))
    training = read_training(data, "y", predictors=["age", "region"], family="poisson")
    assert not UNSHRUNK.estimate(training, training.x[:, :5], prob=0.9).converged


def test_a_mean_too_large_to_simulate_is_refused():
    with pytest.raises(ValueError, match="Raise sd="):
        studies.friedman(sd=0.1, family="poisson").sample(100, 0)


def test_exact_intervals_cover_as_they_should():
    found = study(models=UNSHRUNK, replicates=400, prob=0.8)
    table = found.by_feature
    assert_within_error(table["coverage"] - 0.8, table["coverage_se"])
    assert table["kind"].tolist() == ["signal"] * 4 + ["noise"]
    assert found.by_model["excludes_zero_noise"][0] == pytest.approx(1 - table["coverage"][4])


def test_tables_follow_their_definitions(result):
    records = [result._study.run(number)[1] for number in range(4)]
    truth = result._study.target.shapley
    estimate, lower, upper = np.moveaxis([record["shapley"][0] for record in records], 1, 0)
    bias = (estimate - truth).mean(axis=0)
    covered = (lower <= truth) & (truth <= upper)
    penalty = 40 * ((lower - truth) * (truth < lower) + (truth - upper) * (truth > upper))
    for table, over in ((result.by_row, ()), (result.by_feature, (1,)), (result.by_model, (1, 2))):
        every = (0, *over)
        expected = {
            "coverage": covered.mean(every),
            "coverage_se": covered.mean(over).std(axis=0, ddof=1) / 2,
            "width": (upper - lower).mean(every),
            "interval_score": (upper - lower + penalty).mean(every),
            "bias": abs(bias).mean(tuple(axis - 1 for axis in over)) if over else bias,
            "rmse": np.sqrt(((estimate - truth) ** 2).mean(every)),
        }
        for column, values in expected.items():
            assert_allclose(
                table.query("model == 'linked shrinkage'")[column], np.ravel(values), atol=1e-12
            )
    line, excludes = result.by_model.iloc[0], (lower > 0) | (upper < 0)
    assert line["excludes_zero_signal"] == pytest.approx(excludes[..., :4].mean())
    eta = np.array([record["eta"][0] for record in records])
    assert line["prediction_mse"] == pytest.approx(np.mean((eta - result._study.target.eta) ** 2))
    assert line["prediction_mse"] < np.var(result._study.target.eta)
    assert_allclose(
        result.by_feature["coverage_q25"][:5], np.quantile(covered.mean(0), 0.25, axis=0)
    )
    assert "Model least squares" in repr(result)


@pytest.mark.parametrize("binary", [False, True])
def test_a_master_table_takes_its_truth_from_every_row(binary, engine):
    data = studies.add_noise(cohort(3000, binary=binary)[["age", "region", "y"]], 1, seed=0)
    master = studies.MasterTable(data, "y", noise="noise1")
    models = {
        "linked": bayint.LinkedShrinkage(),
        "rules": bayint.RuleEnsemble(n_trees=5, max_rules=9),
    }
    found = study(master, models, replicates=2, engine=engine)
    target = found._study.target

    formula = smf.logit if binary else smf.ols
    peer = formula("y ~ (age + region + noise1) ** 2", data.astype({"y": float})).fit(disp=False)
    assert_allclose(target.eta, peer.fittedvalues.iloc[target.rows.index], rtol=1e-6)
    assert_allclose(target.shapley.sum(axis=1), target.eta - target.eta.mean(), atol=1e-9)
    assert found.by_feature["kind"].tolist() == ["signal", "signal", "noise"] * 2

    training = master.training(2900, target, np.random.default_rng(0))
    assert training.rows.index.is_unique
    assert not set(training.rows.index) & set(target.rows.index)
    alone = read_training(data.loc[training.rows.index], "y")
    assert (training.columns, training.family) == (alone.columns, alone.family)


def test_failures_are_counted_and_reported(tmp_path):
    with (
        pytest.warns(
            UserWarning, match="4 fits failed.*'least squares'.*16 terms on these 15 rows"
        ),
        pytest.warns(bayint.ConvergenceWarning, match="4 fits did not converge"),
    ):
        found = study(n_train=15, draws=20)
    assert found.by_model[["not_converged", "failed"]].to_numpy().tolist() == [[4, 0], [0, 4]]
    assert found.by_model["coverage"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match=r"Every fit failed.*'weight'"):
        study(models=bayint.LinkedShrinkage(unpenalized="weight"), folder=tmp_path)
    assert not list(tmp_path.iterdir())  # so that the corrected call can use it


def test_results_do_not_depend_on_the_workers(result):
    assert_same(study(n_jobs=2), result)


def test_the_same_call_runs_on_dask(result, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            found = study(n_jobs=-1, folder=tmp_path)
        assert any(client.run(lambda: "bayint.studies" in sys.modules).values())
    assert_same(found, result)


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:400] + bytes([content[400] ^ 1]) + content[401:],
        lambda content: content.replace(b"(1, 3,", b"(1, 2,"),
        lambda content: content.replace(b"eta.npy", b"eta.old"),
    ],
)
def test_a_damaged_replicate_is_run_again(tmp_path, damage):
    whole, path = study(models=UNSHRUNK, folder=tmp_path), tmp_path / "replicate-00001.npz"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match=r"run again: 'replicate-00001.npz'\.$"):
        assert_same(study(models=UNSHRUNK, folder=tmp_path), whole)


def test_damaged_settings_are_named(tmp_path):
    (tmp_path / "settings.json").write_text('{"seed": ')
    with pytest.raises(ValueError, match=r"settings.json' is damaged"):
        study(models=UNSHRUNK, folder=tmp_path)


def test_a_killed_study_resumes(result, tmp_path, monkeypatch):
    options = SMALL | {"replicates": 10_000, "folder": str(tmp_path)}
    script = f"from bayint.studies import *; coverage(two_way(n_predictors=5), **{options})"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while len(list(tmp_path.glob("*.npz"))) < 2 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    done, ran, run = len(list(tmp_path.glob("*.npz"))), [], Study.run
    monkeypatch.setattr(Study, "run", lambda self, number: ran.append(number) or run(self, number))

    resumed = study(replicates=done + 2, folder=tmp_path)
    assert ran == [done, done + 1]
    assert_same(resumed, study(replicates=done + 2))
    assert_same(study(folder=tmp_path), result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"draws": 500}, "sampling was.*draws=1000.*draws=500"),
        ({"models": studies.LeastSquares(curvature=True)}, "models was"),
        ({"truth": studies.two_way(1, n_predictors=5)}, "truth was.*sd=3.0"),
        ({"truth": replace(TRUTH, components={"x1": np.sin})}, "true values was"),
    ],
)
def test_a_folder_with_other_settings_is_refused(tmp_path, change, message):
    study(models=UNSHRUNK, folder=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=message):
        study(**{"models": UNSHRUNK, "folder": tmp_path} | change)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(ValueError, match="holds files but no study"):
        study(folder=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": cohort()}, r"MasterTable\(data, outcome\), but got a DataFrame"),
        ({"truth": studies.MasterTable(cohort(160), "y")}, "160 rows, too few"),
        ({"models": [UNSHRUNK]}, "a dict by name"),
        ({"replicates": 1}, "replicates must be"),
        ({"replicates": 10**8}, "too large"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        study(**options)


def test_noise_is_new_seeded_and_never_overwrites():
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(size=2000)}, index=range(5, 2005))
    noisy = studies.add_noise(studies.add_noise(data, 2, seed=0), 1, seed=0, prefix="more")
    assert list(data) == ["x"]
    assert list(noisy) == ["x", "noise1", "noise2", "more1"]
    assert_allclose(noisy.cov(), np.eye(4), atol=4 * np.sqrt(2 / 2000))
    assert_frame_equal(studies.add_noise(data, 2, seed=0), noisy.iloc[:, :3])
    with pytest.raises(ValueError, match="already has the columns 'noise1', 'noise2'"):
        studies.add_noise(noisy)


def test_plots_show_the_tables_and_keep_names_as_text():
    data = cohort(1000).rename(columns={"age": "cost $_$"})[["cost $_$", "bmi", "y"]]
    found = study(studies.MasterTable(data, "y"), {"_a $^$": UNSHRUNK})
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert found.plot_coverage(left) is left
    assert found.plot_estimates("cost $_$", right) is right
    figure.draw_without_rendering()
    assert_allclose(left.lines[0].get_xdata(), found.by_feature["coverage_q50"])
    assert_allclose(right.lines[0].get_xydata(), found.by_row[["truth", "estimate"]][::2])
    assert "y units" in right.get_xlabel()
    assert len(left.get_legend().get_texts()) == 1
