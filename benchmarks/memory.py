"""The memory track: the speed of raw readings beside summaries, and the table of its two marks.

python benchmarks/memory.py
"""

import timing  # isort: skip

import envs

import active_env as ae
from active_env import agents
from active_env.agents.schedule import best_schedule
from active_env.evaluation.adapters import WithPosterior
from active_env.evaluation.scoring import excess
from active_env.evaluation.suite import seed_of

envs.ROUND_SECONDS = 0.05


def speeds(name):
    pair = f"ActiveEnv/{name}", f"ActiveEnv/{name.replace('Raw', '')}"
    single = timing.rates(*map(envs.single_env, pair))
    vector = timing.rates(*(envs.vector_env(one, 1024) for one in pair))
    return [f"{raw / summary:.2f}×" for raw, summary in (single, vector)]


def marks(name):
    """Where there is no J*, the policy that sees the posterior stands in for it."""
    problem, policy = ae.task(name), agents.pretrained(name)
    players, schedule = {"PPO": policy}, best_schedule(problem)
    if not schedule["is_exact"]:
        players["best"] = WithPosterior(agents.pretrained(problem.unmarked))
    results = ae.evaluate(problem, players, 30_000, seed_of(name), regret=schedule["is_exact"])
    best = results.solution.value if results.solution else results["best"].total_cost.mean()
    return [
        f"{best:.2f}",
        " ".join(map(str, schedule["counts"])),
        f"{100 * (schedule['cost'] / best - 1):.1f}",
        f"{excess(results, 'PPO', 'best').times(100)}",
        f"{policy.training['steps'] / 1e6:g}M",
    ]


if __name__ == "__main__":
    for headings, row in (
        (["One env", "1,024 envs"], speeds),
        (["J\\*", "Best fixed counts", "Their excess, %", "PPO's excess, %", "Its steps"], marks),
    ):
        print("\n|", " | ".join(["Task", *headings]), "|\n|" + " --- |" * (1 + len(headings)))
        for name in ae.task_ids("memory"):
            print("|", " | ".join([name.removesuffix("-v0"), *row(name)]), "|", flush=True)
