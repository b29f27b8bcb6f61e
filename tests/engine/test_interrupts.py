"""After an exception at any line of a step, `reset` gives a sound env."""

import functools
import sys

import gymnasium as gym
import numpy as np
import pytest

import active_env as ae


def interrupted(call, line):
    """Run `call`, and raise KeyboardInterrupt at this many of the package's lines. True if so."""

    def trace(frame, event, argument):
        nonlocal line
        if not frame.f_globals.get("__name__", "").startswith("active_env"):
            return None
        line -= event == "line"
        if line == 0:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("task", ["RamseyLong", "DoseResponse", "ModelSelection"])
def test_reset_recovers_from_an_interrupt_at_any_line(task):
    problem = ae.task(task)
    actions = np.random.default_rng(0).integers(problem.stop, size=(20, 4))

    def make():
        return gym.make_vec("ActiveEnv/Custom-v0", 4, problem=problem)

    def play(envs):
        envs.reset(seed=0)
        return [envs.step(row)[0] for row in actions]

    right, line = play(make()), 1
    while interrupted(functools.partial(play, envs := make()), line):
        np.testing.assert_array_equal(play(envs), right)
        line += 3 + line // 25
    assert line > 100


def test_a_step_after_an_interrupted_one_is_whole_or_refused():
    outcomes = set()
    for line in range(1, 12):
        env = gym.make("ActiveEnv/Ramsey-v0")
        env.reset(seed=0)
        interrupted(lambda env=env: env.step(0), line)
        try:
            outcomes.add(env.step(0)[4]["n_samples"])
        except RuntimeError as error:
            outcomes.add(str(error)[-12:])
    assert {1, "call reset()"} <= outcomes <= {1, 2, "call reset()"}
