"""The coverage study of van de Wiel et al. on HELIUS, timed beside the baseline Stan program."""

from functools import partial

import numpy as np
from common import NOISE, PUBLISHED, helius, options, run_baseline, show, timed

import bayint
from bayint import studies

if __name__ == "__main__":
    chosen = options(__doc__, replicates=500)
    table = helius(chosen.data)
    master = studies.MasterTable(table, "sbp", noise=NOISE)
    run = partial(studies.coverage, master, chains=1, draws=1000, seed=1, progress=False)
    run(PUBLISHED, replicates=2, n_jobs=1)  # fills numba's cache, but starts no workers
    seconds, published = timed(lambda: run(PUBLISHED, replicates=chosen.replicates))
    baseline = [run_baseline(table.sample(1000, random_state=s), "sbp", s)[0] for s in range(3)]
    show("Seconds", {"": {"the study": seconds, "three baseline fits": np.sum(baseline)}})

    unshrunk = run(studies.LeastSquares(), replicates=chosen.replicates)
    show("Published linked shrinkage", published.by_model)
    show("Least squares", unshrunk.by_model)
    features = published.by_feature.set_index("feature")[["coverage", "coverage_q25", "width"]]
    features["width ratio"] = features["width"] / unshrunk.by_feature["width"].to_numpy()
    show("By feature", features)

    simulated = {
        name: studies.coverage(truth, bayint.LinkedShrinkage(), chains=1, seed=1, progress=False)
        for name, truth in {
            "two_way": studies.two_way(),
            "two_way, binomial": studies.two_way(family="binomial"),
            "friedman sd 10": studies.friedman(10),
            "friedman sd 2": studies.friedman(2),
        }.items()
    }
    show(
        "The default on generators: coverage over 100 replicates",
        {
            name: result.by_feature.set_index("feature")["coverage"]
            for name, result in simulated.items()
        },
    )
