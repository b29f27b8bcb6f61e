"""Replay 300 real people's answers to the MaRs-IB matrix-reasoning test.

    python benchmarks/mars.py FOLDER

The data is by Zorowitz et al. (2023), doi:10.3758/s13428-023-02067-8, from
github.com/ndawlab/mars-irt (MIT licence). FOLDER holds it as three tables:

    mars_items.csv      item, a, b, c          tutorials/stats.csv, with b = beta / alpha
    mars_responses.csv  person, item, correct  the validation study's long form, without those
                                               it rejects, and with missing answers as wrong
    mars_abilities.csv  person, mean, sd       the authors' posteriors for the same people
"""

import sys
from pathlib import Path

import numpy as np

import active_env as ae
from active_env import agents
from active_env.reporting.estimate import Estimate


def main(folder):
    problem = ae.task("AdaptiveTest-v0", bank=folder / "mars_items.csv", beta=0.5**2)
    rivals = [agents.CAE(), agents.Myopic(), agents.Random()]
    results = ae.replay(problem, rivals, folder / "mars_responses.csv")
    print(results, end="\n\n")
    _, mean, sd = np.loadtxt(folder / "mars_abilities.csv", delimiter=",", skiprows=1).T
    full = results.all_data
    print(
        f"largest difference from the published: mean {abs(full.estimate - mean).max():.4f}, "
        f"SD {abs(full.posterior_cost**0.5 - sd).max():.4f}"
    )
    reached = np.all([each.posterior_cost <= problem.beta for each in results.values()], axis=0)
    for name, result in results.items():
        saved = Estimate.of(results["Random"].n_samples - result.n_samples)
        print(
            f"{name}: {saved} items fewer than Random, paired; "
            f"{result.n_samples[reached].mean():.2f} items for the {reached.sum()} people "
            "whom every agent brings to SD 0.5"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
