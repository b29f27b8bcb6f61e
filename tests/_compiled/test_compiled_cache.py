"""The folder that holds compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from active_env._compiled import decorators

OUTER = """
from active_env._compiled import kernel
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
    for name in ("_compiled", "storage"):
        source = Path(decorators.__file__).parents[1] / name
        shutil.copytree(source, package / name, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(OUTER)
    inner = "from active_env._compiled import inlined\none = inlined(lambda: 1)\n"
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


@pytest.mark.parametrize("place", ["inside", "symlink", "link as a file"])
def test_cached_code_follows_a_constant_in_a_file_that_compiles_nothing(package, place):
    folder = (package if place == "inside" else package.parent) / "agents"
    folder.mkdir()
    if place == "symlink":
        (package / "agents").symlink_to(folder)
    elif place == "link as a file":
        (package / "agents").write_text("../agents")
    (package / "__init__.py").write_text(f"__path__.append({str(package.parent)!r})")
    inner = package / "inner.py"
    source = inner.read_text().replace(": 1", ": ORDER")
    inner.write_text(f"from active_env.agents.rule import ORDER\n{source}")
    for order in (3, 44):
        (folder / "rule.py").write_text(f"ORDER = {order}")
        assert run(package) == f"{order} 0"


def test_only_the_folders_used_last_are_kept(package):
    run(package)
    root = package.parent / "cache" / "compiled"
    (ours,) = root.iterdir()
    others = [root / f"{number:016x}" for number in range(decorators.KEPT_FOLDERS + 3)]
    for time, folder in enumerate([root / "not_ours", ours, *others]):
        (folder / "part").mkdir(parents=True)
        os.utime(folder, (time, time))
    assert run(package) == "1 1"
    assert set(root.iterdir()) == {root / "not_ours", ours, *others[4:]}


@pytest.mark.parametrize(
    "when", ["remove()", "os.replace = lambda *paths, move=os.replace: (remove(), move(*paths))"]
)
def test_a_process_survives_the_removal_of_its_folder_even_during_a_write(package, when):
    code = "import os, shutil, active_env.outer; remove = lambda: shutil.rmtree('cache')"
    assert run(package, f"{code}; {when}; {CALL}") == "1 0"
