import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import active_env as ae
from active_env import agents

THRESHOLD = ae.task("Threshold-v0", c=1e9)


class Remembering:
    """Its choice depends on every state that it has seen, and on how often."""

    def __call__(self, state):
        earlier = self.memory if state.n_samples[0] else 0
        self.memory = (31 * earlier + int(1e3 * state.mean[0, 0]) + 7) % 1009
        return [self.memory % state.stop]


def unbroken_choice(agent, readings):
    run = ae.Experiment(THRESHOLD, agent)
    for reading in readings:
        run.ask()
        run.tell(*reading)
    return run.ask()


def finish(run, reading=1):
    while (source := run.ask()) is not None:
        run.tell(source, reading)
    return run


def test_the_posterior_matches_a_plain_grid():
    readings = [(0, 0), (2, 1), (1, 1), (1, 0), (1, 1)]
    run = ae.Experiment("Threshold-v0")
    theta = np.linspace(-3, 3, 60_001)
    density = np.ones_like(theta)
    for source, yes in readings:
        run.tell(source, yes)
        density *= special.expit((2 * yes - 1) * 2.5 * ((-1.5, 0, 1.5)[source] - theta))
    density /= density.sum()
    mean = density @ theta
    assert run.estimate == pytest.approx(mean, abs=1e-3)
    assert run.cost == pytest.approx(density @ (theta - mean) ** 2, rel=1e-3)
    assert run.interval(0.9) == pytest.approx(
        np.interp([0.05, 0.95], density.cumsum(), theta), abs=2e-3
    )
    assert run.readings == readings


def test_ask_stands_until_the_next_tell():
    random = np.random.default_rng(0)
    run = ae.Experiment(THRESHOLD, lambda state: random.integers(3, size=1))
    for _ in range(10):
        asked = run.ask()
        with pytest.raises(ValueError, match="cannot give"):
            run.tell(asked, 2)
        assert {run.ask() for _ in range(5)} == {asked}
        run.tell("x=0", 1)
    assert run.state.counts.tolist() == [[0, 10, 0]]


def test_the_seed_drives_the_random_choices():
    def sources(seed):
        return finish(ae.Experiment(THRESHOLD, agents.Random(1e-9), seed=seed)).readings

    assert sources(0) == sources(None) != sources(1)


@given(
    steps=st.lists(
        st.sampled_from(["ask", "undo", "resume", "typo"])
        | st.tuples(st.integers(0, 2), st.integers(0, 1)),
        max_size=20,
    ),
    make_agent=st.sampled_from([Remembering, lambda: agents.Chernoff(1e-9)]),
)
def test_any_path_to_the_same_readings_asks_the_same(tmp_path_factory, steps, make_agent):
    log = tmp_path_factory.mktemp("run") / "log.jsonl"
    run, kept = ae.Experiment(THRESHOLD, make_agent(), log=log), []
    for step in [*steps, "ask"]:
        if step == "ask":
            assert run.ask() == unbroken_choice(make_agent(), kept)
        elif step == "undo":
            assert not kept or run.undo() == kept.pop()
        elif step == "resume":
            run.close()
            run = ae.Experiment(THRESHOLD, make_agent(), log=log)
        elif step == "typo":
            with pytest.raises(ValueError, match="cannot give"):
                run.tell(0, 11)
        else:
            run.tell(*step)
            kept.append(step)
    run.close()
    assert run.readings == kept


def test_a_recurrent_model_acts_as_in_its_env_after_a_resume_and_an_undo(tmp_path):
    gym, contrib = pytest.importorskip("gymnasium"), pytest.importorskip("sb3_contrib")
    env = gym.make("ActiveEnv/Threshold-v0")
    model = contrib.RecurrentPPO(
        "MlpLstmPolicy", env, seed=1, policy_kwargs={"lstm_hidden_size": 8}
    )
    model.policy.action_net.bias.data[-1] = -100  # it never stops
    model.policy.lstm_actor.weight_hh_l0.data *= 10  # its memory sways it
    observation, memory, actions, forgetful = env.reset(seed=0)[0], None, [], []
    for _ in range(15):
        forgetful.append(int(model.predict(observation, deterministic=True)[0]))
        action, memory = model.predict(observation, memory, deterministic=True)
        actions.append(int(action))
        observation = env.step(action)[0]
    assert forgetful != actions
    for action, (_, reading) in zip(actions, env.unwrapped.state.history[0], strict=True):
        with ae.Experiment("Threshold-v0", model, log=tmp_path / "log.jsonl") as run:
            assert run.ask() == action
            run.tell(action, 1 - reading)
            run.ask()
            run.undo()
            assert run.ask() == action
            run.tell(action, reading)


@pytest.mark.parametrize(
    ("goal", "agent", "reason", "count"),
    [
        ({"c": 1e-3}, agents.Myopic(), "agent", 0),
        ({"beta": 0.4}, agents.Myopic(), "agent", 2),
        ({"c": 1e9, "budget": 2}, agents.Myopic(), "budget", 2),
        ({"c": 1e9}, agents.Myopic(), "no sources", 3),
        ({"beta": 0.2}, agents.Myopic(), "target missed", 3),
        ({"beta": 0.2}, lambda state: [state.stop], "target missed", 0),
    ],
)
def test_it_says_why_it_stopped(goal, agent, reason, count):
    sources = [ae.LinearSource(1, 1, once=True) for _ in range(3)]  # C is 1, 1/2, 1/3, 1/4
    run = ae.Experiment(ae.Problem(stats.norm(0, 1), sources, **goal), agent)
    assert (run.stop_reason is None) == (count > 0)
    assert (finish(run).stop_reason, run.n_samples) == (reason, count)
    if count:
        run.undo()
        assert run.stop_reason is None


def test_a_failing_agent_loses_no_reading():
    run = ae.Experiment(THRESHOLD, lambda state: [1 // int(state.n_samples[0] != 1)])
    for _ in range(3):
        run.tell(0, 1)
    with pytest.raises(ZeroDivisionError):
        run.ask()
    assert run.state.history[0] == run.readings == [(0, 1)] * 3


def test_misuse_is_explained():
    with pytest.raises(RuntimeError, match="no agent"):
        ae.Experiment(THRESHOLD).ask()
    with pytest.raises(ValueError, match="no reading to undo"):
        ae.Experiment(THRESHOLD).undo()
    with pytest.raises(ValueError, match="chose 7"):
        ae.Experiment(THRESHOLD, lambda state: [7]).ask()
    with pytest.raises(ValueError, match="used up"):
        finish(ae.Experiment("AdaptiveTest-v0", lambda state: [0]))


@pytest.mark.parametrize("name", ae.task_ids())
def test_every_task_runs_and_resumes_to_the_bit(name, tmp_path):
    problem, log = ae.task(name, budget=4), tmp_path / "log.jsonl"
    with ae.Experiment(problem, agents.Random(1e-12), log=log) as run:
        finish(run)
    with ae.Experiment(problem, log=log) as resumed:
        assert np.array_equal(resumed.estimate, run.estimate)
        assert (resumed.cost, resumed.stop_reason) == (run.cost, "budget")
    low, high = run.interval(0.999).T
    assert np.all((low < run.estimate) & (run.estimate < high))


def test_the_plot_is_saved_and_names_stay_text(tmp_path):
    name = "=1+1 $x^$"
    run = ae.Experiment(ae.Problem(stats.norm(0, 1), [ae.LinearSource(1, 1, name=name)], c=1))
    run.tell(name, -0.5)
    assert "1 reading" in run.plot(tmp_path / "plot.png").get_suptitle()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    run.to_csv(tmp_path / "readings.csv")
    assert (tmp_path / "readings.csv").read_text("utf-8").splitlines()[1] == f'"\'{name}",-0.5'
    replayed = ae.replay(run.problem, agents.Myopic(), tmp_path / "readings.csv")
    assert replayed.all_data.estimate == pytest.approx([-0.25])


def test_the_example_of_an_instrument_finishes_its_log(tmp_path):
    script, log = Path(__file__).parents[2] / "examples" / "instrument.py", tmp_path / "log.jsonl"
    printed = subprocess.run([sys.executable, script, log], capture_output=True, check=True).stdout
    with ae.Experiment("Threshold-v0", agents.Myopic(), log=log) as run:
        assert f"threshold {run.estimate:.2f}" in printed.decode()
        assert run.n_samples > 0
        assert run.ask() is None
