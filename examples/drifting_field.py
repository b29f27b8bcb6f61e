"""Is a field on a plane a smooth slope, or patchy? It drifts, and the sensor sometimes fails.

Compares agents in simulation, then runs one survey and draws it.

    python examples/drifting_field.py
"""

import numpy as np

import active_env as ae
from active_env import agents

level = ae.LinearModel(lambda x: [1], mean=20, sd=3)
problem = ae.ModelSelection(
    models=[
        ae.LinearModel(
            lambda x: [1, x[0], x[1]], mean=[20, 0, 0], sd=[3, 0.02, 0.02], name="slope"
        ),
        ae.GaussianProcess(sd=1, length=30, mean=level, kernel="matern32", name="patchy"),
    ],
    locations=[(east, north) for east in range(0, 101, 20) for north in range(0, 101, 25)],
    noise=0.4,
    outliers=0.05,
    drift=0.002,
    travel=2e-4,  # crossing 100 m costs as much as two readings
    beta=0.02,
    budget=60,
    name="Meadow",
)

print(ae.evaluate(problem, [agents.BoxHill(), agents.TOptimal(), agents.EvenlySpaced()], 500))

rng = np.random.default_rng(0)


def measure(east, north):
    """Stands in for a thermometer."""
    return 20 + np.sin(east / 20) * np.cos(north / 30) * 1.5 + rng.normal(0, 0.4)


survey = ae.Experiment(problem, agents.BoxHill())
while (location := survey.ask()) is not None:
    survey.tell(location, measure(*problem.locations[location]))

for name, chance in zip(problem.model_names, survey.state.model_probability[0], strict=True):
    print(f"{name}: {chance:.1%}")
print(f"after {survey.n_samples} readings; none of them fits: {survey.state.none_fits()[0]}")
survey.plot("drifting_field.png")
