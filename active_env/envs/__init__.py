"""Gymnasium's views of the engine."""

import gymnasium

from active_env.tasks import NAMESPACE, task_ids


def register_envs() -> None:
    for name in [*task_ids("all"), "Custom-v0"]:
        gymnasium.register(
            f"{NAMESPACE}/{name}",
            entry_point="active_env.envs.single:ActiveEnv",
            vector_entry_point="active_env.envs.vector:ActiveVectorEnv",
            kwargs={} if name == "Custom-v0" else {"problem": name},
            # The env checks the order of calls itself, in less time than these wrappers take.
            order_enforce=False,
            disable_env_checker=True,
        )
