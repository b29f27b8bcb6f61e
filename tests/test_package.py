"""The package's shape."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A module or package may import only those before it.
ORDER = """
arrays checks cache compiled chance progress tracing
immutable snapshot prior source models fisher fingerprint problem selection sheets banks tasks
ledger features beliefs
rules state one_episode streams episodes
rendering envs adapters play estimate tables solvers watchers pictures results evaluation
diagnosis experiment recorded scoring latex report
agents train cli
"""
RANK = {name: rank for rank, name in enumerate(ORDER.split())}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    wrong = []
    for folder in ("active_env", "agents", "train"):
        for path in (ROOT / folder).rglob("*.py"):
            own = path.relative_to(ROOT).with_suffix("").parts[folder == "active_env"]
            for module in imported_modules(path) if own != "__init__" else ():
                top, second = [*module.split("."), ""][:2]
                needs_torch = top in ("torch", "stable_baselines3", "sb3_contrib")
                if (top == "active_env" and second and RANK[second] > RANK[own]) or (
                    needs_torch and own != "train"
                ):
                    wrong.append(f"{path.relative_to(ROOT)} imports {module}")
    assert wrong == []


def run_python(code, folder, **variables):
    variables = os.environ | {"PYTHONPATH": str(folder)} | variables
    return subprocess.check_output(
        [sys.executable, "-c", code], cwd=folder, env=variables, text=True
    )


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, active_env.cli; print({'numba', 'scipy', 'torch'} & set(sys.modules))"
    assert run_python(code, ROOT) == "set()\n"


def test_the_version_and_the_agents_come_with_the_package(command_line):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert command_line("--version") == (0, f"active-env {version}\n", "")
    code = "import sys, active_env as ae; ae.agents.CAE, ae.LearningCurve, ae.from_network; "
    code += "print(ae.__version__, 'torch' in sys.modules)"
    assert run_python(code, ROOT) == f"{version} False\n"


@pytest.fixture
def checkout(tmp_path):
    """A copy without symlinks, as on Windows."""
    for folder in ("active_env", "agents"):
        ignored = shutil.ignore_patterns("__pycache__", "agents", "train", "policies")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=ignored)
    return tmp_path


def test_agents_are_found_without_symlinks(checkout):
    code = "from active_env import agents; print(agents.__file__)"
    assert Path(run_python(code, checkout).strip()).parent == checkout / "agents"
