"""The models behind the published baselines."""

import runpy
from pathlib import Path

import pytest
import torch

import active_env as ae
from active_env.train.models import load_model

MODELS = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "baseline_models.py")


def test_unpadded_minibatches_repeat_the_rollouts_own_outputs():
    model = MODELS["untrained"]("PPO, recurrent", ae.task("ExpErlangRaw"), 0, 22.0)
    model.train = lambda: None
    model.learn(16_000)  # the second rollout begins with memories
    batches = list(model.rollout_buffer.get(model.batch_size))
    assert sum(len(batch.actions) for batch in batches) == 8_000
    for batch in batches:
        values, log_chances, _ = model.policy.evaluate_actions(
            batch.observations, batch.actions.flatten(), batch.lstm_states, batch.episode_starts
        )
        torch.testing.assert_close(values.flatten(), batch.old_values)
        torch.testing.assert_close(log_chances, batch.old_log_prob)


@pytest.mark.parametrize("name", ["PPO, stacked", "PPO, recurrent"])
def test_a_saved_model_plays_like_the_trained_one(name, tmp_path):
    model = MODELS["untrained"](name, ae.task("ExpErlangRaw", budget=20), 0, 22.0).learn(1)
    model.save(tmp_path / "model.zip", exclude=["_last_obs", "_last_lstm_states"])
    agents = {"trained": model, "saved": load_model(tmp_path / "model.zip")}
    results = ae.evaluate(ae.task("ExpErlangRaw", budget=20), agents, 20, regret=False)
    assert results.difference("trained", "saved") == (0, 0)
