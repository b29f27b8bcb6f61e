"""The processor time of `active-env benchmark` with nothing compiled or solved, and then again.

python benchmarks/suite.py [ARGUMENT ...]
"""

import timing  # noqa: F401  # isort: skip

import os
import subprocess
import sys
import tempfile

with tempfile.TemporaryDirectory() as folder:
    caches = {"NUMBA_CACHE_DIR": folder, "ACTIVE_ENV_CACHE_DIR": folder}
    for cache in ("cold", "warm"):
        before = sum(os.times()[2:4])
        command = [sys.executable, "-m", "active_env.cli", "benchmark", *sys.argv[1:]]
        subprocess.run(command, env=os.environ | caches, stdout=subprocess.DEVNULL, check=True)
        print(f"{cache} cache: {sum(os.times()[2:4]) - before:.0f} s", flush=True)
