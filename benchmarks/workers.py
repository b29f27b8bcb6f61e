"""A long `evaluate` on two workers, beside two plain processes that each play half of it.

All are wall times of new processes, from their start. It needs two idle cores.

    python benchmarks/workers.py
"""

import timing  # noqa: F401  # isort: skip

import subprocess
import sys
import time

JOBS = [
    ("ExpErlang", "Myopic", 10_000_000),
    ("ExpErlang", "Myopic", 30_000_000),
    ("Ramsey", "Myopic", 12_000_000),
    ("DoseResponse", "Greedy", 150_000),
]


def seconds(task, agent, episodes, workers=1, processes=1):
    call = f"ae.evaluate({task!r}, ae.agents.{agent}(), {episodes // processes}, workers={workers})"
    command, start = [sys.executable, "-c", f"import active_env as ae; {call}"], time.perf_counter()
    for process in [subprocess.Popen(command) for _ in range(processes)]:
        if process.wait():
            raise SystemExit(f"{call} failed")
    return time.perf_counter() - start


def main():
    print("| job | one worker | two workers | two plain processes |\n| --- | --- | --- | --- |")
    for task, agent, episodes in JOBS:
        seconds(task, agent, 100)  # compiles and solves
        alone = seconds(task, agent, episodes)
        ratios = [alone / seconds(task, agent, episodes, *two) for two in ((2, 1), (1, 2))]
        cells = [f"{alone:.0f} s", *(f"{ratio:.2f}×" for ratio in ratios)]
        print(f"| {agent} on {task}, {episodes:,} episodes |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
