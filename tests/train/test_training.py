"""The recipe: it learns, repeats, resumes, and exports what it learned."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_sb3 import quiz

import active_env as ae
from active_env import agents
from active_env.cli.naming import find_agent
from active_env.train import folder, recipe, train

STEPS = 410_000  # two stages


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("ExpErlang", tmp_path_factory.mktemp("run"), steps=STEPS, named="ExpErlang")


@pytest.fixture
def short_stages(monkeypatch):
    monkeypatch.setattr(recipe, "NUM_ENVS", 64)
    monkeypatch.setattr(recipe, "LEAST_STAGE", 1024)


def costs(problem, agent):
    return ae.evaluate(problem, {"it": agent}, 300, regret=False)["it"].total_cost


def test_it_learns(run):
    results = ae.evaluate("ExpErlang", {"learned": agents.load(run.folder)}, 3000, regret=True)
    assert results["learned"].regret.mean() < 0.05 * 21.968


def test_it_keeps_logs_and_a_picture(run):
    logs = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    logged = [(event.step, event.value) for event in logs.Scalars("eval/regret")]
    np.testing.assert_allclose(logged, [(p.steps, p.regret) for p in run.curve], rtol=1e-6)
    assert len(logged) == 6 and logs.Scalars("train/value_loss")
    assert (run.folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads((run.folder / "run.json").read_text())
    assert record["finished"]
    assert set(record["baselines"]) == {"Myopic", "Greedy", "AtiaAeron", "Optimal"}


def test_the_recorded_command_repeats_a_variant(tmp_path, short_stages, command_line):
    done = train(ae.task("ExpErlang", beta=0.1, budget=4), tmp_path / "first", steps=1024)
    assert command_line(done.policy.training["command"].partition(" ")[2] + " --out again")[0] == 0
    np.testing.assert_equal(agents.load("again").weights, done.policy.weights)


def test_the_recorded_call_repeats_an_own_problem(tmp_path, short_stages, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem = quiz(4, budget=2)
    policy = train(problem, "first", steps=1024, seed=3).policy
    again = eval(policy.training["command"], {"active_env": ae, "problem": problem})
    np.testing.assert_equal(again.policy.weights, policy.weights)


def test_measuring_within_a_stage_does_not_change_what_is_learned(run, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "LEAST_POINTS", 1)
    plain = train("ExpErlang", tmp_path, steps=STEPS)
    assert [point[3:] for point in plain.curve] == [point[3:] for point in run.curve[2::3]]
    np.testing.assert_equal(plain.policy.weights, run.policy.weights)


def test_the_saved_model_acts_as_the_policy_and_does_not_reseed(run):
    _, model = find_agent(str(run.folder / "model.zip"), ae.task("ExpErlang"))
    np.testing.assert_array_equal(costs("ExpErlang", model), costs("ExpErlang", run.policy))
    assert model.seed is None


def test_a_killed_command_resumes_to_the_same_policy(run, tmp_path):
    command = f"-m active_env.cli train ExpErlang --steps {STEPS} --out {tmp_path}".split()
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "model.zip").exists():
            assert process.poll() is None
            time.sleep(0.01)
        os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    assert not folder.read_checkpoint(tmp_path)["finished"]
    train("ExpErlang", tmp_path, steps=STEPS, resume=True, named="ExpErlang")
    assert (tmp_path / "policy.npz").read_bytes() == (run.folder / "policy.npz").read_bytes()


@pytest.mark.parametrize("algorithm", ["PPO", "A2C", "DQN", "RecurrentPPO"])
def test_each_algorithm_repeats_under_its_seed_across_ctrl_c(tmp_path, short_stages, algorithm):
    problem = ae.task("ExpErlang", budget=4)

    def weights(name, **options):
        done = train(problem, tmp_path / name, steps=2048, algorithm=algorithm, **options)
        return np.concatenate([w.detach().ravel() for w in done.model.policy.parameters()])

    def interrupt(run):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        weights("broken", on_checkpoint=interrupt)
    whole = weights("whole")
    np.testing.assert_array_equal(weights("broken", resume=True), whole)
    assert not np.array_equal(weights("other", seed=1), whole)
    _, model = find_agent(str(tmp_path / "whole" / "model.zip"), problem)
    assert type(model).__name__ == algorithm


@pytest.mark.parametrize("observation", ["summary", "moments"])
def test_sources_that_are_used_up_get_masks(tmp_path, short_stages, observation):
    problem = quiz(30, budget=5)
    done = train(problem, tmp_path, steps=1024, observation=observation)
    _, model = find_agent(str(tmp_path / "model.zip"), problem)
    assert type(model).__name__ == "MaskablePPO"
    assert done.policy.layout.shares_all == (observation == "summary")
    np.testing.assert_array_equal(costs(problem, model), costs(problem, agents.load(tmp_path)))


def test_it_learns_to_reach_beta_on_a_users_problem(tmp_path):
    sources = [ae.LinearSource([1], sd=1, price=100), ae.LinearSource([1], sd=0.5, price=150)]
    problem = ae.Problem(stats.norm(), sources, beta=0.08, budget=30)
    assert costs(problem, train(problem, tmp_path, steps=100_000).policy).mean() == 450


def test_a_run_is_never_overwritten(run):
    before = (run.folder / "policy.npz").read_bytes()
    with pytest.raises(FileExistsError, match="--resume"):
        train("ExpErlang", run.folder, steps=STEPS)
    with pytest.raises(ValueError, match=f"another run.*--steps {STEPS} --seed 0"):
        train("ExpErlang", run.folder, steps=STEPS, seed=1, resume=True)
    with pytest.raises(ValueError, match="another run"):
        train(ae.task("ExpErlang", c=5), run.folder, steps=STEPS, resume=True)
    with folder.claimed(run.folder), pytest.raises(ValueError, match="another run is writing"):
        train("ExpErlang", run.folder, steps=STEPS, resume=True)
    assert (run.folder / "policy.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "PPPO"}, "did you mean 'PPO'"),
        ({"observation": "moment"}, "did you mean 'moments'"),
        ({"steps": 0}, "steps must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_wrong_options_leave_nothing_behind(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        train("ExpErlang", tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())
