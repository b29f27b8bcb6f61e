"""The folder that holds compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from active_env.compiled import decorators

OUTER = """
from active_env.compiled import kernel
from active_env.inner import one

@kernel
def outer():
    return one()
"""
CALL = "from active_env.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    """A package of `compiled` and two modules that use it."""
    package = tmp_path / "active_env"
    compiled = Path(decorators.__file__).parent
    shutil.copytree(compiled, package / compiled.name, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(OUTER)
    inner = "from active_env.compiled import inlined\none = inlined(lambda: 1)\n"
    (package / "inner.py").write_text(inner)
    return package


def run(package, code=CALL, cache="cache", checked="0"):
    """In a new process, the function's value and how often it came from the cache."""
    variables = os.environ | {
        "PYTHONPATH": str(package.parent),
        "NUMBA_CACHE_DIR": str(package.parent / cache),
        "ACTIVE_ENV_CHECK_INDICES": checked,
    }
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=variables, text=True).strip()


def test_cached_code_follows_a_change_to_another_file(package):
    assert [run(package), run(package)] == ["1 0", "1 1"]
    inner = package / "inner.py"
    inner.write_text(inner.read_text().replace(": 1", ": 22"))
    assert run(package) == "22 0"
    assert not list(package.rglob("*.nbi"))  # so a read-only install is fine


def test_it_runs_where_no_cache_can_be_written(package):
    assert run(package, cache="active_env/inner.py/below_a_file") == "1 0"


def test_checked_code_has_a_folder_of_its_own(package):
    assert [run(package, checked=checked) for checked in "0101"] == ["1 0", "1 0", "1 1", "1 1"]
