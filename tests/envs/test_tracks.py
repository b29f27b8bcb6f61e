"""Which tasks belong to which track."""

import gymnasium as gym
import pytest

import active_env as ae
from active_env.tasks import ramsey_v0


def test_a_task_file_names_its_track(monkeypatch):
    core, everything = ae.task_ids(), ae.task_ids("all")
    assert len(core) == 11
    assert all(f"ActiveEnv/{name}" in gym.registry for name in everything)
    monkeypatch.setattr(ramsey_v0, "TRACK", "other", raising=False)
    assert ae.task_ids("other") == ["Ramsey-v0"]
    assert set(core) - set(ae.task_ids()) == {"Ramsey-v0"}
    assert ae.task_ids("all") == everything
    with pytest.raises(ValueError, match="unknown track 'cor': did you mean 'core'"):
        ae.task_ids("cor")
