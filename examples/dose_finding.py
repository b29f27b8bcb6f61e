"""Dose finding: CRM against 3+3, in cohorts of three, under a toxicity curve outside the model."""

import numpy as np
from scipy import stats

import active_env as ae

SKELETON, TARGET = np.array([0.05, 0.12, 0.25, 0.40, 0.55]), 0.25
TRUE_RISKS = [0.02, 0.04, 0.08, 0.25, 0.60]
risks = [lambda a, p=p: p ** np.exp(a) for p in SKELETON]
trial = ae.Problem(
    stats.norm(0, 1.34**0.5),
    [ae.Source(stats.binom, n=3, p=risk) for risk in risks],
    aim=ae.Decision({f"dose {k}": lambda a, r=r: abs(r(a) - TARGET) for k, r in enumerate(risks)}),
    allowed=lambda last, dose: dose <= last + 1,  # no dose is skipped
    c=100,
    budget=10,
)
truth = ae.Problem(ae.Discrete([0]), [ae.Source(stats.binom, n=3, p=p) for p in TRUE_RISKS], c=1)


def crm(state):
    """Ten cohorts, each at the dose that the trial would choose now, or else the next one up."""
    return np.minimum(state.decision, state.last_source + 1)


def escalation(history):
    """3+3's next dose, and whether it ends with the one below that as its choice."""
    dose = history[-1][0] if history else 0
    toxicities = [count for source, count in history if source == dose]
    dose += toxicities in ([0], [1, 0])
    return dose, sum(toxicities) >= 2 or dose == len(SKELETON)


@ae.per_episode
def three_plus_three(state):
    dose, ends = escalation(state.history)
    return state.stop if ends else dose


if __name__ == "__main__":
    results = ae.evaluate(trial, [crm, three_plus_three], 2000, truth=truth, history=True)
    chosen = {"CRM": results["crm"].decision}
    chosen["3+3"] = np.array([escalation(h)[0] - 1 for h in results["three_plus_three"].history])
    for name, doses in chosen.items():
        print(name, "chooses", ", ".join(f"dose {k}: {np.mean(doses == k):.1%}" for k in range(5)))
