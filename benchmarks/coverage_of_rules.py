"""Coverage of the rule ensemble's intervals, and its prediction error beside BART's."""

import warnings
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
from common import bart, options, show
from joblib import Parallel, delayed

import bayint
from bayint import studies
from bayint.engines.diagnostics import r_hat_and_ess

DEFAULT, PUBLISHED = bayint.RuleEnsemble(), bayint.RuleEnsemble(smooth=False)
# Each with its share of --replicates, for the default and for the published model.
TUNED_ON = {
    "friedman sd 10": (studies.friedman(10), 1, 0.5),
    "friedman sd 2": (studies.friedman(2), 1, 0.5),
    "steps": (studies.steps(), 0.3, 0.3),
}
NOT_TUNED_ON = {
    "two_way": (studies.two_way(), 0.4, 0),
    "null": (studies.null(), 0.4, 0),
    "friedman sd 10, binomial": (studies.friedman(10, family="binomial"), 0.2, 0),
    "two_way, binomial": (studies.two_way(family="binomial"), 0.2, 0),
    "steps sd 5, binomial": (studies.steps(5, family="binomial"), 0.2, 0),
}


def run(name, truth, model, replicates, folder):
    place = folder / f"{name}, {'default' if model.smooth else 'published'}"
    return studies.coverage(
        truth, model, replicates=replicates, chains=1, seed=1, folder=place, progress=False
    )


def describe(result):
    features, overall = result.by_feature.set_index("feature"), result.by_model.iloc[0]
    signal, noise = (features[features["kind"] == kind] for kind in ("signal", "noise"))
    return {
        "replicates": overall["replicates"],
        **signal["coverage"],
        "largest se": features["coverage_se"].max(),
        "worst noise": noise["coverage"].min(),
        **overall[["interval_score", "prediction_mse", "not_converged", "failed"]],
    }


def bart_error(result, replicates):
    """On the study's test rows and its first training sets."""
    study = result._study

    def error(number):
        training = study.training(number)
        predicted = bart(training.rows, training.y, study.target.rows, seed=number)
        return np.mean((predicted - study.target.eta) ** 2)

    theirs = np.mean(Parallel(-1)(map(delayed(error), range(replicates))))
    ours = result.replicates["prediction_mse"][:replicates].mean()
    return {"BART mse": theirs, "mse over BART's": ours / theirs}


def parts_on_a_linear_truth(seed):
    truth = studies.Simulation({"x1": lambda x: 10 * x, "x2": lambda x: -5 * x}, sd=2)
    data = truth.sample(1000, seed)
    values = bayint.fit(data, "y", model=DEFAULT, seed=seed, progress=False).shapley(
        data.iloc[:100]
    )
    rule = values.summary("rule")
    figures = {"rule part covers 0": ((rule["lower"] <= 0) & (rule["upper"] >= 0)).mean()}
    for part in values.parts:
        r_hat, ess = r_hat_and_ess(
            np.moveaxis(values.draws(part).values.reshape(4, 1000, -1), 2, 0)
        )
        figures |= {f"{part} R-hat": r_hat.max(), f"{part} ESS": ess.min()}
    return figures


if __name__ == "__main__":
    chosen = options(__doc__, tables=False, replicates=100, folder="")
    folder = Path(chosen.folder or mkdtemp())
    warnings.simplefilter("ignore", bayint.ConvergenceWarning)  # counted in the tables
    for name, (truth, share, published_share) in (TUNED_ON | NOT_TUNED_ON).items():
        default = run(name, truth, DEFAULT, round(share * chosen.replicates), folder)
        table = {"default": describe(default)}
        if count := round(published_share * chosen.replicates):
            table["published"] = describe(run(name, truth, PUBLISHED, count, folder))
            paired = run(name, truth, DEFAULT, count, folder).by_model["interval_score"][0]
            table["default"]["score over published"] = paired / table["published"]["interval_score"]
        if truth.name == "friedman" and truth.family == "gaussian":
            table["default"] |= bart_error(default, chosen.replicates // 5)
        show(name, pd.DataFrame(table).T)
    parts = Parallel(-1)(map(delayed(parts_on_a_linear_truth), range(chosen.replicates // 10)))
    show("The parts, on a linear truth", pd.DataFrame(parts).agg(["mean", "min", "max"]))
