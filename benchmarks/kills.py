"""Kill a logged experiment at random moments, and check what each resume finds.

    python benchmarks/kills.py [KILLS]

A forked process opens the log, measures with an agent that picks at random, makes and undoes
typing errors, and reports each accepted reading over a pipe until SIGKILL ends it.
"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import active_env as ae
from active_env import agents

PROBLEM = ae.task("Threshold-v0", budget=150)
AGENT = agents.Chernoff(1e-9)
ANSWERS = np.random.default_rng(0).integers(2, size=(PROBLEM.budget, PROBLEM.stop)).tolist()


def is_mistyped(step):
    return step % 7 == 3


def measure(run, accepted=lambda: None):
    while (source := run.ask()) is not None:
        answer = ANSWERS[run.n_samples][source]
        if is_mistyped(run.n_samples):
            run.tell(source, 1 - answer)
            run.undo()
        run.tell(run.ask(), answer)
        accepted()
    return run


def run_until_killed(log, delay):
    """Whether the kill came before the end, and how many readings had been accepted."""
    from_child, to_parent = os.pipe()
    if (child := os.fork()) == 0:
        try:
            measure(ae.Experiment(PROBLEM, AGENT, log=log), lambda: os.write(to_parent, b"."))
        finally:
            os._exit(0)
    os.close(to_parent)
    time.sleep(delay)
    os.kill(child, signal.SIGKILL)
    killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
    with os.fdopen(from_child, "rb") as pipe:
        return killed, len(pipe.read())


def main(wanted):
    random, unbroken = np.random.default_rng(1), measure(ae.Experiment(PROBLEM, AGENT))
    kills = lost = strayed = midway = tries = 0
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        measure(ae.Experiment(PROBLEM, AGENT, log=Path(folder) / "timed.jsonl")).close()
        duration = time.perf_counter() - start
        while kills < wanted:
            log, tries = Path(folder) / f"{tries}.jsonl", tries + 1
            killed, accepted = run_until_killed(log, random.uniform(0, duration))
            with ae.Experiment(PROBLEM, AGENT, log=log) as run:
                lost += run.readings[:accepted] != unbroken.readings[:accepted]
                if run.n_samples > accepted and is_mistyped(accepted):
                    run.undo()  # the kill may have come between an error and its undo
                measure(run)
            strayed += (run.readings, run.estimate) != (unbroken.readings, unbroken.estimate)
            kills, midway = kills + killed, midway + (killed and accepted > 0)
    print(f"{kills} kills, {midway} of them after the first reading")
    print(f"lost a reading: {lost}\nstrayed from the unbroken run: {strayed}")
    return lost + strayed > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
