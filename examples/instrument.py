"""Drive `active-env run --json` from an instrument's script. It needs only the standard library.

    python examples/instrument.py listener.jsonl

Stop it at any moment and start it again: it goes on from the log.
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

LEVELS = (-1.5, 0, 1.5)
TRUE_THRESHOLD = 0.6


def play_tone(level):
    """Your instrument goes here. This one is a simulated listener, who answers 1 for "heard"."""
    return int(random.random() < 1 / (1 + math.exp(-2.5 * (level - TRUE_THRESHOLD))))


def measure(log):
    command = [sys.executable, "-m", "active_env.cli", "run", "Threshold", "--log", log, "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        for status in map(json.loads, run.stdout):
            if status["error"]:
                sys.exit(status["error"])
            if status["source"] is None:
                return status
            answer = {"reading": play_tone(LEVELS[status["source"]])}
            print(json.dumps(answer), file=run.stdin, flush=True)
    sys.exit(run.returncode)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result = measure(sys.argv[1] if sys.argv[1:] else Path(folder) / "listener.jsonl")
    low, high = result["interval"]
    print(f"threshold {result['estimate']:.2f} (95%: {low:.2f} to {high:.2f})")
    print(f"stopped by: {result['stop_reason']}, after {result['n_samples']} trials")
