"""The wall time of each command on a tiny job, with compiled code cached: the best of three.

python benchmarks/commands.py
"""

import timing  # noqa: F401  # isort: skip

import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMANDS = [
    "--help",
    "evaluate --help",
    "list",
    "solve Threshold",
    "evaluate Threshold Myopic --episodes 100",
    "diagnose Threshold CAE PPO --episodes 100",
    "benchmark Threshold --episodes 100",
    "reproduce readings --episodes 100",
    "run Threshold --log log.jsonl",
    "score Threshold answers.csv",
    "train Threshold --steps 8192",
    "sweep Threshold --steps 8192 --seeds 1 --episodes 100",
]


def seconds(command):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "answers.csv").write_text("source,value\nx=0,1\n")
        line = [sys.executable, "-m", "active_env.cli", *command.split()]
        start = time.perf_counter()
        subprocess.run(line, cwd=folder, input=b"", capture_output=True, check=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    print("| `active-env` | seconds |\n| --- | --- |")
    for command in COMMANDS:
        print(f"| `{command}` | {min(seconds(command) for _ in range(3)):.2f} |", flush=True)
