import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env import agents
from active_env.solvers import solve_if_quick
from active_env.solvers.finite import FiniteSolution
from active_env.storage import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIVE_ENV_CACHE_DIR", str(tmp_path))
    return tmp_path / "solutions"


@pytest.fixture
def computed(monkeypatch):
    """The problems that were solved afresh."""
    problems, compute = [], FiniteSolution.compute
    monkeypatch.setattr(
        FiniteSolution, "compute", lambda s: problems.append(s.problem) or compute(s)
    )
    return problems


def pooled(size=8, price=1, **goal):
    pool = ae.Source(stats.bernoulli, p=lambda theta: 1 - (1 - theta) ** size, price=price)
    return ae.Problem(stats.beta(1, 9), [pool], **({"c": 1e4, "budget": 12} | goal))


def solve_from_disk(problem):
    cache._recent.clear()
    return ae.solve(problem).value


def test_a_solution_is_reused_until_the_problem_changes(folder, computed):
    assert solve_from_disk(pooled()) == solve_from_disk(pooled())
    assert len(computed) == 1
    changed = [pooled(size=9), pooled(price=2), pooled(c=2e4), pooled(budget=5)]
    assert len({solve_from_disk(problem) for problem in [pooled(), *changed]}) == 5
    assert computed[1:] == changed


def flip_a_value(data):
    place = data.index(b"values.npy") + 400
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-50], lambda data: data[50:], flip_a_value]
)
def test_a_damaged_file_is_rebuilt(folder, computed, damage):
    value = solve_from_disk(pooled())
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert solve_from_disk(pooled()) == solve_from_disk(pooled()) == value
    assert len(computed) == 2


def test_an_array_that_needs_unpickling_is_not_loaded(folder, computed):
    value = solve_from_disk(pooled())
    (file,) = folder.iterdir()
    with np.load(file) as archive:
        arrays = {**archive, "value": np.array(-1.0, object)}
    np.savez(file, **arrays)
    assert solve_from_disk(pooled()) == value
    assert len(computed) == 2


def test_a_cache_that_cannot_be_written_is_no_error(folder, computed):
    folder.write_text("a file in the folder's place")
    assert solve_from_disk(pooled()) == solve_from_disk(pooled())
    assert len(computed) == 2


def test_the_least_used_solutions_make_room(folder, monkeypatch):
    ae.solve(pooled(2))
    (oldest,) = folder.iterdir()
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * oldest.stat().st_size)
    ae.solve(pooled(3))
    ae.solve(pooled(4))
    assert len(list(folder.iterdir())) == 2
    assert not oldest.exists()


def test_two_processes_may_fill_it_at_once(folder, computed):
    code = "import active_env as ae; ae.task('Threshold'); print(); input(); "
    code += "print(ae.solve('Threshold').value)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-u", "-c", code], **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    values = [float(process.communicate()[0]) for process in processes]
    assert values == [solve_from_disk(ae.task("Threshold"))] * 2
    assert len(list(folder.iterdir())) == 1
    assert not computed


def test_a_slow_solution_is_used_only_once_it_is_cached(folder, monkeypatch):
    assert solve_if_quick(ae.task("GaussianVariance", c=1e4)) is None
    monkeypatch.setattr("active_env.solvers.QUICK_SECONDS", 0)
    assert ae.evaluate(pooled(), agents.Myopic(), 10)["Myopic"].regret is None
    for regret in (True, None):
        assert len(ae.evaluate(pooled(), agents.Myopic(), 10, regret=regret)["Myopic"].regret) == 10
