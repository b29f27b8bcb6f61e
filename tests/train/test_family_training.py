"""Families in Stable-Baselines3 and in the recipe."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import active_env as ae
from active_env import agents
from active_env.train import make_vec_env, train


def test_the_envs_of_a_family_keep_their_contracts():
    check_env(gym.make("ActiveEnv/RepairFamily-v0", members=4).unwrapped, skip_render_check=True)
    envs = make_vec_env("RepairFamily", 8, seed=0, members=4, render_mode="ansi")
    first = envs.reset()
    shown, _, dones, infos = envs.step(np.array([10, 0] * 4))
    assert dones.tolist() == [True, False] * 4
    assert np.array_equal(infos[0]["terminal_observation"], first[0])
    assert np.array_equal(shown[1::2, :142], first[1::2, :142])
    assert not np.array_equal(shown[::2, :142], first[::2, :142])
    assert envs.env_method("render", indices=[1])[0].startswith("RepairFamily-v0 train ")


def test_a_policy_reads_each_sources_context_as_its_model_does(tmp_path):
    run = train(ae.task("RepairFamily", members=4), tmp_path, steps=1, progress=False)
    policy = agents.load(tmp_path)
    assert policy.layout == (172, 10, 3, 12, 13, 142, 12)
    assert "--members=4" in policy.training["command"]
    shown = make_vec_env("RepairFamily", 8, seed=0, members=4).reset()
    with torch.no_grad():
        logits = run.model.policy.mlp_extractor.forward_actor(torch.from_numpy(shown))
    assert policy.logits(shown) == pytest.approx(logits.numpy(), abs=1e-4)
    swapped = shown.copy()
    for first, width in (12, 13), (172, 3):
        both = slice(first, first + 2 * width)
        swapped[:, both] = np.roll(shown[:, both], width, axis=1)
    assert policy.logits(swapped)[:, [1, 0, *range(2, 11)]] == pytest.approx(policy.logits(shown))
    with pytest.raises(ValueError, match="holds another run"):
        train(ae.task("RepairFamily", members=5), tmp_path, steps=1, resume=True)
