"""The paired difference between two entries of a benchmark."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from test_seeds import CHEAP, NORMAL, cost, reads

import active_env as ae
from active_env.evaluation import pairing
from active_env.reporting.estimate import Estimate


def below(beta):
    return lambda state: np.where(state.cost <= beta, state.stop, state.gain.argmax(axis=1))


def test_over_seeds_it_is_welchs_interval():
    counts = {"a": (3, 4, 7), "b": (0, 1, 2)}
    entries = {name: list(map(reads, seeds)) for name, seeds in counts.items()}
    results = ae.benchmark(entries, [NORMAL, CHEAP], episodes=5)
    found = results.difference("a", "b")
    excesses = ([cost(n) / 19 - 1 for n in seeds] for seeds in counts.values())
    low, high = stats.ttest_ind(*excesses, equal_var=False).confidence_interval()
    assert found.tasks[str(NORMAL)] == pytest.approx(((high + low) / 2, (high - low) / 2))
    assert found.score.mean == pytest.approx(results.scores["a"].mean - results.scores["b"].mean)
    assert results.difference("b", "a").score == pytest.approx(found.score.times(-1))
    assert low < 0 < high and str(found).splitlines()[3].endswith("undecided")


@pytest.mark.parametrize(
    ("task", "on"), [("Threshold", "regret"), ("ModelSelection", "total_cost")]
)
def test_over_episodes_it_is_that_of_evaluate(task, on):
    agents = {"a": below(0.1), "b": below(0.2)}
    results = ae.benchmark(agents, task, episodes=1001)
    (record,) = results.to_dict()["tasks"]
    least = min(row["total_cost"]["mean"] for n, row in record["agents"].items() if n not in agents)
    unit = record["optimum"]["value"] if record["optimum"] else least
    paired = (
        ae.evaluate(task, agents, 1001, record["seed"]).difference("a", "b", on).times(1 / unit)
    )
    (found,) = results.difference("a", "b").tasks.values()
    assert found.mean == pytest.approx(paired.mean, rel=1e-6)
    assert found.margin == pytest.approx(paired.margin, rel=0.15)


def test_it_names_the_better_one_on_the_tasks_that_both_played(command_line, tmp_path):
    entries = {"a": reads(9), "b": {NORMAL: reads(1)}, "c": {CHEAP: reads(1)}}
    (results := ae.benchmark(entries, [NORMAL, CHEAP], episodes=5)).save(tmp_path)
    printed = command_line("benchmark --from . --difference b a")[1]
    assert [line.split()[-1] for line in printed.splitlines()[-3:-1]] == ["a", "a"]
    found = json.loads(command_line("benchmark --from . --difference a b --json")[1])["difference"]
    assert list(found["tasks"]) == [str(NORMAL)]
    assert found["scores"]["core"]["mean"] == pytest.approx(100 - 100 * 19 / cost(1))
    for names, message in [("bc", "no task in common"), ("aa", "twice"), ("ax", "unknown agent")]:
        with pytest.raises(ValueError, match=message):
            results.difference(*names)


@given(st.integers(2, 5000), st.integers(1, 400))
def test_blocks_keep_the_margin_of_episodes_that_follow_a_pattern(episodes, period):
    values = 100 + np.arange(episodes) % period + np.random.default_rng(0).normal(size=episodes)
    blocks = np.array(pairing.blocks_of(values))
    assert Estimate.of(blocks).margin == pytest.approx(Estimate.of(values).margin, rel=0.15)


def simulated(random, seeds, spread):
    """Two tasks, on which "b" pays 1.1 times what "a" does. A seed's luck is the same on both."""
    records = [
        {"task": name, "problem": name, "agents": {}, "seeds": {}, "runs": {}} for name in "xy"
    ]
    shared = random.gamma(4, 1 / 4, (2, 1, 100))
    for name, level, count in zip("ab", (2, 2.2), seeds, strict=True):
        luck = np.exp(random.normal(0, spread, (count, 1)))
        excesses = level * luck * shared * random.gamma(25, 1 / 25, (2, count, 100)) - 1
        for record, runs in zip(records, excesses, strict=True):
            record["agents"][name] = {}
            record["seeds"][name] = [{"excess": {"mean": run.mean()}} for run in runs]
            record["runs"][name] = [{"excess": run - run.mean()} for run in runs]
    return {"tasks": records}


@pytest.mark.parametrize(
    ("seeds", "spread"), [((1, 1), 0), ((3, 3), 0.1), ((5, 5), 0.5), ((2, 10), 0.1), ((5, 3), 0.01)]
)
def test_the_intervals_cover_the_truth(seeds, spread):
    random, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(400):
        found = pairing.difference(simulated(random, seeds, spread), "a", "b")
        covered[0] += (
            abs(found.tasks["x"].mean + 0.2 * np.exp(spread**2 / 2)) < found.tasks["x"].margin
        )
        covered[1] += abs(found.score.mean - (100 / 2 - 100 / 2.2)) < found.score.margin
    assert 0.95 <= covered.min() / 400 <= covered.max() / 400 < 1
