"""Open a saved Stable-Baselines3 model without being told its algorithm."""

import json
import zipfile
from pathlib import Path

from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm


def load_model(path: Path) -> BaseAlgorithm:
    """This unpickles the file, as SB3 does: call it only on one that the user has named."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("data"))
        policy = saved["policy_class"]["__module__"]
    except (zipfile.BadZipFile, LookupError, ValueError):
        raise ValueError(f"{path} is no Stable-Baselines3 model: name a model.zip") from None
    algorithm: type[BaseAlgorithm]
    if "dqn" in policy:
        algorithm = DQN
    elif "recurrent" in policy:
        algorithm = RecurrentPPO
    elif "maskable" in str(saved.get("rollout_buffer_class", "")) + policy:
        algorithm = MaskablePPO
    else:
        algorithm = PPO if "clip_range" in saved else A2C
    return algorithm.load(path, device="cpu")
