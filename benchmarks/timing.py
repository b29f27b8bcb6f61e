"""Time rivals side by side: in turns, by processor time, keeping each one's best round."""

import os
import time

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"  # import this module before NumPy


def rates(*rivals, rounds=7):
    """Each rival's units of work a second. A rival does some work and returns how much."""
    best = [0.0] * len(rivals)
    for _ in range(rounds + 1):  # the first round compiles
        for index, rival in enumerate(rivals):
            start = time.process_time()
            work = rival()
            best[index] = max(best[index], work / (time.process_time() - start))
    return best
