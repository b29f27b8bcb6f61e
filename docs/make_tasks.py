"""Write docs/tasks.md and its pictures from the tasks themselves.

python docs/make_tasks.py
"""

import re
from pathlib import Path

import gymnasium as gym

import active_env as ae
from active_env import agents
from active_env.reporting import rendering
from active_env.tasks import task_module

DOCS = Path(__file__).parent
INTRODUCTION = """# The tasks

Ids are `ActiveEnv/<name>`. Prices are 1 unless given, σ is the logistic function, and N(μ, s²) has
the standard deviation s. Every task takes `c=` or `beta=`, `budget=` and `observation=`. A task's
numbers and observation never change under its id. [Environments](environments.md) explains the
features; those marked `[k]` repeat for each source. Each picture is the end of one episode of
`Myopic`. This page is written by `python docs/make_tasks.py`.
"""


def entry(name):
    env = gym.make(f"ActiveEnv/{name}").unwrapped
    problem = env.problem
    features = dict.fromkeys(
        re.sub(r"\[\d+\]$", "[k]", re.sub(r"(?<=^context_)\d+", "j", feature))
        for feature in env.feature_names
    )
    return (
        f"\n## {name}\n\n{task_module(name).__doc__.strip()}\n\n"
        f"{problem.n_sources} sources, c = {problem.c:g}, budget {problem.budget}. "
        f"The observation has {len(env.feature_names)} values: "
        f"{', '.join(f'`{feature}`' for feature in features)}.\n\n"
        f"![An episode of {name}](images/{name.replace('Raw-', '-')}.png)\n"
    )


def page():
    return INTRODUCTION + "".join(map(entry, ae.task_ids("all")))


def draw(name):
    env, agent, over = gym.make(f"ActiveEnv/{name}").unwrapped, agents.Myopic(), False
    env.reset(seed=2)
    while not over:
        over = env.step(agent(env.state))[2]
    rendering.as_figure(env.state).savefig(DOCS / "images" / f"{name}.png")


if __name__ == "__main__":
    (DOCS / "tasks.md").write_text(page(), encoding="utf-8")
    for name in ae.task_ids("all"):
        if "Raw-" not in name:
            draw(name)
