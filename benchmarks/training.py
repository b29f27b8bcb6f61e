"""How well and how soon the recipe learns, from scratch, on one thread.

python benchmarks/training.py seeds [TASK]...   three seeds on each solved task
python benchmarks/training.py speed [TASK]...   time to within 5% of J*, beside SB3's default PPO
"""

import argparse
import contextlib
import math
import tempfile
import time

import timing  # noqa: F401  (one thread)
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

import active_env as ae
from active_env.tasks import task_id
from active_env.train import train

# Fewer than the default, as these are enough.
STEPS = {
    "ExpErlang": 1_000_000,
    "GaussianVariance": 1_000_000,
    "PooledTesting": 1_000_000,
    "Threshold": 1_000_000,
    "Calibration": 1_000_000,
    "Ramsey": 3_000_000,
}
EPISODES = 20_000
NEAR = 0.05
HEAD_START = 10


def seeds(name):
    optimum = ae.solve(name).value
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            run = train(name, folder, steps=STEPS[name], seed=seed)
        regret = ae.evaluate(name, {"run": run.policy}, EPISODES, regret=True)["run"].regret
        margin = 1.96 * regret.std() / EPISODES**0.5
        print(
            f"{name} seed {seed}: {run.curve[-1].steps:,} steps, {run.curve[-1].seconds:.0f} s "
            f"({run.curve[-1].cpu_seconds:.0f} s of CPU), "
            f"regret {100 * regret.mean() / optimum:.2f} ± {100 * margin / optimum:.2f}%",
            flush=True,
        )


class Finished(Exception):
    """Ends a run early."""


class Stopwatch(BaseCallback):
    """Measures regret after every update, and counts the CPU time of rollouts and updates alone."""

    def __init__(self, name, limit=math.inf):
        super().__init__()
        self.name, self.limit, self.optimum = name, limit, ae.solve(name).value
        self.seconds, self.steps, self.least, self._started = 0.0, 0, math.inf, None

    def _regret(self, episodes):
        results = ae.evaluate(self.name, {"model": self.model}, episodes, regret=True)
        return results["model"].regret.mean() / self.optimum

    def _on_training_end(self):
        self.seconds += time.process_time() - self._started
        self._started = None
        if self._regret(50) < 10 * NEAR:  # an agent that never stops is slow to measure well
            self.least = min(self.least, self._regret(2000))
        if self.least <= NEAR or self.seconds >= self.limit:
            raise Finished

    def _on_rollout_start(self):
        if self._started is not None:
            self._on_training_end()
        self._started = time.process_time()

    def _on_step(self):
        self.steps += self.model.n_envs
        return True

    def __str__(self):
        return f"least regret {self.least:.1%} in {self.steps:,} steps, {self.seconds:.2f} s of CPU"


def speed(name):
    recipe = Stopwatch(name)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Finished):
        train(name, folder, callback=recipe)
    print(f"{name} recipe: {recipe}", flush=True)
    default = Stopwatch(name, limit=HEAD_START * recipe.seconds)
    with contextlib.suppress(Finished):
        env = make_vec_env(f"ActiveEnv/{task_id(name)}", 8, seed=0)
        PPO("MlpPolicy", env, seed=0).learn(10**9, default)
    ratio = default.seconds / recipe.seconds
    print(f"{name} default PPO: {default}, {ratio:.1f} times as long", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["seeds", "speed"])
    parser.add_argument("tasks", nargs="*")
    chosen = parser.parse_args()
    measure, tasks = {"seeds": (seeds, STEPS), "speed": (speed, ["ExpErlang", "Ramsey"])}[
        chosen.measure
    ]
    for task in chosen.tasks or tasks:
        measure(task)
